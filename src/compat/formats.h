/* All export formats, with those of other tools. */
#pragma once

#include "export/export.h"

extern const struct dps_export_format dps_export_kernmlops, dps_export_abd;

/* These return NULL if there is none. */
const struct dps_export_format *dps_export_find_format(const char *name);
const struct dps_export_format *dps_export_format_of_path(const char *path);
