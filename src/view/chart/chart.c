#include "view/chart/chart.h"

#include <stdio.h>

#include "base/buf.h"

/* This many curves go to the rows with the highest peaks, whose spikes their totals would hide. */
#define N_BY_PEAK 2
#define MAX_CANDIDATES 48

void dps_plot_curve_free(struct dps_plot_curve *curve)
{
    dps_row_unref(curve->row);
    dps_polyline_free(&curve->line);
    free(curve->name);
    free(curve->histogram);
}

static int by_score(const void *left, const void *right)
{
    const struct dps_plot_curve *a = left;
    const struct dps_plot_curve *b = right;
    int order = dps_row_compare_totals(a->row, b->row) ?: DPS_COMPARE(b->score, a->score);
    order = order ?: dps_row_compare(a->row, b->row);
    return order ?: DPS_COMPARE(a->row->id, b->row->id);
}

static int by_peak(const void *left, const void *right)
{
    const struct dps_plot_curve *a = left;
    const struct dps_plot_curve *b = right;
    return DPS_COMPARE(b->line.peak, a->line.peak) ?: by_score(a, b);
}

/* Puts the best 'n_by_score' first, and the others in the order of their peaks. */
static void rank(dps_plot_curves *curves, size_t n_by_score)
{
    dps_array_sort(curves, by_score);
    if (curves->n > n_by_score)
        qsort(curves->at + n_by_score, curves->n - n_by_score, sizeof *curves->at, by_peak);
}

static void keep_first(dps_plot_curves *curves, size_t n)
{
    while (curves->n > n)
        dps_plot_curve_free(&curves->at[--curves->n]);
}

bool dps_chart_offer(struct dps_chart *chart, struct dps_plot_curve *curve)
{
    if (!dps_array_push(&chart->curves, *curve)) {
        dps_plot_curve_free(curve);
        return false;
    }
    chart->n_active++;
    if (chart->curves.n == MAX_CANDIDATES) {
        rank(&chart->curves, DPS_CHART_CURVES);
        keep_first(&chart->curves, DPS_CHART_CURVES + N_BY_PEAK);
    }
    return true;
}

/* A bare number says nothing without the name of its label, but an address does. */
static char *name_row(const struct dps_chart *chart, const struct dps_row *row, bool in_full)
{
    const struct dps_table *table = chart->table;
    struct dps_buf name = { 0 };
    for (size_t i = chart->event ? 1 : 0; i < table->n_labels; i++) {
        const char *label = dps_row_label(row, i);
        if (!*label || (!in_full && table->minor_labels & DPS_BIT(i)))
            continue;
        dps_buf_puts(&name, name.len ? " " : "");
        if (!label[strspn(label, "0123456789.")] && strchr(label, '.') == strrchr(label, '.'))
            dps_buf_printf(&name, "%s ", table->labels[i]);
        dps_buf_puts(&name, label);
    }
    if (!name.len && table->n_labels && !strcmp(table->labels[0], "netns"))
        dps_buf_puts(&name, "host");
    char *text = strdup(name.len ? dps_buf_str(&name) : chart->event ?: chart->measure.name);
    dps_buf_free(&name);
    return text;
}

static bool name_curves(struct dps_chart *chart)
{
    DPS_EACH (curve, &chart->curves) {
        curve->name = name_row(chart, curve->row, false);
        if (!curve->name)
            return false;
    }
    bool has_twin[MAX_CANDIDATES] = { false };
    for (size_t i = 0; i < chart->curves.n; i++) {
        for (size_t j = 0; j < i; j++) {
            if (!strcmp(chart->curves.at[i].name, chart->curves.at[j].name))
                has_twin[i] = has_twin[j] = true;
        }
    }
    for (size_t i = 0; i < chart->curves.n; i++) {
        struct dps_plot_curve *curve = &chart->curves.at[i];
        if (has_twin[i]) {
            free(curve->name);
            curve->name = name_row(chart, curve->row, true);
        }
        if (!curve->name)
            return false;
    }
    return true;
}

static bool choose(struct dps_chart *chart)
{
    bool all_fit = chart->curves.n <= DPS_CHART_CURVES;
    bool has_spikes = chart->measure.shape != DPS_SHAPE_TOTAL;
    chart->n_by_score = DPS_MIN(chart->curves.n, DPS_CHART_CURVES);
    if (!all_fit && has_spikes)
        chart->n_by_score -= N_BY_PEAK;
    rank(&chart->curves, chart->n_by_score);

    for (size_t i = chart->n_by_score; i < chart->curves.n; i++) {
        const struct dps_plot_curve *curve = &chart->curves.at[i];
        struct dps_plot_curve bare = { dps_row_ref(curve->row), strdup(curve->name),
                                       .amount = curve->amount, .weight = curve->weight,
                                       .score = curve->score };
        if (!bare.name || !dps_array_push(&chart->runners_up, bare)) {
            dps_plot_curve_free(&bare);
            return false;
        }
    }
    dps_array_sort(&chart->runners_up, by_score);
    keep_first(&chart->runners_up, DPS_CHART_CURVES - chart->n_by_score);
    keep_first(&chart->curves, DPS_CHART_CURVES);
    return true;
}

static void write_note(struct dps_chart *chart)
{
    struct dps_buf note = { 0 };
    if (chart->n_active > chart->curves.n) {
        dps_buf_printf(&note, "Top %zu of %s", chart->curves.n,
                       dps_human_exact(chart->n_active).text);
        if (chart->n_by_score < chart->curves.n)
            dps_buf_printf(&note, ", the last %d by peak", N_BY_PEAK);
        dps_buf_puts(&note, ". ");
    }
    if (chart->n_rows > chart->n_active)
        dps_buf_printf(&note, "%s more stayed at zero. ",
                       dps_human_exact(chart->n_rows - chart->n_active).text);
    if (chart->is_estimate)
        dps_buf_puts(&note, "Estimated: counted for a part of the time. ");
    snprintf(chart->note, sizeof chart->note, "%.*s", (int)note.len - 1, dps_buf_str(&note));
    dps_buf_free(&note);
}

static bool set_title(struct dps_chart *chart, const char *what)
{
    char *title;
    if (asprintf(&title, "%s%s: %s", chart->event ?: dps_table_title(chart->table),
                 dps_table_is_host_wide(chart->table) ? " " DPS_HOST_WIDE_NOTE : "", what) < 0)
        return false;
    free(chart->title);
    chart->title = title;
    return true;
}

/* A level tells something if it is no mere setting, and if it moved in some row. */
static bool tells_nothing(const struct dps_chart *chart)
{
    if (chart->measure.shape != DPS_SHAPE_LEVEL)
        return false;
    if (chart->measure.metric->role == DPS_METRIC_BACKGROUND)
        return true;
    DPS_EACH (curve, &chart->curves) {
        DPS_EACH (point, &curve->line.points) {
            if (point->weight > 0 && point->low < curve->line.peak)
                return false;
        }
    }
    return true;
}

bool dps_chart_finish(struct dps_chart *chart)
{
    if (!name_curves(chart) || !choose(chart))
        return false;
    write_note(chart);
    if (chart->measure.is_routine &&
        (chart->table->n_labels || chart->measure.metric->role == DPS_METRIC_BACKGROUND))
        chart->measure.is_minor |= tells_nothing(chart);
    return set_title(chart, chart->measure.name);
}

bool dps_chart_join(struct dps_chart *chart, struct dps_chart *other)
{
    if (chart->table != other->table || chart->table->n_labels ||
        chart->measure.shape != other->measure.shape ||
        chart->measure.is_minor != other->measure.is_minor ||
        strcmp(chart->measure.unit, other->measure.unit) != 0 ||
        chart->curves.n + other->curves.n > DPS_CHART_CURVES ||
        !dps_array_reserve(&chart->curves, DPS_CHART_CURVES))
        return false;
    DPS_EACH (curve, &other->curves)
        chart->curves.at[chart->curves.n++] = *curve;
    other->curves.n = 0;
    chart->n_by_score = chart->curves.n;

    struct dps_buf names = { 0 };
    DPS_EACH (curve, &chart->curves)
        dps_buf_printf(&names, "%s%s", names.len ? ", " : "", curve->name);
    set_title(chart, dps_buf_str(&names));
    dps_buf_free(&names);
    return true;
}

void dps_chart_free(struct dps_chart *chart)
{
    keep_first(&chart->curves, 0);
    keep_first(&chart->runners_up, 0);
    dps_array_free(&chart->curves);
    dps_array_free(&chart->runners_up);
    free(chart->event);
    free(chart->title);
}
