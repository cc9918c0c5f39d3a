#include "render/output.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/safe_open.h"
#include "render/text.h"

#define DRAIN_BYTES ((size_t)128 * 1024)

/* An output reveals what its recording holds, so it is as private as a recording. */
#define FILE_MODE 0600

/* An O_TMPFILE leaves nothing behind however we die, but not every file system supports it. */
static int open_temporary(struct dps_output *out)
{
    int fd = openat(out->dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, FILE_MODE);
    if (fd >= 0)
        return fd;

    char *name = dps_path_temporary_name(out->target, "part");
    fd = name ? openat(out->dir_fd, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, FILE_MODE) : -1;
    if (fd >= 0)
        out->temporary = name;
    else
        free(name);
    return fd;
}

static bool is_stdout(const struct stat *st)
{
    struct stat ours;
    return !fstat(STDOUT_FILENO, &ours) && dps_is_same_file(&ours, st);
}

/* Opens a device, a FIFO, or a descriptor that we were given: none can be replaced by a rename. */
static int open_in_place(struct dps_output *out, bool is_descriptor, struct dps_error *err)
{
    int fd = dps_safe_open(AT_FDCWD, out->name, O_WRONLY, 0, err);
    if (fd < 0)
        return fd;
    out->fd = fd;
    struct stat st;
    if (!fstat(fd, &st) && !S_ISREG(st.st_mode))
        return 0;
    /* What has taken a device's place since we looked may be a hard link to any file. */
    out->must_truncate = is_descriptor;
    return is_descriptor ? 0 : dps_fail(err, -ESTALE, "cannot write %s", out->name);
}

int dps_output_open(struct dps_output *out, const char *path, struct dps_error *err)
{
    *out = (struct dps_output){ .fd = STDOUT_FILENO, .name = "standard output" };
    if (!path || !strcmp(path, "-"))
        return 0;

    struct dps_dirent entry;
    struct stat st;
    int rc = dps_safe_find(&entry, AT_FDCWD, path, O_WRONLY, err);
    out->dir_fd = entry.dir_fd;
    bool exists = !rc && !fstatat(entry.dir_fd, entry.name, &st,
                                  entry.is_proc_link ? 0 : AT_SYMLINK_NOFOLLOW);
    if (exists && is_stdout(&st))
        return 0;
    out->name = path;
    out->fd = -1;
    if (rc)
        return rc;
    if (entry.ends_in_slash)
        return dps_fail(err, -EISDIR, "cannot write %s", path);
    if (exists && (!S_ISREG(st.st_mode) || entry.is_proc_link))
        return open_in_place(out, entry.is_proc_link, err);
    if (exists)
        out->before = st;
    out->target = strdup(entry.name);
    out->fd = out->target ? open_temporary(out) : -1;
    return out->fd < 0 ? dps_fail(err, -errno, "cannot write %s", path) : 0;
}

int dps_output_flush(struct dps_output *out, struct dps_error *err)
{
    dps_text_paint(&out->buf, &out->styled, out->color);
    dps_buf_clear(&out->styled);
    if (out->buf.failed)
        return dps_no_memory(err);
    int rc = out->must_truncate && ftruncate(out->fd, 0) ? -errno : 0;
    out->must_truncate = false;
    rc = rc ?: dps_write_all(out->fd, out->buf.data, out->buf.len);
    dps_buf_clear(&out->buf);
    return rc ? dps_fail(err, rc, "cannot write %s", out->name) : 0;
}

int dps_output_drain(struct dps_output *out, struct dps_error *err)
{
    bool due = out->buf.len + out->styled.len >= DRAIN_BYTES;
    return due || out->buf.failed || out->styled.failed ? dps_output_flush(out, err) : 0;
}

bool dps_output_target_changed(const struct dps_output *out)
{
    struct stat now;
    return out->target && !fstatat(out->dir_fd, out->target, &now, AT_SYMLINK_NOFOLLOW) &&
           (!dps_is_same_file(&now, &out->before) ||
            memcmp(&now.st_mtim, &out->before.st_mtim, sizeof now.st_mtim) != 0);
}

/* link() cannot replace a file, so the file first gets a temporary name and is then renamed. */
static int name_temporary(struct dps_output *out)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", out->fd);
    char *name = dps_path_temporary_name(out->target, "part");
    if (!name || linkat(AT_FDCWD, link, out->dir_fd, name, AT_SYMLINK_FOLLOW)) {
        free(name);
        return -1;
    }
    out->temporary = name;
    return 0;
}

int dps_output_commit(struct dps_output *out, struct dps_error *err)
{
    int rc = dps_output_flush(out, err);
    if (rc || !out->target)
        return rc;
    if (fdatasync(out->fd) || (!out->temporary && name_temporary(out)) ||
        renameat(out->dir_fd, out->temporary, out->dir_fd, basename(out->target)))
        return dps_fail(err, -errno, "cannot write %s", out->name);
    free(out->temporary);
    out->temporary = NULL;
    return 0;
}

void dps_output_close(struct dps_output *out)
{
    if (out->temporary)
        unlinkat(out->dir_fd, out->temporary, 0);
    if (out->dir_fd > STDERR_FILENO)
        dps_close(&out->dir_fd);
    if (out->fd > STDERR_FILENO)
        dps_close(&out->fd);
    free(out->temporary);
    free(out->target);
    dps_buf_free(&out->buf);
    dps_buf_free(&out->styled);
}
