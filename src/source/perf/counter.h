/* One event that is being counted: its descriptors, and the rows that they add up to. */
#pragma once

#include "source/common/net_event.h"
#include "source/perf/cpus.h"
#include "source/perf/definitions.h"
#include "source/perf/encoding.h"
#include "source/perf/sampling.h"
#include "source/perf/tasks.h"

/* What is to be counted in. */
struct dps_scope {
    bool per_cpu;
    struct dps_cpus cpus;          /* Those that are online. */
    struct dps_sampling *sampling; /* NULL unless we sample. */
    pid_t command_pid;
    const char *command_path;
    dps_pids tids;
};

typedef DPS_ARRAY(int) dps_fds;

/* A counter's descriptors on one CPU, or in all tasks.  They add up to one row. */
struct dps_perf_instance {
    int cpu; /* -1 for tasks. */
    dps_fds fds;
    dps_fds sampled_fds; /* Members of a timer's group that are not read for the row. */
    uint64_t enabled_ns; /* At the latest reading. */
    struct dps_row *row, *note;
};

struct dps_perf_counter {
    char *label;
    const struct dps_definition *definition; /* May be NULL. */
    char *event;                             /* The one that was opened. */
    struct dps_encoding encoding;
    struct dps_net_event net; /* If it has a field, this is no event of the kernel's. */
    DPS_ARRAY(struct dps_perf_instance) instances;
};

/* Opens the counter's encoding in all of 'scope'.  A failure leaves it without instances. */
int dps_counter_open(struct dps_perf_counter *counter, const struct dps_scope *scope,
                     struct dps_error *err);

/* Adds an instance for 'cpu', if the counter's PMU serves that. */
int dps_counter_add_cpu(struct dps_perf_counter *counter, const struct dps_scope *scope, int cpu,
                        struct dps_error *err);

/* False if a descriptor gave no reading. */
bool dps_counter_read(const struct dps_perf_counter *counter,
                      const struct dps_perf_instance *instance, struct dps_perf_reading *sum);

void dps_counter_drop_instance(struct dps_perf_counter *counter,
                               struct dps_perf_instance *instance);

/* The last descriptor of a tracepoint takes tens of milliseconds to close. */
void dps_counter_free(struct dps_perf_counter *counter);
