/* The analysis of regions: pairs their events up, and follows the program's own counters. */
#include <search.h>

#include "analysis/regions/state.h"

#define MAX_NAMES 1000
#define MAX_MARKS 1000
#define MAX_OPEN 65536
#define MAX_VISITS 262144

struct open_region {
    uint64_t id;
    struct dps_visit visit;
};

static int compare_ids(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct open_region *)a)->id, ((const struct open_region *)b)->id);
}

static uint32_t find_name(struct dps_regions *regions, const struct dps_event *event)
{
    struct dps_slice key = dps_name_key(dps_event_text_of(event, "name"));
    if (regions->list.n == MAX_NAMES)
        return dps_intern_find(&regions->list.keys, key);
    struct dps_region *region = dps_map_add(&regions->list, key, (struct dps_region){ 0 });
    regions->analyzer->watcher.failed |= !region;
    return region ? (uint32_t)(region - regions->list.at) : DPS_NO_ID;
}

/* The id of one of the program's counters, which is below DPS_REGION_COUNTERS, or DPS_NO_ID. */
static uint32_t find_counter(struct dps_regions *regions, const char *name)
{
    if (regions->counters.n == DPS_REGION_COUNTERS)
        return dps_intern_find(&regions->counters.keys, dps_name_key(name));
    struct dps_line **line = dps_map_add(&regions->counters, dps_name_key(name), NULL);
    regions->analyzer->watcher.failed |= !line;
    return line ? (uint32_t)(line - regions->counters.at) : DPS_NO_ID;
}

static uint64_t number_of(const struct dps_event *event, const char *name)
{
    struct dps_field field;
    bool found = dps_event_find(event, name, DPS_FIELD_UINT, &field) ||
                 dps_event_find(event, name, DPS_FIELD_INT, &field);
    return found ? field.uint : 0;
}

static void add_visit(struct dps_regions *regions, struct dps_visit visit)
{
    struct dps_region *region = &regions->list.at[visit.name];
    if (visit.start_ns && visit.end_ns != DPS_TIME_MAX)
        dps_moments_add(&region->durations, (double)DPS_MAX(visit.end_ns - visit.start_ns, 0));
    else
        region->n_cut++;

    /* A flood of one name must not crowd out the few phases around it. */
    if (regions->visits.n >= MAX_VISITS && region->durations.n + (double)region->n_cut > 100)
        region->is_partial = true;
    else
        regions->analyzer->watcher.failed |= !dps_array_push(&regions->visits, visit);
}

/* Notes that no region up to that id is still to begin. */
static void skip_ids(struct dps_regions *regions, uint64_t last_id)
{
    if (!regions->first_id || last_id <= regions->last_id)
        return;
    regions->n_skipped_ids += last_id - regions->last_id;
    regions->last_id = last_id;
}

static void note_loss(struct dps_regions *regions, const struct dps_event *event)
{
    uint64_t count = number_of(event, "count");
    regions->n_lost += count;
    skip_ids(regions, number_of(event, "last_id"));
    if (!dps_event_find(event, "name", DPS_FIELD_TEXT, &(struct dps_field){ 0 })) {
        regions->has_unnamed_lost = true;
        return;
    }
    regions->n_named_lost += count;
    uint32_t name = find_name(regions, event);
    if (name != DPS_NO_ID)
        regions->list.at[name].counts.lacks_regions = true;
}

static void begin(struct dps_regions *regions, const struct dps_event *event)
{
    uint64_t id = number_of(event, "id");
    skip_ids(regions, id - 1);
    regions->first_id = regions->first_id ?: id;
    regions->last_id = id;

    uint32_t name = find_name(regions, event);
    if (name == DPS_NO_ID || regions->n_open == MAX_OPEN) {
        regions->n_left_out++;
        if (name != DPS_NO_ID)
            regions->list.at[name].is_partial = regions->list.at[name].counts.lacks_regions = true;
        return;
    }
    struct open_region *open = malloc(sizeof *open);
    if (open)
        *open = (struct open_region){ id, { name, event->time_ns, DPS_TIME_MAX } };
    struct open_region **slot = open ? tsearch(open, &regions->open, compare_ids) : NULL;
    regions->analyzer->watcher.failed |= !slot;
    if (!slot || *slot != open) {
        free(open);
        return;
    }
    regions->n_open++;
    dps_region_counts_begin(&regions->list.at[name].counts, event->time_ns);
}

static void close_region(struct dps_regions *regions, struct open_region *open)
{
    add_visit(regions, open->visit);
    tdelete(open, &regions->open, compare_ids);
    free(open);
    regions->n_open--;
}

static void count_increases(struct dps_regions *regions, struct dps_region_counts *counts,
                            const struct dps_event *event)
{
    struct dps_increases increases;
    if (!dps_increases_get(event, &increases)) {
        counts->lacks_readings = true;
        return;
    }
    for (size_t i = 0; i < increases.n; i++) {
        uint32_t counter = find_counter(regions, increases.names[i]);
        if (counter != DPS_NO_ID)
            regions->analyzer->watcher.failed |=
                !dps_region_counts_add(counts, counter, increases.amounts[i], increases.totals[i]);
    }
}

static void end(struct dps_regions *regions, const struct dps_event *event)
{
    uint64_t id = number_of(event, "id");
    struct open_region **slot = tfind(&(struct open_region){ id }, &regions->open, compare_ids);
    if (slot) {
        struct dps_region_counts *counts = &regions->list.at[(*slot)->visit.name].counts;
        count_increases(regions, counts, event);
        dps_region_counts_end(counts, event->time_ns);
        (*slot)->visit.end_ns = event->time_ns;
        close_region(regions, *slot);
        return;
    }
    /* The region's beginning was lost or left out, and so is not before the recording's edge. */
    if (id > regions->first_id && id <= regions->last_id)
        return;
    uint32_t name = find_name(regions, event);
    if (name == DPS_NO_ID)
        return;
    dps_region_counts_end_cut(&regions->list.at[name].counts, event->time_ns);
    if (!regions->list.at[name].is_partial)
        add_visit(regions, (struct dps_visit){ name, 0, event->time_ns });
}

static void mark(struct dps_regions *regions, const struct dps_event *event)
{
    /* Half of the names are kept for regions. */
    bool has_room = regions->n_marks++ < MAX_MARKS && regions->list.n < MAX_NAMES / 2;
    uint32_t name = has_room ? find_name(regions, event) : DPS_NO_ID;
    if (name != DPS_NO_ID)
        regions->analyzer->watcher.failed |=
            !dps_array_push(&regions->marks, (struct dps_visit){ name, event->time_ns });
}

struct own_counter {
    struct dps_watched watched;
    uint32_t id;
};

static bool own_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_regions *regions = context;
    struct own_counter *counter = state;
    /* The rows are in the order in which the program has made its counters. */
    if (regions->n_own++ >= DPS_REGION_COUNTERS)
        return false;
    counter->id = find_counter(regions, dps_watched_label(state, "name"));
    return counter->id != DPS_NO_ID;
}

static void own_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_regions *regions = context;
    dps_timeline_add(&regions->analyzer->timeline,
                     &regions->counters.at[((struct own_counter *)state)->id], move->from_ns,
                     move->to_ns, move->by[0]);
}

static const struct dps_watch watches[] = {
    { { "app.count" }, sizeof(struct own_counter), own_joined, own_moved },
};

static void add_events(void *regions, const struct dps_frame *frame)
{
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        if (!strcmp(event.type, DPS_EVENT_REGION_BEGIN))
            begin(regions, &event);
        else if (!strcmp(event.type, DPS_EVENT_REGION_END))
            end(regions, &event);
        else if (!strcmp(event.type, DPS_EVENT_REGION_LOST))
            note_loss(regions, &event);
        else if (!strcmp(event.type, DPS_EVENT_MARK))
            mark(regions, &event);
    }
}

static int compare_starts(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_visit *)a)->start_ns,
                       ((const struct dps_visit *)b)->start_ns);
}

static int compare_visits(const void *a, const void *b)
{
    const struct dps_visit *left = a, *right = b;
    return DPS_COMPARE(left->name, right->name) ?: compare_starts(a, b);
}

static void describe(const struct dps_analyzer *analyzer, void *state,
                     struct dps_result_tables *results)
{
    struct dps_regions *regions = state;
    const struct dps_span *span = &analyzer->cost->span;
    while (regions->open)
        close_region(regions, *(struct open_region **)regions->open);
    DPS_EACH (visit, &regions->visits) {
        visit->start_ns = DPS_CLAMP(visit->start_ns, span->start_ns, span->end_ns);
        visit->end_ns = DPS_CLAMP(visit->end_ns, visit->start_ns, span->end_ns);
    }
    DPS_EACH (region, &regions->list)
        region->counts.lacks_regions |=
            regions->has_unnamed_lost || regions->n_skipped_ids > regions->n_named_lost;
    dps_array_sort(&regions->marks, compare_starts);
    dps_array_sort(&regions->visits, compare_visits);
    for (size_t i = regions->visits.n; i-- > 0;) {
        struct dps_region *region = &regions->list.at[regions->visits.at[i].name];
        region->first = i;
        region->n_visits++;
    }
    dps_regions_describe(results, regions);
    results->failed |= analyzer->watcher.failed;
}

static void free_state(void *state)
{
    struct dps_regions *regions = state;
    tdestroy(regions->open, free);
    dps_map_free(&regions->counters);
    DPS_EACH (region, &regions->list)
        dps_array_free(&region->counts.rises);
    dps_map_free(&regions->list);
    dps_array_free(&regions->visits);
    dps_array_free(&regions->marks);
}

const struct dps_analysis_class dps_regions_analysis = { .state_size = sizeof(struct dps_regions),
                                                         DPS_WATCHES(watches),
                                                         .add = add_events,
                                                         .describe = describe,
                                                         .free = free_state };
