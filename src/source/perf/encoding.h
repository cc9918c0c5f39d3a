/* Opens an encoded event, and explains why the kernel refuses one. */
#pragma once

#include <sys/types.h>

#include "base/slice.h"
#include "source/perf/code.h"

/* Where an event is to count. */
struct dps_perf_target {
    pid_t tid; /* With those that it starts from now on; -1 for all on 'cpu'; 0 for ourselves. */
    int cpu;   /* -1 for a task. */
    int group_fd;
    bool from_exec;
};

/* What a descriptor gives when it is read. */
struct dps_perf_reading {
    uint64_t count, enabled_ns, running_ns;
};

/* Takes perf's letters, as in cycles:uk.  False, with nothing changed, if these are none. */
bool dps_encoding_modify(struct dps_encoding *encoding, struct dps_slice letters);

/* Leaves out the kinds of core that lack the event, unless all do. */
void dps_encoding_narrow(struct dps_encoding *encoding);

/* Returns a descriptor, or a negative errno with the cause and the remedy, but not the event's
 * name.  Settles for user space where no more is allowed, if that count means anything. */
int dps_encoding_open(struct dps_encoding *encoding, const struct dps_code *code,
                      struct dps_perf_target place, struct dps_error *err);

/* Says why perf_event_open() gave 'rc', for causes that do not depend on the event. */
int dps_perf_refusal(int rc, struct dps_perf_target place, struct dps_error *err);

void dps_encoding_free(struct dps_encoding *encoding);
