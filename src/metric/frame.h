/* A frame: one source's raw values at one instant, and its events since the frame before.  Frames
 * are all that passes from the sampler or a recording to the writer, the models and the views. */
#pragma once

#include "base/clock.h"
#include "base/when.h"
#include "metric/block.h"
#include "metric/event.h"

/* The numbers are stored in recordings. */
enum {
    DPS_FRAME_ENDS_TICK = 1, /* The last frame of a tick: a good moment to draw. */
    DPS_FRAME_SLOW = 2,      /* From a source that runs on its own thread and period. */
    DPS_FRAME_PARTIAL = 4,   /* A row without any value was not read this time, which is no gap. */
};

/* The sampler's figures about itself, which views show beside the data. */
#define DPS_METRIC_OWN_CPU "sampler.cpu_ns"
#define DPS_METRIC_MISSED "sampler.missed_ticks"

/* Borrowed by its receiver, until that returns or asks for the next.  Tables outlast it, as long
 * as the sampler or reader is open, and keep their address. */
struct dps_frame {
    const char *source;
    uint64_t flags;
    int64_t time_ns;
    int64_t period_ns; /* How often the source is read at present; 0 for events alone. */
    struct dps_clock_offsets clock;

    struct dps_block *const *blocks;
    size_t n_blocks;
    struct dps_cursor events;
};

/* Receives frames, one call at a time but on any thread. */
typedef void dps_sink_fn(void *context, const struct dps_frame *frame);

/* Where a stream of frames comes from. */
struct dps_origin {
    const char *host;
    const char *kernel;
    const char *writer;  /* "dpscope 1.2.3" */
    const char *command; /* The command line that made it, quoted for a shell. */
    int64_t interval_ns;
};

static inline int64_t dps_frame_unix_ns(const struct dps_frame *frame)
{
    return frame->time_ns + frame->clock.wall_ns;
}

/* The frame's time on the clock of 'instant'. */
static inline int64_t dps_frame_time_as(const struct dps_frame *frame, struct dps_instant instant)
{
    return instant.wall ? dps_frame_unix_ns(frame) : frame->time_ns;
}

/* Finds the value of a metric that has no labels. */
bool dps_frame_find(const struct dps_frame *frame, const char *name, uint64_t *raw);

/* Whether the frame's blocks are of another run than '*run', which then becomes theirs. */
bool dps_frame_starts_run(const struct dps_frame *frame, uint64_t *run);

/* If dps_frame_starts_run(), the time since the frames that 'before' spans; otherwise 0. */
int64_t dps_frame_pause_ns(const struct dps_frame *frame, const struct dps_span *before,
                           uint64_t *run);

/* The frame on a monotonic clock that is 'shift_ns' ahead, at the same time of day.  Its events are
 * appended to 'events', all of which it then has.  Its rows' births are left as they are. */
struct dps_frame dps_frame_shifted(const struct dps_frame *frame, int64_t shift_ns,
                                   struct dps_buf *events);

bool dps_frame_has_values(const struct dps_frame *frame);

/* Widens 'span', which starts as all zeros, to include the frame. */
void dps_span_include(struct dps_span *span, const struct dps_frame *frame);
