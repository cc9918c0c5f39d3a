#include "source/cgroup/mounts.h"

#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/safe_open.h"
#include "base/slice.h"
#include "source/common/procfs.h"

static bool has_cpu_controller(struct dps_slice options)
{
    while (options.len) {
        if (dps_slice_is(dps_slice_cut(&options, ','), "cpu"))
            return true;
    }
    return false;
}

/* Of several mounts of a hierarchy, the one that shows the most of it is kept. */
static void offer(struct dps_cgroup_mount *mount, int top_fd, struct dps_slice root,
                  struct dps_slice place, long magic)
{
    root.len -= dps_slice_is(root, "/");
    if (mount->fd >= 0 && root.len >= strlen(mount->root))
        return;
    char path[PATH_MAX];
    dps_mountinfo_path(place, path, 0);
    struct statfs system;
    int fd = dps_safe_open(top_fd, path + (*path == '/'), O_RDONLY | O_DIRECTORY, 0,
                           &(struct dps_error){ 0 });
    if (fd >= 0 && !fstatfs(fd, &system) && system.f_type == magic) {
        dps_close(&mount->fd);
        mount->fd = fd;
        dps_mountinfo_path(root, mount->root, 0);
    } else {
        dps_close(&fd);
    }
}

/* "ID PARENT DEVICE ROOT PLACE OPTIONS... - TYPE SOURCE OPTIONS" */
static void take_line(struct dps_cgroup_mounts *mounts, int top_fd, struct dps_slice line)
{
    for (int skipped = 0; skipped < 3; skipped++)
        dps_slice_cut(&line, ' ');
    struct dps_slice root = dps_slice_cut(&line, ' '), place = dps_slice_cut(&line, ' ');
    while (line.len && !dps_slice_is(dps_slice_cut(&line, ' '), "-"))
        continue;
    struct dps_slice type = dps_slice_cut(&line, ' ');
    dps_slice_cut(&line, ' ');
    if (dps_slice_is(type, "cgroup2"))
        offer(&mounts->v2, top_fd, root, place, CGROUP2_SUPER_MAGIC);
    else if (dps_slice_is(type, "cgroup") && has_cpu_controller(line))
        offer(&mounts->v1, top_fd, root, place, CGROUP_SUPER_MAGIC);
}

/* Returns whether the table of mounts has one.  Its paths start at the directory 'top'. */
static bool search(struct dps_cgroup_mounts *mounts, const char *table, const char *top)
{
    int top_fd = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    FILE *file = top_fd < 0 ? NULL : fopen(table, "re");
    char *line = NULL;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;)
        take_line(mounts, top_fd, (struct dps_slice){ line, strcspn(line, "\n") });
    free(line);
    if (file)
        fclose(file);
    dps_close(&top_fd);
    return mounts->v1.fd >= 0 || mounts->v2.fd >= 0;
}

/* `ip netns exec` mounts a new /sys, without the cgroups.  Whoever ran it still has them. */
int dps_cgroup_mounts_open(struct dps_cgroup_mounts *mounts, struct dps_error *err)
{
    mounts->v1.fd = mounts->v2.fd = -1;
    char table[48], top[48];
    snprintf(table, sizeof table, "/proc/%d/mountinfo", getppid());
    snprintf(top, sizeof top, "/proc/%d/root", getppid());
    if (search(mounts, "/proc/self/mountinfo", "/") || search(mounts, table, top))
        return 0;
    return dps_reject(err, -ENOENT, "no cgroup file system is mounted");
}

void dps_cgroup_mounts_close(struct dps_cgroup_mounts *mounts)
{
    dps_close(&mounts->v1.fd);
    dps_close(&mounts->v2.fd);
}
