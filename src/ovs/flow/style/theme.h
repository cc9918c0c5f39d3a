/* How the parts of a flow look: one section of a style file, for one medium. */
#pragma once

#include "base/map.h"
#include "ovs/flow/parse/dissect.h"

enum dps_medium {
    DPS_CONSOLE,
    DPS_HTML,
};

struct dps_look {
    int color; /* On the console. */
    bool underlined;
    char *css; /* In HTML; may be NULL. */
};

/* 1 + the index of a look in its theme, or 0 for none. */
typedef uint32_t dps_look_id;

/* The looks that a selector has for a key or for a value, each without and with highlighting. */
struct dps_rule {
    dps_look_id key[2], value[2];
};

/* All zeros is a theme for the console that changes nothing. */
struct dps_theme {
    enum dps_medium medium;
    DPS_ARRAY(struct dps_look) looks;
    dps_look_id plain, background, delimiter[2];
    struct dps_rule general;

    DPS_MAP(struct dps_rule) rules; /* By key, or by "type.T", in lower case. */
    bool has_types;

    const char *built_in; /* The name of a built-in theme, or NULL for one from a file. */
};

/* Finds the look for a selector such as "value.highlighted.type.int", which is made if it is new.
 * It is valid until the next call.  Returns -EINVAL if 'selector' is not valid. */
int dps_theme_select(struct dps_theme *theme, struct dps_slice selector, struct dps_look **lookp);

void dps_theme_free(struct dps_theme *theme);

struct dps_pair_looks {
    dps_look_id key, delimiter, value;
};

struct dps_pair_looks dps_theme_looks(const struct dps_theme *theme,
                                      const struct dps_flow_item *item, bool is_port);
