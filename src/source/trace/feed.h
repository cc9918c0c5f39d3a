/* The kernel's records from the rings of all CPUs, as one stream in order of time. */
#pragma once

#include <poll.h>

#include "base/array.h"
#include "source/common/perf_event.h"

/* Each has rings of its own, so that a flood of one kind loses nothing of the others. */
enum dps_trace_stream {
    DPS_STREAM_TASKS,
    DPS_STREAM_STACKS,
    DPS_STREAM_CALLS,
};

/* One stream on one CPU. */
struct dps_trace_tap {
    enum dps_trace_stream stream;
    int cpu, fd;
    struct dps_perf_ring ring;
    bool has_hung_up;
    int64_t latest_ns;
    uint64_t n_lost_in_records, n_lost;
};

struct dps_trace_item {
    const struct dps_trace_tap *tap;
    int64_t time_ns;

    /* NULL at each end of a time in which records were lost.  The first end has their number. */
    const struct perf_event_header *record;
    uint64_t n_lost;

    size_t position; /* In the queue's bytes. */
};

/* What every sample starts with. */
struct dps_sample_head {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time_ns;
};

/* All zeros is a feed without streams. */
struct dps_perf_feed {
    DPS_ARRAY(struct dps_trace_tap) taps;
    DPS_ARRAY(struct pollfd) polled;
    DPS_ARRAY(struct dps_trace_item) queue;
    struct dps_buf bytes, spare;
    bool out_of_memory;
};

/* Opens 'attr' on every CPU, for 'pid' or, with -1, for all tasks.  A failure adds nothing. */
int dps_perf_feed_add(struct dps_perf_feed *feed, enum dps_trace_stream stream,
                      struct perf_event_attr attr, pid_t pid, struct dps_error *err);
void dps_perf_feed_switch(struct dps_perf_feed *feed, enum dps_trace_stream stream, bool on);
void dps_perf_feed_close(struct dps_perf_feed *feed);

/* Until a ring asks to be drained, 'fd' is readable or the time is up. */
void dps_perf_feed_wait(struct dps_perf_feed *feed, int fd, int64_t timeout_ns);

/* Hands on all that happened before this call.  The last call also looks for losses that no record
 * has told of. */
typedef void dps_item_fn(void *context, const struct dps_trace_item *item);
void dps_perf_feed_pump(struct dps_perf_feed *feed, bool is_last, dps_item_fn *take, void *context);
