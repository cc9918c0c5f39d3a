#include "source/common/netns.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/thread.h"

struct visit {
    const char *name;
    int fd;
    int (*work)(void *context, struct dps_error *err);
    void *context;
    struct dps_error *err;
    int result;
};

static void path_of(const char *name, char *path)
{
    snprintf(path, PATH_MAX, "%s%s", strchr(name, '/') ? "" : DPS_NETNS_DIR "/", name);
}

ino_t dps_netns_identify(const char *name)
{
    char path[PATH_MAX];
    path_of(name, path);
    /* "ip netns delete" unmounts the name before it removes it, so for a moment it is a plain file.
     */
    struct stat st;
    struct statfs fs;
    return stat(path, &st) || statfs(path, &fs) || fs.f_type != NSFS_MAGIC ? 0 : st.st_ino;
}

uint64_t dps_netns_fingerprint(const dps_names *names)
{
    /* With FNV's prime, two names that swap their namespaces change it too. */
    uint64_t fingerprint = 0;
    DPS_EACH (name, names)
        fingerprint = fingerprint * UINT64_C(0x100000001b3) + dps_netns_identify(*name);
    return fingerprint;
}

static void *enter(void *arg)
{
    struct visit *visit = arg;
    if (!setns(visit->fd, CLONE_NEWNET)) {
        visit->result = visit->work(visit->context, visit->err);
    } else if (errno == EINVAL) {
        visit->result =
            dps_reject(visit->err, -EINVAL, "%s is not a network namespace", visit->name);
    } else {
        visit->result =
            dps_fail(visit->err, -errno, "cannot enter network namespace %s", visit->name);
        dps_error_remedy(visit->err, "run as root, or with CAP_SYS_ADMIN");
    }
    return NULL;
}

int dps_netns_run(const char *name, int (*work)(void *context, struct dps_error *err),
                  void *context, struct dps_error *err)
{
    if (!strcmp(name, DPS_NETNS_OWN) ||
        dps_netns_identify(name) == dps_netns_identify(DPS_NETNS_OWN))
        return work(context, err);

    char path[PATH_MAX];
    path_of(name, path);
    struct visit visit = { name, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), work, context, err,
                           0 };
    if (visit.fd < 0) {
        int rc = dps_fail(err, -errno, "cannot open network namespace %s", name);
        dps_error_remedy(err, rc == -ENOENT ? "'ip netns list' names them" : "run as root");
        return rc;
    }

    /* A thread that ends there needs no way back, which could be refused. */
    pthread_t thread;
    int rc = dps_thread_start(&thread, "dps-netns", enter, &visit, err);
    if (!rc)
        pthread_join(thread, NULL);
    close(visit.fd);
    return rc ? rc : visit.result;
}
