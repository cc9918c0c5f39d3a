/* Who used the CPU time: processes and BPF programs, each by itself even if it shares its name. */
#pragma once

#include "analysis/analysis.h"

/* What the kernel's statistics add to the time of a run, at most. */
#define DPS_BPF_FLOOR_NS 100

#define DPS_CONSUMERS_KEPT 50

struct dps_consumer {
    double rank; /* What the list that it is in is sorted by. */
    char name[DPS_NAME_BYTES], id[16], type[32];
    struct dps_interval_sums life; /* Its sums are the CPU time, and a program's runs. */
    struct dps_moments cpu;        /* The share of a core, in windows of a second. */
    struct dps_interval_sums high; /* The windows in which that share was high. */
    int64_t last_ran_ns;           /* The end of the last interval in which a program ran. */
    struct dps_moments rss;
    struct dps_growth rss_growth;
    bool in_percent; /* Its CPU time came as percentages, from ABD's files. */
};

enum {
    DPS_CONSUMER_NS,
    DPS_CONSUMER_RUNS,
};

struct dps_consumer_ranking {
    DPS_BEST(struct dps_consumer, DPS_CONSUMERS_KEPT) processes, programs; /* By CPU time. */
    uint64_t n_processes, n_programs;         /* A program counts if it ran. */
    DPS_BEST(struct dps_consumer, 3) busy;    /* The processes that averaged over half a core. */
    DPS_BEST(struct dps_consumer, 3) growing; /* Processes, by the steady rise of their RSS. */
    DPS_BEST(struct dps_consumer, 1) most_run, cheapest, most_run_xdp;
};

struct dps_consumers {
    struct dps_analyzer *analyzer;
    struct dps_consumer_ranking ended; /* Those whose rows have left. */
    struct dps_consumer_ranking all;   /* Those and the present ones, as of the latest judging. */

    /* CPU time that no sample saw: of short-lived children, and of processes' last moments. */
    double unsampled_ns;
};
