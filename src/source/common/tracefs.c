#include "source/common/tracefs.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"

static int mount_detached(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -errno;
    long fd = syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0);
    if (!fd)
        fd = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    int rc = fd < 0 ? -errno : (int)fd;
    close(context);
    return rc;
}

int dps_tracefs_open(struct dps_error *err)
{
    static const char *const places[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };
    for (size_t i = 0; i < DPS_COUNT(places); i++) {
        int fd = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (!faccessat(fd, "events", X_OK, AT_EACCESS))
            return fd;
        close(fd);
    }
    int rc = mount_detached();
    if (rc >= 0)
        return rc;
    dps_fail(err, rc, "cannot reach the tracepoints in tracefs");
    if (rc == -ENODEV)
        dps_error_remedy(err, "needs a kernel built with CONFIG_EVENT_TRACING");
    else
        dps_error_remedy(err, "run as root, or have it mounted readable at %s", places[0]);
    return rc;
}
