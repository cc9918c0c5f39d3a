#include "base/peer.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/safe_open.h"

/* Through a descriptor, so that it is the socket that we have looked at.  That also lifts the
 * limit on the length of its path. */
static int connect_to(int fd, const struct dps_dirent *entry, struct stat *st)
{
    int file = openat(entry->dir_fd, entry->name,
                      O_PATH | O_CLOEXEC | (entry->is_proc_link ? 0 : O_NOFOLLOW));
    struct sockaddr_un address = { AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d", file);
    int rc = file < 0 || fstat(file, st) ? -errno : S_ISSOCK(st->st_mode) ? 0 : -ENOTSOCK;
    if (!rc && connect(fd, (struct sockaddr *)&address, sizeof address))
        rc = -errno;
    dps_close(&file);
    return rc;
}

static bool belongs_there(uid_t uid, const struct stat *socket, const struct stat *directory)
{
    return dps_is_trusted_user(uid) || uid == directory->st_uid ||
           (uid == socket->st_uid && !(directory->st_mode & S_IWOTH));
}

int dps_peer_connect(int fd, const char *path, struct ucred *peer, struct dps_error *err)
{
    struct dps_dirent entry;
    int rc = dps_safe_find(&entry, AT_FDCWD, path, O_RDONLY, err);
    if (rc)
        return rc == -EPERM ? rc : dps_fail(err, rc, "cannot connect");
    struct stat socket = { 0 }, directory = { 0 };
    rc = connect_to(fd, &entry, &socket);
    if (!rc && (fstat(entry.dir_fd, &directory) ||
                getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){ sizeof *peer })))
        rc = -errno;
    close(entry.dir_fd);
    if (rc)
        return dps_fail(err, rc, "cannot connect");
    if (belongs_there(peer->uid, &socket, &directory))
        return 0;
    return dps_reject(err, -EPERM,
                      "refusing its server, process %d of uid %u: that user is not root and does "
                      "not own the socket's directory",
                      peer->pid, peer->uid);
}
