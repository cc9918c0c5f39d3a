/* The options of the follow source. */
#pragma once

#include "base/option.h"

#define DPS_FOLLOW_DEFAULT_RATE 20000

struct dps_follow_opts {
    const char *filter;
    uint64_t rate;   /* The most packets to follow in a second; 0 selects the default. */
    bool tells_each; /* Every packet gets an event, and not only the first so many of a second. */
    bool tells_none; /* Nobody reads the events. */
};

/* Ends without an empty one. */
extern const struct dps_option dps_follow_options[4];
