#include "ovs/flow/bundle/bundle.h"

#include <unistd.h>

#include "base/map.h"
#include "input/members.h"
#include "ovs/flow/bundle/copies.h"
#include "ovs/flow/bundle/hosts.h"
#include "render/units.h"

#define MOST_WARNINGS 3

#define OF_ONE_BRIDGE \
    (DPS_SUBJECT(FLOWS) | DPS_SUBJECTS(GROUPS, FDB) | DPS_SUBJECTS(FAILED_DUMP, LINK))

/* A pipe cannot be read again, so this much is kept of files that will probably not be used. */
#define SPARE_BYTES ((size_t)64 << 20)

/* What a hard link to a member needs to know of it. */
struct original {
    size_t serial;
    struct dps_contents contents;
};

struct reader {
    struct dps_member_walk walk;
    struct dps_bundle *bundle;
    bool can_rewind;
    struct dps_slice own_host; /* The one that the bundle itself is named after. */

    DPS_MAP(size_t) best;               /* The index of the file that is kept, by host and slot. */
    DPS_MAP(struct original) originals; /* By path. */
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
    } else if (is_mixed || (file->subjects & OF_ONE_BRIDGE && !file->bridge.len)) {
        dps_buf_printf(slot, "/%s", file->path);
    } else {
        dps_buf_put_slice(slot, file->bridge);
    }
}

static struct dps_slice copy_bridge(struct dps_bundle *bundle, const struct dps_member_path *path,
                                    const struct dps_contents *contents, bool *ok)
{
    if (!(contents->subjects & OF_ONE_BRIDGE))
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
    file->fingerprint = contents->fingerprint;
    file->has_cookies = contents->has_cookies;
    file->is_tail = path->is_tail;
    file->has_commands = contents->has_commands;
    file->root = copy(bundle, path->root, &ok);
    file->pod = copy(bundle, path->pod, &ok);
    file->root_host = path->root_host.len ? copy(bundle, path->root_host, &ok) : reader->own_host;
    struct dps_slice own = path->host.len ? path->host : dps_slice_of(contents->host);
    file->has_own_host = own.len || path->pod.len;
    file->host = file->has_own_host ? copy(bundle, own, &ok) : file->root_host;
    file->bridge = copy_bridge(bundle, path, contents, &ok);
    file->has_guessed_bridge = path->has_guessed_bridge && !*contents->bridge;
    file->title = copy(bundle, path->title, &ok);
    dps_buf_clear(&reader->key);
    put_slot(&reader->key, file, path, contents);
    file->slot = copy(bundle, dps_buf_slice(&reader->key), &ok);
    return ok && !reader->key.failed;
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
        dps_buf_put_slice(&reader->first_host, dps_host_key(&reader->key, file));
    return dps_slice_equal(dps_buf_slice(&reader->first_host), dps_host_key(&reader->key, file));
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
    bool is_needed = dps_bundle_wants(reader->bundle, file);
    bool is_spare = is_needed && !is_likely(reader, file);
    if (is_spare)
        is_needed = !reader->can_rewind && is_possible(reader, file);
    else
        reader->has_openflow |= is_needed && file->subjects & DPS_SUBJECT(FLOWS);
    dps_host_key(&reader->key, file);
    dps_buf_put_slice(&reader->key, file->slot);
    /* A title may turn out to name a host. */
    dps_buf_put_slice(&reader->key, file->title);
    size_t *best = dps_map_add(&reader->best, dps_buf_slice(&reader->key), files->n - 1);
    if (!best || reader->key.failed)
        return dps_no_memory(err);
    struct dps_bundle_file *rival = *best < files->n - 1 ? &files->at[*best] : NULL;
    if (!is_needed || (rival && rival->subjects && !dps_file_is_better(file, rival))) {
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
    const struct original *original =
        member->original ? dps_map_find(&reader->originals, dps_slice_of(member->original)) : NULL;
    if (original)
        contents = original->contents;
    else if (!member->stream)
        dps_contents_read_link(&contents, &path);
    else if (!dps_contents_read_head(&contents, &path, member->head))
        return dps_no_memory(err);
    if (!contents.subjects)
        return 0;
    if (bundle->files.n == DPS_MAX_BUNDLE_FILES)
        return dps_reject(err, -EFBIG, "%s has more than the limit of %s dumps and databases",
                          bundle->name, dps_human_exact(DPS_MAX_BUNDLE_FILES).text);

    struct dps_bundle_file file = { member->serial, original ? original->serial : member->serial,
                                    .mtime_s = member->mtime_s };
    bool needs_zone =
        contents.subjects & bundle->wanted & DPS_OVN_DATABASES && path.pod.len && !path.host.len;
    if (member->stream && (contents.has_commands || needs_zone)) {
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
    if (!member->stream)
        return 0;
    const struct original own = { member->serial, contents };
    return dps_map_set(&reader->originals, dps_slice_of(file.path), own)
               ? keep_if_best(reader, member, err)
               : dps_no_memory(err);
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

static int compare_texts(const void *left, const void *right)
{
    const struct dps_bundle_file *a = left, *b = right;
    return DPS_COMPARE(a->text_serial, b->text_serial) ?: DPS_COMPARE(a->serial, b->serial);
}

/* The first of the files that have the text of one member, or NULL. */
static struct dps_bundle_file *find_text(const dps_bundle_files *files, size_t serial)
{
    size_t i = DPS_LOWER_BOUND(file, files, file->text_serial < serial);
    return i < files->n && files->at[i].text_serial == serial ? &files->at[i] : NULL;
}

static struct dps_bundle_file *next_link(const dps_bundle_files *files,
                                         struct dps_bundle_file *file)
{
    bool has_next = file + 1 < files->at + files->n && file[1].text_serial == file->text_serial;
    return has_next ? file + 1 : NULL;
}

static int fetch_member(struct dps_member_walk *walk, const struct dps_member *member,
                        struct dps_error *err)
{
    struct reader *reader = (struct reader *)walk;
    dps_bundle_files *files = &reader->bundle->files;
    struct dps_bundle_file *file = member->stream ? find_text(files, member->serial) : NULL;
    /* A directory may have changed since the first walk. */
    if (file && strcmp(file->path, member->path) != 0)
        return 0;
    while (file && (!file->is_used || file->text.text))
        file = next_link(files, file);
    return file ? keep_text(reader, member, file, err) : 0;
}

/* The first walk has warned of all but the damage in a text that it did not load. */
static void skip_fetched(struct dps_member_walk *walk, size_t first_serial, const char *message)
{
    struct reader *reader = (struct reader *)walk;
    dps_bundle_files *files = &reader->bundle->files;
    struct dps_bundle_file *file = find_text(files, first_serial);
    if (file)
        warn_of_skipped(reader, message);
    for (; file; file = next_link(files, file))
        file->subjects = 0;
}

/* Gives each hard link that is used a copy of its text, since parsing changes a text. */
static int copy_to_links(struct reader *reader, struct dps_error *err)
{
    const struct dps_load load = { reader->bundle->name, DPS_MAX_INPUT_BYTES, err };
    const struct dps_bundle_file *holder = NULL;
    int rc = 0;
    DPS_EACH (file, &reader->bundle->files) {
        if (file->text.text)
            holder = file;
        else if (!rc && file->is_used && holder && holder->text_serial == file->text_serial)
            rc = dps_loaded_copy(&file->text, dps_loaded_slice(&holder->text), &load)
                     ?: keep_text(reader, NULL, file, err);
    }
    return rc;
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
    dps_array_sort(&bundle->files, compare_texts);
    for (size_t n_walks = 0;; n_walks++) {
        if (!dps_bundle_choose_files(bundle))
            return dps_no_memory(err);
        int rc = copy_to_links(reader, err);
        if (rc)
            return rc;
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
        rc = dps_walk_members(&reader->walk, err);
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
               ?: dps_file_is_better(a, b) - dps_file_is_better(b, a);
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
    dps_map_free(&reader.originals);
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

/* The switch's own table would add to the totals that the bundle's other dumps give. */
static void cut_hidden_table(struct dps_loaded *text)
{
    size_t len = dps_without_hidden_table(dps_loaded_slice(text)).len;
    memset(text->text + len, 0, text->len - len);
    text->len = len;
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
        if (file->replaces_ofctl)
            cut_hidden_table(&text);
        int rc = dps_flow_session_add_member(session, place, file->bridge, &text, err);
        if (rc)
            return rc;
        session->inputs.at[session->inputs.n - 1].has_guessed_bridge = file->has_guessed_bridge;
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
