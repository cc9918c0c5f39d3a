#include "source/common/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

/* A paged file ends a read at the last line that fits a page; a far shorter read was its last. */
#define NEARLY_A_PAGE 3072

int dps_proc_open(struct dps_proc_file *file, struct dps_error *err)
{
    if (file->fd < 0)
        file->fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (file->fd >= 0)
        return 0;
    int rc = dps_fail(err, -errno, "cannot open %s", file->path);
    if (rc == -ENOENT)
        dps_error_remedy(err, "is /proc mounted?");
    return rc;
}

int dps_proc_read_fd(int fd, bool paged, struct dps_buf *text)
{
    dps_buf_clear(text);
    for (;;) {
        if (!dps_buf_reserve(text, 4096))
            return -ENOMEM;
        size_t room = text->cap - text->len - 1;
        ssize_t n = pread(fd, text->data + text->len, room, (off_t)text->len);
        if (n < 0)
            return -errno;
        text->len += (size_t)n;
        text->data[text->len] = '\0';
        if ((size_t)n < (paged ? NEARLY_A_PAGE : room))
            return 0;
    }
}

int dps_proc_read(struct dps_proc_file *file, struct dps_buf *text, struct dps_error *err)
{
    int rc = dps_proc_open(file, err);
    if (rc)
        return rc;
    rc = dps_proc_read_fd(file->fd, file->paged, text);
    return rc ? dps_fail(err, rc, "cannot read %s", file->path) : 0;
}

int dps_proc_read_at(int dir_fd, const char *path, struct dps_buf *text)
{
    int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int rc = dps_proc_read_fd(fd, false, text);
    close(fd);
    return rc;
}

int dps_proc_readf(struct dps_buf *text, const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    return dps_proc_read_at(AT_FDCWD, path, text);
}

int dps_proc_read_of(pid_t pid, const char *name, struct dps_buf *text)
{
    return dps_proc_readf(text, "/proc/%d/%s", pid, name);
}

int dps_proc_next_number(DIR *dir)
{
    for (struct dirent *entry; (entry = readdir(dir));) {
        const char *name = entry->d_name;
        uint64_t number;
        if (dps_scan_u64(&name, &number) && !*name)
            return (int)number;
    }
    return -1;
}

int dps_proc_list(pid_t pid, const char *name, dps_pids *numbers)
{
    char path[48];
    snprintf(path, sizeof path, pid ? "/proc/%d/%s" : "/proc", pid, name);
    DIR *dir = opendir(path);
    if (!dir)
        return -errno;
    int n = 0;
    for (int number; n >= 0 && (number = dps_proc_next_number(dir)) >= 0;)
        n = !numbers || dps_array_push(numbers, number) ? n + 1 : -ENOMEM;
    closedir(dir);
    return n;
}

const char *dps_find_line(const char *text, const char *key)
{
    size_t len = strlen(key);
    for (const char *hit = text; (hit = strstr(hit, key)); hit++) {
        if (hit == text || hit[-1] == '\n')
            return hit + len;
    }
    return NULL;
}

bool dps_find_u64(const char *text, const char *key, uint64_t *value)
{
    const char *at = dps_find_line(text, key);
    return at && dps_scan_u64(&at, value);
}

int64_t dps_proc_tick_ns(void)
{
    return DPS_SECOND / sysconf(_SC_CLK_TCK);
}

void dps_mountinfo_path(struct dps_slice text, char path[PATH_MAX], size_t len)
{
    for (size_t i = 0; i < text.len && len < PATH_MAX - 1; i++) {
        const char *at = text.at + i;
        bool is_escape = *at == '\\' && i + 3 < text.len;
        path[len++] = (char)(is_escape ? (at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : *at);
        i += is_escape ? 3 : 0;
    }
    path[len] = '\0';
}
