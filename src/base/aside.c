#include "base/aside.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"

static void forget(struct dps_aside *aside)
{
    free(aside->name);
    free(aside->temporary);
}

int dps_aside_add(dps_asides *asides, int dir_fd, const char *name)
{
    struct dps_aside aside = { dir_fd, strdup(name),
                               dps_path_temporary_name(name, DPS_ASIDE_ENDING) };
    int rc =
        aside.name && aside.temporary && dps_array_reserve(asides, asides->n + 1) ? 0 : -ENOMEM;
    if (!rc && renameat(dir_fd, name, dir_fd, aside.temporary))
        rc = -errno;
    if (rc)
        forget(&aside);
    else
        asides->at[asides->n++] = aside;
    return rc;
}

void dps_asides_restore(dps_asides *asides)
{
    DPS_EACH (aside, asides) {
        struct stat st;
        if (fstatat(aside->dir_fd, aside->name, &st, AT_SYMLINK_NOFOLLOW))
            renameat(aside->dir_fd, aside->temporary, aside->dir_fd, aside->name);
        forget(aside);
    }
    dps_array_free(asides);
}

int dps_asides_delete(dps_asides *asides)
{
    int rc = 0;
    DPS_EACH (aside, asides) {
        if (unlinkat(aside->dir_fd, aside->temporary, 0) &&
            (errno != EISDIR || unlinkat(aside->dir_fd, aside->temporary, AT_REMOVEDIR)))
            rc = rc ?: -errno;
        forget(aside);
    }
    dps_array_free(asides);
    return rc;
}
