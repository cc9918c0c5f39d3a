/* What threads did: their names, their calls as slices, and their sampled stacks. */
#pragma once

#include "export/perfetto/samples.h"

/* Perfetto's limit is 255, and an instant within the deepest slice needs a level too. */
#define DPS_MAX_SLICE_DEPTH 250

/* All zeros before the first event. */
struct dps_pf_threads {
    DPS_MAP(struct dps_traced_thread) all; /* By pid and tid. */
    struct dps_intern names;               /* Of slices. */
    uint64_t n_too_deep;                   /* Calls that were left out. */

    struct dps_pf_samples samples;
    DPS_ARRAY(struct dps_pf_frame) frames;
};

/* False if the event is not a call, a stack or a thread's name, or if it is malformed. */
bool dps_pf_threads_add(struct dps_pf_threads *threads, struct dps_pf_trace *trace,
                        const struct dps_event *event);

/* Takes an event from before the trace begins, in case it names a thread. */
void dps_pf_threads_recall(struct dps_pf_threads *threads, struct dps_pf_trace *trace,
                           const struct dps_event *event);

/* Whether the trace has a thread without a name, which an event before --from may supply. */
bool dps_pf_threads_lack_names(const struct dps_pf_threads *threads);

/* Ends the slices that are open, and writes the threads' names that came from before --from. */
void dps_pf_threads_finish(struct dps_pf_threads *threads, struct dps_pf_trace *trace);

void dps_pf_threads_free(struct dps_pf_threads *threads);
