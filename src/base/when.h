/* Durations and points in time as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Reads "100ms", "0.1", "2s" or "1h30m".  A bare number is seconds. */
int dps_parse_duration(const char *text, int64_t *ns, struct dps_error *err);

enum dps_when_kind {
    DPS_WHEN_UNSET,
    DPS_WHEN_AFTER_START, /* "90s" */
    DPS_WHEN_BEFORE_END,  /* "-5m" */
    DPS_WHEN_TIME_OF_DAY, /* "14:30:05": 'ns' counts from local midnight. */
    DPS_WHEN_WALL,        /* "2026-03-01T14:30:05Z", or a Unix time in s, ms, us or ns */
};

/* A point in a recording, before we know which. */
struct dps_when {
    enum dps_when_kind kind;
    int64_t ns;
};

int dps_parse_when(const char *text, struct dps_when *when, struct dps_error *err);

/* A point in a known recording, on the wall clock or on its monotonic one. */
struct dps_instant {
    bool wall;
    int64_t ns;
};

/* The extent of a recording. */
struct dps_span {
    int64_t start_ns, end_ns;           /* Monotonic. */
    int64_t start_unix_ns, end_unix_ns; /* Its start and its end on the wall clock. */
};

/* A time of day means its occurrence in the span, or else the one nearest to it. */
struct dps_instant dps_when_resolve(struct dps_when when, const struct dps_span *span);
