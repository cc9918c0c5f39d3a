#include "source/common/netns_search.h"

#include <limits.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define RECENT_NS DPS_SECOND
#define MAX_RECENT_TASKS 256

/* A server may have a million sockets.  Its later descriptors are not looked at. */
#define MAX_DESCRIPTORS 4096

/* Reads "net:[4026531840]", and returns 0 for any other text. */
static ino_t parse_identity(const char *text)
{
    uint64_t identity;
    if (strncmp(text, "net:[", 5) != 0)
        return 0;
    text += 5;
    return dps_scan_u64(&text, &identity) ? identity : 0;
}

ino_t dps_netns_of_link(int dir_fd, const char *path)
{
    char target[32] = { 0 };
    errno = 0;
    return readlinkat(dir_fd, path, target, sizeof target - 1) > 0 ? parse_identity(target) : 0;
}

/* Each namespace has its own files in /proc/net, and so its own inode numbers for them. */
ino_t dps_netns_mark(pid_t pid)
{
    char path[48];
    snprintf(path, sizeof path, pid ? "/proc/%d/net/dev" : "/proc/thread-self/net/dev", pid);
    struct stat st;
    return stat(path, &st) ? 0 : st.st_ino;
}

/* A line reads "612 29 0:4 net:[4026532281] /run/netns/blue rw shared:5 - nsfs nsfs rw". */
static void search_mounts_of(struct dps_netns_search *search, pid_t pid)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, pid ? "/proc/%d/mountinfo" : "/proc/thread-self/mountinfo", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    /* Lines can be long, so a short read does not mean the end. */
    struct dps_buf *text = &search->text;
    dps_buf_clear(text);
    for (ssize_t n;
         dps_buf_reserve(text, 8192) && (n = read(fd, text->data + text->len, 8191)) > 0;)
        text->len += (size_t)n;
    close(fd);

    for (struct dps_slice rest = dps_buf_slice(text); rest.len;) {
        struct dps_slice line = dps_slice_cut(&rest, '\n');
        for (int i = 0; i < 3; i++)
            dps_slice_cut(&line, ' ');
        struct dps_slice root = dps_slice_cut(&line, ' ');
        ino_t identity = root.len > 5 && line.len ? parse_identity(root.at) : 0;
        if (!identity)
            continue;
        *path = '\0';
        if (pid)
            snprintf(path, sizeof path, "/proc/%d/root", pid);
        dps_mountinfo_path(dps_slice_cut(&line, ' '), path, strlen(path));
        search->found(search->context, &(struct dps_netns_sighting){
                                           identity, pid ? DPS_NETNS_HANDLE : DPS_NETNS_MOUNT, path,
                                           pid, !pid && search->has_read_mounts });
    }
}

void dps_netns_search_mounts(struct dps_netns_search *search)
{
    search_mounts_of(search, 0);
    search->has_read_mounts = true;
}

/* /proc lists no threads, but has a directory for each.  Returns 0 or a negative errno. */
static int search_task(struct dps_netns_search *search, pid_t pid, bool is_recent)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
    ino_t identity = dps_netns_of_link(AT_FDCWD, path);
    if (!identity)
        return -errno;
    search->found(search->context, &(struct dps_netns_sighting){ identity, DPS_NETNS_PROCESS, path,
                                                                 pid, is_recent });
    return 0;
}

void dps_netns_search_processes(struct dps_netns_search *search)
{
    dps_pids pids = { 0 };
    dps_proc_list(0, NULL, &pids);
    dps_intern_free(&search->hidden);
    ino_t own_mark = dps_netns_mark(0);
    pid_t own_pid = getpid();
    DPS_EACH (pid, &pids) {
        if (*pid == own_pid || search_task(search, *pid, false) != -EACCES)
            continue;
        ino_t mark = dps_netns_mark(*pid);
        if (mark && mark != own_mark)
            dps_intern(&search->hidden, DPS_BYTES_OF(mark));
    }
    dps_array_free(&pids);
}

/* The last word of /proc/loadavg is the pid that was given out last. */
static void add_new_tasks(struct dps_netns_search *search, int64_t now_ns)
{
    const char *word = dps_proc_read_at(AT_FDCWD, "/proc/loadavg", &search->text)
                           ? NULL
                           : strrchr(search->text.data, ' ');
    uint64_t number;
    if (!word || !dps_scan_u64(&word, &number))
        return;
    pid_t last = (pid_t)number, before = search->last_pid ?: last;
    search->last_pid = last;
    for (pid_t pid = DPS_MAX(before <= last ? before : 0, last - MAX_RECENT_TASKS); pid++ < last;)
        (void)dps_array_push(&search->recent, (struct dps_recent_task){ pid, now_ns + RECENT_NS });
}

void dps_netns_search_recent(struct dps_netns_search *search, pid_t also_pid)
{
    int64_t now_ns = dps_now_ns();
    size_t n_known = search->recent.n, n_kept = 0;
    add_new_tasks(search, now_ns);
    if (also_pid)
        search_task(search, also_pid, true);
    for (size_t i = 0; i < search->recent.n; i++) {
        struct dps_recent_task task = search->recent.at[i];
        if (i + MAX_RECENT_TASKS < search->recent.n)
            continue;
        /* A pid is given out a moment before its task shows in /proc. */
        bool may_live = !search_task(search, task.pid, true) || i >= n_known;
        if (may_live && now_ns < task.until_ns)
            search->recent.at[n_kept++] = task;
    }
    search->recent.n = n_kept;
}

static bool is_watcher(struct dps_netns_search *search, pid_t pid, int fd)
{
    const char *flags = dps_proc_readf(&search->text, "/proc/%d/fdinfo/%d", pid, fd)
                            ? NULL
                            : dps_find_line(search->text.data, "flags:");
    return !flags || (strtol(flags, NULL, 8) & DPS_NETNS_WATCH_FLAGS) == DPS_NETNS_WATCH_FLAGS;
}

/* A descriptor that was opened by way of a mount shows the mount's path, or "/" once that has been
 * unmounted.  Other files are not touched, since their file system may hang. */
static ino_t identify_descriptor(int dir_fd, const char *name, dev_t nsfs)
{
    char target[32] = { 0 };
    if (readlinkat(dir_fd, name, target, sizeof target - 1) <= 0)
        return 0;
    if (strcmp(target, "/") != 0)
        return parse_identity(target);
    struct statx st;
    if (statx(dir_fd, name, AT_STATX_DONT_SYNC, STATX_INO, &st) ||
        makedev(st.stx_dev_major, st.stx_dev_minor) != nsfs)
        return 0;
    int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC | DPS_NETNS_WATCH_FLAGS);
    bool is_network = fd >= 0 && ioctl(fd, NS_GET_NSTYPE) == CLONE_NEWNET;
    dps_close(&fd);
    return is_network ? st.stx_ino : 0;
}

static void search_descriptors(struct dps_netns_search *search, pid_t pid, dev_t nsfs)
{
    char path[64];
    int len = snprintf(path, sizeof path, "/proc/%d/fd/", pid);
    DIR *dir = opendir(path);
    if (!dir)
        return;
    for (int i = 0, fd; i < MAX_DESCRIPTORS && (fd = dps_proc_next_number(dir)) >= 0; i++) {
        snprintf(path + len, sizeof path - (size_t)len, "%d", fd);
        ino_t identity = identify_descriptor(dirfd(dir), path + len, nsfs);
        if (identity && !is_watcher(search, pid, fd))
            search->found(search->context,
                          &(struct dps_netns_sighting){ identity, DPS_NETNS_HANDLE, path, pid });
    }
    closedir(dir);
}

static void search_threads(struct dps_netns_search *search, pid_t pid)
{
    dps_pids threads = { 0 };
    dps_proc_list(pid, "task", &threads);
    DPS_EACH (thread, &threads) {
        if (*thread != pid)
            search_task(search, *thread, false);
    }
    dps_array_free(&threads);
}

/* Whether the process is the first that this search meets in its mount namespace. */
static bool has_other_mounts(struct dps_netns_search *search, pid_t pid)
{
    char path[48], target[32];
    snprintf(path, sizeof path, "/proc/%d/ns/mnt", pid);
    ssize_t len = readlink(path, target, sizeof target);
    size_t n_known = search->mount_namespaces.keys.n;
    return len > 0 && dps_intern(&search->mount_namespaces,
                                 (struct dps_slice){ target, (size_t)len }) == n_known;
}

bool dps_netns_search_deeply(struct dps_netns_search *search, int64_t budget_ns)
{
    int64_t end_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) + budget_ns;
    struct stat own = { 0 };
    stat("/proc/thread-self/ns/net", &own);
    pid_t own_pid = getpid(), first_pid = search->resume_pid;
    if (!first_pid) {
        dps_intern_free(&search->mount_namespaces);
        has_other_mounts(search, own_pid);
    }

    dps_pids pids = { 0 };
    dps_proc_list(0, NULL, &pids);
    search->resume_pid = 0;
    DPS_EACH (pid, &pids) {
        if (*pid < first_pid || *pid == own_pid)
            continue;
        search_threads(search, *pid);
        search_descriptors(search, *pid, own.st_dev);
        if (has_other_mounts(search, *pid))
            search_mounts_of(search, *pid);
        if (dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) > end_ns) {
            search->resume_pid = *pid + 1;
            break;
        }
    }
    dps_array_free(&pids);
    return !search->resume_pid;
}

void dps_netns_search_free(struct dps_netns_search *search)
{
    dps_intern_free(&search->hidden);
    dps_intern_free(&search->mount_namespaces);
    dps_array_free(&search->recent);
    dps_buf_free(&search->text);
}
