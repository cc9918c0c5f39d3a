#include "store/ring.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/paths.h"
#include "store/reader.h"
#include "store/scanner.h"

#define SEGMENTS_PER_KEEP 8

/* A reader opens all files at once.  From this many on, short runs therefore share a file, so that
 * a recorder that keeps restarting neither makes too many nor has to delete any early. */
#define MANY_FILES 128

static int open_directory(struct dps_ring *ring, struct dps_error *err)
{
    const struct dps_dirent *entry = &ring->entry;
    int rc = dps_safe_find(&ring->entry, AT_FDCWD, ring->path, O_WRONLY, err);
    if (rc)
        return rc;
    ring->made = !mkdirat(entry->dir_fd, entry->name, DPS_DIRECTORY_MODE);
    if (ring->made || errno == EEXIST)
        ring->fd =
            openat(entry->dir_fd, entry->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return ring->fd < 0 ? dps_fail(err, -errno, "cannot create %s", ring->path) : 0;
}

static int lock(struct dps_ring *ring, struct dps_error *err)
{
    if (flock(ring->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        ring->made = false;
        return dps_reject(err, -EBUSY, "another dpscope is recording to %s", ring->path);
    }
    struct stat st;
    if (fstat(ring->fd, &st) || !dps_is_trusted_user(st.st_uid) || st.st_mode & (S_IWGRP | S_IWOTH))
        return dps_reject(err, -EPERM,
                          "other users can change what is in %s (name a new directory, or make it "
                          "yours with mode 700)",
                          ring->path);
    return 0;
}

static struct dps_segment *last_segment(const struct dps_ring *ring)
{
    size_t n = ring->segments.list.n;
    return n ? &ring->segments.list.at[n - 1] : NULL;
}

static bool is_ours(const struct dps_segment *segment)
{
    return segment->kind == DPS_SEGMENT_PROVEN && !segment->is_link;
}

static bool may_be_there(const struct dps_ring *ring, const char *name,
                         enum dps_ring_purpose purpose)
{
    bool stays = purpose != DPS_RING_REMOVE;
    /* A recorder that was killed may have left segments that it had set aside. */
    if (stays && !fnmatch("[0-9]*.dps.*." DPS_ASIDE_ENDING, name, 0))
        return true;
    uint32_t number = dps_segment_number(name);
    DPS_EACH (segment, &ring->segments.list) {
        if (segment->number != number)
            continue;
        /* Records that have lost their header would be read as the new recording's. */
        return is_ours(segment) || (stays && segment->kind == DPS_SEGMENT_BLANK) ||
               (purpose == DPS_RING_CONTINUE && segment->kind == DPS_SEGMENT_DAMAGED);
    }
    /* Even an empty file system has this one. */
    return stays && !strcmp(name, "lost+found");
}

/* Other files may lie beside a recording that goes on, but not in what is to be a new one. */
static int refuse_other_files(const struct dps_ring *ring, enum dps_ring_purpose purpose,
                              struct dps_error *err)
{
    DPS_EACH (segment, &ring->segments.list) {
        if (purpose == DPS_RING_CONTINUE && is_ours(segment))
            return 0;
    }
    dps_names names = { 0 };
    int rc = dps_directory_list(ring->fd, &names);
    if (rc)
        dps_fail(err, rc, "cannot read %s", ring->path);
    DPS_EACH (name, &names) {
        if (!rc && !may_be_there(ring, *name, purpose))
            rc = dps_reject(err, -EISDIR,
                            "%s holds %s, which is not a segment of a rotating recording there "
                            "(move that away, or name a new directory)",
                            ring->path, *name);
    }
    dps_names_free(&names);
    return rc;
}

static void forget_foreign_files(struct dps_ring *ring)
{
    size_t n = 0;
    DPS_EACH (segment, &ring->segments.list) {
        if (segment->kind != DPS_SEGMENT_FOREIGN)
            ring->segments.list.at[n++] = *segment;
    }
    ring->segments.list.n = n;
}

/* Chunks that lie further apart have a gap between them: a server was away, or we were stopped. */
static int64_t time_between(int64_t from_ns, int64_t to_ns, int64_t interval_ns)
{
    int64_t most_ns = 2 * (DPS_CLAMP(interval_ns, 0, DPS_TIME_MAX / 4) + DPS_SECOND);
    return from_ns > 0 && to_ns > from_ns ? DPS_MIN(to_ns - from_ns, most_ns) : 0;
}

/* Reads the whole file, to take the gaps off its length and to find its last number. */
static int scan_whole(struct dps_segment *segment, const struct dps_file *file, uint64_t id,
                      int64_t interval_ns, struct dps_error *err)
{
    struct dps_scanner scanner = { 0 };
    dps_scanner_start(&scanner, file, 0);
    int64_t chunk_ns = 0, length_ns = 0;
    int rc;
    for (struct dps_find find;
         !(rc = dps_scanner_next(&scanner, &find, err)) && find.kind != DPS_FOUND_END;) {
        if (find.kind == DPS_FOUND_RECORD && find.record.type == DPS_RECORD_CHUNK) {
            length_ns += time_between(chunk_ns, find.record.time_ns, interval_ns);
            chunk_ns = DPS_MAX(chunk_ns, find.record.time_ns);
        }
        struct dps_file_header header;
        if (find.kind == DPS_FOUND_HEADER && dps_file_header_unpack(find.bytes, &header) &&
            header.id == id)
            segment->last_number = DPS_MAX(segment->last_number, header.segment);
    }
    dps_scanner_free(&scanner);
    segment->length_ns = DPS_MIN(segment->length_ns, length_ns);
    return rc;
}

/* A segment that a power cut has ruined must not keep the recorder from starting. */
static int measure(struct dps_ring *ring, struct dps_segment *segment, struct dps_error *err)
{
    struct dps_reader *reader = NULL;
    struct dps_span span = { 0 };
    dps_files files = { 0 }; /* The reader takes the file over, and keeps it open. */
    int rc = dps_files_add_segment(&files, ring->fd, ring->path, segment->name, err)
                 ?: dps_reader_adopt(&files, NULL, NULL, &reader, err);
    rc = rc ?: dps_reader_span(reader, &span, err);
    segment->length_ns = span.end_ns - span.start_ns;
    segment->last_number = segment->number;
    /* Reading all files whole would delay the start, and few have gaps or several runs. */
    bool may_be_shared = segment == last_segment(ring) || segment[1].number != segment->number + 1;
    bool is_far_too_long = segment->length_ns / 2 > ring->keep_ns / SEGMENTS_PER_KEEP;
    if (reader && (!rc || rc == -ENODATA) && (may_be_shared || is_far_too_long))
        rc = scan_whole(segment, files.at, ring->segments.id,
                        dps_reader_origin(reader)->interval_ns, err);
    dps_reader_close(reader);
    if (span.end_ns > ring->past.end_ns)
        ring->past = span;
    return rc == -ENODATA || rc == -EMEDIUMTYPE ? 0 : rc;
}

int dps_ring_open(struct dps_ring *ring, const char *path, int64_t keep_ns,
                  enum dps_ring_purpose purpose, struct dps_error *err)
{
    *ring = DPS_RING_CLOSED;
    ring->path = path;
    ring->keep_ns = keep_ns;
    int rc = open_directory(ring, err) ?: lock(ring, err);
    rc = rc ?: dps_segments_list(&ring->segments, ring->fd, path, err);
    rc = rc ?: refuse_other_files(ring, purpose, err);
    if (rc || purpose != DPS_RING_CONTINUE)
        return rc;
    forget_foreign_files(ring);
    DPS_EACH (segment, &ring->segments.list)
        rc = rc ?: measure(ring, segment, err);
    return rc;
}

void dps_ring_close(struct dps_ring *ring)
{
    dps_close(&ring->fd);
    dps_close(&ring->entry.dir_fd);
    dps_array_free(&ring->segments.list);
}

int dps_ring_set_aside(struct dps_ring *ring, dps_asides *asides, struct dps_error *err)
{
    DPS_EACH (segment, &ring->segments.list) {
        int rc = is_ours(segment) ? dps_aside_add(asides, ring->fd, segment->name) : 0;
        if (rc)
            return dps_fail(err, rc, "cannot replace %s/%s", ring->path, segment->name);
    }
    ring->segments.list.n = 0;
    ring->segments.has_id = false;
    return 0;
}

uint32_t dps_ring_last_number(const struct dps_ring *ring)
{
    const struct dps_segment *last = last_segment(ring);
    return last ? last->last_number : 0;
}

void dps_ring_count(struct dps_ring *ring, int64_t chunk_ns, int64_t interval_ns)
{
    struct dps_segment *last = last_segment(ring);
    if (last)
        last->length_ns += time_between(ring->chunk_ns, chunk_ns, interval_ns);
    ring->chunk_ns = chunk_ns;
}

bool dps_ring_is_due(const struct dps_ring *ring)
{
    const struct dps_segment *last = last_segment(ring);
    return last && last->length_ns >= ring->keep_ns / SEGMENTS_PER_KEEP;
}

/* To append to a file that has another name too would change the copy that someone has saved. */
static bool may_share(const struct dps_ring *ring, int fd)
{
    struct stat st;
    return ring->segments.list.n >= MANY_FILES && !dps_ring_is_due(ring) &&
           dps_ring_last_number(ring) < UINT32_MAX && !fstat(fd, &st) && st.st_nlink == 1;
}

int dps_ring_resume(struct dps_ring *ring, bool *needs_header)
{
    struct dps_segment *last = last_segment(ring);
    if (!last || !is_ours(last))
        return -1;
    int fd = openat(ring->fd, last->name, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    *needs_header = !last->is_bare;
    if (fd < 0 || last->is_bare)
        return fd;
    if (may_share(ring, fd))
        last->last_number++;
    else
        dps_close(&fd);
    return fd;
}

int dps_ring_advance(struct dps_ring *ring, struct dps_error *err)
{
    struct dps_segment segment = { .number = dps_ring_last_number(ring) };
    struct stat st;
    do
        dps_segment_name(++segment.number, segment.name);
    while (segment.number && !fstatat(ring->fd, segment.name, &st, AT_SYMLINK_NOFOLLOW));
    if (!segment.number)
        return dps_reject(err, -EOVERFLOW, "%s has run out of numbers for segments (add --force)",
                          ring->path);
    segment.last_number = segment.number;
    return dps_array_push(&ring->segments.list, segment) ? 0 : dps_no_memory(err);
}

static bool can_spare_oldest(const struct dps_ring *ring)
{
    int64_t missing_ns = ring->keep_ns;
    for (size_t i = 1; i < ring->segments.list.n && missing_ns > 0; i++)
        missing_ns -= ring->segments.list.at[i].length_ns;
    return missing_ns <= 0;
}

/* Another file may have taken the name of a segment since we listed or wrote it. */
int dps_ring_trim(struct dps_ring *ring, uint64_t id, struct dps_error *err)
{
    while (can_spare_oldest(ring)) {
        struct dps_segment *oldest = ring->segments.list.at;
        if (dps_segment_is_proven(ring->fd, oldest, id) && unlinkat(ring->fd, oldest->name, 0) &&
            errno != ENOENT)
            return dps_fail(err, -errno, "cannot delete %s/%s", ring->path, oldest->name);
        memmove(oldest, oldest + 1, --ring->segments.list.n * sizeof *oldest);
    }
    return 0;
}

void dps_ring_take_back(struct dps_ring *ring)
{
    if (ring->made)
        unlinkat(ring->entry.dir_fd, ring->entry.name, AT_REMOVEDIR);
}
