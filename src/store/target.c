#include "store/target.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/wire.h"

bool dps_target_is_stdout(const struct dps_target_opts *opts)
{
    return !strcmp(opts->path, "-") || !strcmp(opts->path, "/dev/stdout");
}

const char *dps_target_name(const struct dps_target_opts *opts)
{
    return dps_target_is_stdout(opts) ? "standard output" : opts->path;
}

/* A recorder holds a lock on its file or directory. */
static bool being_written(const struct dps_dirent *entry)
{
    int fd = openat(entry->dir_fd, entry->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
    dps_close(&fd);
    return locked;
}

static int make_room(struct dps_target *target, struct dps_error *err)
{
    const struct dps_target_opts *opts = &target->opts;
    const struct dps_dirent *entry = &target->entry;
    struct stat st;
    if (fstatat(entry->dir_fd, entry->name, &st, AT_SYMLINK_NOFOLLOW))
        return 0;
    bool is_directory = S_ISDIR(st.st_mode);
    if (opts->keep_ns && (is_directory || S_ISLNK(st.st_mode)))
        return 0;
    if (!S_ISREG(st.st_mode) && !is_directory)
        return dps_reject(err, -EEXIST,
                          "%s exists, and is a link or a special file (choose another name)",
                          opts->path);
    if (being_written(entry))
        return dps_reject(err, -EBUSY, "another dpscope is recording to %s", opts->path);
    if (!opts->force)
        return dps_reject(err, -EEXIST, "%s exists (choose another name, or add %s)", opts->path,
                          is_directory ? "--keep to continue it" : "--force");

    if (is_directory) {
        int rc = dps_ring_open(&target->ring, opts->path, 0, DPS_RING_REMOVE, err)
                     ?: dps_ring_set_aside(&target->ring, &target->replaced, err);
        if (rc)
            return rc;
    }
    int rc = dps_aside_add(&target->replaced, entry->dir_fd, entry->name);
    return rc ? dps_fail(err, rc, "cannot replace %s", opts->path) : 0;
}

static int write_header(struct dps_target *target, struct dps_error *err)
{
    char bytes[DPS_FILE_HEADER_BYTES];
    dps_file_header_pack(&target->header, bytes);
    return dps_target_write(target, bytes, sizeof bytes, err);
}

/* The name of the current file, and the directory that it is in. */
static int locate_file(const struct dps_target *target, char name[NAME_MAX + 1])
{
    if (!target->opts.keep_ns) {
        memcpy(name, target->entry.name, sizeof target->entry.name);
        return target->entry.dir_fd;
    }
    dps_segment_name(target->header.segment, name);
    return target->ring.fd;
}

/* Removes the current file, unless another file has taken its name. */
static void remove_file(struct dps_target *target)
{
    char name[NAME_MAX + 1];
    int dir_fd = locate_file(target, name);
    struct stat ours, named;
    if (!fstat(target->fd, &ours) && !fstatat(dir_fd, name, &named, AT_SYMLINK_NOFOLLOW) &&
        dps_is_same_file(&ours, &named))
        unlinkat(dir_fd, name, 0);
    dps_close(&target->fd);
}

static int create_file(struct dps_target *target, struct dps_error *err)
{
    char name[NAME_MAX + 1];
    int dir_fd = locate_file(target, name);
    target->fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DPS_FILE_MODE);
    if (target->fd < 0)
        return dps_fail(err, -errno, "cannot create %s", target->opts.path);
    target->is_file = true;
    target->file_bytes = target->earlier_bytes = 0;
    flock(target->fd, LOCK_EX | LOCK_NB);
    int rc = write_header(target, err);
    /* Only its header proves that a segment is ours to delete, so that must outlast a power cut. */
    if (!rc && target->opts.keep_ns && fdatasync(target->fd) && errno != EINVAL)
        rc = dps_fail(err, -errno, "cannot write %s", target->opts.path);
    if (rc)
        remove_file(target);
    return rc;
}

/* Tells readers that no segment is missing between 'before' and this one. */
static int write_follows(struct dps_target *target, uint32_t before, struct dps_error *err)
{
    struct dps_buf record = { 0 };
    dps_buf_add(&record, (char[DPS_RECORD_HEADER_BYTES]){ 0 }, DPS_RECORD_HEADER_BYTES);
    dps_put_varint(&record, before);
    int rc = record.failed ? dps_no_memory(err) : 0;
    if (!rc) {
        struct dps_record_header header = { .type = DPS_RECORD_FOLLOWS };
        header.length = (uint32_t)(record.len - DPS_RECORD_HEADER_BYTES);
        header.payload_crc = dps_crc(record.data + DPS_RECORD_HEADER_BYTES, header.length);
        dps_record_header_pack(&header, record.data);
        rc = dps_target_write(target, record.data, record.len, err);
    }
    dps_buf_free(&record);
    return rc;
}

/* Trimming before we create makes room on a disk that is nearly full. */
int dps_target_start_segment(struct dps_target *target, bool trim, struct dps_error *err)
{
    struct dps_ring *ring = &target->ring;
    uint32_t before = dps_ring_last_number(ring);
    int rc = dps_ring_advance(ring, err);
    if (!rc && trim)
        rc = dps_ring_trim(ring, target->header.id, err);
    if (rc)
        return rc;
    target->header.segment = dps_ring_last_number(ring);
    rc = create_file(target, err);
    if (!rc && before && target->header.segment != before + 1)
        rc = write_follows(target, before, err);
    return rc;
}

static int open_ring(struct dps_target *target, struct dps_error *err)
{
    const struct dps_target_opts *opts = &target->opts;
    struct dps_ring *ring = &target->ring;
    int rc = dps_ring_open(ring, opts->path, opts->keep_ns,
                           opts->force ? DPS_RING_RESTART : DPS_RING_CONTINUE, err);
    if (!rc && opts->force)
        rc = dps_ring_set_aside(ring, &target->replaced, err);
    if (rc)
        return rc;
    if (ring->segments.has_id)
        target->header.id = ring->segments.id;

    bool needs_header = false;
    target->fd = dps_ring_resume(ring, &needs_header);
    if (target->fd < 0)
        return dps_target_start_segment(target, false, err);
    flock(target->fd, LOCK_EX | LOCK_NB);
    off_t size = lseek(target->fd, 0, SEEK_END);
    if (size < 0)
        return dps_fail(err, -errno, "cannot write %s", opts->path);
    target->is_file = true;
    target->header.segment = dps_ring_last_number(ring);
    target->file_bytes = target->earlier_bytes = (uint64_t)size;
    return needs_header ? write_header(target, err) : 0;
}

static int open_path(struct dps_target *target, struct dps_error *err)
{
    const struct dps_target_opts *opts = &target->opts;
    int rc = dps_safe_find(&target->entry, AT_FDCWD, opts->path, O_WRONLY | O_NOFOLLOW, err);
    if (!rc && target->entry.ends_in_slash && !opts->keep_ns)
        rc = dps_fail(err, -EISDIR, "cannot create %s", opts->path);
    rc = rc ?: make_room(target, err);
    return rc ?: opts->keep_ns ? open_ring(target, err) : create_file(target, err);
}

static bool is_pipe_or_device(int fd)
{
    struct stat st;
    return !fstat(fd, &st) && (S_ISCHR(st.st_mode) || S_ISFIFO(st.st_mode));
}

static int open_stream(struct dps_target *target, struct dps_error *err)
{
    if (target->opts.keep_ns)
        return dps_reject(err, -ENOTDIR, "cannot rotate %s: --keep needs a name for a directory",
                          dps_target_name(&target->opts));
    if (!dps_target_is_stdout(&target->opts))
        target->fd = dps_safe_open(AT_FDCWD, target->opts.path, O_WRONLY, 0, err);
    else if ((target->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) < 0)
        target->fd = dps_fail(err, -errno, "cannot write standard output");
    if (target->fd < 0)
        return target->fd;
    /* What has taken its place since we looked may be another user's file, or a hard link. */
    if (!dps_target_is_stdout(&target->opts) && !is_pipe_or_device(target->fd))
        return dps_fail(err, -ESTALE, "cannot write %s", target->opts.path);
    if (isatty(target->fd))
        return dps_reject(err, -EINVAL, "a recording is binary, and %s is a terminal",
                          dps_target_name(&target->opts));
    return write_header(target, err);
}

int dps_target_open(struct dps_target *target, const struct dps_target_opts *opts,
                    struct dps_error *err)
{
    *target = DPS_TARGET_CLOSED;
    target->opts = *opts;
    target->header.version = DPS_FORMAT_VERSION;
    if (getrandom(&target->header.id, sizeof target->header.id, GRND_NONBLOCK) < 0)
        target->header.id = (uint64_t)dps_now_ns();

    if (dps_target_is_stdout(opts))
        return open_stream(target, err);
    int fd = dps_safe_open(AT_FDCWD, opts->path, O_PATH, 0, &(struct dps_error){ 0 });
    bool is_stream = fd >= 0 && is_pipe_or_device(fd);
    dps_close(&fd);
    return is_stream ? open_stream(target, err) : open_path(target, err);
}

int dps_target_confirm(struct dps_target *target, struct dps_error *err)
{
    int rc = dps_asides_delete(&target->replaced);
    if (rc)
        return dps_fail(err, rc, "cannot delete what was in %s before", target->opts.path);
    if (target->opts.keep_ns)
        return dps_ring_trim(&target->ring, target->header.id, err);
    dps_ring_close(&target->ring);
    return 0;
}

void dps_target_take_back(struct dps_target *target)
{
    if (target->earlier_bytes && ftruncate(target->fd, (off_t)target->earlier_bytes)) {
        /* The sample that it has gained does no harm. */
    }
    if (target->is_file && !target->earlier_bytes)
        remove_file(target);
    dps_ring_take_back(&target->ring);
    dps_asides_restore(&target->replaced);
}

void dps_target_close(struct dps_target *target)
{
    dps_close(&target->fd);
    dps_close(&target->entry.dir_fd);
    dps_ring_close(&target->ring);
}

int dps_target_write(struct dps_target *target, const void *bytes, size_t len,
                     struct dps_error *err)
{
    int rc = dps_write_all(target->fd, bytes, len);
    if (rc) {
        if (target->is_file && ftruncate(target->fd, (off_t)target->file_bytes)) {
            /* Readers cope with half a record too. */
        }
        return dps_fail(err, rc, "cannot write %s", dps_target_name(&target->opts));
    }
    target->file_bytes += len;
    target->total_bytes += len;
    return 0;
}

int dps_target_end_file(struct dps_target *target, struct dps_error *err)
{
    int rc = target->is_file && fdatasync(target->fd) && errno != EINVAL ? -errno : 0;
    /* NFS tells of a failed write as late as this.  The descriptor is gone in any case. */
    if (close(target->fd) && errno != EINTR)
        rc = rc ?: -errno;
    target->fd = -1;
    return rc ? dps_fail(err, rc, "cannot write %s", dps_target_name(&target->opts)) : 0;
}
