/* The tables that ABD's files are read into, and the keys that fill them. */
#pragma once

#include "metric/table.h"

/* In the order of a tick's frames. */
enum dps_abd_table {
    DPS_ABD_CORES,
    DPS_ABD_SCHEDULER,
    DPS_ABD_MEMORY,
    DPS_ABD_PROCESSES,
    DPS_ABD_CMDLINES,
    DPS_ABD_PROGRAMS,
    DPS_ABD_HOLDERS,
    DPS_ABD_N_TABLES,
};

/* Where a metric's values are in a record. */
struct dps_abd_key {
    const char *name; /* NULL if no key has them. */
    double scale;     /* To the metric's unit. */
};

enum {
    DPS_ABD_MEMORY_USED,
    DPS_ABD_MEMORY_TOTAL,
    DPS_ABD_MEMORY_AVAILABLE,
};

extern const struct dps_table dps_abd_tables[DPS_ABD_N_TABLES];

/* For each metric of a table; NULL for notes. */
extern const struct dps_abd_key *const dps_abd_keys[DPS_ABD_N_TABLES];
