/* The sentences that a summary opens with: losses, findings, how COMMAND ended, and totals. */
#include "view/profile/page.h"

#define HEAD_INTERFACES 3
#define FINDING_WIDTH 48 /* Without its name. */

static void put_losses(struct dps_buf *out, const struct dps_profile *profile)
{
    static const char *const what[DPS_N_LOSSES] = {
        [DPS_LOST_CALLS] = "entries and exits: calls are missing (instrument fewer functions)",
        [DPS_LOST_STACKS] = "stacks (lower the frequency)",
        [DPS_LOST_SAMPLES] = "counter samples",
    };
    for (size_t i = 0; i < DPS_N_LOSSES; i++) {
        if (!profile->n_lost[i])
            continue;
        dps_text_style(out, DPS_ALERT);
        dps_buf_printf(out, "Lost %s %s\n", dps_human_exact(profile->n_lost[i]).text, what[i]);
    }
}

static void begin_finding(struct dps_summary_page *page, const char *what,
                          const struct dps_function *function)
{
    dps_buf_printf(page->out, "Most %s: ", what);
    dps_text_style(page->out, DPS_BOLD);
    dps_summary_put_cut(page, function->name,
                        DPS_MAX(page->width - FINDING_WIDTH, DPS_SUMMARY_CELL));
    dps_text_style(page->out, DPS_PLAIN);
}

/* Callers have the traffic of their callees, so look for the shortest function that is known to
 * have had over half of it. */
static void put_traffic_finding(struct dps_summary_page *page)
{
    const struct dps_profile *profile = page->profile;
    const struct dps_counted_object *interface = profile->interfaces.list.at;
    const struct dps_counter_history *meters = interface->meters;
    double total = meters[DPS_RX_BYTES].total + meters[DPS_TX_BYTES].total;
    for (size_t i = profile->called.n; i-- && total > 0;) {
        const struct dps_function *function = profile->called.at[i];
        struct dps_amount rx = dps_function_amount(function, &meters[DPS_RX_BYTES]);
        struct dps_amount tx = dps_function_amount(function, &meters[DPS_TX_BYTES]);
        if (rx.least + tx.least <= total / 2)
            continue;
        begin_finding(page, "traffic", function);
        dps_buf_printf(page->out, ", with %s%s of the bytes on ",
                       rx.least + tx.least == rx.most + tx.most ? "" : "at least ",
                       dps_human_share((rx.least + tx.least) / total).text);
        dps_text_put(page->out, interface->name);
        dps_text_end_line(page->out);
        return;
    }
}

static void put_findings(struct dps_summary_page *page)
{
    const struct dps_profile *profile = page->profile;
    const struct dps_function *longest = NULL;
    DPS_EACH (function, &profile->called) {
        if (!longest || (*function)->self_ns > longest->self_ns)
            longest = *function;
    }
    if (longest) {
        begin_finding(page, "time", longest);
        dps_buf_printf(page->out, ", %s of its own in %s call%s\n",
                       dps_summary_time(page, longest, longest->self_ns).text,
                       dps_human_exact(longest->n_calls).text, dps_plural(longest->n_calls));
    }
    if (profile->n_busy_interfaces)
        put_traffic_finding(page);
    if (profile->sampled.n) {
        const struct dps_function *hottest = profile->sampled.at[0];
        uint64_t n_stacks = profile->functions.n_stacks;
        begin_finding(page, "CPU", hottest);
        dps_buf_printf(page->out, ", at the top of %s of %s stack%s\n",
                       dps_human_exact(hottest->n_own_stacks).text, dps_human_exact(n_stacks).text,
                       dps_plural(n_stacks));
    }
}

static void put_command(struct dps_summary_page *page)
{
    const struct dps_profile *profile = page->profile;
    struct dps_buf *out = page->out;
    dps_summary_put_cut(page, profile->command.n ? basename(profile->command.at[0]) : "COMMAND",
                        20);
    struct dps_human duration = dps_human_ns((double)(profile->end_ns - profile->start_ns));
    if (!profile->ended) {
        dps_buf_printf(out, " was profiled for its first %s\n", duration.text);
        return;
    }
    dps_text_style(out, profile->status ? DPS_ALERT : DPS_PLAIN);
    if (profile->signal)
        dps_buf_printf(out, " died of signal %lld after", (long long)profile->signal);
    else if (profile->status)
        dps_buf_printf(out, " exited with %lld after", (long long)profile->status);
    else
        dps_buf_puts(out, " ran for");
    dps_text_style(out, DPS_PLAIN);
    dps_buf_printf(out, " %s; CPU %s, max rss %s\n", duration.text,
                   dps_human_ns((double)profile->cpu_ns).text,
                   dps_human_bytes((double)profile->max_rss_bytes).text);
}

static void put_interface(struct dps_summary_page *page, const struct dps_counted_object *interface)
{
    const struct dps_counter_history *meters = interface->meters;
    dps_text_put(page->out, interface->name);
    for (size_t way = 0; way < 2; way++)
        dps_buf_printf(page->out, "%s %s in %s packets", way ? ", sent" : " received",
                       dps_human_bytes(meters[DPS_RX_BYTES + way].total).text,
                       dps_summary_quantity(meters[DPS_RX_PACKETS + way].total, false).text);
    dps_text_style(page->out, DPS_ALERT);
    for (size_t i = DPS_TX_PACKETS + 1; i < DPS_NIC_METERS; i++) {
        if (meters[i].total > 0)
            dps_buf_printf(page->out, ", %s %s", dps_nic_meters[i] + strlen("nic."),
                           dps_summary_quantity(meters[i].total, false).text);
    }
    if (meters[DPS_RX_BYTES].n_resets || meters[DPS_TX_BYTES].n_resets)
        dps_buf_puts(page->out, ", and more around a reset");
    dps_text_end_line(page->out);
}

static void put_totals(struct dps_summary_page *page)
{
    const struct dps_profile *profile = page->profile;
    size_t n_shown = 0;
    DPS_EACH (interface, &profile->interfaces.list) {
        if (dps_counted_object_moved(interface) && (!page->width || n_shown++ < HEAD_INTERFACES))
            put_interface(page, interface);
    }
    size_t n_watched = profile->interfaces.list.n;
    if (n_watched == 1 && !profile->n_busy_interfaces)
        dps_summary_put_cut(page, profile->interfaces.list.at->name, page->width);
    else if (n_watched && !profile->n_busy_interfaces)
        dps_buf_printf(page->out, "The %zu interfaces", n_watched);
    if (n_watched && !profile->n_busy_interfaces)
        dps_buf_puts(page->out, " had no traffic\n");

    DPS_EACH (event, &profile->events.list) {
        dps_text_put(page->out, event->name);
        if (!event->meters->ran)
            dps_buf_puts(page->out, " was never counted\n");
        else
            dps_buf_printf(page->out, " counted %s%s%s\n",
                           dps_summary_quantity(event->meters->total, false).text,
                           event->meters->scaled ? " (multiplexed, and scaled)" : "",
                           event->meters->n_resets ? ", and more around a reset" : "");
    }
}

void dps_summary_put_opening(struct dps_summary_page *page)
{
    put_losses(page->out, page->profile);
    put_findings(page);
    put_command(page);
    put_totals(page);
}
