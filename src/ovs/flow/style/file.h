/* Finds and reads the style files of ovs-flowviz. */
#pragma once

#include <limits.h>

#include "ovs/flow/style/theme.h"

#define DPS_MAX_STYLE_BYTES ((size_t)1 << 20)

typedef void dps_warner(const char *format, ...) DPS_PRINTF(1, 2);

/* Returns 'path' with the first style file in the usual places, or NULL if there is none. */
const char *dps_theme_usual_file(char path[PATH_MAX]);

/* Fills in 'theme', which is empty but for its medium.  'path' may be NULL.
 * Without a 'name' it takes the built-in default.  An unknown name or a bad line only spoils the
 * looks, so it is a warning and no failure. */
int dps_theme_load(struct dps_theme *theme, const char *path, const char *name, dps_warner *warn,
                   struct dps_error *err);
