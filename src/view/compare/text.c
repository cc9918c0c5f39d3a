/* A comparison as text: the gates and the overall verdict, then the tables. */
#include <math.h>

#include "metric/format.h"
#include "render/table_printer.h"
#include "view/compare/follow.h"
#include "view/compare/print.h"

#define MAX_ROWS 15

struct comparison_page {
    const struct dps_comparison *comparison;
    const struct dps_pairing *pairing;
    bool all;
    bool has_hops; /* Hops and paths lead the page, so their series need not be listed. */
    struct dps_buf *buf;
    struct dps_table_printer printer;
    struct dps_buf name;
    struct dps_intern objects; /* Those that have a row in "Only in ..." already. */
};

/* Names a series as a gate would select it.  The text lasts until the next call. */
static const char *name_of(struct comparison_page *page, const struct dps_series *series)
{
    dps_buf_puts(&page->name, dps_series_metric(page->pairing, series)->name);
    struct dps_slice labels = dps_series_labels(page->pairing, series);
    char separator = '{';
    for (const char *name, *value; dps_labels_next(&labels, &name, &value); separator = ',') {
        const char *quote = strchr(value, ',') ? "\"" : "";
        dps_buf_printf(&page->name, "%c%s=%s%s%s", separator, name, quote, value, quote);
    }
    dps_buf_puts(&page->name, separator == ',' ? "}" : "");
    if (page->pairing->metrics.at[series->metric].is_host_wide)
        dps_buf_puts(&page->name, " " DPS_HOST_WIDE_NOTE);
    return dps_scratch_take(&page->name);
}

static struct dps_human value_of(const struct comparison_page *page,
                                 const struct dps_series *series, int side)
{
    const struct dps_metric *metric = dps_series_metric(page->pairing, series);
    double mean = series->means[side];
    if (!isfinite(mean))
        return (struct dps_human){ "-" };
    return strcmp(metric->unit, "%") ? dps_format_level(metric, mean) : dps_human_share(mean / 100);
}

static struct dps_human change_of(const struct dps_series *series, double margin)
{
    double percent = dps_series_percent(series, dps_series_difference(series));
    double margin_percent = dps_series_percent(series, margin);
    int decimals = fabs(percent) < 100;
    if (isinf(percent))
        return (struct dps_human){ "from zero" };
    if (percent >= 1000)
        return dps_human_printf("%s times", dps_human_count(percent / 100 + 1).text);
    if (margin_percent < 1000)
        return dps_human_printf("%+.*f%% %s%.*f", decimals, percent,
                                dps_text_unicode() ? "±" : "+-", margin_percent < 10,
                                margin_percent);
    return isnan(percent) ? (struct dps_human){ "" }
                          : dps_human_printf("%+.*f%%", decimals, percent);
}

static void put_change(struct comparison_page *page, const struct dps_series *series, double margin)
{
    dps_text_printf(page->buf, "  %s", name_of(page, series));
    if (!isnan(dps_series_difference(series)))
        dps_buf_printf(page->buf, ": %s to %s (%s)", value_of(page, series, DPS_BEFORE).text,
                       value_of(page, series, DPS_AFTER).text, change_of(series, margin).text);
    dps_text_end_line(page->buf);
}

static void put_gate(struct comparison_page *page, const struct dps_gate *gate)
{
    static const char *const results[] = { "passed     ", "UNDECIDED  ", "FAILED     " };
    dps_text_put_styled(page->buf, gate->result == DPS_GATE_PASSED ? DPS_PLAIN : DPS_ALERT,
                        results[gate->result]);
    dps_text_put_styled(page->buf, DPS_BOLD, gate->text);
    if (gate->n_series > 1)
        dps_buf_printf(page->buf, ", by the worst of %zu series", gate->n_series);
    dps_text_end_line(page->buf);
    if (gate->series)
        put_change(page, gate->series, gate->margin);
    if (*gate->reason)
        dps_text_printf(page->buf, "  %s\n", gate->reason);
}

static void put_verdict(struct comparison_page *page)
{
    const size_t *counts = page->comparison->counts;
    size_t n_judged = counts[DPS_CHANGED] + counts[DPS_SAME];
    dps_text_style(page->buf, DPS_BOLD);
    if (counts[DPS_CHANGED])
        dps_buf_printf(page->buf, "%zu of %zu series changed beyond the runs' own variation%s",
                       counts[DPS_CHANGED], n_judged,
                       counts[DPS_CHANGED] > 1 ? ", above all:" : ":");
    else if (n_judged)
        dps_buf_printf(page->buf, "No change beyond the runs' own variation in %zu series.",
                       n_judged);
    else if (counts[DPS_UNDECIDED])
        dps_buf_puts(page->buf,
                     "Nothing could be judged: the runs are too short or vary too much.");
    else
        dps_buf_puts(page->buf, counts[DPS_IDLE] ? "All that the runs share is zero in both."
                                                 : "The runs have no series in common.");
    if (!counts[DPS_CHANGED] && n_judged && counts[DPS_UNDECIDED])
        dps_buf_printf(page->buf, " %zu could not be judged.", counts[DPS_UNDECIDED]);
    dps_text_end_line(page->buf);
    DPS_EACH (series, &page->comparison->shown) {
        if (counts[DPS_CHANGED] && (*series)->verdict == DPS_CHANGED) {
            put_change(page, *series, dps_series_known_margin(*series, (*series)->margin));
            break;
        }
    }
}

static void put_run(struct comparison_page *page, const char *title,
                    const struct dps_compare_run *run)
{
    const struct dps_cost *cost = &run->cost;
    dps_text_put_styled(page->buf, DPS_DIM, title);
    dps_text_printf(page->buf, "%s: %s on %s", run->path,
                    dps_human_ns((double)(cost->span.end_ns - cost->span.start_ns)).text,
                    run->origin->host);
    if (*cost->where)
        dps_text_printf(page->buf, ", %s packets of %s",
                        dps_human_count(cost->traffic.packets).text, cost->where);
    dps_text_end_line(page->buf);
}

static void put_row(struct comparison_page *page, const struct dps_series *series)
{
    bool has_changed = series->verdict == DPS_CHANGED;
    const char *sign = series->verdict == DPS_UNDECIDED ? " ?" : "";
    struct dps_human change = change_of(series, dps_series_known_margin(series, series->margin));
    DPS_PRINT_ROW(&page->printer, { name_of(page, series) },
                  { value_of(page, series, DPS_BEFORE).text },
                  { value_of(page, series, DPS_AFTER).text },
                  { dps_human_printf("%s%s", change.text, has_changed ? " *" : sign).text,
                    .style = has_changed ? DPS_BOLD : DPS_DIM });
}

enum section {
    COSTS,
    REGIONS,
    CHANGED,
    UNDECIDED,
    ONLY_BEFORE,
    ONLY_AFTER,
    SAME,
    N_SECTIONS, /* Also for a series that is left out. */
};

static bool may_matter(const struct dps_series *series)
{
    return series->topic <= DPS_TOPIC_MAIN &&
           fabs(dps_series_percent(series, dps_series_difference(series))) >= 10;
}

static enum section section_of(const struct comparison_page *page, const struct dps_series *series)
{
    if (series->topic <= DPS_TOPIC_REGION)
        return series->topic == DPS_TOPIC_COST ? COSTS : REGIONS;
    if (!page->all && !dps_comparison_features(page->comparison, series))
        return N_SECTIONS;
    if (!page->all && page->has_hops && series->topic == DPS_TOPIC_HOP)
        return N_SECTIONS;
    bool is_asked = page->all || page->comparison->metrics.n;
    bool is_active = series->sides[DPS_BEFORE].list || series->sides[DPS_AFTER].list;
    switch (series->verdict) {
    case DPS_CHANGED:
        return CHANGED;
    case DPS_UNDECIDED:
        return is_asked || may_matter(series) ? UNDECIDED : N_SECTIONS;
    case DPS_ONLY_BEFORE:
        return is_active || page->all ? ONLY_BEFORE : N_SECTIONS;
    case DPS_ONLY_AFTER:
        return is_active || page->all ? ONLY_AFTER : N_SECTIONS;
    default:
        return is_asked ? SAME : N_SECTIONS;
    }
}

/* An object that only one run has gets a single row, rather than one for each of its metrics. */
static bool is_repeat(struct comparison_page *page, const struct dps_series *series,
                      enum section section)
{
    if (page->all || (section != ONLY_BEFORE && section != ONLY_AFTER) ||
        !dps_series_labels(page->pairing, series).len)
        return false;
    uint64_t key = (uint64_t)section << 32 | series->labels;
    size_t n_known = page->objects.keys.n;
    return dps_intern(&page->objects, DPS_BYTES_OF(key)) < n_known;
}

static int put_section(struct comparison_page *page, enum section section, struct dps_output *out,
                       struct dps_error *err)
{
    static const char *const titles[] = { "Per packet",     "Regions",
                                          "Changed",        "Could not be judged",
                                          "Only in BEFORE", "Only in AFTER",
                                          "No change" };
    const struct dps_result_column columns[] = {
        { NULL, titles[section], .width = 37, .overflow = DPS_OVERFLOW_BREAK },
        { NULL, "before", dps_human_count, .width = 11 },
        { NULL, "after", dps_human_count, .width = 11 },
        { NULL, section == ONLY_BEFORE || section == ONLY_AFTER ? "" : "change" },
    };
    page->printer.table = (struct dps_result_table){ DPS_RESULT_COLUMNS(columns) };
    int rc = 0;
    DPS_EACH (series, &page->comparison->shown) {
        if (rc || section_of(page, *series) != section || is_repeat(page, *series, section))
            continue;
        put_row(page, *series);
        rc = dps_output_drain(out, err);
    }
    dps_print_table_end(&page->printer);
    return rc;
}

static void put_legend(const struct comparison_page *page)
{
    const size_t *counts = page->comparison->counts;
    dps_buf_putc(page->buf, '\n');
    dps_text_style(page->buf, DPS_DIM);
    dps_buf_printf(page->buf, "* %zu changed; ? %zu not judged; %zu unchanged; %zu zero in both.\n",
                   counts[DPS_CHANGED], counts[DPS_UNDECIDED], counts[DPS_SAME], counts[DPS_IDLE]);
    dps_print_note(&page->printer,
                   "Counters compare by rate, time as a share of one core; margins are in points.");
    if (!page->all && counts[DPS_UNDECIDED])
        dps_print_note(&page->printer, "--all lists every series that was not judged.");
}

int dps_comparison_write_text(const struct dps_comparison *comparison, bool all,
                              struct dps_output *out, struct dps_error *err)
{
    struct comparison_page page = {
        .comparison = comparison,
        .pairing = &comparison->pairing,
        .all = all,
        .has_hops = dps_comparison_has_paths(comparison) && !comparison->metrics.n,
        .buf = &out->styled,
        .printer = { &out->styled, .max_rows = all ? 0 : MAX_ROWS, .more_hint = ": see --all" },
    };
    for (int result = DPS_GATE_FAILED; result >= DPS_GATE_PASSED; result--) {
        DPS_EACH (gate, &comparison->gates) {
            if ((int)gate->result == result)
                put_gate(&page, gate);
        }
    }
    dps_buf_puts(page.buf, comparison->gates.n ? "\n" : "");
    if (page.has_hops)
        dps_compare_put_follow_text(page.buf, comparison, page.printer.max_rows);
    put_verdict(&page);
    dps_buf_putc(page.buf, '\n');
    put_run(&page, "before  ", &comparison->runs[DPS_BEFORE]);
    put_run(&page, "after   ", &comparison->runs[DPS_AFTER]);
    int rc = 0;
    for (int section = 0; !rc && section < N_SECTIONS; section++)
        rc = put_section(&page, section, out, err);
    put_legend(&page);
    dps_scratch_free(&page.name, page.buf);
    dps_intern_free(&page.objects);
    return rc;
}
