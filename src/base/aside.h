/* Replaces files in a way that can be undone.  What is in the way gets another name in its
 * directory, NAME.NUMBER.old, until it is known whether what takes its place has succeeded. */
#pragma once

#include "base/array.h"

#define DPS_ASIDE_ENDING "old"

struct dps_aside {
    int dir_fd; /* Borrowed until the list is emptied. */
    char *name, *temporary;
};

typedef DPS_ARRAY(struct dps_aside) dps_asides;

/* Renames the entry 'name', and adds it to the list.  Returns 0 or a negative errno. */
int dps_aside_add(dps_asides *asides, int dir_fd, const char *name);

/* Gives each entry its name back, unless another file has that now, and empties the list. */
void dps_asides_restore(dps_asides *asides);

/* Deletes each entry, which must be a file or an empty directory, and empties the list.  Returns
 * the first failure as a negative errno. */
int dps_asides_delete(dps_asides *asides);
