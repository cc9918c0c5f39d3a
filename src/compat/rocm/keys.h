/* The keys of ROCm Systems Profiler, which was Omnitrace, and what becomes of each here. */
#pragma once

#include "base/slice.h"

#define DPS_KEY_PREFIX "ROCPROFSYS_"
#define DPS_OLD_KEY_PREFIX "OMNITRACE_"

enum dps_key_kind {
    DPS_KEY_UNKNOWN,
    DPS_KEY_HONOURED,
    DPS_KEY_GPU,
    DPS_KEY_FOREIGN,  /* It asks for something else that dpscope does not do. */
    DPS_KEY_LAUNCHER, /* ROCm's own scripts leave it in the environment. */
};

/* A key in capitals and without its prefix.  A longer one is cut, and then unknown. */
struct dps_key_name {
    char text[96];
    bool had_prefix;
};

struct dps_key_name dps_key_name(struct dps_slice key);

/* From here on, 'name' is the text of a struct dps_key_name. */
enum dps_key_kind dps_key_kind(const char *name);

/* Today's name for a key that was renamed, or else 'name'. */
const char *dps_key_current(const char *name);

/* Whether ignoring a GPU or foreign key with this value takes nothing from the user. */
bool dps_key_is_idle(const char *name, const char *value);

/* The nearest known name, or NULL. */
const char *dps_key_guess(const char *name);

/* Reads ON, OFF and their other spellings.  False for any other text. */
bool dps_parse_switch(const char *text, bool *on);
