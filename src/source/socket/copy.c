#include "source/socket/copy.h"

#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/safe_open.h"
#include "source/common/procfs.h"

/* The kernel gives a socket the class and priority of whoever receives its descriptor.  Those
 * differ between processes only where version 1 of cgroups has their controllers mounted. */
bool dps_socket_may_copy(struct dps_buf *text)
{
    return dps_is_privileged() && !dps_proc_readf(text, "/proc/self/cgroup") &&
           !strstr(text->data, "net_cls") && !strstr(text->data, "net_prio");
}

/* The number may stand for a file by now, and closing a copy of that could flush it. */
static bool is_socket(const char *path, uint32_t inode)
{
    char target[32] = "";
    uint64_t number;
    return readlink(path, target, sizeof target - 1) > 0 &&
           dps_find_u64(target, "socket:[", &number) && number == inode;
}

static int ask(int fd, struct dps_socket_reading *reading)
{
    struct stat st;
    if (fstat(fd, &st) || !S_ISSOCK(st.st_mode) || st.st_ino != reading->inode)
        return -ESTALE;
    bool is_listener = reading->kind == DPS_SOCKET_LISTENER;
    uint32_t memory[SK_MEMINFO_VARS] = { 0 };
    struct tcp_info info = { 0 };
    if (getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){ sizeof memory }) ||
        (is_listener && getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof info })))
        return -errno;
    if (is_listener && info.tcpi_state != TCP_LISTEN)
        return -ESTALE;

    /* A listener has its queue and its backlog in the fields that it has no other use for. */
    reading->queue = is_listener ? info.tcpi_unacked : memory[SK_MEMINFO_RMEM_ALLOC];
    reading->limit = is_listener ? info.tcpi_sacked : memory[SK_MEMINFO_RCVBUF];
    reading->drops = is_listener ? memory[SK_MEMINFO_DROPS] : reading->drops;
    reading->has_limit = reading->has_drops = true;
    return 0;
}

int dps_socket_ask_copy(pid_t pid, int fd, struct dps_socket_reading *reading)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
    if (!is_socket(path, reading->inode))
        return -ESTALE;
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    int copy = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    int rc = copy < 0 ? -errno : ask(copy, reading);
    dps_close(&copy);
    dps_close(&process);
    return rc;
}
