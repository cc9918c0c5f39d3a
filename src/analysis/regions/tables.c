/* The tables of the regions and marks that a program has named. */
#include <math.h>

#include "analysis/losses/evidence.h"
#include "analysis/regions/state.h"

#define VISITS_LISTED 200

#define HOST_WIDE_LEGEND "* has drops of the whole host, in any network namespace."

/* Some visits to one region, by start. */
struct visit_set {
    const struct dps_regions *regions;
    const struct dps_visit *visits;
    size_t n_visits;
    bool is_partial;
};

enum quantity {
    TIME,
    PACKETS,
    DROPS,
    LINE,
};

/* A total with its bounds, which differ since it is unknown when between two samples a counter
 * rose. */
struct figure {
    double least, estimate, most;
    bool is_rough;     /* It is an estimate, however close those are. */
    uint64_t exact;    /* If not 0, it was read at the ends of the regions. */
    bool is_host_wide; /* It has the drops of all network namespaces. */
};

static const struct dps_losses *losses_of(const struct dps_regions *regions)
{
    return dps_analysis_state(regions->analyzer, &dps_losses_analysis);
}

static double between(const struct dps_regions *regions, enum quantity quantity,
                      const struct dps_line *line, dps_line_measure *measure,
                      const struct dps_visit *visit)
{
    const struct dps_traffic *traffic = &regions->analyzer->cost->traffic;
    int64_t from_ns = visit->start_ns, to_ns = visit->end_ns;
    if (quantity == TIME)
        return (double)(to_ns - from_ns);
    if (quantity == PACKETS)
        return traffic->counted.n ? dps_traffic_between(traffic, measure, from_ns, to_ns) : NAN;
    if (quantity == DROPS)
        return dps_losses_between(losses_of(regions), measure, from_ns, to_ns);
    return line ? measure(line, from_ns, to_ns) : NAN;
}

/* Visits that overlap count once.  So do those that follow each other within a hundredth of an
 * interval, as in a loop: no sample tells them apart. */
static struct figure total_in(const struct visit_set *set, enum quantity quantity,
                              const struct dps_line *line)
{
    int64_t pause_ns = quantity == TIME ? 0 : set->regions->analyzer->cost->resolution_ns / 100;
    struct dps_visit whole = *set->visits;
    struct figure total = { 0 };
    for (size_t i = 0; i < set->n_visits;) {
        struct dps_visit visit = set->visits[i];
        while (++i < set->n_visits && set->visits[i].start_ns <= visit.end_ns + pause_ns)
            visit.end_ns = DPS_MAX(visit.end_ns, set->visits[i].end_ns);
        total.least += between(set->regions, quantity, line, dps_line_least, &visit);
        total.estimate += between(set->regions, quantity, line, dps_line_between, &visit);
        total.most += between(set->regions, quantity, line, dps_line_most, &visit);
        total.is_host_wide |=
            quantity == DROPS &&
            dps_losses_are_host_wide(losses_of(set->regions), visit.start_ns, visit.end_ns);
        whole.end_ns = visit.end_ns;
    }
    double most = between(set->regions, quantity, line, dps_line_most, &whole);
    total.most = most < total.most ? most : total.most;
    total.least = isnan(total.least) ? 0 : total.least;
    return set->is_partial ? (struct figure){ NAN, NAN, NAN } : total;
}

static bool is_estimate(struct figure figure)
{
    return figure.is_rough || figure.least < 0.995 * figure.most;
}

/* If most of it may have fallen outside, only the upper bound is known. */
static double number_of(struct figure figure)
{
    return figure.least >= figure.most / 2 ? figure.estimate : NAN;
}

/* 'whole' must be large enough to divide by. */
static struct figure divide(struct figure part, struct figure whole, double min_whole)
{
    if (isnan(number_of(part)) || !(number_of(whole) >= min_whole))
        return (struct figure){ NAN, NAN, NAN };
    double estimate = part.estimate / whole.estimate;
    return (struct figure){ is_estimate(part) || is_estimate(whole) ? estimate / 2 : estimate,
                            estimate, estimate };
}

static void put_figure(struct dps_result_tables *results, struct dps_human (*format)(double),
                       struct figure figure)
{
    double number = number_of(figure);
    const char *text = "-";
    if (figure.exact)
        text = dps_result_printf(results, "%s", dps_human_exact(figure.exact).text);
    else if (isfinite(number))
        text =
            dps_result_printf(results, "%s%s", is_estimate(figure) ? "~" : "", format(number).text);
    else if (isfinite(figure.most))
        text = dps_result_printf(results, "<=%s", format(figure.most).text);
    else if (figure.least > 0)
        text = dps_result_printf(results, ">=%s", format(figure.least).text);
    if (figure.is_host_wide)
        text = dps_result_printf(results, "%s*", text);
    int64_t exact = figure.exact <= INT64_MAX ? (int64_t)figure.exact : 0;
    dps_result_cell_as_is(results, (struct dps_result_cell){ text, number, exact });
}

static struct visit_set visits_to(const struct dps_regions *regions,
                                  const struct dps_region *region)
{
    return (struct visit_set){ regions, &regions->visits.at[region->first], region->n_visits,
                               region->is_partial };
}

static void put_instant(struct dps_result_tables *results, const struct dps_cost *cost,
                        int64_t time_ns)
{
    int64_t unix_ns = dps_cost_unix_ns(cost, time_ns);
    dps_result_cell(results, (struct dps_result_cell){ "", (double)unix_ns, unix_ns });
}

/* The columns that put_figures() fills. */
#define FIGURES                                                                                  \
    { "duration_ns", "time", dps_human_ns }, { "packets", "packets", dps_human_total },          \
        { "drops", "drops", dps_human_total }, { "host_cpu_ns", "host CPU", dps_human_ns },      \
        { "host_cpu_ns_per_packet", "per packet", dps_human_ns },                                \
        { "process_cpu_ns", "processes", dps_human_ns }, { "estimated", NULL, dps_result_flag }, \
        { "drops_whole_host", NULL, dps_result_flag }, { "start_ns", NULL, dps_human_count },    \
    {                                                                                            \
        "end_ns", NULL, dps_human_count                                                          \
    }

/* Returns whether the drops are marked as the whole host's. */
static bool put_figures(struct dps_result_tables *results, const struct visit_set *set)
{
    const struct dps_cost *cost = set->regions->analyzer->cost;
    struct figure packets = total_in(set, PACKETS, NULL);
    struct figure drops = total_in(set, DROPS, NULL);
    struct figure cpu = total_in(set, LINE, cost->items.at[DPS_COST_HOST].line);
    const struct {
        struct dps_human (*format)(double);
        struct figure figure;
    } cells[] = {
        { dps_human_ns, total_in(set, TIME, NULL) },
        { dps_human_total, packets },
        { dps_human_total, drops },
        { dps_human_ns, cpu },
        { dps_human_ns, divide(cpu, packets, DPS_COST_MIN_PACKETS) },
        { dps_human_ns, total_in(set, LINE, cost->items.at[DPS_COST_PROCESS].line) },
    };
    bool any_estimate = false;
    for (size_t i = 0; i < DPS_COUNT(cells); i++) {
        put_figure(results, cells[i].format, cells[i].figure);
        any_estimate |= is_estimate(cells[i].figure);
    }
    dps_result_number(results, any_estimate);
    dps_result_number(results, drops.is_host_wide);
    int64_t end_ns = 0;
    for (size_t i = 0; i < set->n_visits; i++)
        end_ns = DPS_MAX(end_ns, set->visits[i].end_ns);
    put_instant(results, cost, set->visits->start_ns);
    put_instant(results, cost, end_ns);
    return drops.is_host_wide;
}

static void describe_names(struct dps_result_tables *results, const struct dps_regions *regions)
{
    static const struct dps_result_column columns[] = {
        { "name", "region" },
        { "count", "count", dps_human_total },
        FIGURES,
        { "cut_count", NULL, dps_human_total },
    };
    uint64_t n_cut = 0;
    bool any_host_wide = false;
    dps_result_begin(results, "regions", "Regions", columns, DPS_COUNT(columns));
    DPS_EACH (region, &regions->list) {
        if (!region->n_visits)
            continue;
        struct visit_set set = visits_to(regions, region);
        dps_result_text(results, dps_regions_name(regions, set.visits->name));
        dps_result_number(results, region->durations.n + (double)region->n_cut);
        any_host_wide |= put_figures(results, &set);
        dps_result_number(results, (double)region->n_cut);
        n_cut += region->n_cut;
    }
    const char *note =
        "~ is interpolated between the samples at a region's ends; <= is all that they tell.";
    if (any_host_wide)
        note = dps_result_printf(results, "%s " HOST_WIDE_LEGEND, note);
    if (losses_of(regions)->has_drops_aside)
        note = dps_result_printf(
            results, "%s Drops that were counted only for the whole host are left out.", note);
    if (n_cut)
        note = dps_result_printf(results, "%s Cut off by the recording's edge: %s.", note,
                                 dps_human_exact(n_cut).text);
    if (regions->n_left_out)
        note = dps_result_printf(results, "%s Left out, as too many: %s.", note,
                                 dps_human_exact(regions->n_left_out).text);
    if (regions->n_lost)
        note = dps_result_printf(results, "%s Lost, as they came too fast: %s.", note,
                                 dps_human_exact(regions->n_lost).text);
    dps_result_end(results, true, note);
}

static void describe_durations(struct dps_result_tables *results, const struct dps_regions *regions)
{
    static const struct dps_result_column columns[] = {
        { "name", "region" },
        { "count", "count", dps_human_total },
        { "mean_ns", "mean", dps_human_ns },
        { "std_ns", "std", dps_human_ns },
        { "min_ns", "min", dps_human_ns },
        { "max_ns", "max", dps_human_ns },
    };
    dps_result_begin(results, "region_durations", "Durations of the regions that repeat", columns,
                     DPS_COUNT(columns));
    for (size_t i = 0; i < regions->list.n; i++) {
        const struct dps_moments *times = &regions->list.at[i].durations;
        if (times->n < 2)
            continue;
        dps_result_text(results, dps_regions_name(regions, i));
        DPS_RESULT_NUMBERS(results, times->n, times->mean, dps_moments_deviation(times, 1),
                           times->min, times->max);
    }
    dps_result_end(results, false, NULL);
}

/* What one of the program's counters has risen by in the stretches that the recording's edges cut,
 * which only the samples tell. */
static struct figure total_in_cut_stretches(const struct dps_regions *regions,
                                            const struct dps_region_counts *counts,
                                            const struct dps_line *line)
{
    const struct dps_span *span = &regions->analyzer->cost->span;
    struct dps_visit cut[2];
    size_t n_cut = 0;
    if (counts->cut_until_ns)
        cut[n_cut++] =
            (struct dps_visit){ 0, span->start_ns,
                                DPS_CLAMP(counts->cut_until_ns, span->start_ns, span->end_ns) };
    if (counts->n_open)
        cut[n_cut++] =
            (struct dps_visit){ 0, DPS_CLAMP(counts->open_since_ns, span->start_ns, span->end_ns),
                                span->end_ns };
    return n_cut ? total_in(&(struct visit_set){ regions, cut, n_cut }, LINE, line)
                 : (struct figure){ 0 };
}

static struct figure own_total_in(const struct visit_set *set,
                                  const struct dps_region_counts *counts, uint32_t counter)
{
    const struct dps_line *line = set->regions->counters.at[counter];
    uint64_t sum = counts->lacks_readings ? 0 : dps_region_counts_sum(counts, counter);
    struct figure sampled = counts->lacks_readings
                                ? total_in(set, LINE, line)
                                : total_in_cut_stretches(set->regions, counts, line);
    double read = (double)sum;
    if (counts->lacks_regions && !counts->lacks_readings)
        return (struct figure){ read, NAN, INFINITY };
    if (isnan(sampled.most))
        return sum ? (struct figure){ read, NAN, INFINITY } : sampled;
    bool is_rough = sampled.most > 0 || counts->lacks_regions;
    return (struct figure){ read + sampled.least, read + sampled.estimate, read + sampled.most,
                            is_rough, is_rough ? 0 : sum };
}

/* What the totals of one region are divided by. */
struct divisors {
    struct figure seconds, packets;
};

static void put_total(struct dps_result_tables *results, const char *region, const char *name,
                      struct dps_human (*format)(double), struct figure total,
                      const struct divisors *divisors)
{
    if (isnan(total.most))
        return;
    dps_result_text(results, region);
    dps_result_text(results, name);
    struct figure each = divide(total, divisors->packets, DPS_COST_MIN_PACKETS);
    put_figure(results, format, total);
    put_figure(results, format, divide(total, divisors->seconds, 1e-9));
    put_figure(results, format, each);
    dps_result_number(results, is_estimate(total) || (!total.exact && is_estimate(each)));
    dps_result_number(results, is_estimate(each));
}

static void put_totals(struct dps_result_tables *results, const struct dps_regions *regions,
                       const struct dps_region *region)
{
    struct visit_set set = visits_to(regions, region);
    const char *name = dps_regions_name(regions, set.visits->name);
    double seconds = total_in(&set, TIME, NULL).estimate / 1e9;
    struct divisors divisors = { { seconds, seconds, seconds }, total_in(&set, PACKETS, NULL) };
    for (uint32_t i = 0; i < regions->counters.n; i++)
        put_total(results, name,
                  dps_result_printf(results, "app:%s",
                                    dps_name_of(&regions->counters, &regions->counters.at[i])),
                  dps_human_count, own_total_in(&set, &region->counts, i), &divisors);
    DPS_EACH (item, &regions->analyzer->cost->items)
        put_total(results, name, item->name, item->is_time ? dps_human_ns : dps_human_count,
                  total_in(&set, LINE, item->line), &divisors);
}

static void describe_totals(struct dps_result_tables *results, const struct dps_regions *regions)
{
    static const struct dps_result_column columns[] = {
        { "region", "region" },
        { "name", "of" },
        { "total", "in all", dps_human_count },
        { "per_second", "per second", dps_human_count },
        { "per_packet", "per packet", dps_human_count },
        { "estimated", NULL, dps_result_flag },
        { "per_packet_estimated", NULL, dps_result_flag },
    };
    dps_result_begin(results, "region_totals", "Within the regions", columns, DPS_COUNT(columns));
    DPS_EACH (region, &regions->list) {
        if (region->n_visits)
            put_totals(results, regions, region);
    }
    const char *note = NULL;
    if (regions->n_own > DPS_REGION_COUNTERS)
        note = dps_result_printf(results,
                                 "Regions have only the first %d of the program's %s counters.",
                                 DPS_REGION_COUNTERS, dps_human_exact(regions->n_own).text);
    dps_result_end(results, false, note);
}

static void describe_visits(struct dps_result_tables *results, const struct dps_regions *regions)
{
    static const struct dps_result_column columns[] = {
        { "name", "region" },
        { "offset_ns", "at", dps_human_ns },
        FIGURES,
    };
    dps_result_begin(results, "region_repeats", "Each time in a region that repeats", columns,
                     DPS_COUNT(columns));
    size_t n_listed = 0;
    bool any_host_wide = false;
    DPS_EACH (visit, &regions->visits) {
        size_t n = regions->list.at[visit->name].n_visits;
        if (n < 2 || n > VISITS_LISTED || n_listed++ >= VISITS_LISTED)
            continue;
        dps_result_text(results, dps_regions_name(regions, visit->name));
        dps_result_number(results,
                          (double)dps_cost_offset_ns(regions->analyzer->cost, visit->start_ns));
        any_host_wide |= put_figures(results, &(struct visit_set){ regions, visit, 1 });
    }
    const char *note = any_host_wide ? HOST_WIDE_LEGEND : NULL;
    if (n_listed > VISITS_LISTED)
        note =
            any_host_wide ? "The rest are left out. " HOST_WIDE_LEGEND : "The rest are left out.";
    dps_result_end(results, false, note);
}

static void describe_marks(struct dps_result_tables *results, const struct dps_regions *regions)
{
    static const struct dps_result_column columns[] = {
        { "name", "mark" },
        { "offset_ns", "at", dps_human_ns },
        { "time_ns", NULL, dps_human_count },
    };
    const struct dps_cost *cost = regions->analyzer->cost;
    dps_result_begin(results, "marks", "Marks", columns, DPS_COUNT(columns));
    DPS_EACH (mark, &regions->marks) {
        dps_result_text(results, dps_regions_name(regions, mark->name));
        dps_result_number(results, (double)dps_cost_offset_ns(cost, mark->start_ns));
        put_instant(results, cost, mark->start_ns);
    }
    dps_result_end(results, false,
                   regions->n_marks > regions->marks.n ? "'dpscope export --events' has the rest."
                                                       : NULL);
}

void dps_regions_describe(struct dps_result_tables *results, const struct dps_regions *regions)
{
    describe_names(results, regions);
    describe_durations(results, regions);
    describe_totals(results, regions);
    describe_visits(results, regions);
    describe_marks(results, regions);
}
