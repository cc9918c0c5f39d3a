#include "source/sampler/sampler.h"

#include "base/thread.h"
#include "source/common/netns.h"
#include "source/instance.h"
#include "source/sampler/cost.h"

/* The clocks' offsets jitter by far less, and a clock that is set moves by far more. */
#define CLOCK_STEP_NS DPS_MS

/* A resting source's namespaces are looked at with every tick, but no more often than this. */
#define NETNS_CHECK_NS (50 * DPS_MS)

/* A source, and for a slow one its thread. */
struct source_lane {
    struct dps_sampler *sampler;
    struct dps_source *source;
    struct dps_source_cost *cost;
    int64_t period_ns;
    int64_t due_ns;

    /* NULL unless it is slow and reads namespaces that the user has named. */
    const dps_names *namespaces;
    uint64_t netns_fingerprint; /* From just before its last read. */
};

struct dps_sampler {
    int64_t interval_ns;
    DPS_ARRAY(struct source_lane) lanes;
    struct dps_sampler_cost cost;
    int64_t due_ns, end_ns;
    struct dps_buf skipped; /* Warnings about the sources that were left out. */

    pthread_mutex_t sink_lock; /* Also guards 'clock'. */
    dps_sink_fn *sink;
    void *context;
    struct dps_clock_offsets clock;

    pthread_mutex_t stop_lock;
    pthread_cond_t stop_asked;
    bool stopping;
    DPS_ARRAY(pthread_t) threads;
};

static bool is_slow(const struct source_lane *lane)
{
    return lane->source->class->slow_period_ns != 0;
}

static void deliver(struct dps_sampler *sampler, struct dps_frame *frame)
{
    pthread_mutex_lock(&sampler->sink_lock);
    frame->clock = sampler->clock;
    sampler->sink(sampler->context, frame);
    pthread_mutex_unlock(&sampler->sink_lock);
}

void dps_sampler_post(struct dps_sampler *sampler, const struct dps_buf *events)
{
    struct dps_frame frame = {
        .source = sampler->cost.frame.source,
        .time_ns = dps_now_ns(),
        .events = dps_cursor_over(events->data, events->len),
    };
    if (!events->failed)
        deliver(sampler, &frame);
}

static void follow_clock(struct dps_sampler *sampler)
{
    struct dps_clock_offsets now = dps_clock_offsets();
    int64_t step_ns = now.wall_ns - sampler->clock.wall_ns;
    if (llabs(step_ns) < CLOCK_STEP_NS &&
        llabs(now.boot_ns - sampler->clock.boot_ns) < CLOCK_STEP_NS)
        return;
    pthread_mutex_lock(&sampler->sink_lock);
    sampler->clock = now;
    pthread_mutex_unlock(&sampler->sink_lock);

    struct dps_buf events = { 0 };
    size_t start = dps_event_begin(&events, "clock.step", dps_now_ns());
    dps_event_int(&events, "step_ns", step_ns);
    dps_event_end(&events, start);
    dps_sampler_post(sampler, &events);
    dps_buf_free(&events);
}

static void read_lane(struct source_lane *lane)
{
    if (lane->namespaces)
        lane->netns_fingerprint = dps_netns_fingerprint(lane->namespaces);
    int64_t start_ns = dps_now_ns();
    bool ok = dps_source_read(lane->source);
    int64_t spent_ns = dps_now_ns() - start_ns;
    atomic_fetch_add(&lane->cost->read_ns, (uint64_t)spent_ns);
    atomic_fetch_add(&lane->cost->n_failures, !ok);

    if (is_slow(lane)) {
        const struct dps_source_class *class = lane->source->class;
        int64_t shortest_ns = DPS_MAX(class->slow_period_ns, lane->sampler->interval_ns);
        int64_t cost_ns = lane->source->sample.cost_ns ?: spent_ns;
        lane->period_ns = DPS_MAX(shortest_ns, cost_ns * (1 + class->rest_factor));
        lane->due_ns = start_ns + lane->period_ns;
    }
    lane->source->frame.period_ns = lane->period_ns;
    lane->source->frame.flags = is_slow(lane) ? DPS_FRAME_SLOW : 0;
}

/* All sources are read before any frame is delivered, which keeps their instants close together. */
static void sample_lanes(struct dps_sampler *sampler, bool slow)
{
    DPS_EACH (lane, &sampler->lanes) {
        if (is_slow(lane) == slow)
            read_lane(lane);
    }
    DPS_EACH (lane, &sampler->lanes) {
        if (is_slow(lane) == slow)
            deliver(sampler, &lane->source->frame);
    }
}

static void end_tick(struct dps_sampler *sampler)
{
    dps_cost_read(&sampler->cost);
    sampler->cost.frame.flags = DPS_FRAME_ENDS_TICK;
    sampler->cost.frame.period_ns = sampler->interval_ns;
    deliver(sampler, &sampler->cost.frame);
}

/* A tick that is a whole interval late is counted and skipped.  The ones after it stay where they
 * were, so that lateness never adds up. */
static void take_tick(struct dps_sampler *sampler)
{
    int64_t late_ns = DPS_MIN(dps_now_ns(), sampler->end_ns) - sampler->due_ns;
    int64_t n_missed = DPS_MAX(late_ns, 0) / sampler->interval_ns;
    sampler->cost.n_missed += (uint64_t)n_missed;
    sampler->due_ns += (n_missed + 1) * sampler->interval_ns;
    follow_clock(sampler);
    sample_lanes(sampler, false);
}

/* Returns false if we are to stop. */
static bool sleep_until(struct dps_sampler *sampler, int64_t due_ns)
{
    pthread_mutex_lock(&sampler->stop_lock);
    while (!sampler->stopping && dps_now_ns() < due_ns)
        dps_cond_wait_until(&sampler->stop_asked, &sampler->stop_lock, due_ns);
    bool go_on = !sampler->stopping;
    pthread_mutex_unlock(&sampler->stop_lock);
    return go_on && dps_now_ns() < sampler->end_ns;
}

static void *run_ticks(void *arg)
{
    struct dps_sampler *sampler = arg;
    while (sleep_until(sampler, sampler->due_ns)) {
        take_tick(sampler);
        end_tick(sampler);
    }
    return NULL;
}

/* A source's sockets keep a deleted namespace alive, and with it the peers of its links, until the
 * next read.  So a change of its namespaces ends the rest.  Returns false if we are to stop. */
static bool rest(const struct source_lane *lane)
{
    int64_t step_ns = DPS_MAX(lane->sampler->interval_ns, NETNS_CHECK_NS);
    while (lane->namespaces && lane->due_ns - dps_now_ns() > step_ns) {
        if (!sleep_until(lane->sampler, dps_now_ns() + step_ns))
            return false;
        if (dps_netns_fingerprint(lane->namespaces) != lane->netns_fingerprint)
            return true;
    }
    return sleep_until(lane->sampler, lane->due_ns);
}

static void *run_slow_lane(void *arg)
{
    struct source_lane *lane = arg;
    while (rest(lane)) {
        read_lane(lane);
        deliver(lane->sampler, &lane->source->frame);
    }
    return NULL;
}

int64_t dps_sampler_begin(struct dps_sampler *sampler)
{
    sampler->clock = dps_clock_offsets();
    sample_lanes(sampler, true);
    int64_t start_ns = sampler->due_ns = dps_now_ns();
    take_tick(sampler);
    end_tick(sampler);
    if (sampler->skipped.len)
        dps_sampler_post(sampler, &sampler->skipped);
    return start_ns;
}

static int start_thread(struct dps_sampler *sampler, const char *name, void *(*run)(void *),
                        void *arg, struct dps_error *err)
{
    if (!dps_array_reserve(&sampler->threads, sampler->threads.n + 1))
        return dps_no_memory(err);
    int rc = dps_thread_start(&sampler->threads.at[sampler->threads.n], name, run, arg, err);
    sampler->threads.n += !rc;
    return rc;
}

int dps_sampler_run(struct dps_sampler *sampler, int64_t end_ns, struct dps_error *err)
{
    sampler->end_ns = end_ns;
    int rc = start_thread(sampler, "dps-sampler", run_ticks, sampler, err);
    for (size_t i = 0; i < sampler->lanes.n && !rc; i++) {
        if (is_slow(&sampler->lanes.at[i]))
            rc = start_thread(sampler, "dps-slow", run_slow_lane, &sampler->lanes.at[i], err);
    }
    return rc;
}

static void stop_threads(struct dps_sampler *sampler)
{
    pthread_mutex_lock(&sampler->stop_lock);
    sampler->stopping = true;
    pthread_cond_broadcast(&sampler->stop_asked);
    pthread_mutex_unlock(&sampler->stop_lock);
}

/* Joins the first 'count' threads.  The first of all is that of run_ticks(). */
static void join_threads(struct dps_sampler *sampler, size_t count)
{
    for (; count && sampler->threads.n; count--) {
        pthread_join(sampler->threads.at[0], NULL);
        memmove(sampler->threads.at, sampler->threads.at + 1,
                --sampler->threads.n * sizeof(pthread_t));
    }
}

/* Notes have no totals that a last reading would complete. */
static bool only_annotates(const struct dps_source_class *class)
{
    for (size_t i = 0; i < class->n_tables; i++) {
        if (!class->tables[i].annotates)
            return false;
    }
    return true;
}

static void announce_last(struct dps_sampler *sampler, bool slow)
{
    DPS_EACH (lane, &sampler->lanes) {
        if (is_slow(lane) == slow)
            lane->source->sample.is_last = true;
    }
}

void dps_sampler_end(struct dps_sampler *sampler)
{
    /* A slow read that is under way must not delay the last sample of the others. */
    stop_threads(sampler);
    join_threads(sampler, 1);
    announce_last(sampler, false);
    take_tick(sampler);
    join_threads(sampler, SIZE_MAX);
    announce_last(sampler, true);

    DPS_EACH (lane, &sampler->lanes) {
        if (is_slow(lane) && !only_annotates(lane->source->class)) {
            read_lane(lane);
            deliver(sampler, &lane->source->frame);
        }
    }
    end_tick(sampler);
}

/* A source that reads namespaces tells their rows apart by this label. */
static bool reads_namespaces(const struct dps_source_class *class)
{
    for (size_t i = 0; i < class->n_tables; i++) {
        for (size_t j = 0; j < class->tables[i].n_labels; j++) {
            if (!strcmp(class->tables[i].labels[j], "netns"))
                return true;
        }
    }
    return false;
}

static int add_lane(struct dps_sampler *sampler, const struct dps_source_class *class,
                    const struct dps_source_opts *opts, struct dps_error *err)
{
    if (!dps_array_reserve(&sampler->lanes, sampler->lanes.n + 1))
        return dps_no_memory(err);
    struct source_lane *lane = &sampler->lanes.at[sampler->lanes.n];
    *lane = (struct source_lane){ .sampler = sampler, .period_ns = sampler->interval_ns };
    if (class->slow_period_ns && opts->namespaces.n && reads_namespaces(class))
        lane->namespaces = &opts->namespaces;
    int rc = dps_source_open(class, opts, &lane->source, err);
    sampler->lanes.n += !rc;
    return rc;
}

static void close_lanes_from(struct dps_sampler *sampler, size_t first)
{
    while (sampler->lanes.n > first)
        dps_source_close(sampler->lanes.at[--sampler->lanes.n].source);
}

int dps_sampler_add(struct dps_sampler *sampler, const struct dps_source_class *class,
                    const struct dps_source_opts *opts, struct dps_error *err)
{
    size_t first = sampler->lanes.n;
    int rc = add_lane(sampler, class, opts, err);
    if (!rc && class->companion)
        rc = add_lane(sampler, class->companion, opts, err);

    struct dps_source_cost *cost = rc ? NULL : dps_cost_add_source(&sampler->cost, class->name);
    if (!cost) {
        close_lanes_from(sampler, first);
        return rc ? rc : dps_no_memory(err);
    }
    for (size_t i = first; i < sampler->lanes.n; i++)
        sampler->lanes.at[i].cost = cost;
    return 0;
}

int dps_sampler_add_chosen(struct dps_sampler *sampler, const dps_choices *choices,
                           const struct dps_source_opts *opts, struct dps_error *err)
{
    if (opts->own_use) {
        sampler->cost.own_use = opts->own_use;
        sampler->cost.earlier_cpu_ns = opts->own_use().cpu_ns;
    }
    DPS_EACH (choice, choices) {
        int rc = dps_sampler_add(sampler, choice->class, opts, err);
        if (!rc)
            continue;
        dps_error_prefix(err, choice->class->name);
        if (choice->named)
            return rc;
        dps_event_warnf(&sampler->skipped, "skipping %s", err->text);
    }
    if (!sampler->lanes.n)
        return dps_reject(err, -ENODEV, "no source works here ('dpscope list sources' says why)");
    return 0;
}

struct dps_cursor dps_sampler_skipped(const struct dps_sampler *sampler)
{
    return dps_cursor_over(sampler->skipped.data, sampler->skipped.len);
}

int dps_sampler_new(int64_t interval_ns, dps_sink_fn *sink, void *context,
                    struct dps_sampler **samplerp, struct dps_error *err)
{
    struct dps_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return dps_no_memory(err);
    sampler->interval_ns = interval_ns;
    sampler->end_ns = INT64_MAX;
    sampler->sink = sink;
    sampler->context = context;
    pthread_mutex_init(&sampler->sink_lock, NULL);
    pthread_mutex_init(&sampler->stop_lock, NULL);
    pthread_cond_init(&sampler->stop_asked, NULL);

    int rc = dps_cost_open(&sampler->cost, err);
    if (rc) {
        dps_sampler_free(sampler);
        return rc;
    }
    *samplerp = sampler;
    return 0;
}

void dps_sampler_free(struct dps_sampler *sampler)
{
    if (!sampler)
        return;
    stop_threads(sampler);
    join_threads(sampler, SIZE_MAX);
    close_lanes_from(sampler, 0);
    dps_array_free(&sampler->lanes);
    dps_array_free(&sampler->threads);
    dps_buf_free(&sampler->skipped);
    dps_cost_close(&sampler->cost);
    pthread_cond_destroy(&sampler->stop_asked);
    pthread_mutex_destroy(&sampler->stop_lock);
    pthread_mutex_destroy(&sampler->sink_lock);
    free(sampler);
}
