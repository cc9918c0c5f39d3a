#include "source/sampler/sampler.h"

#include "base/thread.h"
#include "source/common/netns_directory.h"
#include "source/sampler/cost.h"

/* The clocks' offsets jitter by far less, and a clock that is set moves by far more. */
#define CLOCK_STEP_NS DPS_MS

/* A resting source looks for news after each tick, but no more often than this. */
#define NEWS_PERIOD_NS (50 * DPS_MS)

/* However much trouble there is, a source rests this many times as long as its read took. */
#define TROUBLE_REST_FACTOR 5
#define SHORTEST_REST_NS (10 * DPS_MS)

struct sampler_thread {
    pthread_t id;
    bool is_running;
};

/* A source, and for a slow one its thread. */
struct source_lane {
    struct dps_sampler *sampler;
    struct dps_source *source;
    int64_t due_ns;
    int64_t earliest_ns; /* From when on trouble, or a new namespace, may end its rest. */
    struct sampler_thread thread;

    /* The sampler's 'stop_lock' guards these. */
    bool is_resting;
    int64_t wake_ns;
    pthread_cond_t woken;
};

struct dps_sampler {
    int64_t interval_ns;
    DPS_ARRAY(struct source_lane) lanes;
    struct dps_source *self;       /* The source of our own cost. */
    struct dps_sampler_cost *cost; /* The state of 'self'. */
    int64_t due_ns, end_ns;
    struct dps_source_shared shared;
    struct dps_buf skipped; /* Warnings about the sources that were left out. */

    pthread_mutex_t sink_lock; /* Also guards 'clock'. */
    dps_sink_fn *sink;
    void *context;
    struct dps_clock_offsets clock;

    pthread_mutex_t stop_lock;
    pthread_cond_t stop_asked;
    bool stopping;
    int64_t news_ns; /* When the resting sources last looked for news. */
    struct sampler_thread thread;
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
        .source = dps_cost_source.name,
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
    struct dps_source *source = lane->source;
    int64_t start_ns = dps_now_ns();
    bool has_failed = !dps_source_read(source);
    source->n_failures += has_failed;
    int64_t spent_ns = dps_now_ns() - start_ns;
    source->read_ns += (uint64_t)spent_ns;

    source->frame.period_ns = lane->sampler->interval_ns;
    if (is_slow(lane)) {
        int64_t shortest_ns = DPS_MAX(source->class->slow_period_ns, lane->sampler->interval_ns);
        int64_t cost_ns = source->sample.cost_ns ?: spent_ns;
        source->frame.period_ns = DPS_MAX(shortest_ns, cost_ns * (1 + source->class->rest_factor));
        source->frame.flags =
            DPS_FRAME_SLOW |
            (source->class->follows_trouble && !has_failed ? DPS_FRAME_PARTIAL : 0);
        lane->due_ns = start_ns + source->frame.period_ns;
        lane->earliest_ns =
            start_ns + DPS_MAX(source->shortest_period_ns, cost_ns * (1 + TROUBLE_REST_FACTOR));
    }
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
    dps_source_read(sampler->self);
    sampler->self->frame.flags = DPS_FRAME_ENDS_TICK;
    sampler->self->frame.period_ns = sampler->interval_ns;
    deliver(sampler, &sampler->self->frame);
}

/* A tick that is a whole interval late is counted and skipped.  The ones after it stay where they
 * were, so that lateness never adds up. */
static void take_tick(struct dps_sampler *sampler)
{
    int64_t late_ns = DPS_MIN(dps_now_ns(), sampler->end_ns) - sampler->due_ns;
    int64_t n_missed = DPS_MAX(late_ns, 0) / sampler->interval_ns;
    sampler->cost->n_missed += (uint64_t)n_missed;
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

/* When a slow source is to be read next.  Its sockets keep a deleted namespace alive, and with it
 * the peers of its links, until then.  So a departure ends the rest at once. */
static int64_t wake_time(const struct source_lane *lane)
{
    struct dps_source *source = lane->source;
    enum dps_netns_news news = dps_netns_slots_news(&source->slots);
    if (news == DPS_NETNS_DEPARTURE)
        return 0;
    if (news || (source->wakes_for_trouble && dps_trouble_is_waiting(&source->trouble)))
        return DPS_MIN(lane->earliest_ns, lane->due_ns);
    return lane->due_ns;
}

/* Trouble is posted, and namespaces are given up, in ticks.  So resting sources look after one. */
static void spread_news(struct dps_sampler *sampler, int64_t tick_ns)
{
    if (sampler->shared.finder) {
        dps_netns_finder_lock(sampler->shared.finder)->tick_ns = tick_ns;
        dps_netns_finder_unlock(sampler->shared.finder);
    }
    if (tick_ns - sampler->news_ns < NEWS_PERIOD_NS)
        return;
    pthread_mutex_lock(&sampler->stop_lock);
    sampler->news_ns = tick_ns;
    DPS_EACH (lane, &sampler->lanes) {
        int64_t wake_ns = lane->is_resting ? wake_time(lane) : INT64_MAX;
        if (wake_ns < lane->wake_ns) {
            lane->wake_ns = wake_ns;
            pthread_cond_signal(&lane->woken);
        }
    }
    pthread_mutex_unlock(&sampler->stop_lock);
}

static void *run_ticks(void *arg)
{
    struct dps_sampler *sampler = arg;
    while (sleep_until(sampler, sampler->due_ns)) {
        int64_t tick_ns = dps_now_ns();
        take_tick(sampler);
        end_tick(sampler);
        spread_news(sampler, tick_ns);
    }
    return NULL;
}

/* Returns false if we are to stop. */
static bool rest(struct source_lane *lane)
{
    struct dps_sampler *sampler = lane->sampler;
    pthread_mutex_lock(&sampler->stop_lock);
    lane->is_resting = true;
    lane->wake_ns =
        DPS_MIN(lane->due_ns, DPS_MAX(wake_time(lane), dps_now_ns() + SHORTEST_REST_NS));
    while (!sampler->stopping && dps_now_ns() < lane->wake_ns)
        dps_cond_wait_until(&lane->woken, &sampler->stop_lock, lane->wake_ns);
    lane->is_resting = false;
    bool go_on = !sampler->stopping;
    pthread_mutex_unlock(&sampler->stop_lock);
    return go_on && dps_now_ns() < sampler->end_ns;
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

int dps_sampler_run(struct dps_sampler *sampler, int64_t end_ns, struct dps_error *err)
{
    sampler->end_ns = end_ns;
    int rc = dps_thread_start(&sampler->thread.id, "dps-sampler", run_ticks, sampler, err);
    sampler->thread.is_running = !rc;
    DPS_EACH (lane, &sampler->lanes) {
        if (!rc && is_slow(lane)) {
            rc = dps_thread_start(&lane->thread.id, "dps-slow", run_slow_lane, lane, err);
            lane->thread.is_running = !rc;
        }
    }
    return rc;
}

static void join_thread(struct sampler_thread *thread)
{
    if (thread->is_running)
        pthread_join(thread->id, NULL);
    thread->is_running = false;
}

/* Waits only for the thread of the ticks.  A slow source may still be reading. */
static void stop_threads(struct dps_sampler *sampler)
{
    pthread_mutex_lock(&sampler->stop_lock);
    sampler->stopping = true;
    pthread_cond_broadcast(&sampler->stop_asked);
    DPS_EACH (lane, &sampler->lanes)
        pthread_cond_signal(&lane->woken);
    pthread_mutex_unlock(&sampler->stop_lock);
    join_thread(&sampler->thread);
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

void dps_sampler_end(struct dps_sampler *sampler)
{
    /* A slow read that is under way must not delay the last sample of the others. */
    stop_threads(sampler);
    if (sampler->shared.finder)
        dps_netns_finder_look(sampler->shared.finder);
    DPS_EACH (lane, &sampler->lanes) {
        if (!is_slow(lane))
            lane->source->sample.is_last = true;
    }
    take_tick(sampler);
    DPS_EACH (lane, &sampler->lanes)
        join_thread(&lane->thread);
    DPS_EACH (lane, &sampler->lanes) {
        lane->source->sample.is_last = true;
        if (is_slow(lane) && !only_annotates(lane->source->class)) {
            read_lane(lane);
            deliver(sampler, &lane->source->frame);
        }
    }
    end_tick(sampler);
}

static int add_lane(struct dps_sampler *sampler, const struct dps_source_class *class,
                    const struct dps_source_opts *opts, struct dps_error *err)
{
    struct source_lane lane = { .sampler = sampler, .woken = PTHREAD_COND_INITIALIZER };
    if (!dps_array_reserve(&sampler->lanes, sampler->lanes.n + 1) ||
        !dps_array_reserve(&sampler->cost->sources, sampler->lanes.n + 1))
        return dps_no_memory(err);
    int rc = dps_source_open_among(class, opts, &sampler->shared, &lane.source, err);
    if (!rc) {
        sampler->cost->sources.at[sampler->lanes.n] = lane.source;
        sampler->lanes.at[sampler->lanes.n++] = lane;
    }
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

    if (rc)
        close_lanes_from(sampler, first);
    sampler->cost->sources.n = sampler->lanes.n;
    return rc;
}

int dps_sampler_add_chosen(struct dps_sampler *sampler, const dps_choices *choices,
                           const struct dps_source_opts *opts, struct dps_error *err)
{
    if (opts->own_use) {
        sampler->cost->own_use = opts->own_use;
        sampler->cost->earlier_cpu_ns = opts->own_use().cpu_ns;
    }
    if (opts->finds_namespaces) {
        struct dps_netns_finder_opts finding = { &opts->namespaces, opts->command_pid,
                                                 opts->public_paths };
        int rc = dps_netns_finder_new(&finding, &sampler->shared.finder, err);
        if (rc)
            return rc;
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
    struct dps_sampler *sampler = malloc(sizeof *sampler);
    if (!sampler)
        return dps_no_memory(err);
    *sampler = (struct dps_sampler){
        .interval_ns = interval_ns, .end_ns = INT64_MAX, .sink = sink, .context = context
    };
    pthread_mutex_init(&sampler->shared.board.lock, NULL);
    pthread_mutex_init(&sampler->sink_lock, NULL);
    pthread_mutex_init(&sampler->stop_lock, NULL);
    pthread_cond_init(&sampler->stop_asked, NULL);

    int rc = dps_source_open(&dps_cost_source, NULL, &sampler->self, err);
    if (rc) {
        dps_sampler_free(sampler);
        return rc;
    }
    sampler->cost = sampler->self->state;
    *samplerp = sampler;
    return 0;
}

void dps_sampler_free(struct dps_sampler *sampler)
{
    if (!sampler)
        return;
    stop_threads(sampler);
    DPS_EACH (lane, &sampler->lanes)
        join_thread(&lane->thread);
    close_lanes_from(sampler, 0);
    dps_netns_finder_free(sampler->shared.finder);
    pthread_mutex_destroy(&sampler->shared.board.lock);
    dps_array_free(&sampler->lanes);
    dps_buf_free(&sampler->skipped);
    dps_source_close(sampler->self);
    pthread_cond_destroy(&sampler->stop_asked);
    pthread_mutex_destroy(&sampler->stop_lock);
    pthread_mutex_destroy(&sampler->sink_lock);
    free(sampler);
}
