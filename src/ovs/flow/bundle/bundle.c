#include "ovs/flow/bundle/bundle.h"

#include <unistd.h>

#include "base/map.h"
#include "input/members.h"
#include "ovs/flow/bundle/hosts.h"
#include "render/units.h"

#define MOST_WARNINGS 3

/* A pipe cannot be read again, so this much is kept of files that will probably not be used. */
#define SPARE_BYTES ((size_t)64 << 20)

struct reader {
    struct dps_member_walk walk;
    struct dps_bundle *bundle;
    bool can_rewind;
    struct dps_slice own_host; /* The one that the bundle itself is named after. */

    DPS_MAP(size_t) best; /* The index of the file that is kept, by host and slot. */
    struct dps_buf key;
    struct dps_buf first_host; /* The root and the name of the first whose file was kept. */
    bool has_openflow;         /* The wanted host has OpenFlow flows. */
    size_t n_kept_bytes, n_spare_bytes;
    size_t n_skipped;
};

static struct dps_slice copy(struct dps_bundle *bundle, struct dps_slice text, bool *ok)
{
    struct dps_slice own = text.len ? dps_slices_join(&bundle->strings, &text, 1) : DPS_SLICE("");
    *ok &= !!own.at;
    return own.at ? own : DPS_SLICE("");
}

static enum dps_subject first_subject(uint64_t subjects)
{
    return (enum dps_subject)__builtin_ctzll(subjects);
}

/* Appends what only the other copies of the same thing have in common with a file. */
static void put_slot(struct dps_buf *slot, const struct dps_bundle_file *file,
                     const struct dps_member_path *path, const struct dps_contents *contents)
{
    enum dps_subject subject = first_subject(file->subjects);
    dps_buf_putc(slot, 'a' + (int)subject);
    bool is_mixed = contents->has_commands || (file->subjects & (file->subjects - 1));
    if (subject == DPS_SUBJECT_DATAPATH_FLOWS || subject == DPS_SUBJECT_DPCTL_SHOW) {
        dps_buf_puts(slot, dps_slice_find(path->name, "netdev") ? "netdev" : "");
        if (file->rank == DPS_RANK_PART)
            dps_buf_puts(slot, file->path);
    } else if (is_mixed) {
        dps_buf_printf(slot, "/%s", file->path);
    } else if (subject <= DPS_SUBJECT_FDB || subject == DPS_SUBJECT_FAILED_DUMP) {
        dps_buf_put_slice(slot, file->bridge.len ? file->bridge : path->title);
    }
}

static struct dps_slice copy_bridge(struct dps_bundle *bundle, const struct dps_member_path *path,
                                    const struct dps_contents *contents, bool *ok)
{
    uint64_t of_bridge = DPS_SUBJECT(FLOWS) | DPS_SUBJECTS(GROUPS, FDB) | DPS_SUBJECT(FAILED_DUMP);
    if (!(contents->subjects & of_bridge))
        return DPS_SLICE("");
    if (*contents->bridge)
        return copy(bundle, dps_slice_of(contents->bridge), ok);
    struct dps_slice bridge = copy(bundle, path->bridge, ok);
    for (size_t i = 0; path->has_mangled_bridge && i < bridge.len; i++) {
        if (bridge.at[i] == '_')
            ((char *)bridge.at)[i] = '-';
    }
    return bridge;
}

/* False if memory ran out. */
static bool describe(struct reader *reader, struct dps_bundle_file *file,
                     const struct dps_member_path *path, const struct dps_contents *contents)
{
    struct dps_bundle *bundle = reader->bundle;
    bool ok = true;
    file->subjects = contents->subjects;
    /* Other files have the ports that come with a dump of the datapath. */
    if (first_subject(file->subjects) == DPS_SUBJECT_DATAPATH_FLOWS)
        file->subjects &= ~DPS_SUBJECTS(DPIF_SHOW, DPCTL_SHOW);
    file->rank = contents->rank;
    file->is_tail = path->is_tail;
    file->has_commands = contents->has_commands;
    file->root = copy(bundle, path->root, &ok);
    file->pod = copy(bundle, path->pod, &ok);
    file->root_host = path->root_host.len ? copy(bundle, path->root_host, &ok) : reader->own_host;
    struct dps_slice own = path->host.len ? path->host : dps_slice_of(contents->host);
    file->has_own_host = own.len || path->pod.len;
    file->host = file->has_own_host ? copy(bundle, own, &ok) : file->root_host;
    file->bridge = copy_bridge(bundle, path, contents, &ok);
    dps_buf_clear(&reader->key);
    put_slot(&reader->key, file, path, contents);
    file->slot = copy(bundle, dps_buf_slice(&reader->key), &ok);
    return ok && !reader->key.failed;
}

static bool is_better(const struct dps_bundle_file *a, const struct dps_bundle_file *b)
{
    int order = DPS_COMPARE(a->rank > DPS_RANK_EMPTY, b->rank > DPS_RANK_EMPTY)
                    ?: DPS_COMPARE(b->is_shared, a->is_shared)
                    ?: DPS_COMPARE(a->rank, b->rank)
                    ?: DPS_COMPARE(a->mtime_s, b->mtime_s)
                    ?: strverscmp(a->path, b->path);
    return order >= 0;
}

static bool is_wanted(const struct dps_bundle *bundle, const struct dps_bundle_file *file)
{
    /* Nothing can be read from the end of a database. */
    return file->subjects & bundle->wanted &&
           !(file->is_tail && file->subjects & DPS_OVN_DATABASES);
}

/* Makes the reader's key tell the file's host from others. */
static struct dps_slice host_key(struct reader *reader, const struct dps_bundle_file *file)
{
    dps_buf_clear(&reader->key);
    dps_buf_put_slice(&reader->key, file->root);
    dps_buf_putc(&reader->key, '\0');
    dps_buf_put_slice(&reader->key, file->host.len ? file->host : file->pod);
    dps_buf_putc(&reader->key, '\0');
    return dps_buf_slice(&reader->key);
}

/* Whether a file will probably be used, as far as the members up to it show. */
static bool is_likely(struct reader *reader, const struct dps_bundle_file *file)
{
    const struct dps_bundle *bundle = reader->bundle;
    if (bundle->prefers_openflow && first_subject(file->subjects) == DPS_SUBJECT_DATAPATH_FLOWS)
        return false;
    bool is_nameless = !file->host.len && !file->pod.len;
    if (is_nameless && file->subjects & DPS_OVN_DATABASES)
        return true;
    if (bundle->wanted_host)
        return dps_file_is_of(file, bundle->wanted_host);
    if (!reader->first_host.len)
        dps_buf_put_slice(&reader->first_host, host_key(reader, file));
    return dps_slice_equal(dps_buf_slice(&reader->first_host), host_key(reader, file));
}

/* Whether later members may yet show that an unlikely file is needed. */
static bool is_possible(const struct reader *reader, const struct dps_bundle_file *file)
{
    const struct dps_bundle *bundle = reader->bundle;
    if (bundle->prefers_openflow && reader->has_openflow &&
        first_subject(file->subjects) == DPS_SUBJECT_DATAPATH_FLOWS)
        return false;
    return !bundle->wanted_host || !file->host.len || !(file->subjects & DPS_ANY_FLOWS) ||
           dps_file_is_of(file, bundle->wanted_host);
}

static void drop_text(struct reader *reader, struct dps_bundle_file *file)
{
    reader->n_kept_bytes -= file->text.len;
    dps_loaded_free(&file->text);
}

static int keep_text(struct reader *reader, const struct dps_member *member,
                     struct dps_bundle_file *file, struct dps_error *err)
{
    int rc = file->text.text ? 0 : dps_member_load(member, DPS_MAX_INPUT_BYTES, &file->text);
    reader->n_kept_bytes += file->text.len;
    if (rc || reader->n_kept_bytes <= DPS_MAX_BUNDLE_BYTES)
        return rc;
    return dps_reject(err, -EFBIG, "%s: its dumps and databases exceed the limit of %s",
                      reader->bundle->name, dps_human_bytes(DPS_MAX_BUNDLE_BYTES).text);
}

/* Keeps the text of the latest file if it may be used, in place of a worse copy's. */
static int keep_if_best(struct reader *reader, const struct dps_member *member,
                        struct dps_error *err)
{
    dps_bundle_files *files = &reader->bundle->files;
    struct dps_bundle_file *file = &files->at[files->n - 1];
    bool is_needed = is_wanted(reader->bundle, file);
    bool is_spare = is_needed && !is_likely(reader, file);
    if (is_spare)
        is_needed = !reader->can_rewind && is_possible(reader, file);
    else
        reader->has_openflow |= is_needed && file->subjects & DPS_SUBJECT(FLOWS);
    host_key(reader, file);
    dps_buf_put_slice(&reader->key, file->slot);
    size_t *best = dps_map_add(&reader->best, dps_buf_slice(&reader->key), files->n - 1);
    if (!best || reader->key.failed)
        return dps_no_memory(err);
    struct dps_bundle_file *rival = *best < files->n - 1 ? &files->at[*best] : NULL;
    if (!is_needed || (rival && rival->subjects && !is_better(file, rival))) {
        dps_loaded_free(&file->text);
        return 0;
    }
    if (is_spare && !file->text.text) {
        int rc = dps_member_load(member, SPARE_BYTES - reader->n_spare_bytes, &file->text);
        if (rc)
            return rc == -EFBIG ? 0 : rc;
    }
    if (is_spare && file->text.len > SPARE_BYTES - reader->n_spare_bytes) {
        dps_loaded_free(&file->text);
        return 0;
    }
    /* The rival stays until this copy has proved to be whole. */
    int rc = keep_text(reader, member, file, err);
    if (rc)
        return rc;
    if (rival)
        drop_text(reader, rival);
    *best = files->n - 1;
    reader->n_spare_bytes += is_spare ? file->text.len : 0;
    return 0;
}

static int list_member(struct dps_member_walk *walk, const struct dps_member *member,
                       struct dps_error *err)
{
    struct reader *reader = (struct reader *)walk;
    struct dps_bundle *bundle = reader->bundle;
    struct dps_member_path path;
    struct dps_contents contents;
    dps_member_path_read(&path, dps_slice_of(member->path));
    if (!dps_contents_read_head(&contents, &path, member->head))
        return dps_no_memory(err);
    if (!contents.subjects)
        return 0;
    if (bundle->files.n == DPS_MAX_BUNDLE_FILES)
        return dps_reject(err, -EFBIG, "%s has more than the limit of %s dumps and databases",
                          bundle->name, dps_human_exact(DPS_MAX_BUNDLE_FILES).text);

    struct dps_bundle_file file = { member->serial, .mtime_s = member->mtime_s };
    bool needs_zone =
        contents.subjects & bundle->wanted & DPS_OVN_DATABASES && path.pod.len && !path.host.len;
    if (contents.has_commands || needs_zone) {
        int rc = dps_member_load(member, DPS_MAX_INPUT_BYTES, &file.text);
        if (rc)
            return rc;
        dps_contents_read_rest(&contents, dps_loaded_slice(&file.text));
    }
    bool ok = true;
    file.path = copy(bundle, dps_slice_of(member->path), &ok).at;
    if (!ok || !describe(reader, &file, &path, &contents) ||
        !dps_array_push(&bundle->files, file)) {
        dps_loaded_free(&file.text);
        return dps_no_memory(err);
    }
    return keep_if_best(reader, member, err);
}

static void warn_of_skipped(struct reader *reader, const char *message)
{
    if (++reader->n_skipped <= MOST_WARNINGS)
        dps_warnf(reader->bundle->warn, NULL, "warning: left out %s", message);
}

static void skip_listed(struct dps_member_walk *walk, size_t first_serial, const char *message)
{
    struct reader *reader = (struct reader *)walk;
    dps_bundle_files *files = &reader->bundle->files;
    for (size_t i = files->n; i && files->at[i - 1].serial >= first_serial; i--) {
        drop_text(reader, &files->at[i - 1]);
        files->at[i - 1].subjects = 0;
    }
    warn_of_skipped(reader, message);
}

static int fetch_member(struct dps_member_walk *walk, const struct dps_member *member,
                        struct dps_error *err)
{
    struct reader *reader = (struct reader *)walk;
    dps_bundle_files *files = &reader->bundle->files;
    size_t i = DPS_LOWER_BOUND(file, files, file->serial < member->serial);
    struct dps_bundle_file *file = i < files->n ? &files->at[i] : NULL;
    if (!file || !file->is_used || file->text.text || strcmp(file->path, member->path) != 0 ||
        file->serial != member->serial)
        return 0;
    return keep_text(reader, member, file, err);
}

/* The first walk has warned of all but the damage in a text that it did not load. */
static void skip_fetched(struct dps_member_walk *walk, size_t first_serial, const char *message)
{
    struct reader *reader = (struct reader *)walk;
    dps_bundle_files *files = &reader->bundle->files;
    size_t i = DPS_LOWER_BOUND(file, files, file->serial < first_serial);
    if (i < files->n && files->at[i].serial == first_serial) {
        files->at[i].subjects = 0;
        warn_of_skipped(reader, message);
    }
}

/* Marks the best file of each slot as used.  False if memory ran out. */
static bool choose_files(struct dps_bundle *bundle)
{
    DPS_MAP(struct dps_bundle_file *) best = { 0 };
    bool ok = true, has_whole_datapath = false;
    bundle->found = 0;
    DPS_EACH (file, &bundle->files) {
        file->is_used = false;
        file->n_equals = 0;
        if (!file->is_of_host || !file->subjects)
            continue;
        if (!(file->is_tail && file->subjects & DPS_OVN_DATABASES))
            bundle->found |= file->subjects;
        has_whole_datapath |=
            file->subjects & DPS_SUBJECT(DATAPATH_FLOWS) && file->rank > DPS_RANK_PART;
        struct dps_bundle_file **rival = dps_map_add(&best, file->slot, file);
        ok &= !!rival;
        if (!rival || *rival == file)
            continue;
        size_t n_equals = (*rival)->n_equals + 1;
        bool is_equal = file->rank == (*rival)->rank;
        if (is_better(file, *rival))
            *rival = file;
        if (is_equal)
            (*rival)->n_equals = n_equals;
    }
    if (bundle->prefers_openflow && bundle->found & DPS_SUBJECT(FLOWS))
        bundle->wanted &= ~DPS_SUBJECT(DATAPATH_FLOWS);
    DPS_EACH (slot, &best) {
        struct dps_bundle_file *file = *slot;
        bool is_covered = file->subjects == DPS_SUBJECT(DATAPATH_FLOWS) &&
                          file->rank == DPS_RANK_PART && has_whole_datapath;
        file->is_used = is_wanted(bundle, file) && !is_covered;
    }
    dps_map_free(&best);
    return ok;
}

/* Frees the texts that are not used, and returns a file whose text is missing, or NULL. */
static const struct dps_bundle_file *settle_texts(struct reader *reader)
{
    const struct dps_bundle_file *missing = NULL;
    DPS_EACH (file, &reader->bundle->files) {
        if (!file->is_used)
            drop_text(reader, file);
        else if (!file->text.text)
            missing = file;
    }
    return missing;
}

/* Walks again for as long as a used file lacks its text.  Each further walk follows a member that
 * has turned out to be damaged. */
static int fetch_missing(struct reader *reader, off_t start, struct dps_error *err)
{
    struct dps_bundle *bundle = reader->bundle;
    reader->walk.visit = fetch_member;
    reader->walk.skip = skip_fetched;
    reader->walk.head = DPS_SLICE("");
    for (size_t n_walks = 0;; n_walks++) {
        if (!choose_files(bundle))
            return dps_no_memory(err);
        const struct dps_bundle_file *missing = settle_texts(reader);
        if (!missing)
            return 0;
        if (n_walks > MOST_WARNINGS)
            return dps_reject(err, -EBADMSG, "%s: cannot read %.300s", bundle->name, missing->path);
        if (!reader->can_rewind || lseek(reader->walk.fd, start, SEEK_SET) < 0)
            return dps_reject(err, -ESPIPE,
                              "%s: %.300s went by before it was known to be needed (name the "
                              "archive with -i, in place of a pipe)",
                              bundle->name, missing->path);
        int rc = dps_walk_members(&reader->walk, err);
        if (rc)
            return rc;
    }
}

/* Where pastes overlap, a session takes a bridge's last dump, so the better ones come later. */
static int compare_files(const void *left, const void *right)
{
    const struct dps_bundle_file *a = left, *b = right;
    return DPS_COMPARE(first_subject(a->subjects), first_subject(b->subjects))
               ?: DPS_COMPARE(a->rank, b->rank)
               ?: dps_slice_compare(a->bridge, b->bridge)
               ?: is_better(a, b) - is_better(b, a);
}

int dps_bundle_read(struct dps_bundle *bundle, int fd, struct dps_slice head, struct dps_error *err)
{
    off_t offset = lseek(fd, 0, SEEK_CUR);
    struct dps_slice name = dps_slice_strip_right(dps_slice_of(bundle->name), "/");
    struct reader reader = {
        .walk = { bundle->name, fd, head, dps_member_path_is_wanted, list_member, skip_listed,
                  bundle->progress },
        .bundle = bundle,
        .can_rewind = offset >= 0,
        .own_host = dps_host_in_directory(dps_slice_after_last(name, '/')),
    };
    int rc = dps_walk_members(&reader.walk, err);
    bundle->n_links = reader.walk.n_links;
    dps_array_keep(file, &bundle->files, file->subjects);
    rc = rc ?: dps_bundle_choose_host(bundle, err);
    rc = rc ?: fetch_missing(&reader, offset - (off_t)head.len, err);
    dps_array_keep(file, &bundle->files, file->subjects);
    dps_array_sort(&bundle->files, compare_files);
    if (reader.n_skipped > MOST_WARNINGS)
        dps_warnf(bundle->warn, NULL, "warning: left out %s that cannot be read",
                  dps_human_counted(reader.n_skipped - MOST_WARNINGS, "more member").text);
    dps_map_free(&reader.best);
    dps_buf_free(&reader.key);
    dps_buf_free(&reader.first_host);
    return rc;
}

const char *dps_bundle_place(struct dps_bundle *bundle, const struct dps_bundle_file *file)
{
    const struct dps_slice parts[] = { dps_slice_strip_right(dps_slice_of(bundle->name), "/"),
                                       DPS_SLICE("/"), dps_slice_of(file->path) };
    return dps_slices_join(&bundle->strings, parts, DPS_COUNT(parts)).at;
}

int dps_bundle_hand_over(struct dps_bundle *bundle, struct dps_flow_session *session,
                         struct dps_error *err)
{
    DPS_EACH (file, &bundle->files) {
        if (!file->is_used || !(file->subjects & (DPS_ANY_FLOWS | DPS_SWITCH_CONFIG)))
            continue;
        const char *place = dps_bundle_place(bundle, file);
        struct dps_loaded text = file->text;
        if (!place)
            return dps_no_memory(err);
        file->text = (struct dps_loaded){ 0 };
        int rc = dps_flow_session_add_member(session, place, file->bridge, &text, err);
        if (rc)
            return rc;
    }
    return 0;
}

struct dps_bundle_file *dps_bundle_find(const struct dps_bundle *bundle, enum dps_subject subject)
{
    DPS_EACH (file, &bundle->files) {
        if (file->text.text && file->subjects & DPS_BIT(subject))
            return file;
    }
    return NULL;
}

void dps_bundle_free(struct dps_bundle *bundle)
{
    DPS_EACH (file, &bundle->files)
        dps_loaded_free(&file->text);
    dps_array_free(&bundle->files);
    dps_arena_free(&bundle->strings);
}
