/* The table of what a packet costs. */
#include "analysis/analysis.h"

/* Ten of /proc/stat's steps: with fewer, rounding is over a tenth of the figure. */
#define FEW_STEPS_NS (100 * DPS_MS)

static void put_item(struct dps_result_tables *results, const struct dps_cost *cost,
                     const struct dps_cost_item *item, bool is_rough)
{
    struct dps_human (*format)(double) = item->is_time ? dps_human_ns : dps_human_count;
    double total = item->line->total, each = total / cost->traffic.packets;
    const char *text = dps_result_printf(results, "%s%s", is_rough ? "~" : "", format(each).text);
    dps_result_text(results, item->what);
    dps_result_cell(results, (struct dps_result_cell){ text, each });
    dps_result_figure(results, format, total);
    dps_result_text(results, item->name);
    dps_result_number(results, is_rough);
}

static void describe(const struct dps_analyzer *analyzer, void *state,
                     struct dps_result_tables *results)
{
    static const struct dps_result_column columns[] = {
        { "what", "cost" },
        { "per_packet", "per packet", dps_human_count },
        { "total", "in all", dps_human_count },
        { "name" },
        { "estimated", NULL, dps_result_flag },
    };
    const struct dps_cost *cost = analyzer->cost;
    const struct dps_traffic *traffic = &cost->traffic;
    bool has_enough = traffic->packets >= (cost->interface ? 1 : DPS_COST_MIN_PACKETS);
    const char *title = dps_result_printf(results, "Cost per packet: %s packets of %s",
                                          dps_human_total(traffic->packets).text, cost->where);
    dps_result_begin(results, "cost_per_packet", title, columns, DPS_COUNT(columns));
    bool any_rough = false;
    DPS_EACH (item, &cost->items) {
        if (!item->line || !has_enough)
            continue;
        bool is_rough = item->is_estimate || (item->is_coarse && item->line->total < FEW_STEPS_NS);
        put_item(results, cost, item, is_rough);
        any_rough |= is_rough;
    }

    const char *note = "The times overlap, and include work that is not for these packets.";
    const struct dps_line *host = cost->items.at[DPS_COST_HOST].line;
    if (host && dps_line_total(cost->items.at[DPS_COST_PROCESS].line) > host->total)
        note = dps_result_printf(results,
                                 "%s The processes show more than the host: the kernel times them "
                                 "exactly, but as a rule only samples the host at its ticks.",
                                 note);
    if (any_rough)
        note = dps_result_printf(results, "%s ~ is rough: a few steps of 10 ms, or a scaled count.",
                                 note);
    if (traffic->others >= traffic->packets / 10)
        note = dps_result_printf(
            results, "%s Another interface had %s, perhaps the same ones: --packets-of chooses.",
            note, dps_human_total(traffic->others).text);
    dps_result_end(results, true, note);
}

const struct dps_analysis_class dps_cost_per_packet_analysis = { .describe = describe };
