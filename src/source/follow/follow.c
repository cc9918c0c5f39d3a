/* The follow source: the paths that matching packets take through the host.
 *
 * follow.bpf.c sends sightings through a ring.  A thread takes them out, packets.c makes journeys
 * of them, ends.c judges those, and paths.c merges them.  A read then only copies the counts. */
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "source/follow/options.h"
#include "source/follow/packets.h"
#include "source/follow/program.h"
#include "source/follow/rows.h"
#include "source/options.h"

#define DRAIN_PERIOD_NS (10 * DPS_MS)
#define SWITCH_PERIOD_NS DPS_SECOND

/* A packet that leaves a qdisc unseen after this long is taken to be a new one. */
#define STARTING_NS (5 * DPS_SECOND)

/* Heirs are no longer looked for once none has come for this long. */
#define OVERDUE_NS (5 * DPS_SECOND)

/* At the end, the packets that are on their way get this long.  A neighbour that does not answer is
 * given up after three seconds. */
#define LAST_PACKETS_NS (3200 * DPS_MS)

/* Unless each is asked for, so many packets of a second get an event. */
#define EVENTS_A_SECOND 2000
#define MAX_EVENT_BYTES (32 << 20)

struct follow {
    const struct dps_follow_opts *opts;
    struct dps_packet_filter *filter;
    uint64_t rate;

    pthread_t thread;
    bool has_thread;
    pthread_cond_t wake;

    pthread_mutex_t lock; /* Guards all the rest. */
    bool stops;
    struct dps_follow_program program;
    struct dps_follow_names names;
    struct dps_follow_packets packets;
    struct dps_follow_readers readers;
    struct dps_services services;
    struct dps_seen_paths paths;
    int64_t switch_sought_ns;

    struct dps_buf events;
    int64_t second; /* That of the latest events, and how many it has had. */
    unsigned n_told;
    uint64_t n_untold;
};

static const struct dps_follow_opts *own_opts(const struct dps_source_opts *opts)
{
    return dps_source_own_opts(opts, "follow");
}

static bool follow_wanted(const struct dps_source_opts *opts)
{
    return own_opts(opts)->filter;
}

static void take_sighting(struct follow *follow, const void *record, size_t size)
{
    struct dps_sighting sighting = { 0 };
    memcpy(&sighting, record, DPS_MIN(size, sizeof sighting));
    dps_follow_readers_name(&follow->readers, &sighting.reader);
    dps_services_learn(&follow->services, &sighting.layers.inner);
    if (sighting.hook != DPS_HOOK_READER)
        dps_follow_packets_add(&follow->packets, &sighting, size == sizeof sighting);
    else
        dps_follow_readers_add(&follow->readers, &sighting.reader);
}

static void take_record(void *context, const void *record, size_t size)
{
    struct follow *follow = context;
    uint8_t type = *(const uint8_t *)record;
    if (type == DPS_RECORD_DEVICE)
        dps_follow_names_add_device(&follow->names, record);
    else if (type == DPS_RECORD_FREEING)
        dps_follow_names_add_freeing(&follow->names, record);
    else
        take_sighting(follow, record, size);
}

static void inspect(void *context, uint32_t slot, uint32_t id, uint16_t port)
{
    dps_follow_program_inspect(&((struct follow *)context)->program, slot, id, port);
}

static bool may_tell(struct follow *follow, const struct dps_journey *journey)
{
    int64_t second = journey->seen_ns / DPS_SECOND;
    if (second > follow->second) {
        follow->second = second;
        follow->n_told = 0;
    }
    return follow->events.len < MAX_EVENT_BYTES &&
           (follow->opts->tells_each || follow->n_told++ < EVENTS_A_SECOND);
}

static void finish(void *context, const struct dps_journey *journey)
{
    struct follow *follow = context;
    struct dps_journey_end end = dps_journey_judge(journey);
    if (end.is_sampled_out)
        follow->packets.n_sampled_out += end.n_packets;
    if (!end.n_packets || end.is_sampled_out)
        return;
    const struct dps_seen_path *path = dps_seen_paths_add(&follow->paths, journey, &end);
    const struct dps_socket_reader *reader =
        *journey->reader.process
            ? &journey->reader
            : dps_follow_readers_find(&follow->readers, journey->reader.socket_inode);
    if (follow->opts->tells_none)
        return;
    if (path && may_tell(follow, journey))
        dps_follow_put_events(&follow->events, journey, &end, path, reader);
    else
        follow->n_untold += end.n_packets;
}

static void set_switches(struct follow *follow, int64_t now_ns)
{
    struct dps_follow_switches *switches = follow->program.switches;
    if (switches->is_starting && now_ns > follow->packets.start_ns + STARTING_NS)
        switches->is_starting = false;
    for (size_t i = 0; i < DPS_N_AWAITED; i++) {
        __s64 n = __atomic_load_n(&switches->n_awaited[i], __ATOMIC_ACQUIRE);
        if (n < 0 || (n && now_ns > (int64_t)switches->awaited_ns[i] + OVERDUE_NS))
            __atomic_fetch_sub(&switches->n_awaited[i], n, __ATOMIC_RELAXED);
    }
    if (now_ns >= follow->switch_sought_ns + SWITCH_PERIOD_NS) {
        follow->switch_sought_ns = now_ns;
        dps_follow_program_attach_switch(&follow->program);
    }
}

/* Returns whether packets are still on their way. */
static bool catch_up(struct follow *follow, bool *is_behind)
{
    int64_t now_ns = dps_now_ns();
    *is_behind = !dps_follow_program_drain(&follow->program);
    set_switches(follow, now_ns);
    return dps_follow_packets_expire(&follow->packets,
                                     *is_behind ? follow->packets.latest_ns : now_ns) ||
           *is_behind;
}

static void *run(void *context)
{
    struct follow *follow = context;
    pthread_mutex_lock(&follow->lock);
    while (!follow->stops) {
        bool is_behind;
        catch_up(follow, &is_behind);

        /* Even a thread that is behind lets a read have its turn. */
        dps_cond_wait_until(&follow->wake, &follow->lock,
                            dps_now_ns() + (is_behind ? DPS_MS / 10 : DRAIN_PERIOD_NS));
    }
    pthread_mutex_unlock(&follow->lock);
    return NULL;
}

static void stop_thread(struct follow *follow)
{
    if (!follow->has_thread)
        return;
    pthread_mutex_lock(&follow->lock);
    follow->stops = true;
    pthread_cond_signal(&follow->wake);
    pthread_mutex_unlock(&follow->lock);
    pthread_join(follow->thread, NULL);
    follow->has_thread = false;
}

static void finish_run(struct follow *follow)
{
    follow->program.switches->admits = false;
    stop_thread(follow);
    int64_t deadline_ns = dps_now_ns() + LAST_PACKETS_NS;
    bool is_behind;
    while (catch_up(follow, &is_behind) && (is_behind || dps_now_ns() < deadline_ns))
        usleep(is_behind ? 0 : DRAIN_PERIOD_NS / 1000);
    dps_follow_packets_inspect_all(&follow->packets);
    while (!dps_follow_program_drain(&follow->program) && dps_now_ns() < deadline_ns + DPS_SECOND)
        ;
    dps_follow_packets_finish_all(&follow->packets);
}

static int set_totals(struct follow *follow, struct dps_sample *sample, struct dps_error *err)
{
    struct dps_follow_counts counts;
    uint64_t n_missed;
    int rc = dps_follow_program_count(&follow->program, &counts, &n_missed, err);
    struct dps_values *values =
        rc ? NULL : dps_keyed_values(&sample->keyed[DPS_FOLLOW_TOTALS], &follow->opts->filter, 0);
    if (!values)
        return rc;
    dps_values_set(values, DPS_FOLLOW_FOLLOWED, follow->paths.n_followed);
    dps_values_set(values, DPS_FOLLOW_SAMPLED_OUT,
                   counts.sampled_out + follow->packets.n_sampled_out);
    dps_values_set(values, DPS_FOLLOW_NO_ROOM, counts.no_room + follow->packets.n_no_room);
    dps_values_set(values, DPS_FOLLOW_UNDER_WAY, counts.under_way + follow->packets.n_under_way);
    dps_values_set(values, DPS_FOLLOW_UNLISTED, follow->paths.n_unlisted);
    dps_values_set(values, DPS_FOLLOW_UNJUDGED, counts.unjudged);
    dps_values_set(values, DPS_FOLLOW_MISSED, counts.ring_full + n_missed);
    dps_values_set(values, DPS_FOLLOW_UNTOLD, follow->n_untold);
    dps_values_set(values, DPS_FOLLOW_RATE_LIMIT, follow->rate);
    return 0;
}

/* The first read comes before any packet is taken on, so that all counts begin at zero. */
static void begin_run(struct follow *follow)
{
    follow->packets.start_ns = dps_now_ns();
    follow->program.switches->is_starting = true;
    __atomic_store_n(&follow->program.switches->admits, true, __ATOMIC_RELEASE);
}

static int follow_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct follow *follow = state;
    if (sample->is_last) {
        finish_run(follow);
        sample->time_ns = dps_now_ns();
    }
    pthread_mutex_lock(&follow->lock);
    dps_follow_readers_search(&follow->readers, sample->is_last);
    dps_seen_paths_name_readers(&follow->paths);
    int rc = set_totals(follow, sample, err);
    rc = dps_follow_set_rows(&follow->paths, sample, err) ?: rc;
    dps_buf_append(&sample->events, &follow->events);
    dps_buf_clear(&follow->events);
    if (!follow->packets.start_ns && !sample->is_last)
        begin_run(follow);
    pthread_mutex_unlock(&follow->lock);
    return rc;
}

static int follow_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                       struct dps_error *err)
{
    struct follow *follow = state;
    follow->opts = own_opts(opts);
    if (!follow->opts->filter && !opts->probe)
        return dps_reject(err, -EINVAL, "it needs a filter (give --follow FILTER)");
    follow->rate = follow->opts->rate ?: DPS_FOLLOW_DEFAULT_RATE;
    follow->names.finder = sample->netns_finder;
    follow->program = (struct dps_follow_program){ .take = take_record, .context = follow };
    follow->packets.names = &follow->names;
    follow->packets.readers = &follow->readers;
    follow->packets.finish = finish;
    follow->packets.inspect = inspect;
    follow->packets.context = follow;
    if (!dps_followed_buffers_init(&follow->packets.buffers))
        return dps_no_memory(err);
    int rc = dps_packet_filter_new(follow->opts->filter ?: "", &follow->filter, err);
    if (rc || opts->probe)
        return rc ?: dps_follow_program_probe(err);
    follow->services.filter = follow->filter;
    follow->paths = (struct dps_seen_paths){ &follow->services, &follow->readers };
    rc = dps_follow_program_open(&follow->program, follow->filter, follow->rate, err)
             ?: dps_thread_start(&follow->thread, "follow", run, follow, err);
    follow->has_thread = !rc;
    return rc;
}

static void follow_close(void *state)
{
    struct follow *follow = state;
    stop_thread(follow);
    dps_follow_program_close(&follow->program);
    dps_followed_buffers_free(&follow->packets.buffers);
    dps_seen_paths_free(&follow->paths);
    dps_follow_readers_free(&follow->readers);
    dps_follow_names_free(&follow->names);
    dps_packet_filter_free(follow->filter);
    dps_buf_free(&follow->events);
}

const struct dps_source_class dps_follow_source = {
    .name = "follow",
    .help = "paths and latency of packets that match --follow; slows each packet",
    DPS_TABLES(dps_follow_tables),
    DPS_OPTIONS(dps_follow_options, struct dps_follow_opts),
    .wanted = follow_wanted,
    .needs_option = true,
    .names_processes = follow_wanted,
    .state_size = sizeof(struct follow),
    .open = follow_open,
    .read = follow_read,
    .close = follow_close,
};
