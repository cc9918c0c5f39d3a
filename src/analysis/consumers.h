/* Who used the CPU time: processes and BPF programs, each by itself even if it shares its name. */
#pragma once

#include "analysis/context.h"

/* What the kernel's statistics add to the time of a run, at most. */
#define DPS_BPF_FLOOR_NS 100

#define DPS_CONSUMERS_KEPT 50

struct dps_consumer {
    double rank;
    char name[DPS_NAME_BYTES], id[16], type[32];
    struct dps_interval_sums life; /* Its sums are the CPU time, and a program's runs. */
    struct dps_moments cpu;        /* The share of a core, by window. */
    struct dps_interval_sums high; /* The windows in which that was high. */
    struct dps_moments rss;
    struct dps_growth growth;
    bool in_percent; /* As ABD's files have its CPU time. */
};

enum {
    DPS_CONSUMER_NS,
    DPS_CONSUMER_RUNS,
};

struct dps_consumers {
    struct dps_analysis_context *scene;
    DPS_BEST(struct dps_consumer, DPS_CONSUMERS_KEPT) processes, programs; /* By CPU time. */
    uint64_t n_processes, n_programs;                                      /* Programs that ran. */
    double unsampled_ns; /* Of children that lived between two samples, and of last moments. */
    DPS_BEST(struct dps_consumer, 3) busy, growing;
    DPS_BEST(struct dps_consumer, 1) most_run, cheapest, most_run_xdp;
};

void dps_consumers_start(struct dps_consumers *consumers, struct dps_analysis_context *scene);

/* Returns the growth of memory that it has found. */
double dps_consumers_judge(const struct dps_consumers *consumers);

static inline double dps_consumer_share(const struct dps_consumer *consumer)
{
    return dps_ratio(consumer->life.sums[DPS_CONSUMER_NS], consumer->life.ns);
}

static inline double dps_consumer_run_ns(const struct dps_consumer *program)
{
    return dps_ratio(program->life.sums[DPS_CONSUMER_NS], program->life.sums[DPS_CONSUMER_RUNS]);
}
