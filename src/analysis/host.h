/* The host's cores, memory and load: their statistics, and the findings that follow from them. */
#pragma once

#include "analysis/context.h"

/* The sums of a core's bouts. */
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

struct dps_core {
    char name[16];
    struct dps_interval_sums all, saturated, high; /* Windows over 95% and 80% busy. */
    double run_ns, longest_ns;                     /* Saturated without a break. */
    struct dps_moments busy;                       /* Of its windows. */
    double n_low, n_high;                          /* Windows under 25% and from 75% on. */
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
    struct dps_analysis_context *scene;
    struct dps_core whole;
    DPS_ARRAY(struct dps_core) cores; /* In the end the busiest first. */
    struct dps_moments balance;       /* Of their means. */
    struct dps_spread levels[DPS_N_LEVELS];

    struct dps_line *busy, *elapsed, *switches;
    struct dps_line *memory; /* Bytes in use, times ns. */
    struct dps_interval_sums memory_high;
    struct dps_growth growth;
    double memory_total, softnet_packets;
    bool has_softnet;
    bool has_modes; /* Else only how busy the cores were is known. */
};

void dps_host_start(struct dps_host *host, struct dps_analysis_context *scene);

/* 'explained' is the growth of memory that processes have been found to cause. */
void dps_host_judge(struct dps_host *host, double explained);
void dps_host_free(struct dps_host *host);

static inline double dps_core_share(const struct dps_interval_sums *when, size_t sum)
{
    return dps_ratio(when->sums[sum], when->sums[DPS_CORE_ELAPSED]);
}

/* The coefficient of variation of the cores' means. */
static inline double dps_host_imbalance(const struct dps_host *host)
{
    return dps_ratio(dps_moments_deviation(&host->balance, 0), host->balance.mean);
}

/* For host.c: the findings, from the finished figures. */
void dps_host_find(const struct dps_host *host, double explained);
