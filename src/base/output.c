#include "base/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define DRAIN_BYTES ((size_t)128 * 1024)

static char *temporary_name(const char *target)
{
    char *name;
    unsigned unique = (unsigned)dps_now_ns();
    return asprintf(&name, "%s.%x.part", target, unique) < 0 ? NULL : name;
}

/* A file without a name leaves nothing behind however we die; not every file system has them. */
static int open_temporary(struct dps_output *out, mode_t mode)
{
    char *copy = strdup(out->target);
    if (!copy)
        return -1;
    int fd = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    free(copy);
    if (fd >= 0)
        return fd;

    char *name = temporary_name(out->target);
    fd = name ? open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode) : -1;
    if (fd >= 0)
        out->temporary = name;
    else
        free(name);
    return fd;
}

static bool is_stdout(const struct stat *st)
{
    struct stat ours;
    return !fstat(STDOUT_FILENO, &ours) && ours.st_dev == st->st_dev && ours.st_ino == st->st_ino;
}

int dps_output_open(struct dps_output *out, const char *path, struct dps_error *err)
{
    *out = (struct dps_output){ .fd = STDOUT_FILENO, .name = "standard output" };
    if (!path || !strcmp(path, "-"))
        return 0;

    struct stat st;
    bool exists = !stat(path, &st);
    if (exists && is_stdout(&st))
        return 0;
    out->name = path;
    if (exists && !S_ISREG(st.st_mode)) {
        out->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        out->target = exists ? realpath(path, NULL) : strdup(path);
        out->fd = out->target ? open_temporary(out, exists ? st.st_mode & 0777 : 0666) : -1;
    }
    return out->fd < 0 ? dps_fail(err, -errno, "cannot write %s", path) : 0;
}

int dps_output_flush(struct dps_output *out, struct dps_error *err)
{
    dps_text_paint(&out->buf, &out->styled, out->color);
    dps_buf_clear(&out->styled);
    if (out->buf.failed)
        return dps_no_memory(err);
    int rc = dps_write_all(out->fd, out->buf.data, out->buf.len);
    dps_buf_clear(&out->buf);
    return rc ? dps_fail(err, rc, "cannot write %s", out->name) : 0;
}

int dps_output_drain(struct dps_output *out, struct dps_error *err)
{
    bool due = out->buf.len + out->styled.len >= DRAIN_BYTES;
    return due || out->buf.failed || out->styled.failed ? dps_output_flush(out, err) : 0;
}

/* link() cannot replace a file, so the way to the target leads through a name of our own. */
static int name_temporary(struct dps_output *out)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", out->fd);
    char *name = temporary_name(out->target);
    if (!name || linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW)) {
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
        rename(out->temporary, out->target))
        return dps_fail(err, -errno, "cannot write %s", out->name);
    free(out->temporary);
    out->temporary = NULL;
    return 0;
}

void dps_output_close(struct dps_output *out)
{
    if (out->temporary)
        unlink(out->temporary);
    if (out->fd > STDERR_FILENO)
        dps_close(&out->fd);
    free(out->temporary);
    free(out->target);
    dps_buf_free(&out->buf);
    dps_buf_free(&out->styled);
}
