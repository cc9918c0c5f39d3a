#include "store/target.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define SEGMENTS_PER_KEEP 8

/* Recordings hold command lines, so they are for their owner alone. */
#define FILE_MODE 0600
#define DIR_MODE 0700

bool dps_target_is_stdout(const struct dps_target_opts *opts)
{
    return !strcmp(opts->path, "-") || !strcmp(opts->path, "/dev/stdout");
}

const char *dps_target_name(const struct dps_target_opts *opts)
{
    return dps_target_is_stdout(opts) ? "standard output" : opts->path;
}

/* A recorder holds a lock on its file or directory. */
static bool being_written(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
    dps_close(&fd);
    return locked;
}

/* What even an empty file system has. */
static bool is_fixture(const char *name)
{
    return !strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, "lost+found");
}

/* Deletes a directory of segments, but nothing if it holds anything else. */
static int remove_segments(const char *path, struct dps_error *err)
{
    DIR *dir = opendir(path);
    if (!dir)
        return dps_fail(err, -errno, "cannot replace %s", path);

    int rc = 0;
    for (struct dirent *entry; !rc && (entry = readdir(dir));) {
        if (!is_fixture(entry->d_name) && !dps_segment_number(entry->d_name))
            rc = dps_reject(err, -EISDIR, "%s is a directory that holds more than a recording: %s",
                            path, entry->d_name);
    }
    rewinddir(dir);
    for (struct dirent *entry; !rc && (entry = readdir(dir));) {
        if (!is_fixture(entry->d_name) && unlinkat(dirfd(dir), entry->d_name, 0))
            rc = dps_fail(err, -errno, "cannot delete %s/%s", path, entry->d_name);
    }
    closedir(dir);
    return rc;
}

static bool is_empty_dir(const char *path)
{
    DIR *dir = opendir(path);
    if (!dir)
        return false;
    struct dirent *entry;
    while ((entry = readdir(dir)) && is_fixture(entry->d_name))
        continue;
    bool empty = !entry;
    closedir(dir);
    return empty;
}

static bool is_directory(const char *path)
{
    struct stat st;
    return !stat(path, &st) && S_ISDIR(st.st_mode);
}

/* Clears the way.  A rotating recording may use an empty directory, such as a mount point. */
static int make_room(const struct dps_target_opts *opts, struct dps_error *err)
{
    struct stat st;
    if (lstat(opts->path, &st))
        return 0;
    bool use_directory = opts->keep_ns && is_directory(opts->path);
    if (!use_directory && !S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
        return dps_reject(err, -EEXIST,
                          "%s exists, and is a link or a special file (choose another name)",
                          opts->path);
    if (being_written(opts->path))
        return dps_reject(err, -EBUSY, "another dpscope is recording to %s", opts->path);
    if (use_directory && is_empty_dir(opts->path))
        return 0;
    if (!opts->force)
        return dps_reject(err, -EEXIST, "%s exists (choose another name, or add --force)",
                          opts->path);

    int rc = S_ISREG(st.st_mode) ? 0 : remove_segments(opts->path, err);
    if (!rc && !use_directory && remove(opts->path))
        return dps_fail(err, -errno, "cannot replace %s", opts->path);
    return rc;
}

static int write_header(struct dps_target *target, struct dps_error *err)
{
    char bytes[DPS_FILE_HEADER_BYTES];
    dps_file_header_pack(&target->header, bytes);
    target->file_bytes = 0;
    return dps_target_write(target, bytes, sizeof bytes, err);
}

static int create_file(struct dps_target *target, int dir_fd, const char *name,
                       struct dps_error *err)
{
    dps_close(&target->fd);
    target->fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (target->fd < 0)
        return dps_fail(err, -errno, "cannot create %s", target->opts.path);
    target->created = true;
    flock(target->fd, LOCK_EX | LOCK_NB);
    return write_header(target, err);
}

static int create_directory(struct dps_target *target, struct dps_error *err)
{
    const char *path = target->opts.path;
    if (!mkdir(path, DIR_MODE) || errno == EEXIST)
        target->dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (target->dir_fd < 0)
        return dps_fail(err, -errno, "cannot create %s", path);
    flock(target->dir_fd, LOCK_EX | LOCK_NB);
    return dps_target_rotate(target, dps_now_ns(), err);
}

static bool is_stream(const struct dps_target_opts *opts)
{
    struct stat st;
    return dps_target_is_stdout(opts) ||
           (!stat(opts->path, &st) && (S_ISCHR(st.st_mode) || S_ISFIFO(st.st_mode)));
}

static int open_stream(struct dps_target *target, struct dps_error *err)
{
    const char *path = target->opts.path;
    if (target->opts.keep_ns)
        return dps_reject(err, -ENOTDIR, "cannot rotate %s: --keep needs a name for a directory",
                          dps_target_name(&target->opts));
    target->fd = dps_target_is_stdout(&target->opts) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                                     : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (target->fd < 0)
        return dps_fail(err, -errno, "cannot open %s", dps_target_name(&target->opts));
    if (isatty(target->fd))
        return dps_reject(err, -EINVAL, "a recording is binary, and %s is a terminal",
                          dps_target_name(&target->opts));
    return write_header(target, err);
}

int dps_target_open(struct dps_target *target, const struct dps_target_opts *opts,
                    struct dps_error *err)
{
    *target = (struct dps_target){ .opts = *opts, .fd = -1, .dir_fd = -1 };
    target->header.version = DPS_FORMAT_VERSION;
    if (getrandom(&target->header.id, sizeof target->header.id, GRND_NONBLOCK) < 0)
        target->header.id = (uint64_t)dps_now_ns();

    if (is_stream(opts))
        return open_stream(target, err);
    int rc = make_room(opts, err);
    if (rc)
        return rc;
    return opts->keep_ns ? create_directory(target, err)
                         : create_file(target, AT_FDCWD, opts->path, err);
}

void dps_target_close(struct dps_target *target)
{
    dps_close(&target->fd);
    dps_close(&target->dir_fd);
    dps_array_free(&target->segment_starts);
}

int dps_target_write(struct dps_target *target, const void *bytes, size_t len,
                     struct dps_error *err)
{
    int rc = dps_write_all(target->fd, bytes, len);
    if (rc) {
        if (target->created && ftruncate(target->fd, (off_t)target->file_bytes)) {
            /* Readers cope with half a record too. */
        }
        return dps_fail(err, rc, "cannot write %s", dps_target_name(&target->opts));
    }
    target->file_bytes += len;
    target->total_bytes += len;
    return 0;
}

int dps_target_sync(struct dps_target *target, struct dps_error *err)
{
    if (target->created && fdatasync(target->fd) && errno != EINVAL)
        return dps_fail(err, -errno, "cannot write %s", dps_target_name(&target->opts));
    return 0;
}

bool dps_target_rotation_due(const struct dps_target *target, int64_t now_ns)
{
    size_t n = target->segment_starts.n;
    return n &&
           now_ns - target->segment_starts.at[n - 1] >= target->opts.keep_ns / SEGMENTS_PER_KEEP;
}

static void delete_oldest(struct dps_target *target)
{
    char name[DPS_SEGMENT_NAME_BYTES];
    dps_segment_name(target->header.segment + 1 - (uint32_t)target->segment_starts.n, name);
    unlinkat(target->dir_fd, name, 0);
    int64_t *starts = target->segment_starts.at;
    memmove(starts, starts + 1, --target->segment_starts.n * sizeof *starts);
}

int dps_target_rotate(struct dps_target *target, int64_t start_ns, struct dps_error *err)
{
    /* Deleting first makes room on a disk that is nearly full. */
    while (target->segment_starts.n > 1 &&
           start_ns - target->segment_starts.at[1] >= target->opts.keep_ns)
        delete_oldest(target);

    if (!dps_array_push(&target->segment_starts, start_ns))
        return dps_no_memory(err);
    char name[DPS_SEGMENT_NAME_BYTES];
    dps_segment_name(++target->header.segment, name);
    return create_file(target, target->dir_fd, name, err);
}

void dps_target_remove(struct dps_target *target)
{
    while (target->segment_starts.n)
        delete_oldest(target);
    if (target->dir_fd >= 0)
        rmdir(target->opts.path);
    else if (target->created)
        unlink(target->opts.path);
}
