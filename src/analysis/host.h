/* The host's cores, memory and load: their statistics and tables.  cpu_limits.c and memory.c draw
 * the findings from them. */
#pragma once

#include "analysis/analysis.h"
#include "series/sketch.h"

/* The sums in a core's dps_interval_sums, all in ns. */
enum {
    DPS_CORE_ELAPSED,
    DPS_CORE_BUSY,
    DPS_CORE_SOFTIRQ,
    DPS_CORE_STEAL,
    DPS_CORE_IOWAIT,
};

/* The thresholds of ABD's analyser. */
#define DPS_HIGH_SHARE 0.8
#define DPS_UNEVEN 0.5

#define DPS_WORKING_SHARE 0.5 /* A core that is busier than this has real work. */
#define DPS_STEAL_SHARE 0.1   /* From this share on, stolen time is a limit. */

/* A core, or all of them together, in windows of a second. */
struct dps_core {
    char name[16];
    struct dps_interval_sums all;
    struct dps_interval_sums saturated, high; /* The windows over 95% and over 80% busy. */
    double streak_ns, longest_streak_ns;      /* Saturated without a break. */
    int64_t last_working_ns, last_stolen_ns;  /* When it was last over those two shares. */
    struct dps_moments busy;                  /* Of the windows' busy shares. */
    double n_low, n_high;                     /* Windows under 25% busy, and from 75% on. */
};

enum {
    DPS_LEVEL_BUSY,
    DPS_LEVEL_MEMORY_SHARE,
    DPS_LEVEL_MEMORY,
    DPS_LEVEL_LOAD1,
    DPS_LEVEL_LOAD5,
    DPS_LEVEL_LOAD15,
    DPS_N_LEVELS,
};

struct dps_host {
    struct dps_analyzer *analyzer;
    struct dps_core running_whole; /* All cores together, without the windows that are open. */
    DPS_ARRAY(struct dps_core) ended_cores;
    struct dps_host_level {
        struct dps_moments moments;
        struct dps_sketch sketch;
    } levels[DPS_N_LEVELS];

    struct dps_line *busy, *elapsed, *switches;
    struct dps_line *memory; /* Bytes in use, times ns. */
    struct dps_interval_sums memory_high;
    struct dps_growth memory_growth;
    double memory_total;
    bool has_modes; /* Else only how busy the cores were is known. */

    /* As of the latest judging. */
    struct dps_core whole;
    DPS_ARRAY(struct dps_core) cores; /* The busiest first. */
    struct dps_moments balance;       /* Of the cores' mean busy shares. */
};

static inline double dps_core_share(const struct dps_interval_sums *when, size_t sum)
{
    return dps_ratio(when->sums[sum], when->sums[DPS_CORE_ELAPSED]);
}
