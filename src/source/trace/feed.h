/* The kernel's records from the rings of all CPUs, as one stream in order of time. */
#pragma once

#include <poll.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/thread.h"
#include "source/common/perf_event.h"

/* Each stream has its own rings, so that a flood of one kind loses nothing of the others. */
enum dps_trace_stream {
    DPS_STREAM_TASKS,
    DPS_STREAM_STACKS,
    DPS_STREAM_CALLS,
};

/* The perf event and ring buffer of one stream on one CPU. */
struct dps_trace_ring {
    enum dps_trace_stream stream;
    int cpu, fd;
    struct dps_perf_ring mapped;
    bool has_hung_up;
    int64_t latest_ns;
    uint64_t n_lost_in_records, n_lost;
};

struct dps_trace_item {
    const struct dps_trace_ring *ring;
    int64_t time_ns;

    /* A period in which records were lost is two items with a NULL 'record': its start, which has
     * 'n_lost', and its end. */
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
    DPS_ARRAY(struct dps_trace_ring) rings;
    DPS_ARRAY(struct pollfd) polled;
    DPS_ARRAY(struct dps_trace_item) queue;
    struct dps_buf bytes, spare;
    bool out_of_memory;

    /* The thread that drains the feed. */
    pthread_t thread;
    bool is_running;
    atomic_bool should_stop;
    int wake_fd;
};

/* Opens 'attr' on every CPU, for 'pid' or, with -1, for all tasks.  A failure adds nothing. */
int dps_perf_feed_add(struct dps_perf_feed *feed, enum dps_trace_stream stream,
                      struct perf_event_attr attr, pid_t pid, struct dps_error *err);
void dps_perf_feed_enable(struct dps_perf_feed *feed, enum dps_trace_stream stream, bool on);
void dps_perf_feed_close(struct dps_perf_feed *feed);

/* Starts the thread.  'run' returns when it sees 'should_stop'; dps_perf_feed_stop() sets that and
 * joins the thread, if there is one. */
int dps_perf_feed_start(struct dps_perf_feed *feed, const char *name, void *(*run)(void *),
                        void *arg, struct dps_error *err);
void dps_perf_feed_stop(struct dps_perf_feed *feed);

/* Blocks until a ring has reached its watermark, the thread should stop or the time is up. */
void dps_perf_feed_wait(struct dps_perf_feed *feed, int64_t timeout_ns);

/* Calls 'take' for each record from before this call, in order of time.  With 'is_last' it also
 * looks for losses that no record has reported. */
typedef void dps_item_fn(void *context, const struct dps_trace_item *item);
void dps_perf_feed_drain(struct dps_perf_feed *feed, bool is_last, dps_item_fn *take,
                         void *context);
