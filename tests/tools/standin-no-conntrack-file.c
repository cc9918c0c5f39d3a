/* For LD_PRELOAD: stands in for a kernel that is built without CONFIG_NF_CONNTRACK_PROCFS. */
#include <errno.h>
#include <linux/fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int open64(const char *path, int flags, unsigned mode);

int open64(const char *path, int flags, unsigned mode)
{
    if (!strstr(path, "net/stat/nf_conntrack"))
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    write(STDERR_FILENO, "hidden\n", 7);
    errno = ENOENT;
    return -1;
}
