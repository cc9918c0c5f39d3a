/* Divides a dump by the threads of the datapath. */
#pragma once

#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/dump.h"

struct dps_thread_flows {
    struct dps_slice name; /* Empty for the flows before any header. */
    dps_flow_list flows;   /* Borrowed. */
};

/* All zeros is empty. */
struct dps_threads {
    DPS_ARRAY(struct dps_thread_flows) list; /* Never empty.  A named thread may have no flows. */
    struct dps_groups groups;
};

/* 'flows' are some of the dump's.  Call dps_threads_free() even after a failure. */
int dps_threads_divide(struct dps_threads *threads, const struct dps_dump *dump,
                       const dps_flow_list *flows, struct dps_error *err);
void dps_threads_free(struct dps_threads *threads);
