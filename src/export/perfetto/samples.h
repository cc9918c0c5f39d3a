/* Call stacks as Perfetto's own perf samples, from which it makes flame graphs. */
#pragma once

#include "export/perfetto/trace.h"
#include "series/trace_events.h"

struct dps_pf_frame {
    const char *function, *module;
    uint64_t offset;
};

/* All zeros before the first sample. */
struct dps_pf_samples {
    struct dps_intern functions, paths, mappings, frames, stacks;
    size_t n_bytes; /* Roughly what those hold. */
    DPS_ARRAY(uint32_t) frame_iids;

    DPS_MAP(uint64_t) sampled_ns; /* By CPU. */
};

/* 'frames' are innermost first. */
void dps_pf_samples_add(struct dps_pf_samples *samples, struct dps_pf_trace *trace, int64_t time_ns,
                        const struct dps_stack_event *stack, const struct dps_pf_frame *frames,
                        size_t n_frames);

void dps_pf_samples_free(struct dps_pf_samples *samples);
