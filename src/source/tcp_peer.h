/* Whose socket is at the other end of a TCP connection within this host.  TCP has no SO_PEERCRED,
 * so this asks the kernel's socket diagnostics, which takes no privilege. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct dps_tcp_peer {
    uid_t uid;
    uint32_t inode;
    uint64_t cgroup_id; /* The inode of its directory in cgroup v2; 0 before Linux 5.8. */
};

/* 'fd' is our end.  False unless the other end is in our network namespace, and still open. */
bool dps_tcp_peer_find(int fd, struct dps_tcp_peer *peer);
