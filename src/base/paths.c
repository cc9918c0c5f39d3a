#include "base/paths.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/safe_open.h"
#include "base/slice.h"

const char *dps_getenv_or(const char *variable, const char *otherwise)
{
    const char *value = getenv(variable);
    return value && *value ? value : otherwise;
}

int dps_directory_list(int dir_fd, dps_names *names)
{
    struct dirent **entries = NULL;
    int n = scandirat(dir_fd, ".", &entries, NULL, versionsort);
    int rc = n < 0 ? -errno : 0;
    for (int i = 0; i < n; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !dps_names_add(names, name))
            rc = -ENOMEM;
        free(entries[i]);
    }
    free(entries);
    return rc;
}

static int make_directory(dps_names *made, const char *path, struct dps_error *err)
{
    struct dps_dirent entry;
    int rc = dps_safe_find(&entry, AT_FDCWD, path, O_WRONLY | O_NOFOLLOW, err);
    if (rc)
        return rc == -EPERM ? rc : dps_fail(err, rc, "cannot make the directory %s", path);
    if (!mkdirat(entry.dir_fd, entry.name, 0777))
        rc = dps_names_add(made, path) ? 0 : dps_no_memory(err);
    else if (errno != EEXIST)
        rc = dps_fail(err, -errno, "cannot make the directory %s", path);
    close(entry.dir_fd);
    return rc;
}

bool dps_path_has_ending(const char *path, const char *endings)
{
    const char *dot = strrchr(path, '.');
    return dot && dps_slice_index(dps_slice_of(dot + 1), endings) >= 0;
}

char *dps_path_temporary_name(const char *path, const char *ending)
{
    char *name;
    unsigned unique = (unsigned)dps_now_ns();
    return asprintf(&name, "%.200s.%x.%s", basename(path), unique, ending) < 0 ? NULL : name;
}

int dps_paths_make_parents(dps_names *made, const char *path, struct dps_error *err)
{
    char *parent = strdup(path);
    int rc = parent ? 0 : dps_no_memory(err);
    for (char *slash = parent; !rc && *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        rc = make_directory(made, parent, err);
    }
    free(parent);
    return rc;
}

int dps_paths_rename(const char *from, const char *to, struct dps_error *err)
{
    struct dps_dirent source, target;
    int rc = dps_safe_find(&source, AT_FDCWD, from, O_WRONLY | O_NOFOLLOW, err);
    if (rc)
        return rc;
    rc = dps_safe_find(&target, AT_FDCWD, to, O_WRONLY | O_NOFOLLOW, err);
    if (!rc) {
        if (renameat(source.dir_fd, source.name, target.dir_fd, target.name))
            rc = dps_fail(err, -errno, "cannot write %s", to);
        close(target.dir_fd);
    }
    close(source.dir_fd);
    return rc;
}

void dps_paths_remove(const char *path)
{
    struct dps_dirent entry;
    struct dps_error ignored;
    if (dps_safe_find(&entry, AT_FDCWD, path, O_NOFOLLOW, &ignored))
        return;
    if (unlinkat(entry.dir_fd, entry.name, 0) && errno == EISDIR)
        unlinkat(entry.dir_fd, entry.name, AT_REMOVEDIR);
    close(entry.dir_fd);
}

void dps_paths_take_back(const dps_names *made)
{
    for (size_t i = made->n; i > 0; i--)
        dps_paths_remove(made->at[i - 1]);
}
