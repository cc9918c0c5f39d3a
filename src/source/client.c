/* TCP has no SO_PEERCRED.  So the kernel's socket diagnostics give the owner and the inode of the
 * client's socket, and a search of that user's descriptors gives its process. */
#include "source/client.h"

#include <inttypes.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/guard.h"
#include "base/slice.h"
#include "source/netlink.h"
#include "source/procfs.h"

/* The server waits for the search, so a user with very many descriptors must not prolong it. */
#define MAX_DESCRIPTORS 100000

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static void take_socket(void *found, const struct nlmsghdr *message)
{
    if (mnl_nlmsg_get_payload_len(message) >= sizeof(struct inet_diag_msg))
        memcpy(found, mnl_nlmsg_get_payload(message), sizeof(struct inet_diag_msg));
}

static uint16_t split_address(const union address *address, uint32_t ip[4])
{
    if (address->any.sa_family == AF_INET) {
        ip[0] = address->v4.sin_addr.s_addr;
        return address->v4.sin_port;
    }
    memcpy(ip, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
    return address->v6.sin6_port;
}

/* False unless the other end is in our network namespace, and still open. */
static bool find_other_end(int fd, struct inet_diag_msg *found)
{
    union address ours = { 0 }, theirs = { 0 };
    if (getsockname(fd, &ours.any, &(socklen_t){ sizeof ours }) ||
        getpeername(fd, &theirs.any, &(socklen_t){ sizeof theirs }))
        return false;
    union dps_netlink_request request;
    struct inet_diag_req_v2 *query =
        dps_netlink_prepare(&request, SOCK_DIAG_BY_FAMILY, false, sizeof *query);
    query->sdiag_family = (uint8_t)theirs.any.sa_family;
    query->sdiag_protocol = IPPROTO_TCP;
    query->id.idiag_sport = split_address(&theirs, query->id.idiag_src);
    query->id.idiag_dport = split_address(&ours, query->id.idiag_dst);
    query->id.idiag_if = theirs.any.sa_family == AF_INET6 ? theirs.v6.sin6_scope_id : 0;
    query->id.idiag_cookie[0] = query->id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

    struct dps_netlink netlink = { mnl_socket_open2(NETLINK_SOCK_DIAG, SOCK_CLOEXEC) };
    *found = (struct inet_diag_msg){ 0 };
    if (netlink.socket)
        dps_netlink_ask(&netlink, &request, take_socket, found);
    dps_netlink_close(&netlink);
    /* Where there is no such connection, the kernel answers with a listener on that port. */
    return found->idiag_inode && found->id.idiag_dport == query->id.idiag_dport;
}

/* Here and below, a 'process' is a descriptor of its directory in /proc. */
static bool holds_socket(int process, uint32_t inode, size_t *budget)
{
    char wanted[32];
    size_t len = (size_t)snprintf(wanted, sizeof wanted, "socket:[%" PRIu32 "]", inode);
    int dir_fd = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *dir = dir_fd < 0 ? NULL : fdopendir(dir_fd);
    if (!dir) {
        dps_close(&dir_fd);
        return false;
    }
    bool found = false;
    for (struct dirent *entry; !found && *budget && (entry = readdir(dir)); --*budget) {
        char target[sizeof wanted];
        found = readlinkat(dir_fd, entry->d_name, target, sizeof target) == (ssize_t)len &&
                !memcmp(target, wanted, len);
    }
    closedir(dir);
    return found;
}

/* Returns the process, or -1.  Most clients are young, so the highest pids come first. */
static int find_holder(const struct inet_diag_msg *socket)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return -1;
    DPS_ARRAY(int) pids = { 0 };
    for (int pid; (pid = dps_proc_next_number(proc)) >= 0 && dps_array_push(&pids, pid);)
        continue;

    int process = -1;
    for (size_t budget = MAX_DESCRIPTORS; process < 0 && budget && pids.n;) {
        char name[16];
        snprintf(name, sizeof name, "%d", pids.at[--pids.n]);
        process = openat(dirfd(proc), name, O_PATH | O_CLOEXEC);
        struct stat st;
        if (process >= 0 && (fstat(process, &st) || st.st_uid != socket->idiag_uid ||
                             !holds_socket(process, socket->idiag_inode, &budget)))
            dps_close(&process);
    }
    dps_array_free(&pids);
    closedir(proc);
    return process;
}

static bool share_namespace(int one, int other, const char *name)
{
    struct stat a, b;
    if (fstatat(one, name, &a, 0))
        return errno == ENOENT; /* The kernel was built without that kind. */
    return !fstatat(other, name, &b, 0) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Whether it has a /proc, and that is not mounted with hidepid.  The last mount there is on top. */
static bool has_open_proc(int process)
{
    struct dps_buf text = { 0 };
    int fd = openat(process, "mountinfo", O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && !dps_proc_read_fd(fd, true, &text), is_open = false;
    dps_close(&fd);
    for (char *rest = is_read ? text.data : NULL, *line; (line = strsep(&rest, "\n"));) {
        struct dps_slice fields = dps_slice_of(line);
        for (int skipped = 0; skipped < 4; skipped++)
            dps_slice_cut(&fields, ' ');
        if (dps_slice_starts(fields, "/proc "))
            is_open = strstr(line, " - proc ") && !strstr(line, "hidepid=");
    }
    dps_buf_free(&text);
    return is_open;
}

static bool read_capabilities(int process, uint64_t *capabilities)
{
    struct dps_buf text = { 0 };
    const char *value =
        dps_proc_read_at(process, "status", &text) ? NULL : dps_find_line(text.data, "CapEff:");
    *capabilities = value ? strtoull(value, NULL, 16) : 0;
    dps_buf_free(&text);
    return value;
}

static bool has_our_privilege(int self, int client, uid_t uid)
{
    uint64_t ours, theirs;
    return (!uid || uid == geteuid()) && read_capabilities(self, &ours) &&
           read_capabilities(client, &theirs) && !(ours & ~theirs);
}

static enum dps_clearance judge(int self, int client, uid_t uid)
{
    if (!share_namespace(self, client, "ns/pid") || !share_namespace(self, client, "ns/user"))
        return DPS_CLEARED_FOR_NONE;
    if (has_our_privilege(self, client, uid))
        return DPS_CLEARED_FOR_ALL;
    return has_open_proc(self) && has_open_proc(client) ? DPS_CLEARED_FOR_PUBLIC
                                                        : DPS_CLEARED_FOR_NONE;
}

enum dps_clearance dps_client_clearance(int socket_fd)
{
    int self = open("/proc/self", O_PATH | O_CLOEXEC), client = -1;
    struct inet_diag_msg socket;
    enum dps_clearance clearance = DPS_CLEARED_FOR_NONE;
    if (!dps_is_privileged() && has_open_proc(self))
        clearance = DPS_CLEARED_FOR_ALL;
    else if (self >= 0 && find_other_end(socket_fd, &socket) &&
             (client = find_holder(&socket)) >= 0)
        clearance = judge(self, client, socket.idiag_uid);
    dps_close(&client);
    dps_close(&self);
    return clearance;
}
