#include "input/members.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/names.h"
#include "input/archive.h"
#include "input/kind.h"
#include "input/load.h"
#include "render/units.h"

#define READ_BYTES ((size_t)64 << 10)

/* Messages have the end of a longer path, which leaves room for what they say of it. */
#define LONGEST_PLACE 300

struct walker {
    struct dps_member_walk *walk;
    const struct dps_archive_module *archive; /* NULL until something is no text. */
    struct dps_error *err;
    struct dps_buf path, place, original;
    size_t n_members;
    unsigned n_archives, n_directories; /* Around the current member. */

    /* Each is held against the limit by itself, since a compressed archive counts in both. */
    uint64_t n_decompressed_bytes, n_entry_bytes;

    /* A stream fails when one that it reads from does.  This is the depth of the first, whose
     * message is in 'err'; or 0. */
    unsigned failed_depth;
};

/* A file, an entry of an archive, or what a compression gives out. */
struct dps_member_stream {
    struct dps_byte_stream base;
    struct walker *walker;
    unsigned depth;  /* 1 for the input itself; it rises with each archive or directory. */
    size_t path_len; /* So much of the walker's path names what is at fault if this fails. */
    int fd;
    struct dps_unpacker *unpacker; /* NULL for a file. */
    uint64_t *n_bytes;             /* The count that its bytes add to, or NULL. */
    int64_t size;                  /* Negative if it is unknown. */
    int64_t offset;                /* In a file. */
    struct dps_buf head;           /* Read ahead. */
    struct dps_slice unread;       /* Of the head. */
    bool is_decompressed, has_ended;
};

/* What messages call the first 'len' bytes of the current path. */
static const char *place_of(struct walker *walker, size_t len)
{
    struct dps_buf *place = &walker->place;
    dps_buf_clear(place);
    dps_buf_puts(place, walker->walk->name);
    dps_buf_puts(place, len && !dps_slice_ends(dps_buf_slice(place), "/") ? "/" : "");
    dps_buf_add(place, walker->path.data, len);
    const char *text = dps_buf_str(place);
    return text + strlen(text) - DPS_MIN(strlen(text), LONGEST_PLACE);
}

static int count_bytes(struct walker *walker, uint64_t *count, uint64_t n_more)
{
    *count += DPS_MIN(n_more, DPS_MAX_UNPACKED_BYTES + 1);
    if (*count <= DPS_MAX_UNPACKED_BYTES)
        return 0;
    walker->failed_depth = 1;
    return dps_reject(walker->err, -EFBIG,
                      "%s unpacks to more than the limit of %s (unpack the part that you need)",
                      place_of(walker, 0), dps_human_bytes(DPS_MAX_UNPACKED_BYTES).text);
}

static int count_member(struct walker *walker)
{
    if (++walker->n_members <= DPS_MAX_MEMBERS)
        return 0;
    return dps_reject(walker->err, -EFBIG, "%s has more than the limit of %s members",
                      place_of(walker, 0), dps_human_exact(DPS_MAX_MEMBERS).text);
}

static int refuse_depth(struct walker *walker, int limit, const char *what)
{
    return dps_reject(walker->err, -EFBIG, "%s: %s are nested deeper than the limit of %d",
                      place_of(walker, walker->path.len), what, limit);
}

/* 'code' is the negative errno of a file; an unpacker knows its own cause. */
static int fail(const struct dps_member_stream *stream, int code)
{
    struct walker *walker = stream->walker;
    if (walker->failed_depth)
        return -EBADMSG;
    walker->failed_depth = stream->depth;
    const char *place = place_of(walker, stream->path_len);
    if (!stream->unpacker)
        return dps_fail(walker->err, code, "cannot read %s", place);
    walker->archive->explain(stream->unpacker, walker->err);
    dps_error_prefix(walker->err, place);
    struct dps_slice inner = dps_slice_skip(dps_buf_slice(&walker->path), stream->path_len);
    inner = dps_slice_skip_any(inner, "/");
    inner = dps_slice_skip(inner, inner.len - DPS_MIN(inner.len, LONGEST_PLACE));
    if (inner.len)
        dps_error_remedy(walker->err, "the last member reached is %.*s", DPS_SLICE_ARGS(inner));
    return -EBADMSG;
}

static ssize_t read_past_head(struct dps_member_stream *stream, void *bytes, size_t len)
{
    if (stream->has_ended)
        return 0;
    ssize_t n = stream->unpacker ? stream->walker->archive->read(stream->unpacker, bytes, len)
                                 : TEMP_FAILURE_RETRY(read(stream->fd, bytes, len));
    if (n < 0)
        return fail(stream, -errno);
    stream->has_ended = !n;
    stream->offset += n;
    if (stream->depth == 1 && stream->offset < stream->size && !stream->unpacker &&
        stream->walker->walk->progress)
        stream->walker->walk->progress((double)stream->offset / (double)stream->size);
    int rc = stream->n_bytes ? count_bytes(stream->walker, stream->n_bytes, (uint64_t)n) : 0;
    return rc ?: n;
}

static ssize_t read_stream(struct dps_byte_stream *base, void *bytes, size_t len)
{
    struct dps_member_stream *stream = (struct dps_member_stream *)base;
    struct dps_slice part = dps_slice_take(stream->unread, len);
    if (!part.len)
        return read_past_head(stream, bytes, len);
    memcpy(bytes, part.at, part.len);
    stream->unread = dps_slice_skip(stream->unread, part.len);
    return (ssize_t)part.len;
}

static struct dps_member_stream new_stream(struct walker *walker)
{
    return (struct dps_member_stream){ .base = { read_stream },
                                       .walker = walker,
                                       .depth = 1 + walker->n_archives + walker->n_directories,
                                       .path_len = walker->path.len,
                                       .size = -1 };
}

static int read_head(struct dps_member_stream *stream)
{
    struct dps_buf *head = &stream->head;
    if (!dps_buf_reserve(head, DPS_MEMBER_HEAD_BYTES))
        return dps_no_memory(stream->walker->err);
    while (head->len < DPS_MEMBER_HEAD_BYTES && !stream->has_ended) {
        ssize_t n =
            read_past_head(stream, head->data + head->len, DPS_MEMBER_HEAD_BYTES - head->len);
        if (n < 0)
            return (int)n;
        head->len += (size_t)n;
    }
    stream->unread = dps_buf_slice(head);
    return 0;
}

static int drain(struct dps_member_stream *stream)
{
    char bytes[READ_BYTES / 4];
    ssize_t n;
    while ((n = read_past_head(stream, bytes, sizeof bytes)) > 0)
        continue;
    return (int)n;
}

int dps_member_load(const struct dps_member *member, size_t limit, struct dps_loaded *text)
{
    struct dps_member_stream *stream = member->stream;
    struct walker *walker = stream->walker;
    char name[LONGEST_PLACE + 1];
    snprintf(name, sizeof name, "%s", place_of(walker, walker->path.len));
    const struct dps_load load = { name, limit, walker->err };
    *text = (struct dps_loaded){ 0 };
    int rc = stream->size > (int64_t)limit
                 ? dps_load_refuse_size(&load)
                 : dps_loaded_reserve(text, (size_t)DPS_MAX(stream->size, 0) + READ_BYTES, &load);
    for (ssize_t n; !rc && (n = read_stream(&stream->base, text->text + text->len, READ_BYTES));) {
        text->len += n > 0 ? (size_t)n : 0;
        rc = n < 0 ? (int)n : dps_loaded_reserve(text, READ_BYTES, &load);
    }
    if (!rc && (rc = dps_load_decode(text, &load)) == -EILSEQ)
        walker->failed_depth = walker->n_archives + walker->n_directories + 1;
    if (rc)
        dps_loaded_free(text);
    return rc;
}

static int visit_text(struct dps_member_stream *stream, struct dps_member *member, bool is_wide)
{
    struct walker *walker = stream->walker;
    struct dps_loaded narrow = { 0 };
    struct dps_error ignored;
    const struct dps_load load = { "", SIZE_MAX, &ignored };
    member->path = dps_buf_str(&walker->path);
    member->head = stream->unread;
    member->stream = stream;
    if (is_wide) {
        if (dps_loaded_copy(&narrow, member->head, &load))
            return dps_no_memory(walker->err);
        member->head = dps_load_decode(&narrow, &load) ? DPS_SLICE("") : dps_loaded_slice(&narrow);
    }
    int rc = member->head.len ? walker->walk->visit(walker->walk, member, walker->err) : 0;
    dps_loaded_free(&narrow);
    return rc;
}

static int walk_archive(struct dps_member_stream *outer, struct dps_unpacker *unpacker);

/* Visits a stream, or what is packed in it. */
static int unpack(struct dps_member_stream *stream, struct dps_member *member)
{
    struct walker *walker = stream->walker;
    int rc = read_head(stream);
    if (rc || dps_input_is_text(stream->unread))
        return rc ?: visit_text(stream, member, false);
    if (!walker->archive && (rc = dps_archive_load(&walker->archive, walker->err))) {
        dps_error_prefix(walker->err, place_of(walker, walker->path.len));
        return rc;
    }
    struct dps_member_stream inner = new_stream(walker);
    bool is_archive;
    if (walker->archive->open(&inner.unpacker, &stream->base, stream->unread, &is_archive)) {
        rc = dps_no_memory(walker->err);
    } else if (!inner.unpacker) {
        struct dps_input_type type;
        rc = dps_input_classify(stream->unread, &type, walker->err);
        if (!rc && type.kind < DPS_INPUT_FIRST_BINARY)
            rc = visit_text(stream, member, type.kind == DPS_INPUT_WIDE_TEXT);
    } else if (is_archive) {
        /* A compression has its checksum after the archive's end. */
        rc = walk_archive(stream, inner.unpacker) ?: drain(stream);
    } else if (!stream->is_decompressed) {
        inner.is_decompressed = true;
        inner.n_bytes = &walker->n_decompressed_bytes;
        rc = unpack(&inner, member);
    }
    walker->archive->close(inner.unpacker);
    dps_buf_free(&inner.head);
    return rc;
}

/* Damage within a member costs only that member. */
static int forgive(struct walker *walker, int rc, size_t serial)
{
    if (!rc || walker->failed_depth <= walker->n_archives + walker->n_directories)
        return rc;
    walker->walk->skip(walker->walk, serial, walker->err->text);
    walker->failed_depth = 0;
    return 0;
}

/* Makes 'path' that of a member, whose parent has the first 'parent_len' bytes. */
static bool enter(struct dps_buf *path, size_t parent_len, const char *name)
{
    path->len = parent_len;
    for (struct dps_slice rest = dps_slice_of(name); rest.len;) {
        struct dps_slice part = dps_slice_cut(&rest, '/');
        if (!part.len || dps_slice_is(part, "."))
            continue;
        dps_buf_puts(path, path->len ? "/" : "");
        dps_buf_put_slice(path, part);
    }
    return !path->failed;
}

static int visit_link(const struct dps_member_stream *stream, struct dps_member *member,
                      const char *original)
{
    struct walker *walker = stream->walker;
    member->path = dps_buf_str(&walker->path);
    if (original) {
        dps_buf_clear(&walker->original);
        dps_buf_add(&walker->original, member->path, stream->path_len);
        if (!enter(&walker->original, walker->original.len, original))
            return dps_no_memory(walker->err);
        member->original = dps_buf_str(&walker->original);
    }
    return walker->walk->visit(walker->walk, member, walker->err);
}

static int visit_entry(struct dps_member_stream *stream, const struct dps_archive_entry *entry)
{
    struct walker *walker = stream->walker;
    struct dps_member member = { .serial = walker->n_members, .mtime_s = entry->mtime_s };
    stream->size = entry->size;
    bool is_counted_ahead = entry->size >= 0 && !entry->is_sparse;
    stream->n_bytes = !is_counted_ahead ? &walker->n_entry_bytes : NULL;
    stream->head.len = 0;
    stream->has_ended = false;
    int rc =
        count_bytes(walker, &walker->n_entry_bytes, is_counted_ahead ? (uint64_t)entry->size : 0);
    bool is_link = entry->is_symlink || entry->original;
    if (!rc && (entry->is_file || is_link) && walker->path.len < PATH_MAX &&
        walker->walk->wants(dps_buf_slice(&walker->path)))
        rc = is_link ? visit_link(stream, &member, entry->original)
                     : forgive(walker, unpack(stream, &member), member.serial);
    /* What libarchive skips by itself would not be counted. */
    return rc ?: entry->size < 0 ? drain(stream) : 0;
}

static int walk_archive(struct dps_member_stream *outer, struct dps_unpacker *unpacker)
{
    struct walker *walker = outer->walker;
    if (walker->n_archives == DPS_MAX_ARCHIVE_DEPTH)
        return refuse_depth(walker, DPS_MAX_ARCHIVE_DEPTH, "archives");
    struct dps_member_stream stream = new_stream(walker);
    stream.unpacker = unpacker;
    walker->n_archives++;
    int rc = 0, status = 0;
    struct dps_archive_entry entry;
    while (!rc && (status = walker->archive->next(unpacker, &entry)) > 0) {
        rc = enter(&walker->path, stream.path_len, entry.name)
                 ? count_member(walker) ?: visit_entry(&stream, &entry)
                 : dps_no_memory(walker->err);
    }
    if (!rc && status < 0)
        rc = fail(&stream, status);
    walker->n_archives--;
    dps_buf_free(&stream.head);
    return rc;
}

static int walk_directory(struct walker *walker, int fd);

static int visit_file(struct walker *walker, int directory, const char *name)
{
    struct dps_member_stream stream = new_stream(walker);
    struct dps_member member = { .serial = walker->n_members };
    struct stat st;
    if (fstatat(directory, name, &st, AT_SYMLINK_NOFOLLOW))
        return fail(&stream, -errno);
    dps_buf_puts(&walker->path, S_ISDIR(st.st_mode) ? "/" : "");
    bool is_wanted =
        (S_ISDIR(st.st_mode) || S_ISLNK(st.st_mode) || (S_ISREG(st.st_mode) && st.st_size)) &&
        walker->walk->wants(dps_buf_slice(&walker->path));
    walker->path.len = stream.path_len;
    if (!is_wanted)
        return 0;
    if (S_ISLNK(st.st_mode))
        return visit_link(&stream, &member, NULL);

    /* It may have been replaced since, by a link or by a FIFO. */
    stream.fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    int rc = stream.fd < 0 || fstat(stream.fd, &st) ? fail(&stream, -errno) : 0;
    stream.size = st.st_size;
    member.mtime_s = st.st_mtime;
    if (!rc && S_ISDIR(st.st_mode))
        rc = walk_directory(walker, stream.fd);
    else if (!rc && S_ISREG(st.st_mode))
        rc = unpack(&stream, &member);
    if (stream.fd >= 0)
        close(stream.fd);
    dps_buf_free(&stream.head);
    return rc;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorts the names, so that no result depends on the file system. */
static int list_directory(struct walker *walker, int fd, dps_names *names)
{
    const struct dps_member_stream self = new_stream(walker);
    int own = openat(fd, ".", O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    DIR *directory = own < 0 ? NULL : fdopendir(own);
    if (!directory) {
        int rc = fail(&self, -errno);
        dps_close(&own);
        return rc;
    }
    int rc = 0;
    for (const struct dirent *entry; !rc && (errno = 0, entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            rc = dps_names_add(names, entry->d_name) ? count_member(walker)
                                                     : dps_no_memory(walker->err);
    }
    if (!rc && errno)
        rc = fail(&self, -errno);
    closedir(directory);
    walker->n_members -= names->n;
    dps_array_sort(names, compare_names);
    return rc;
}

static int walk_directory(struct walker *walker, int fd)
{
    if (walker->n_directories == DPS_MAX_DIRECTORY_DEPTH)
        return refuse_depth(walker, DPS_MAX_DIRECTORY_DEPTH, "directories");
    dps_names names = { 0 };
    size_t path_len = walker->path.len;
    int rc = list_directory(walker, fd, &names);
    walker->n_directories++;
    for (size_t i = 0; !rc && i < names.n; i++) {
        size_t serial = walker->n_members + 1;
        rc = enter(&walker->path, path_len, names.at[i])
                 ? count_member(walker)
                       ?: forgive(walker, visit_file(walker, fd, names.at[i]), serial)
                 : dps_no_memory(walker->err);
    }
    walker->n_directories--;
    dps_names_free(&names);
    return rc;
}

int dps_walk_members(struct dps_member_walk *walk, struct dps_error *err)
{
    struct walker walker = { walk, .err = err };
    struct dps_member_stream stream = new_stream(&walker);
    stream.fd = walk->fd;
    dps_buf_put_slice(&stream.head, walk->head);
    struct stat st = { 0 };
    stream.size = !fstat(walk->fd, &st) && S_ISREG(st.st_mode) ? st.st_size : -1;
    int rc = S_ISDIR(st.st_mode) ? walk_directory(&walker, walk->fd)
                                 : unpack(&stream, &(struct dps_member){ .serial = 0 });
    if (walk->progress)
        walk->progress(1);
    dps_buf_free(&stream.head);
    dps_buf_free(&walker.path);
    dps_buf_free(&walker.place);
    dps_buf_free(&walker.original);
    /* The streams that read from one that is past a limit know only that it has failed. */
    bool is_too_large =
        DPS_MAX(walker.n_decompressed_bytes, walker.n_entry_bytes) > DPS_MAX_UNPACKED_BYTES;
    return is_too_large ? -EFBIG : rc;
}
