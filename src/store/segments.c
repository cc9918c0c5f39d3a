#include "store/segments.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/safe_open.h"
#include "store/scanner.h"

/* Whether 'head' is the header of that segment of the recording 'id'.  If one field is damaged,
 * either the number and the id still match, or the checksum does. */
static bool proves(const char *head, uint32_t number, uint64_t id)
{
    struct dps_file_header found, expected = { DPS_FORMAT_VERSION, number, id };
    bool is_intact = dps_file_header_unpack(head, &found);
    if (found.segment == number && found.id == id)
        return !is_intact || found.version <= DPS_FORMAT_VERSION;
    return dps_file_header_has_checksum(head, &expected);
}

bool dps_segment_is_proven(int dir_fd, const struct dps_segment *segment, uint64_t id)
{
    char head[DPS_FILE_HEADER_BYTES];
    struct stat st;
    if (fstatat(dir_fd, segment->name, &st, AT_SYMLINK_NOFOLLOW) || !S_ISREG(st.st_mode))
        return false;
    return dps_safe_peek(dir_fd, segment->name, head, sizeof head) == sizeof head &&
           proves(head, segment->number, id);
}

static bool holds_a_record(const struct dps_file *file)
{
    struct dps_scanner scanner = { 0 };
    dps_scanner_start(&scanner, file, 0);
    struct dps_find find;
    int rc;
    do
        rc = dps_scanner_next(&scanner, &find, &(struct dps_error){ 0 });
    while (!rc && find.kind != DPS_FOUND_END && find.kind != DPS_FOUND_RECORD);
    dps_scanner_free(&scanner);
    return !rc && find.kind == DPS_FOUND_RECORD;
}

static bool is_blank(const char *head, size_t len)
{
    static const char zeros[DPS_FILE_HEADER_BYTES];
    return !memcmp(head, zeros, sizeof zeros) ||
           (len < DPS_FILE_HEADER_BYTES && !memcmp(head, DPS_MAGIC, DPS_MIN(len, DPS_MAGIC_BYTES)));
}

/* Sets the kind that the file has if it belongs here.  settle_kind() decides whether it does. */
static int examine(struct dps_segment *segment, const struct dps_file *file, struct dps_error *err)
{
    ssize_t len = pread(file->fd, segment->head, sizeof segment->head, 0);
    if (len < 0)
        return dps_fail(err, -errno, "cannot read %s", file->name);
    struct dps_file_header header;
    if (len == DPS_FILE_HEADER_BYTES && dps_file_header_unpack(segment->head, &header)) {
        segment->is_bare = dps_file_size(file) == DPS_FILE_HEADER_BYTES;
        segment->kind = header.segment == segment->number ? DPS_SEGMENT_PROVEN
                        : header.segment                  ? DPS_SEGMENT_FOREIGN
                                                          : DPS_SEGMENT_CONTINUED;
        return dps_file_identify(file->name, segment->head, (size_t)len, &header, err);
    }
    segment->kind = holds_a_record(file)                   ? DPS_SEGMENT_DAMAGED
                    : is_blank(segment->head, (size_t)len) ? DPS_SEGMENT_BLANK
                                                           : DPS_SEGMENT_FOREIGN;
    return 0;
}

static int add_entry(struct dps_segments *segments, int dir_fd, const char *dir, const char *name,
                     struct dps_error *err)
{
    struct stat st;
    struct dps_segment segment = {
        .number = dps_segment_number(name),
        .kind = DPS_SEGMENT_FOREIGN,
        .is_link = !fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) && S_ISLNK(st.st_mode),
    };
    dps_segment_name(segment.number, segment.name);
    dps_files files = { 0 };
    int rc = 0;
    if (fstatat(dir_fd, name, &st, 0) || S_ISREG(st.st_mode))
        rc = dps_files_add_segment(&files, dir_fd, dir, name, err)
                 ?: examine(&segment, files.at, err);
    dps_files_close(&files);
    if (rc == -ENOENT) /* It has just been rotated out, or is a link that leads nowhere. */
        return 0;
    return rc ?: dps_array_push(&segments->list, segment) ? 0 : dps_no_memory(err);
}

/* Neither the greater number of segments nor the later one tells which of two recordings is at home
 * in the directory, and a wrong guess would delete the other. */
static int find_id(struct dps_segments *segments, const char *dir, struct dps_error *err)
{
    const struct dps_segment *first = NULL;
    DPS_EACH (segment, &segments->list) {
        struct dps_file_header header;
        if (segment->kind != DPS_SEGMENT_PROVEN || !dps_file_header_unpack(segment->head, &header))
            continue;
        if (first && header.id != segments->id)
            return dps_reject(err, -EMEDIUMTYPE,
                              "%s holds segments of more than one recording: %s is of one, and %s "
                              "of another (move away those that do not belong there)",
                              dir, first->name, segment->name);
        first = first ?: segment;
        segments->has_id = true;
        segments->id = header.id;
    }
    return 0;
}

/* A file without proof is read as a part of the recording only if it lies beside the segments, and
 * has nothing of another recording's header.  'is_adjacent' says that its number lies among those
 * of the proven segments, or next to them. */
static enum dps_segment_kind settle_kind(const struct dps_segments *segments,
                                         const struct dps_segment *segment, bool is_adjacent)
{
    if (segments->has_id && proves(segment->head, segment->number, segments->id))
        return DPS_SEGMENT_PROVEN;
    struct dps_file_header header;
    dps_file_header_unpack(segment->head, &header);
    bool has_our_id = segments->has_id && header.id == segments->id;
    bool is_anothers = !memcmp(segment->head, DPS_MAGIC, DPS_MAGIC_BYTES) && !has_our_id &&
                       header.segment != segment->number && segment->kind != DPS_SEGMENT_BLANK;
    return is_adjacent && !is_anothers ? segment->kind : DPS_SEGMENT_FOREIGN;
}

static void settle_kinds(struct dps_segments *segments)
{
    struct dps_segment *at = segments->list.at;
    size_t n = segments->list.n, first = 0, end = n;
    while (segments->has_id && at[first].kind != DPS_SEGMENT_PROVEN)
        first++;
    while (segments->has_id && at[end - 1].kind != DPS_SEGMENT_PROVEN)
        end--;
    while (first && at[first - 1].number == at[first].number - 1)
        first--;
    while (end < n && at[end].number == at[end - 1].number + 1)
        end++;
    for (size_t i = 0; i < n; i++)
        at[i].kind = settle_kind(segments, &at[i], i >= first && i < end);
}

int dps_segments_list(struct dps_segments *segments, int dir_fd, const char *dir,
                      struct dps_error *err)
{
    *segments = (struct dps_segments){ 0 };
    dps_names names = { 0 };
    int rc = dps_directory_list(dir_fd, &names);
    if (rc)
        dps_fail(err, rc, "cannot read %s", dir);
    DPS_EACH (name, &names) {
        if (!rc && dps_segment_number(*name))
            rc = add_entry(segments, dir_fd, dir, *name, err);
    }
    dps_names_free(&names);
    rc = rc ?: find_id(segments, dir, err);
    if (!rc)
        settle_kinds(segments);
    return rc;
}

/* A directory that cannot be listed counts as one, so that the reader gets to report the cause. */
bool dps_is_rotation(const char *path)
{
    struct dps_error ignored;
    int fd = dps_safe_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0, &ignored);
    if (fd < 0)
        return false;
    struct dps_segments segments;
    bool is_one = dps_segments_list(&segments, fd, path, &ignored) || segments.has_id;
    bool has_foreign = false;
    DPS_EACH (segment, &segments.list)
        has_foreign |= segment->kind == DPS_SEGMENT_FOREIGN;
    is_one |= segments.list.n && !has_foreign;
    dps_array_free(&segments.list);
    close(fd);
    return is_one;
}

static int open_segments(dps_files *files, int dir_fd, const char *dir, dps_warn_fn *warn,
                         void *context, struct dps_error *err)
{
    struct dps_segments segments;
    int rc = dps_segments_list(&segments, dir_fd, dir, err);
    for (size_t i = 0; !rc && i < segments.list.n; i++) {
        const struct dps_segment *segment = &segments.list.at[i];
        if (segment->kind != DPS_SEGMENT_FOREIGN)
            rc = dps_files_add_segment(files, dir_fd, dir, segment->name, err);
        else
            dps_warnf(warn, context, "left out %s/%s, which is not a segment of this recording",
                      dir, segment->name);
        if (rc == -ENOENT) /* It has just been rotated out. */
            rc = 0;
    }
    dps_array_free(&segments.list);
    if (!rc && !files->n)
        return dps_reject(
            err, -EISDIR,
            "%s is a directory that holds no segments of a recording (name a file in it)", dir);
    return rc;
}

int dps_files_open(dps_files *files, const char *path, dps_warn_fn *warn, void *context,
                   struct dps_error *err)
{
    if (!strcmp(path, "-")) {
        int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
        return fd < 0 ? dps_fail(err, -errno, "cannot read standard input")
                      : dps_files_add(files, fd, strdup("standard input"), err);
    }
    int fd = dps_safe_open(AT_FDCWD, path, O_RDONLY, 0, err);
    if (fd < 0)
        return fd;
    struct stat st;
    if (fstat(fd, &st) || !S_ISDIR(st.st_mode))
        return dps_files_add(files, fd, strdup(path), err);
    int rc = open_segments(files, fd, path, warn, context, err);
    close(fd);
    return rc;
}
