/* The summary's tables of functions, between its opening and its notes. */
#include "view/profile/page.h"

#define HEAD_CALLED 6
#define HEAD_SAMPLED 4

static struct dps_human share_of(const struct dps_summary_page *page, uint64_t n_stacks)
{
    return dps_human_share((double)n_stacks / (double)page->profile->functions.n_stacks);
}

static void put_cell(struct dps_summary_page *page, const char *text)
{
    dps_text_fit(page->out, text, DPS_MAX(DPS_SUMMARY_CELL, dps_text_width(text)), DPS_RIGHT);
    dps_buf_putc(page->out, ' ');
}

/* The name comes last, as it may be of any length. */
static void end_row(struct dps_summary_page *page, const char *name, int n_cells)
{
    dps_buf_putc(page->out, ' ');
    dps_summary_put_cut(
        page, name, DPS_MAX(page->width - 2 - n_cells * (DPS_SUMMARY_CELL + 1), DPS_SUMMARY_CELL));
    dps_text_end_line(page->out);
}

static void put_headings(struct dps_summary_page *page, const char *const *headings, int n)
{
    dps_text_style(page->out, DPS_HEADING);
    for (int i = 0; i < n; i++)
        put_cell(page, headings[i]);
    end_row(page, "FUNCTION", n);
}

static void put_title(struct dps_summary_page *page, const char *title, const char *name)
{
    dps_buf_printf(page->out, "\n%s", title);
    dps_text_put(page->out, name);
    dps_text_end_line(page->out);
}

static void put_rest(struct dps_summary_page *page, size_t n, size_t n_shown)
{
    if (n <= n_shown)
        return;
    dps_text_style(page->out, DPS_DIM);
    dps_buf_printf(page->out, "%*s and %s more", DPS_SUMMARY_CELL + 1, "",
                   dps_human_exact(n - n_shown).text);
    dps_text_end_line(page->out);
}

static void put_times(struct dps_summary_page *page, const struct dps_function *function)
{
    put_cell(page, dps_human_exact(function->n_calls).text);
    put_cell(page, dps_summary_time(page, function, function->total_ns).text);
}

static void put_called_head(struct dps_summary_page *page)
{
    const struct dps_profile *profile = page->profile;
    const struct dps_counted_object *interface =
        profile->n_busy_interfaces ? profile->interfaces.list.at : NULL;
    put_title(page, interface ? "Calls, and meanwhile on " : "Calls",
              interface ? interface->name : "");
    int n_cells = interface ? 4 : 3;
    put_headings(page, (const char *[]){ "CALLS", "TOTAL", interface ? "RX" : "SELF", "TX" },
                 n_cells);
    for (size_t i = 0; i < DPS_MIN(profile->called.n, HEAD_CALLED); i++) {
        const struct dps_function *function = profile->called.at[i];
        put_times(page, function);
        if (!interface)
            put_cell(page, dps_summary_time(page, function, function->self_ns).text);
        for (size_t j = DPS_RX_BYTES; interface && j <= DPS_TX_BYTES; j++)
            put_cell(page, dps_summary_amount(page, function, interface, j).text);
        end_row(page, function->name, n_cells);
    }
    put_rest(page, profile->called.n, HEAD_CALLED);
}

static void put_called(struct dps_summary_page *page)
{
    static const char *const headings[] = { "CALLS", "TOTAL", "SELF", "MEAN", "MAX", "NO END" };
    put_title(page, "Calls, by wall time", "");
    put_headings(page, headings, DPS_COUNT(headings));
    DPS_EACH (item, &page->profile->called) {
        const struct dps_function *function = *item;
        uint64_t n_seen = function->n_calls - dps_function_unseen(function);
        put_times(page, function);
        put_cell(page, dps_summary_time(page, function, function->self_ns).text);
        put_cell(page,
                 n_seen ? dps_human_ns((double)function->seen_ns / (double)n_seen).text : "-");
        put_cell(page, n_seen ? dps_human_ns((double)function->longest_ns).text : "-");
        put_cell(page, dps_human_exact(function->n_calls - n_seen).text);
        end_row(page, function->name, DPS_COUNT(headings));
    }
}

/* Drops and errors get columns only where there were some. */
static void put_meanwhile(struct dps_summary_page *page, const struct dps_counted_object *subject)
{
    static const char *const nic_headings[DPS_NIC_METERS] = {
        "RX", "TX", "RX PKT", "TX PKT", "RX DROPS", "TX DROPS", "RX ERRORS", "TX ERRORS",
    };
    const char *headings[DPS_NIC_METERS];
    size_t shown[DPS_NIC_METERS];
    int n = 0;
    for (size_t i = 0; i < subject->n_meters; i++) {
        headings[n] = subject->n_meters > 1 ? nic_headings[i] : "COUNT";
        shown[n] = i;
        n += i <= DPS_TX_PACKETS || subject->meters[i].rises.n;
    }
    put_title(page, subject->n_meters > 1 ? "Meanwhile on " : "Meanwhile, ", subject->name);
    put_headings(page, headings, n);
    DPS_EACH (function, &page->profile->called) {
        for (int i = 0; i < n; i++)
            put_cell(page, dps_summary_amount(page, *function, subject, shown[i]).text);
        end_row(page, (*function)->name, n);
    }
}

static void put_sampled(struct dps_summary_page *page, size_t limit)
{
    const dps_ranking *sampled = &page->profile->sampled;
    put_title(page, "Stacks, sampled by CPU time", "");
    put_headings(page, (const char *[]){ "SELF", "TOTAL" }, 2);
    for (size_t i = 0; i < DPS_MIN(sampled->n, limit); i++) {
        put_cell(page, share_of(page, sampled->at[i]->n_own_stacks).text);
        put_cell(page, share_of(page, sampled->at[i]->n_stacks).text);
        end_row(page, sampled->at[i]->name, 2);
    }
    put_rest(page, sampled->n, limit);
}

void dps_profile_put_head(struct dps_buf *out, const struct dps_profile *profile, int width)
{
    struct dps_summary_page page = { out, profile, width };
    dps_summary_put_opening(&page);
    if (profile->called.n)
        put_called_head(&page);
    size_t n_hot = 0;
    while (n_hot < DPS_MIN(profile->sampled.n, HEAD_SAMPLED) &&
           profile->sampled.at[n_hot]->n_own_stacks)
        n_hot++;
    if (n_hot)
        put_sampled(&page, n_hot);
    dps_summary_put_notes(&page);
}

void dps_profile_put_text(struct dps_buf *out, const struct dps_profile *profile)
{
    struct dps_summary_page page = { out, profile };
    dps_summary_put_opening(&page);
    if (profile->called.n) {
        put_called(&page);
        for (size_t i = 0; i < profile->n_busy_interfaces; i++)
            put_meanwhile(&page, &profile->interfaces.list.at[i]);
        DPS_EACH (event, &profile->events.list)
            put_meanwhile(&page, event);
    }
    if (profile->sampled.n)
        put_sampled(&page, SIZE_MAX);
    dps_summary_put_notes(&page);
}
