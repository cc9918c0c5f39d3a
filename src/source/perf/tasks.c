#include "source/perf/tasks.h"

#include <limits.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/command.h"

static int compare_tids(const void *a, const void *b)
{
    return DPS_COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

int dps_tasks_list(const struct dps_source_opts *opts, dps_pids *tids, struct dps_error *err)
{
    tids->n = 0;
    int rc = 0;
    for (size_t i = 0; i < opts->pids.n && !rc; i++) {
        int n = dps_proc_list(opts->pids.at[i], "task", tids);
        if (n < 0)
            rc = dps_fail(err, n == -ENOENT ? -ESRCH : n, "cannot count in %d", opts->pids.at[i]);
    }
    dps_array_sort(tids, compare_tids);
    size_t kept = 0;
    DPS_EACH (tid, tids) {
        if (!kept || tids->at[kept - 1] != *tid)
            tids->at[kept++] = *tid;
    }
    tids->n = kept;
    return rc;
}

bool dps_tasks_grew(const dps_pids *before, const dps_pids *now)
{
    DPS_EACH (tid, now) {
        if (!before->n || !bsearch(tid, before->at, before->n, sizeof *tid, compare_tids))
            return true;
    }
    return false;
}

static bool gains_privilege(const char *path, const struct stat *st)
{
    struct statvfs mount;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 || statvfs(path, &mount) ||
        mount.f_flag & ST_NOSUID)
        return false;
    return (st->st_mode & S_ISUID && st->st_uid != getuid()) ||
           (st->st_mode & S_ISGID && st->st_gid != getgid()) ||
           (getuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}

int dps_tasks_check_command(const char *command, struct dps_error *err)
{
    char path[PATH_MAX];
    struct stat st;
    if (dps_command_find(command, path) || stat(path, &st) || !gains_privilege(path, &st))
        return 0;
    dps_reject(err, -EPERM, "%s changes its privilege, and the kernel then stops its counters",
               path);
    dps_error_remedy(err, "run dpscope with that privilege, or count with -a");
    return -EPERM;
}
