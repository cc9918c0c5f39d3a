#include "analysis/compare/comparison.h"

#include <math.h>

#include "metric/marks.h"
#include "metric/select.h"

struct dps_compare_region {
    int64_t begin_ns;
    uint32_t series; /* DPS_NO_ID once it has ended. */
};

static void begin_region(struct dps_pairing *pairing, struct dps_compare_run *run,
                         const struct dps_event *event, uint64_t id)
{
    static const struct dps_compared_metric duration = { { "region.duration_ns", DPS_FLOAT_GAUGE,
                                                           "ns" } };
    struct dps_field name;
    if (!dps_event_find(event, "name", DPS_FIELD_TEXT, &name))
        return;
    struct dps_buf labels = { 0 };
    dps_buf_printf(&labels, "name%c%s%c", '\0', name.text, '\0');
    struct dps_compare_region region = {
        event->time_ns,
        dps_pairing_series(pairing, dps_pairing_metric(pairing, &duration),
                           labels.failed ? DPS_NO_ID
                                         : dps_intern(&pairing->labels, dps_buf_slice(&labels)),
                           DPS_TOPIC_REGION),
    };
    dps_buf_free(&labels);
    pairing->failed |= !dps_map_set(&run->regions, DPS_BYTES_OF(id), region);
}

/* Each time that a region ran is a sample, whatever lay between them. */
static void end_region(struct dps_pairing *pairing, struct dps_compare_run *run,
                       const struct dps_event *event, uint64_t id)
{
    struct dps_compare_region *region = dps_map_find(&run->regions, DPS_BYTES_OF(id));
    if (!region || region->series == DPS_NO_ID || event->time_ns < region->begin_ns)
        return;
    enum dps_side side = run->rows.side;
    dps_pairing_add(pairing, region->series, side,
                    (int64_t)pairing->series.at[region->series].sides[side].n_samples,
                    (double)(event->time_ns - region->begin_ns), 1);
    region->series = DPS_NO_ID;
}

void dps_comparison_add(struct dps_comparison *comparison, enum dps_side side,
                        const struct dps_frame *frame)
{
    struct dps_compare_run *run = &comparison->runs[side];
    run->rows.pairing = &comparison->pairing;
    run->rows.side = side;
    run->cost.interface = comparison->interface;
    dps_compare_rows_add(&run->rows, frame);
    dps_compare_routes_add(&run->routes, frame, run->rows.start_ns);
    dps_cost_add(&run->cost, frame);

    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        bool begins = !strcmp(event.type, DPS_EVENT_REGION_BEGIN);
        struct dps_field id;
        if ((begins || !strcmp(event.type, DPS_EVENT_REGION_END)) &&
            dps_event_find(&event, "id", DPS_FIELD_UINT, &id))
            (begins ? begin_region : end_region)(&comparison->pairing, run, &event, id.uint);
    }
}

static uint32_t cost_series(struct dps_pairing *pairing, const struct dps_cost_item *item)
{
    struct dps_buf name = { 0 };
    dps_buf_printf(&name, "per_packet.%s", item->name);
    const struct dps_compared_metric metric = {
        { dps_buf_str(&name), DPS_FLOAT_GAUGE, item->is_time ? "ns" : "events" },
        .step = item->is_coarse ? 10.0 * DPS_MS : 1,
    };
    uint32_t id = name.failed ? DPS_NO_ID : dps_pairing_metric(pairing, &metric);
    dps_buf_free(&name);
    return dps_pairing_series(pairing, id, dps_intern(&pairing->labels, DPS_SLICE("")),
                              DPS_TOPIC_COST);
}

static void add_costs(struct dps_pairing *pairing, const struct dps_cost *cost, enum dps_side side)
{
    if (cost->traffic.packets < DPS_COST_MIN_PACKETS)
        return;
    int64_t start_ns = cost->span.start_ns, span_ns = cost->span.end_ns - start_ns;
    int64_t n = DPS_CLAMP(span_ns / cost->resolution_ns, 1, DPS_BATCHES);
    DPS_EACH (item, &cost->items) {
        uint32_t series = item->line ? cost_series(pairing, item) : DPS_NO_ID;
        for (int64_t i = 0; i < n && series != DPS_NO_ID; i++) {
            int64_t from_ns = i ? start_ns + span_ns / n * i : 0;
            int64_t to_ns = i < n - 1 ? start_ns + span_ns / n * (i + 1) : cost->span.end_ns;
            dps_pairing_add(pairing, series, side, i, dps_line_between(item->line, from_ns, to_ns),
                            dps_traffic_between(&cost->traffic, dps_line_between, from_ns, to_ns));
        }
    }
}

/* Gives the verdicts that need no margin, and DPS_UNDECIDED to a series that needs one. */
static enum dps_change_verdict first_verdict(const struct dps_pairing *pairing,
                                             struct dps_series *series)
{
    for (int side = 0; side < DPS_N_SIDES; side++) {
        dps_series_start(pairing, series, side);
        series->means[side] = dps_batches_mean(&series->sides[side]);
    }
    series->margin = NAN;
    bool has_before = isfinite(series->means[DPS_BEFORE]);
    if (!isfinite(series->means[DPS_AFTER]))
        return has_before ? DPS_ONLY_BEFORE : DPS_UNMEASURED;
    if (!has_before)
        return DPS_ONLY_AFTER;
    return series->sides[DPS_BEFORE].list || series->sides[DPS_AFTER].list ? DPS_UNDECIDED
                                                                           : DPS_IDLE;
}

static enum dps_change_verdict judge(const struct dps_pairing *pairing,
                                     const struct dps_series *series)
{
    double size = fabs(dps_series_difference(series));
    if (size > series->margin && dps_series_percent(series, size) >= DPS_COMPARE_MIN_PERCENT)
        return dps_series_may_be_offset(pairing, series) ? DPS_UNDECIDED : DPS_CHANGED;

    /* One burst of drops proves nothing of the next run, but to call it no change would hide it. */
    bool is_in_both = series->sides[DPS_BEFORE].list && series->sides[DPS_AFTER].list;
    return is_in_both && dps_series_percent(series, series->margin) <= DPS_COMPARE_MAX_MARGIN
               ? DPS_SAME
               : DPS_UNDECIDED;
}

/* The part of a change that is certain, from 0 to 1. */
static double certain_share(const struct dps_series *series)
{
    if (series->verdict != DPS_CHANGED)
        return 0;
    return (fabs(dps_series_difference(series)) - series->margin) /
           DPS_MAX(fabs(series->means[DPS_BEFORE]), fabs(series->means[DPS_AFTER]));
}

static int compare_series(const void *a, const void *b)
{
    const struct dps_series *left = *(const struct dps_series *const *)a;
    const struct dps_series *right = *(const struct dps_series *const *)b;
    int order = DPS_COMPARE(left->topic, right->topic);
    if (!order && left->topic != DPS_TOPIC_COST)
        order = DPS_COMPARE(certain_share(right), certain_share(left));
    return order ?: DPS_COMPARE(left, right);
}

static bool is_chosen(const struct dps_comparison *comparison, const struct dps_series *series)
{
    DPS_EACH (pattern, &comparison->metrics) {
        if (dps_metric_matches(*pattern, dps_series_metric(&comparison->pairing, series)->name))
            return true;
    }
    return !comparison->metrics.n;
}

/* Bonferroni's rule: the risk is shared among all that are put to the test. */
static bool judge_all(struct dps_comparison *comparison)
{
    struct dps_pairing *pairing = &comparison->pairing;
    size_t n_tested = 0;
    DPS_EACH (series, &pairing->series) {
        series->verdict = first_verdict(pairing, series);
        n_tested += series->verdict == DPS_UNDECIDED && is_chosen(comparison, series);
    }
    struct dps_student student = { DPS_COMPARE_RISK / (double)DPS_MAX(n_tested, 1) };
    DPS_EACH (series, &pairing->series) {
        if (series->verdict == DPS_UNDECIDED) {
            series->margin = dps_series_margin(pairing, series, &student);
            series->holds_still = pairing->metrics.at[series->metric].is_level &&
                                  (dps_batches_hold_still(&series->sides[DPS_BEFORE]) ||
                                   dps_batches_hold_still(&series->sides[DPS_AFTER]));
            series->verdict = judge(pairing, series);
        }
        if (!is_chosen(comparison, series))
            continue;
        comparison->counts[series->verdict] += dps_comparison_features(comparison, series);
        if (series->verdict != DPS_IDLE && series->verdict != DPS_UNMEASURED &&
            !dps_array_push(&comparison->shown, series))
            return false;
    }
    dps_array_sort(&comparison->shown, compare_series);
    return true;
}

static int check_patterns(const struct dps_comparison *comparison, struct dps_error *err)
{
    DPS_EACH (pattern, &comparison->metrics) {
        struct dps_guess guess = { .typed = *pattern };
        if (dps_pairing_has_metric(&comparison->pairing, &guess))
            continue;
        dps_reject(err, -ENOENT, "no metric in either run matches '%s'", *pattern);
        if (guess.best)
            dps_error_remedy(err, "did you mean %s?", guess.best);
        return -ENOENT;
    }
    return 0;
}

int dps_comparison_finish(struct dps_comparison *comparison, struct dps_error *err)
{
    for (int side = 0; side < DPS_N_SIDES; side++) {
        struct dps_compare_run *run = &comparison->runs[side];
        if (!run->cost.span.end_ns)
            return dps_reject(err, -ENODATA, "%s has no samples to compare", run->path);
        dps_compare_rows_finish(&run->rows);
        int rc = dps_cost_finish(&run->cost, err);
        if (rc) {
            dps_error_prefix(err, run->path);
            return rc;
        }
        add_costs(&comparison->pairing, &run->cost, side);
    }
    if (comparison->pairing.failed || !judge_all(comparison) ||
        !dps_compare_routes_finish(&comparison->runs[DPS_BEFORE].routes,
                                   &comparison->runs[DPS_AFTER].routes))
        return dps_no_memory(err);
    comparison->pairing.own_netns =
        dps_compare_routes_netns(&comparison->runs[DPS_AFTER].routes, "");
    comparison->pairing.both_have_paths = true;
    for (int side = 0; side < DPS_N_SIDES; side++) {
        const struct dps_paths *paths = &comparison->runs[side].routes.paths;
        comparison->pairing.both_have_paths &= paths->list.n && !paths->totals[DPS_FOLLOW_UNLISTED];
    }
    DPS_EACH (gate, &comparison->gates)
        dps_gate_judge(gate, &comparison->pairing);
    return check_patterns(comparison, err);
}

void dps_comparison_free(struct dps_comparison *comparison)
{
    for (int side = 0; side < DPS_N_SIDES; side++) {
        struct dps_compare_run *run = &comparison->runs[side];
        dps_compare_rows_free(&run->rows);
        dps_compare_routes_free(&run->routes);
        dps_cost_free(&run->cost);
        dps_map_free(&run->regions);
    }
    DPS_EACH (gate, &comparison->gates)
        dps_gate_free(gate);
    dps_array_free(&comparison->gates);
    dps_names_free(&comparison->metrics);
    dps_array_free(&comparison->shown);
    dps_pairing_free(&comparison->pairing);
}
