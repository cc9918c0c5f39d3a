/* Finds and reads a configuration's files, which may name further files.  config_text.c and
 * config_json.c parse the two forms. */
#pragma once

#include "compat/rocm/config.h"

/* The limit for all values together, with their variables expanded. */
#define DPS_CONFIG_MAX_BYTES ((size_t)4 << 20)

/* Counts a value against the limits, whatever it is assigned to. */
int dps_config_charge(struct dps_config *config, const char *value, struct dps_error *err);

/* Stores a file's setting.  For CONFIG_FILE, reads the files that it names instead. */
int dps_config_set(struct dps_config *config, struct dps_slice key, const char *value,
                   const char *place, struct dps_error *err);

/* Gives COMMAND a variable, unless it has that already. */
int dps_config_export(struct dps_config *config, struct dps_slice name, const char *value,
                      const char *place, struct dps_error *err);

int dps_config_read_text(struct dps_config *config, struct dps_slice text, const char *path,
                         struct dps_error *err);
int dps_config_read_json(struct dps_config *config, struct dps_slice text, const char *path,
                         struct dps_error *err);
