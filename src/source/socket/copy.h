/* Asks a socket itself for what /proc/net does not tell, through a copy of its descriptor that
 * lasts for a few microseconds. */
#pragma once

#include "base/buf.h"
#include "source/socket/reading.h"

/* Whether we are privileged, and a copy leaves a socket as it is. */
bool dps_socket_may_copy(struct dps_buf *text);

/* Adds the limit and the drops to the reading of a UDP socket or a listener, which is the
 * descriptor 'fd' of the process 'pid'.  Returns -EPERM if a policy forbids that. */
int dps_socket_ask_copy(pid_t pid, int fd, struct dps_socket_reading *reading);
