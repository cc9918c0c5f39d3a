/* Connects to a unix socket in the file system, and checks who is behind it. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"

/* Connects 'fd' by the rules of safe_open.h, and fills '*peer'.  The server must run as root, as we
 * do, or as the owner of the socket's directory; or as the socket's owner, unless anyone may write
 * to that directory.  Any other is -EPERM, before a byte is sent. */
int dps_peer_connect(int fd, const char *path, struct ucred *peer, struct dps_error *err);
