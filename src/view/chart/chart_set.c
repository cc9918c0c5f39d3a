#include "view/chart/chart_set.h"

#include "metric/marks.h"

static struct dps_tracker *tracker_of(struct dps_chart_set *chart_set,
                                      const struct dps_table *table)
{
    DPS_EACH (tracker, &chart_set->trackers) {
        if (tracker->intervals.table == table)
            return tracker;
    }
    struct dps_tracker fresh = { .intervals.table = table, .start_ns = chart_set->span.start_ns };
    if (dps_measures_of(table, chart_set->metrics, &fresh.measures) &&
        dps_array_push(&chart_set->trackers, fresh))
        return &chart_set->trackers.at[chart_set->trackers.n - 1];
    dps_tracker_free(&fresh);
    return NULL;
}

static bool add_mark(struct dps_chart_set *chart_set, const struct dps_event *event,
                     struct dps_mark mark)
{
    if (chart_set->n_marks++ >= DPS_MAX_MARKS)
        return true;
    mark.name = strdup(dps_event_text_of(event, "name"));
    if (mark.name && dps_array_push(&chart_set->marks, mark))
        return true;
    free(mark.name);
    return false;
}

static bool begin_region(struct dps_chart_set *chart_set, const struct dps_event *event,
                         uint64_t id)
{
    size_t place = chart_set->marks.n;
    if (!add_mark(chart_set, event, (struct dps_mark){ NULL, event->time_ns, 0, true, true }))
        return false;
    return place == chart_set->marks.n || dps_map_add(&chart_set->regions, DPS_BYTES_OF(id), place);
}

static bool end_region(struct dps_chart_set *chart_set, const struct dps_event *event, uint64_t id)
{
    const size_t *place = dps_map_find(&chart_set->regions, DPS_BYTES_OF(id));
    if (place) {
        struct dps_mark *region = &chart_set->marks.at[*place];
        region->end_ns = DPS_MAX(event->time_ns, region->start_ns);
        region->is_open = false;
        return true;
    }
    /* It began before the part that is read, or else beyond the limit. */
    int64_t start_ns = DPS_MIN(chart_set->span.start_ns ?: event->time_ns, event->time_ns);
    return chart_set->n_marks >= DPS_MAX_MARKS ||
           add_mark(chart_set, event, (struct dps_mark){ NULL, start_ns, event->time_ns, true });
}

static bool add_event(struct dps_chart_set *chart_set, const struct dps_event *event)
{
    if (!strcmp(event->type, DPS_EVENT_MARK))
        return add_mark(chart_set, event,
                        (struct dps_mark){ NULL, event->time_ns, event->time_ns });
    bool begins = !strcmp(event->type, DPS_EVENT_REGION_BEGIN);
    struct dps_field id;
    if ((!begins && strcmp(event->type, DPS_EVENT_REGION_END) != 0) ||
        !dps_event_find(event, "id", DPS_FIELD_UINT, &id))
        return true;
    return begins ? begin_region(chart_set, event, id.uint) : end_region(chart_set, event, id.uint);
}

void dps_chart_set_add(struct dps_chart_set *chart_set, const struct dps_frame *frame)
{
    dps_span_include(&chart_set->span, frame);
    for (size_t i = 0; i < frame->n_blocks; i++) {
        struct dps_tracker *tracker = tracker_of(chart_set, frame->blocks[i]->table);
        if (tracker)
            dps_tracker_add(tracker, frame, frame->blocks[i]);
        else
            chart_set->out_of_memory = true;
    }
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);)
        chart_set->out_of_memory |= !add_event(chart_set, &event);
}

/* The colour that a row of this name has in an earlier chart of the table, if any. */
static unsigned earlier_color(const struct dps_chart *first, const struct dps_chart *chart,
                              const char *name)
{
    for (; first < chart; first++) {
        DPS_EACH (curve, &first->curves) {
            if (!strcmp(curve->name, name))
                return curve->color;
        }
    }
    return DPS_CHART_CURVES;
}

static void color_curves(const struct dps_chart *first, struct dps_chart *chart)
{
    unsigned taken = 0;
    DPS_EACH (curve, &chart->curves) {
        curve->color = earlier_color(first, chart, curve->name);
        if (taken & 1U << curve->color)
            curve->color = DPS_CHART_CURVES;
        taken |= 1U << curve->color;
    }
    DPS_EACH (curve, &chart->curves) {
        if (curve->color == DPS_CHART_CURVES)
            curve->color = (unsigned)__builtin_ctz(~taken);
        taken |= 1U << curve->color;
    }
}

static bool take_charts(struct dps_chart_set *chart_set, struct dps_tracker *tracker)
{
    size_t first = chart_set->charts.n;
    DPS_EACH (chart, &tracker->charts) {
        if (!chart->curves.n)
            continue;
        if (!dps_chart_finish(chart))
            return false;
        size_t host = first;
        while (host < chart_set->charts.n && !dps_chart_join(&chart_set->charts.at[host], chart))
            host++;
        if (host < chart_set->charts.n)
            continue;
        if (!dps_array_push(&chart_set->charts, *chart))
            return false;
        *chart = (struct dps_chart){ 0 };
    }
    for (size_t i = first; i < chart_set->charts.n; i++)
        color_curves(&chart_set->charts.at[first], &chart_set->charts.at[i]);
    return !tracker->out_of_memory;
}

static int by_start(const void *left, const void *right)
{
    const struct dps_mark *a = left;
    const struct dps_mark *b = right;
    return DPS_COMPARE(a->start_ns, b->start_ns) ?: DPS_COMPARE(b->end_ns, a->end_ns);
}

int dps_chart_set_finish(struct dps_chart_set *chart_set, struct dps_error *err)
{
    DPS_EACH (tracker, &chart_set->trackers) {
        dps_tracker_finish(tracker);
        chart_set->out_of_memory |= !take_charts(chart_set, tracker);
        dps_tracker_free(tracker);
    }
    chart_set->trackers.n = 0;
    DPS_EACH (mark, &chart_set->marks) {
        if (mark->is_open)
            mark->end_ns = DPS_MAX(chart_set->span.end_ns, mark->start_ns);
    }
    dps_array_sort(&chart_set->marks, by_start);
    return chart_set->out_of_memory ? dps_no_memory(err) : 0;
}

void dps_chart_set_free(struct dps_chart_set *chart_set)
{
    DPS_EACH (tracker, &chart_set->trackers)
        dps_tracker_free(tracker);
    DPS_EACH (chart, &chart_set->charts)
        dps_chart_free(chart);
    DPS_EACH (mark, &chart_set->marks)
        free(mark->name);
    dps_array_free(&chart_set->trackers);
    dps_array_free(&chart_set->charts);
    dps_array_free(&chart_set->marks);
    dps_map_free(&chart_set->regions);
}
