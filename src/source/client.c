/* The client is the process that holds the other end's socket.  Without the right to look at its
 * descriptors, we know only that it is one of the processes with the socket's user and cgroup, and
 * grant what all of those could read.  The rest is judged from files that everyone may read.
 *
 * A 'process' here is a descriptor of its directory in /proc. */
#include "source/client.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/safe_open.h"
#include "base/slice.h"
#include "source/common/procfs.h"
#include "source/tcp_peer.h"

/* A step is a look at one process, descriptor or mount, and takes a few microseconds.  Every search
 * has the free ones, so a user who drains the reserve does not shut out ordinary clients. */
#define FREE_STEPS 4000
#define RESERVE_STEPS 100000
#define REFILL_NS_PER_STEP (DPS_SECOND / 10000)

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define ROOT_CGROUP_ID 1

enum answer {
    NO,
    YES,
    UNKNOWN,
};

struct client_search {
    struct dps_tcp_peer peer;
    int64_t n_steps_left;
    struct dps_buf text;

    /* Our own. */
    bool has_open_proc;
    uint64_t capabilities;
    struct dps_buf uid_map;
};

static bool take_step(struct client_search *search)
{
    return search->n_steps_left-- > 0;
}

static enum answer holds_socket(struct client_search *search, int process)
{
    char wanted[32];
    ssize_t wanted_len =
        snprintf(wanted, sizeof wanted, "socket:[%" PRIu32 "]", search->peer.inode);
    int dir_fd = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *dir = dir_fd < 0 ? NULL : fdopendir(dir_fd);
    if (!dir) {
        dps_close(&dir_fd);
        return UNKNOWN;
    }
    enum answer answer = NO;
    for (struct dirent *entry; answer == NO && take_step(search) && (entry = readdir(dir));) {
        char target[sizeof wanted];
        ssize_t len = readlinkat(dir_fd, entry->d_name, target, sizeof target);
        if (len < 0 && errno == EACCES)
            answer = UNKNOWN;
        else if (len == wanted_len && !memcmp(target, wanted, (size_t)len))
            answer = YES;
    }
    closedir(dir);
    return answer;
}

/* Before Linux 5.15, every socket seems to be in the root cgroup once net_cls is in use. */
static bool is_cgroup_known(const struct dps_tcp_peer *peer)
{
    struct statfs mount;
    return peer->cgroup_id > ROOT_CGROUP_ID && !statfs(CGROUP_MOUNT, &mount) &&
           mount.f_type == CGROUP2_SUPER_MAGIC;
}

static enum answer is_in_sockets_cgroup(struct client_search *search, int process)
{
    const char *name = !search->peer.cgroup_id || dps_proc_read_at(process, "cgroup", &search->text)
                           ? NULL
                           : dps_find_line(search->text.data, "0::");
    /* A cgroup outside our cgroup namespace starts with "/..". */
    if (!name || !strncmp(name, "/..", 3))
        return UNKNOWN;
    char path[PATH_MAX];
    snprintf(path, sizeof path, CGROUP_MOUNT "%.*s", (int)strcspn(name, "\n"), name);
    struct stat st;
    return stat(path, &st) ? UNKNOWN : st.st_ino == search->peer.cgroup_id ? YES : NO;
}

/* Whether it has a /proc, and that is not mounted with hidepid; UNKNOWN if it has exited.  The last
 * mount there is on top. */
static enum answer has_open_proc(struct client_search *search, int process)
{
    int fd = openat(process, "mountinfo", O_RDONLY | O_CLOEXEC);
    FILE *mounts = fd < 0 ? NULL : fdopen(fd, "r");
    if (!mounts) {
        bool has_exited = errno == ENOENT || errno == ESRCH || errno == EINVAL;
        dps_close(&fd);
        return has_exited ? UNKNOWN : NO;
    }
    bool is_open = false;
    char *line = NULL;
    for (size_t size = 0; take_step(search) && getline(&line, &size, mounts) > 0;) {
        struct dps_slice fields = dps_slice_of(line);
        for (int skipped = 0; skipped < 4; skipped++)
            dps_slice_cut(&fields, ' ');
        if (dps_slice_starts(fields, "/proc "))
            is_open = strstr(line, " - proc ") && !strstr(line, "hidepid=");
    }
    is_open &= feof(mounts) != 0;
    free(line);
    fclose(mounts);
    return is_open ? YES : NO;
}

static uint64_t capabilities_in(const char *status)
{
    return strtoull(dps_find_line(status, "CapEff:") ?: "", NULL, 16);
}

/* NSpid has a number for each pid namespace from that of our /proc down to the process's own. */
static bool is_in_our_pid_namespace(const char *status)
{
    const char *pids = dps_find_line(status, "NSpid:");
    uint64_t pid;
    return !pids || (dps_scan_u64(&pids, &pid) && !dps_scan_u64(&pids, &pid));
}

/* Capabilities count only in our user namespace, which its uid_map tells from others. */
static bool has_our_privilege(struct client_search *search, int process, uint64_t capabilities)
{
    if ((search->peer.uid && search->peer.uid != geteuid()) || search->capabilities & ~capabilities)
        return false;
    if (dps_proc_read_at(process, "uid_map", &search->text))
        dps_buf_clear(&search->text);
    return !strcmp(dps_buf_str(&search->text), dps_buf_str(&search->uid_map));
}

/* Returns DPS_N_CLEARANCES for a process that has exited. */
static enum dps_clearance judge(struct client_search *search, int process)
{
    int rc = dps_proc_read_at(process, "status", &search->text);
    if (rc)
        return rc == -ENOENT || rc == -ESRCH ? DPS_N_CLEARANCES : DPS_CLEARED_FOR_NONE;
    if (!is_in_our_pid_namespace(search->text.data))
        return DPS_CLEARED_FOR_NONE;
    if (has_our_privilege(search, process, capabilities_in(search->text.data)))
        return DPS_CLEARED_FOR_ALL;
    enum answer is_open = search->has_open_proc ? has_open_proc(search, process) : NO;
    return is_open == UNKNOWN ? DPS_N_CLEARANCES
           : is_open == YES   ? DPS_CLEARED_FOR_PUBLIC
                              : DPS_CLEARED_FOR_NONE;
}

/* Lowers 'least' if the process may be the client.  If it is the client, sets 'least' and returns
 * true. */
static bool examine(struct client_search *search, int process, enum dps_clearance *least)
{
    struct stat st;
    if (fstat(process, &st) || st.st_uid != search->peer.uid)
        return false;
    enum answer is_in_cgroup = is_in_sockets_cgroup(search, process);
    enum answer holds = is_in_cgroup == NO ? NO : holds_socket(search, process);
    if (holds == YES || (holds == UNKNOWN && is_in_cgroup == YES)) {
        enum dps_clearance clearance = judge(search, process);
        *least = holds == YES ? clearance : DPS_MIN(*least, clearance);
    }
    return holds == YES;
}

/* Most clients are young, so the highest pids come first. */
static enum dps_clearance search_processes(struct client_search *search)
{
    dps_pids pids = { 0 };
    bool is_listed = dps_proc_list(0, NULL, &pids) >= 0;

    enum dps_clearance least = DPS_N_CLEARANCES;
    bool is_found = false;
    while (!is_found && pids.n && take_step(search)) {
        char path[32];
        snprintf(path, sizeof path, "/proc/%d", pids.at[--pids.n]);
        int process = open(path, O_PATH | O_CLOEXEC);
        is_found = process >= 0 && examine(search, process, &least);
        dps_close(&process);
    }
    dps_array_free(&pids);
    bool is_complete = is_found || (is_listed && search->n_steps_left >= 0);
    return is_complete && least < DPS_N_CLEARANCES ? least : DPS_CLEARED_FOR_NONE;
}

static enum dps_clearance find_clearance(struct client_search *search, int self, int socket_fd)
{
    search->has_open_proc = has_open_proc(search, self) == YES;
    if (!dps_is_privileged() && search->has_open_proc)
        return DPS_CLEARED_FOR_ALL;
    if (!dps_tcp_peer_find(socket_fd, &search->peer) ||
        dps_proc_read_at(self, "status", &search->text))
        return DPS_CLEARED_FOR_NONE;
    search->capabilities = capabilities_in(search->text.data);
    /* A kernel without user namespaces has no such file, for the client either. */
    dps_proc_read_at(self, "uid_map", &search->uid_map);
    if (!is_cgroup_known(&search->peer))
        search->peer.cgroup_id = 0;
    return search_processes(search);
}

enum dps_clearance dps_client_clearance(int socket_fd, struct dps_search_reserve *reserve)
{
    int64_t now_ns = dps_now_ns();
    reserve->full_at_ns = DPS_MAX(reserve->full_at_ns, now_ns);
    int64_t n_in_reserve = RESERVE_STEPS - (reserve->full_at_ns - now_ns) / REFILL_NS_PER_STEP;
    struct client_search search = { .n_steps_left = FREE_STEPS + n_in_reserve };

    int self = open("/proc/self", O_PATH | O_CLOEXEC);
    enum dps_clearance clearance = find_clearance(&search, self, socket_fd);
    dps_close(&self);
    dps_buf_free(&search.text);
    dps_buf_free(&search.uid_map);

    int64_t n_drawn = n_in_reserve - DPS_CLAMP(search.n_steps_left, 0, n_in_reserve);
    reserve->full_at_ns += n_drawn * REFILL_NS_PER_STEP;
    return clearance;
}
