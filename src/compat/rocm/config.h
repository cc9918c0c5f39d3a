/* A configuration of ROCm Systems Profiler: the settings in its files and in the environment, as
 * text.  plan.h gives them a meaning. */
#pragma once

#include "base/map.h"
#include "base/names.h"
#include "compat/rocm/keys.h"

struct dps_setting {
    char *name; /* As in keys.h. */
    enum dps_key_kind kind;
    char *value;
    char *key;   /* As it was written. */
    char *place; /* Where it was written: "prog.cfg:12", or "the environment". */
    bool from_environment;
};

/* All zeros before loading. */
struct dps_config {
    DPS_MAP(struct dps_setting) settings; /* By name. */
    dps_names files;                      /* Those that were read. */
    size_t n_assignments, n_bytes;
};

/* Reads the environment, and the files in 'paths'; if that is empty, those that the environment
 * names, or else those in the home directory.  What they export goes into our own environment. */
int dps_config_load(struct dps_config *config, const dps_names *paths, struct dps_error *err);

/* The later setting wins, but the environment wins over files, and a key over its former name. */
int dps_config_store(struct dps_config *config, struct dps_slice key, const char *value,
                     const char *place, bool from_environment, struct dps_error *err);

void dps_config_free(struct dps_config *config);

/* NULL if the key 'name' is not set, or is empty. */
const struct dps_setting *dps_config_find(const struct dps_config *config, const char *name);

/* Takes 'key' in any case, and with any prefix.  NULL if it is not set. */
const char *dps_config_value(const struct dps_config *config, struct dps_slice key);

/* Leaves '*on' as it is if the key is not set. */
int dps_config_switch(const struct dps_config *config, const char *name, bool *on,
                      struct dps_error *err);

/* Puts the setting's place and key before the message in 'err', and returns 'rc'. */
int dps_setting_blame(const struct dps_setting *setting, int rc, struct dps_error *err);
