#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

int dps_write_all(int fd, const void *data, size_t len)
{
    const char *at = data;
    while (len) {
        ssize_t n = write(fd, at, len);
        if (n >= 0) {
            at += n;
            len -= (size_t)n;
        } else if (errno == EAGAIN) {
            /* Whoever shares our terminal or pipe may have made it non-blocking. */
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        } else if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

int dps_memfd_of(const char *name, const void *data, size_t len)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    int rc = fd < 0 ? -errno : dps_write_all(fd, data, len);
    if (rc)
        dps_close(&fd);
    else
        lseek(fd, 0, SEEK_SET);
    return rc ?: fd;
}

void dps_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
