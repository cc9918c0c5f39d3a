/* The slices of a track must nest, and regions need not.  So each has a track to itself while it is
 * open, which then goes to the thread's next.  Those that do nest come to lie one below the other.
 */
#include "export/perfetto/regions.h"

#include <stdio.h>

#include "export/perfetto/instants.h"
#include "metric/marks.h"
#include "series/trace_events.h"

#define FORGET_AFTER 1024

struct region_lane {
    uint64_t track;
    int64_t last_ns;
};

struct dps_pf_lanes {
    DPS_ARRAY(struct region_lane) all;
};

struct dps_pf_region {
    uint64_t id;
    uint32_t thread;
    bool is_open;
    struct region_lane lane;
};

/* Returns false if memory ran out. */
static bool take_lane(struct dps_pf_regions *regions, struct dps_pf_trace *trace,
                      const struct dps_thread_event *parts, int64_t time_ns,
                      struct dps_pf_region *region)
{
    uint64_t key = parts->pid << 32 | parts->tid;
    struct dps_pf_lanes *idle =
        dps_map_add(&regions->idle, DPS_BYTES_OF(key), (struct dps_pf_lanes){ 0 });
    if (!idle)
        return false;
    region->thread = (uint32_t)(idle - regions->idle.at);
    if (idle->all.n && idle->all.at[idle->all.n - 1].last_ns <= time_ns) {
        region->lane = idle->all.at[--idle->all.n];
    } else {
        char name[32];
        snprintf(name, sizeof name, "Thread %u regions", (unsigned)parts->tid);
        uint64_t thread = dps_pf_thread(trace, (uint32_t)parts->pid, (uint32_t)parts->tid, NULL);
        region->lane.track = dps_pf_track(trace, thread, name);
    }
    region->lane.last_ns = time_ns;
    return true;
}

static void put_named(struct dps_pf_trace *trace, enum dps_pb_event_type type, uint64_t track,
                      int64_t time_ns, const char *name)
{
    struct dps_perfetto_packet packet = dps_pf_open_event(trace, type, track, time_ns);
    dps_pb_text(trace->out, EVENT_NAME, name);
    dps_pf_close(trace, packet);
}

static bool remember(struct dps_pf_regions *regions, struct dps_pf_region region)
{
    return dps_map_add(&regions->known, DPS_BYTES_OF(region.id), region);
}

/* Drops the regions that have ended, so that memory goes by how many are open at once. */
static bool forget_ended(struct dps_pf_regions *regions)
{
    size_t n_known = regions->known.n;
    if (n_known < FORGET_AFTER + 2 * regions->n_open)
        return true;
    dps_intern_free(&regions->known.keys);
    regions->known.n = 0;
    bool ok = true;
    for (size_t i = 0; i < n_known && ok; i++)
        ok = !regions->known.at[i].is_open || remember(regions, regions->known.at[i]);
    return ok;
}

static bool begin(struct dps_pf_regions *regions, struct dps_pf_trace *trace,
                  const struct dps_thread_event *parts, uint64_t id, int64_t time_ns)
{
    if (dps_map_find(&regions->known, DPS_BYTES_OF(id)))
        return false;
    struct dps_pf_region region = { id, .is_open = true };
    if (!take_lane(regions, trace, parts, time_ns, &region) || !forget_ended(regions) ||
        !remember(regions, region)) {
        trace->out->failed = true;
        return false;
    }
    regions->n_open++;
    put_named(trace, TYPE_BEGIN, region.lane.track, time_ns, parts->text);
    return true;
}

/* Each counter that has risen becomes an argument of the slice, named as in a report. */
static void put_increases(struct dps_buf *out, const struct dps_event *event)
{
    struct dps_increases increases;
    if (!dps_increases_get(event, &increases))
        return;
    for (size_t i = 0; i < increases.n; i++) {
        char name[512];
        snprintf(name, sizeof name, "app:%s", increases.names[i]);
        dps_pf_put_argument(
            out, (struct dps_field){ name, DPS_FIELD_UINT, .uint = increases.amounts[i] });
    }
}

/* 'event' is NULL for a region that lacks its end. */
static void put_end(struct dps_pf_trace *trace, struct region_lane *lane,
                    const struct dps_event *event)
{
    lane->last_ns = DPS_MAX(lane->last_ns, event ? event->time_ns : trace->end_ns);
    struct dps_perfetto_packet packet =
        dps_pf_open_event(trace, TYPE_END, lane->track, lane->last_ns);
    if (event)
        put_increases(trace->out, event);
    else
        dps_pf_put_argument(trace->out,
                            (struct dps_field){ "how", DPS_FIELD_TEXT, .text = "unfinished" });
    dps_pf_close(trace, packet);
}

/* A time range or damage may have taken the beginning. */
static bool end(struct dps_pf_regions *regions, struct dps_pf_trace *trace, uint64_t id,
                const struct dps_event *event)
{
    struct dps_pf_region *region = dps_map_find(&regions->known, DPS_BYTES_OF(id));
    if (!region || !region->is_open)
        return false;
    put_end(trace, &region->lane, event);
    region->is_open = false;
    regions->n_open--;
    trace->out->failed |= !dps_array_push(&regions->idle.at[region->thread].all, region->lane);
    return true;
}

bool dps_pf_regions_add(struct dps_pf_regions *regions, struct dps_pf_trace *trace,
                        const struct dps_event *event)
{
    bool is_mark = !strcmp(event->type, DPS_EVENT_MARK);
    bool begins = !strcmp(event->type, DPS_EVENT_REGION_BEGIN);
    struct dps_thread_event parts;
    if ((!is_mark && !begins && strcmp(event->type, DPS_EVENT_REGION_END) != 0) ||
        !dps_thread_event_of(event, "name", &parts) || !dps_pf_is_task(parts.pid) ||
        !dps_pf_is_task(parts.tid))
        return false;
    if (is_mark) {
        uint64_t track = dps_pf_thread(trace, (uint32_t)parts.pid, (uint32_t)parts.tid, NULL);
        put_named(trace, TYPE_INSTANT, track, event->time_ns, parts.text);
        return true;
    }
    struct dps_field id;
    if (!dps_event_find(event, "id", DPS_FIELD_UINT, &id))
        return false;
    return begins ? begin(regions, trace, &parts, id.uint, event->time_ns)
                  : end(regions, trace, id.uint, event);
}

void dps_pf_regions_finish(struct dps_pf_regions *regions, struct dps_pf_trace *trace)
{
    DPS_EACH (region, &regions->known) {
        if (region->is_open)
            put_end(trace, &region->lane, NULL);
    }
}

void dps_pf_regions_free(struct dps_pf_regions *regions)
{
    DPS_EACH (idle, &regions->idle)
        dps_array_free(&idle->all);
    dps_map_free(&regions->idle);
    dps_map_free(&regions->known);
}
