/* Divides dumps by the threads of the datapath. */
#pragma once

#include "ovs/flow/dump.h"

/* The flows of one dump in one thread. */
struct dps_thread_flows {
    struct dps_slice name; /* Empty for the flows before any header. */
    const struct dps_dump *dump;
    dps_flow_list flows; /* Borrowed if its 'cap' is 0.  A named thread may have none. */
    uint32_t id; /* The index of 'name' among the names of all dumps, if the caller sets it. */
};

typedef DPS_ARRAY(struct dps_thread_flows) dps_threads;

/* Appends the threads of 'dump', of which there is at least one.  'flows' are some of the dump's,
 * and must outlive the list.  Call dps_threads_free() even after a failure. */
int dps_threads_add(dps_threads *threads, const struct dps_dump *dump, const dps_flow_list *flows,
                    struct dps_error *err);
void dps_threads_free(dps_threads *threads);
