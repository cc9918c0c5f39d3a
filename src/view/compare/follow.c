#include "view/compare/follow.h"

#include <math.h>

#include "analysis/follow/words.h"
#include "render/json.h"
#include "render/table_printer.h"
#include "render/wrap.h"
#include "view/paths/print.h"

#define MAX_HEADLINES 3
#define LINES_OF_PATH 3

/* Beside a hop that gained milliseconds, one that gained microseconds is no news. */
#define MIN_SHARE_OF_WORST 0.1

/* A hop that both runs have timed. */
struct compared_hop {
    const struct dps_series *quantiles[DPS_N_QUANTILES];
    const struct dps_compared_values *values;
    double gained_ns; /* The most by which a quantile has changed; negative if that fell. */
    double moved_ns;  /* The most by which one differs, whether or not that is a change. */
};

struct follow_comparison {
    const struct dps_comparison *comparison;
    DPS_ARRAY(struct compared_hop) hops;
    struct dps_buf *out;
    struct dps_buf words;
    size_t max_rows;
};

static const struct dps_paths *paths_in(const struct dps_comparison *comparison, enum dps_side side)
{
    return &comparison->runs[side].routes.paths;
}

static int compare_hops(const void *a, const void *b)
{
    const struct compared_hop *left = a, *right = b;
    return DPS_COMPARE(fmax(right->gained_ns, 0), fmax(left->gained_ns, 0))
               ?: DPS_COMPARE(left->gained_ns, right->gained_ns)
               ?: DPS_COMPARE(right->moved_ns, left->moved_ns)
               ?: DPS_COMPARE(left->values, right->values);
}

static void list_hops(struct follow_comparison *follow)
{
    const struct dps_pairing *pairing = &follow->comparison->pairing;
    DPS_EACH (values, &pairing->values) {
        if (pairing->series.at[values->series[0]].topic != DPS_TOPIC_HOP ||
            !values->sides[DPS_BEFORE].count || !values->sides[DPS_AFTER].count)
            continue;
        struct compared_hop hop = { .values = values };
        for (int i = 0; i < DPS_N_QUANTILES; i++) {
            hop.quantiles[i] = &pairing->series.at[values->series[i]];
            double difference = dps_series_difference(hop.quantiles[i]);
            hop.moved_ns = fmax(hop.moved_ns, fabs(difference));
            if (hop.quantiles[i]->verdict == DPS_CHANGED && fabs(difference) > fabs(hop.gained_ns))
                hop.gained_ns = difference;
        }
        follow->out->failed |= !dps_array_push(&follow->hops, hop);
    }
    dps_array_sort(&follow->hops, compare_hops);
}

static void put_name(struct follow_comparison *follow, const struct compared_hop *hop)
{
    const struct dps_comparison *comparison = follow->comparison;
    struct dps_slice labels = dps_series_labels(&comparison->pairing, hop->quantiles[0]);
    struct dps_path_hop named = {
        .place = { dps_compare_routes_netns(&comparison->runs[DPS_AFTER].routes,
                                            dps_labels_find(labels, "netns") ?: ""),
                   dps_labels_find(labels, "interface") ?: "" },
        .direction = dps_labels_find(labels, "direction") ?: "",
    };
    dps_path_put_hop(&follow->words, &named);
}

static void put_paragraph(struct follow_comparison *follow, enum dps_style style)
{
    dps_text_style(follow->out, style);
    dps_wrap_paragraph(follow->out, "", dps_scratch_take(&follow->words), DPS_PAGE_WIDTH, 4);
}

static void put_slower(struct follow_comparison *follow, const struct compared_hop *hop)
{
    static const char *const names[] = { [DPS_P50] = "p50", [DPS_P90] = "p90", [DPS_P99] = "p99" };
    put_name(follow, hop);
    const char *separator = " got slower: ";
    for (int i = 0; i < DPS_N_QUANTILES; i++) {
        const struct dps_series *series = hop->quantiles[i];
        bool is_implied = i == DPS_P90 && hop->quantiles[DPS_P99]->verdict == DPS_CHANGED;
        if (series->verdict != DPS_CHANGED || is_implied)
            continue;
        dps_buf_printf(&follow->words, "%s%s %s to %s", separator, names[i],
                       dps_human_ns(series->means[DPS_BEFORE]).text,
                       dps_human_ns(series->means[DPS_AFTER]).text);
        separator = ", ";
    }
    put_paragraph(follow, DPS_ALERT);
}

static void put_headlines(struct follow_comparison *follow)
{
    const struct compared_hop *hops = follow->hops.at;
    size_t n = 0, n_unjudged = 0;
    for (; n < DPS_MIN(follow->hops.n, (size_t)MAX_HEADLINES) && hops[n].gained_ns > 0 &&
           hops[n].gained_ns >= MIN_SHARE_OF_WORST * hops[0].gained_ns;
         n++)
        put_slower(follow, &hops[n]);
    DPS_EACH (hop, &follow->hops)
        n_unjudged += isnan(hop->quantiles[DPS_P50]->margin) && hop->moved_ns > 0;
    if (!follow->hops.n)
        dps_buf_puts(&follow->words, "The runs have no timed hop in common.");
    else if (n_unjudged)
        dps_buf_printf(&follow->words, "%zu of %s had too few packets to be judged.", n_unjudged,
                       dps_human_counted(follow->hops.n, "hop").text);
    else if (!n)
        dps_buf_puts(&follow->words, "No hop got slower beyond the runs' own variation.");
    if (follow->words.len)
        put_paragraph(follow, DPS_BOLD);
}

/* Each of these makes paths and counts differ that are the same. */
static void put_caveats(struct follow_comparison *follow)
{
    const struct dps_paths *before = paths_in(follow->comparison, DPS_BEFORE);
    const struct dps_paths *after = paths_in(follow->comparison, DPS_AFTER);
    if (strcmp(before->filters.at[0], after->filters.at[0]) != 0) {
        dps_buf_printf(&follow->words, "The filters differ: '%s' in BEFORE, '%s' in AFTER.",
                       before->filters.at[0], after->filters.at[0]);
        put_paragraph(follow, DPS_PLAIN);
    }
    if (before->totals[DPS_FOLLOW_UNLISTED] || after->totals[DPS_FOLLOW_UNLISTED]) {
        dps_buf_puts(&follow->words,
                     "There were too many paths to list, so some may only seem to be missing.");
        put_paragraph(follow, DPS_PLAIN);
    }
    if (dps_paths_are_sampled(before) || dps_paths_are_sampled(after)) {
        dps_buf_printf(&follow->words, "%s followed only a sample of the packets.",
                       !dps_paths_are_sampled(after)    ? "BEFORE"
                       : !dps_paths_are_sampled(before) ? "AFTER"
                                                        : "Both runs");
        put_paragraph(follow, DPS_PLAIN);
    }
}

static void put_own_paths(struct follow_comparison *follow, enum dps_side side, const char *title)
{
    const struct dps_paths *own = &follow->comparison->runs[side].routes.own;
    if (!own->list.n)
        return;
    dps_buf_putc(follow->out, '\n');
    dps_text_put_styled(follow->out, DPS_BOLD, title);
    dps_text_end_line(follow->out);
    size_t n = DPS_MIN(own->list.n, follow->max_rows ? follow->max_rows / LINES_OF_PATH : SIZE_MAX);
    for (size_t i = 0; i < n; i++)
        dps_path_put_brief(follow->out, &own->list.at[i], DPS_PAGE_WIDTH);
    if (n < own->list.n)
        dps_buf_printf(follow->out, "%s: see --all\n", dps_human_more(own->list.n - n).text);
}

static struct dps_human figure_of(const struct dps_series *series, enum dps_side side)
{
    const char *sign = series->verdict == DPS_CHANGED     ? " *"
                       : series->verdict == DPS_UNDECIDED ? " ?"
                                                          : "  ";
    return dps_human_printf("%s%s", dps_human_ns(series->means[side]).text,
                            side == DPS_AFTER ? sign : "");
}

static void put_hop_table(struct follow_comparison *follow)
{
    static const struct dps_result_column columns[] = {
        { NULL, "Hops", .width = 30, .overflow = DPS_OVERFLOW_BREAK },
        { NULL, "p50 before", dps_human_ns, .width = 11 },
        { NULL, "after  ", dps_human_ns, .width = 11 },
        { NULL, "p99 before", dps_human_ns, .width = 11 },
        { NULL, "after  ", dps_human_ns, .width = 11 },
    };
    struct dps_table_printer printer = { follow->out, .max_rows = follow->max_rows,
                                         .more_hint = ": see --all",
                                         .table = { DPS_RESULT_COLUMNS(columns) } };
    DPS_EACH (hop, &follow->hops) {
        const struct dps_series *p50 = hop->quantiles[DPS_P50], *p99 = hop->quantiles[DPS_P99];
        put_name(follow, hop);
        DPS_PRINT_ROW(&printer, { dps_scratch_take(&follow->words) },
                      { figure_of(p50, DPS_BEFORE).text },
                      { figure_of(p50, DPS_AFTER).text,
                        .style = p50->verdict == DPS_CHANGED ? DPS_BOLD : DPS_PLAIN },
                      { figure_of(p99, DPS_BEFORE).text },
                      { figure_of(p99, DPS_AFTER).text,
                        .style = p99->verdict == DPS_CHANGED ? DPS_BOLD : DPS_PLAIN });
    }
    dps_print_table_end(&printer);
}

void dps_compare_put_follow_text(struct dps_buf *out, const struct dps_comparison *comparison,
                                 size_t max_rows)
{
    struct follow_comparison follow = { comparison, .out = out, .max_rows = max_rows };
    list_hops(&follow);
    put_headlines(&follow);
    put_caveats(&follow);
    put_own_paths(&follow, DPS_AFTER, "Paths that appeared");
    put_own_paths(&follow, DPS_BEFORE, "Paths that went");
    put_hop_table(&follow);
    dps_buf_putc(out, '\n');
    dps_array_free(&follow.hops);
    dps_scratch_free(&follow.words, out);
}

void dps_compare_put_follow_json(struct dps_buf *out, const struct dps_comparison *comparison)
{
    static const char *const keys[] = { [DPS_BEFORE] = "only_before", [DPS_AFTER] = "only_after" };
    for (int side = 0; side < DPS_N_SIDES; side++) {
        dps_json_open(out, keys[side], '{');
        dps_paths_put_json(out, &comparison->runs[side].routes.own);
        dps_json_close(out, '}');
    }
}
