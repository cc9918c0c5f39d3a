/* Between config.c and the readers of the two forms of file. */
#pragma once

#include "compat/rocm/config.h"

/* Of all values together, with their variables expanded. */
#define DPS_CONFIG_MAX_BYTES ((size_t)4 << 20)

/* Counts a value against the limits, whatever it is assigned to. */
int dps_config_charge(struct dps_config *config, const char *value, struct dps_error *err);

/* A file's setting.  That of CONFIG_FILE reads those files. */
int dps_config_set(struct dps_config *config, struct dps_slice key, const char *value,
                   const char *place, struct dps_error *err);

/* Gives COMMAND a variable, unless it has that already. */
int dps_config_export(struct dps_config *config, struct dps_slice name, const char *value,
                      const char *place, struct dps_error *err);

int dps_config_read_text(struct dps_config *config, struct dps_slice text, const char *path,
                         struct dps_error *err);
int dps_config_read_json(struct dps_config *config, struct dps_slice text, const char *path,
                         struct dps_error *err);
