#include "base/safe_open.h"

#include <linux/capability.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"

#define MOST_LINKS 40 /* As in the kernel. */
#define PIN (O_PATH | O_CLOEXEC)

struct path_walk {
    struct dps_dirent *entry;
    const char *path;
    const char *verb;
    char rest[PATH_MAX]; /* What is still to be walked. */
    unsigned n_links;
    struct dps_error *err;
};

bool dps_is_privileged(void)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
    return !geteuid() || syscall(SYS_capget, &header, sets) || sets[0].effective ||
           sets[1].effective;
}

/* In a user namespace, the host's root goes by another number: that of the owner of "/". */
bool dps_is_trusted_user(uid_t uid)
{
    struct stat root;
    return !uid || uid == geteuid() || (!stat("/", &root) && uid == root.st_uid);
}

/* An ordinary user keeps the rule of fs.protected_symlinks, which our own walk would evade. */
static bool may_use(int dir_fd, uid_t owner)
{
    if (dps_is_trusted_user(owner))
        return true;
    struct stat dir;
    return !dps_is_privileged() && !fstat(dir_fd, &dir) &&
           (dir.st_uid == owner || !(dir.st_mode & S_ISVTX) || !(dir.st_mode & S_IWOTH));
}

static const char *verb_for(int flags)
{
    return (flags & O_ACCMODE) == O_RDONLY ? "open" : "write";
}

static int fail(const struct path_walk *walk, int code)
{
    return dps_fail(walk->err, code, "cannot %s %s", walk->verb, walk->path);
}

static int enter(struct path_walk *walk, int at, const char *name, int flags)
{
    int fd = openat(at, name, PIN | O_DIRECTORY | flags);
    if (fd < 0)
        return -errno;
    dps_close(&walk->entry->dir_fd);
    walk->entry->dir_fd = fd;
    return 0;
}

/* Moves the next component from 'rest' to the entry.  Only a path of slashes has none. */
static int take_name(struct path_walk *walk)
{
    const char *name = walk->rest + strspn(walk->rest, "/");
    size_t len = strcspn(name, "/");
    if (len > NAME_MAX)
        return -ENAMETOOLONG;
    snprintf(walk->entry->name, sizeof walk->entry->name, "%.*s", len ? (int)len : 1,
             len ? name : ".");
    memmove(walk->rest, name + len, strlen(name + len) + 1);
    return 0;
}

/* Puts the link's target in front of what is still to be walked. */
static int splice_target(struct path_walk *walk, int link)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(link, "", target, sizeof target);
    if (len < 0)
        return -errno;
    size_t rest = strlen(walk->rest) + 1;
    if ((size_t)len + rest > sizeof walk->rest)
        return -ENAMETOOLONG;
    memmove(walk->rest + len, walk->rest, rest);
    memcpy(walk->rest, target, (size_t)len);
    return *walk->rest == '/' ? enter(walk, AT_FDCWD, "/", 0) : 0;
}

/* /proc/PID/ns/net counts as the process's user's, but only the kernel decides where it leads. */
static bool names_a_namespace(int link)
{
    char text[8] = { 0 };
    return readlinkat(link, "", text, sizeof text - 1) > 0 && !strncmp(text, "net:[", 5);
}

static bool is_in_proc(int fd)
{
    struct statfs fs;
    return !fstatfs(fd, &fs) && fs.f_type == PROC_SUPER_MAGIC;
}

/* Any process can make its links in /proc root's, with PR_SET_DUMPABLE.  /proc/PID stays its
 * user's, and holds the link or its directory. */
static uid_t owner_of_link(int dir_fd, int link, uid_t owner)
{
    struct stat dir, parent;
    if (!is_in_proc(link) || !dps_is_trusted_user(owner) || fstat(dir_fd, &dir))
        return owner;
    bool is_deeper = dps_is_trusted_user(dir.st_uid) && !fstatat(dir_fd, "..", &parent, 0) &&
                     parent.st_dev == dir.st_dev;
    return is_deeper ? parent.st_uid : dir.st_uid;
}

enum found {
    NO_LINK,
    LINK,
    PROC_LINK
};

/* Follows the entry if it is a link.  Those of /proc are left to the kernel: they lead straight
 * to an open file, whatever their text says. */
static int follow(struct path_walk *walk, enum found *found)
{
    const struct dps_dirent *entry = walk->entry;
    struct stat st;
    int rc = 0, link = openat(entry->dir_fd, entry->name, PIN | O_NOFOLLOW);
    bool is_link = link >= 0 && !fstat(link, &st) && S_ISLNK(st.st_mode);
    uid_t owner = is_link ? owner_of_link(entry->dir_fd, link, st.st_uid) : 0;
    if (!is_link) {
        *found = NO_LINK;
    } else if (!may_use(entry->dir_fd, owner) && !(is_in_proc(link) && names_a_namespace(link))) {
        rc = dps_reject(walk->err, -EPERM,
                        "cannot %s %s: '%s' is a symbolic link of another user, uid %u (if you "
                        "trust where it leads, name that place)",
                        walk->verb, walk->path, entry->name, owner);
    } else if (is_in_proc(link)) {
        *found = PROC_LINK;
    } else {
        *found = LINK;
        rc = ++walk->n_links > MOST_LINKS ? -ELOOP : splice_target(walk, link);
        rc = rc ? fail(walk, rc) : 0;
    }
    dps_close(&link);
    return rc;
}

static int pass_directory(struct path_walk *walk)
{
    const struct dps_dirent *entry = walk->entry;
    int code = enter(walk, entry->dir_fd, entry->name, O_NOFOLLOW);
    if (code == -ENOTDIR) {
        enum found found = NO_LINK;
        int rc = follow(walk, &found);
        if (rc || found == LINK)
            return rc;
        if (found == PROC_LINK)
            code = enter(walk, entry->dir_fd, entry->name, 0);
    }
    return code ? fail(walk, code) : 0;
}

static int walk_to_end(struct path_walk *walk, bool follow_last)
{
    for (;;) {
        int rc = take_name(walk);
        if (rc)
            return fail(walk, rc);
        bool is_last = !walk->rest[strspn(walk->rest, "/")];
        enum found found = NO_LINK;
        rc = !is_last ? pass_directory(walk) : follow_last ? follow(walk, &found) : 0;
        if (rc || (is_last && found != LINK)) {
            walk->entry->ends_in_slash = *walk->rest;
            walk->entry->is_proc_link = found == PROC_LINK;
            return rc;
        }
    }
}

int dps_safe_find(struct dps_dirent *entry, int at, const char *path, int flags,
                  struct dps_error *err)
{
    *entry = (struct dps_dirent){ .dir_fd = -1 };
    struct path_walk walk = { .entry = entry, .path = path, .verb = verb_for(flags), .err = err };
    if (!*path || strlen(path) >= sizeof walk.rest)
        return fail(&walk, *path ? -ENAMETOOLONG : -ENOENT);
    memcpy(walk.rest, path, strlen(path));
    int rc = enter(&walk, at, *path == '/' ? "/" : ".", 0);
    rc = rc ? fail(&walk, rc) : walk_to_end(&walk, !(flags & O_NOFOLLOW));
    if (rc)
        dps_close(&entry->dir_fd);
    return rc;
}

/* Opens the entry if it is still the file 'pinned', and waits for no other. */
static int reopen(const struct dps_dirent *entry, int pinned, const struct stat *st, int flags)
{
    if (S_ISFIFO(st->st_mode)) {
        char path[48];
        snprintf(path, sizeof path, "/proc/thread-self/fd/%d", pinned);
        int fd = open(path, flags & ~O_NOFOLLOW);
        return fd < 0 ? -errno : fd;
    }
    int fd = openat(entry->dir_fd, entry->name, flags | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    struct stat now;
    if (!fstat(fd, &now) && dps_is_same_file(&now, st) && !fcntl(fd, F_SETFL, flags))
        return fd;
    close(fd);
    return -ESTALE;
}

/* Looks at the file before it opens it, since that alone can wait, or set a device going. */
static int open_existing(const struct dps_dirent *entry, const char *path, int flags,
                         bool only_regular, struct dps_error *err)
{
    struct stat st;
    int fd, pinned = openat(entry->dir_fd, entry->name, PIN | (flags & (O_NOFOLLOW | O_DIRECTORY)));
    if (pinned < 0 || fstat(pinned, &st))
        fd = dps_fail(err, -errno, "cannot %s %s", verb_for(flags), path);
    else if (only_regular && !S_ISREG(st.st_mode))
        fd = dps_reject(err, -EINVAL, "cannot open %s: it is not a regular file", path);
    else if (S_ISFIFO(st.st_mode) && !entry->is_proc_link && !may_use(entry->dir_fd, st.st_uid))
        fd = dps_reject(err, -EPERM, "cannot %s %s: it is a FIFO of another user, uid %u",
                        verb_for(flags), path, st.st_uid);
    else if ((fd = reopen(entry, pinned, &st, flags)) < 0)
        dps_fail(err, fd, "cannot %s %s", verb_for(flags), path);
    dps_close(&pinned);
    return fd;
}

static int open_path(int at, const char *path, int flags, mode_t mode, bool only_regular,
                     struct dps_error *err)
{
    struct dps_dirent entry;
    int fd = dps_safe_find(&entry, at, path, flags & O_CREAT ? flags | O_NOFOLLOW : flags, err);
    if (fd)
        return fd;
    flags |= O_CLOEXEC | O_NOCTTY | (entry.is_proc_link ? 0 : O_NOFOLLOW) |
             (entry.ends_in_slash ? O_DIRECTORY : 0);
    if ((flags & O_CREAT) && entry.ends_in_slash)
        fd = dps_fail(err, -EISDIR, "cannot %s %s", verb_for(flags), path);
    else if (!(flags & (O_CREAT | O_PATH)))
        fd = open_existing(&entry, path, flags, only_regular, err);
    else if ((fd = openat(entry.dir_fd, entry.name, flags & O_CREAT ? flags | O_EXCL : flags,
                          mode)) < 0)
        fd = dps_fail(err, -errno, "cannot %s %s", verb_for(flags), path);
    close(entry.dir_fd);
    return fd;
}

int dps_safe_open(int at, const char *path, int flags, mode_t mode, struct dps_error *err)
{
    return open_path(at, path, flags, mode, false, err);
}

int dps_safe_open_regular(int at, const char *path, struct dps_error *err)
{
    return open_path(at, path, O_RDONLY, 0, true, err);
}

size_t dps_safe_peek(int at, const char *path, void *bytes, size_t size)
{
    int fd = dps_safe_open_regular(at, path, &(struct dps_error){ 0 });
    ssize_t len = fd < 0 ? 0 : read(fd, bytes, size);
    dps_close(&fd);
    return len < 0 ? 0 : (size_t)len;
}
