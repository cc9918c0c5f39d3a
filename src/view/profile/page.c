/* Figures with a sign for how far they can be trusted, and the notes that explain those signs. */
#include "view/profile/page.h"

#include <math.h>
#include <stdio.h>

static struct dps_human marked(const char *mark, struct dps_human figure)
{
    struct dps_human result;
    snprintf(result.text, sizeof result.text, "%s%.36s", mark, figure.text);
    return result;
}

struct dps_human dps_summary_quantity(double value, bool are_bytes)
{
    if (are_bytes)
        return dps_human_bytes(value);
    return value < 1e6 ? dps_human_exact((uint64_t)(value + 0.5)) : dps_human_count(value);
}

struct dps_human dps_summary_amount(struct dps_summary_page *page,
                                    const struct dps_function *function,
                                    const struct dps_counted_object *subject, size_t index)
{
    const struct dps_counter_history *meter = &subject->meters[index];
    bool are_bytes = subject->n_meters > 1 && index <= DPS_TX_BYTES;
    struct dps_amount amount = dps_function_amount(function, meter);
    if (isnan(amount.most)) {
        page->has_reset = true;
        return (struct dps_human){ "?" };
    }
    if (isnan(amount.estimate)) {
        page->has_bound = true;
        return marked("<=", dps_summary_quantity(amount.most, are_bytes));
    }
    bool is_exact = amount.least == amount.most && !meter->scaled;
    page->has_estimate |= !is_exact;
    return marked(is_exact ? "" : "~", dps_summary_quantity(amount.estimate, are_bytes));
}

/* A call whose end was not seen counts until we learnt of that, and a tail call until its jump. */
struct dps_human dps_summary_time(struct dps_summary_page *page,
                                  const struct dps_function *function, int64_t ns)
{
    struct dps_human time = marked(function->n_tail_calls ? "+" : "", dps_human_ns((double)ns));
    page->has_tail_call |= function->n_tail_calls > 0;
    return marked(dps_function_unseen(function) ? "*" : "", time);
}

void dps_summary_put_cut(struct dps_summary_page *page, const char *text, int room)
{
    if (page->width && dps_text_width(text) > room)
        dps_text_fit(page->out, text, room, DPS_LEFT);
    else
        dps_text_put(page->out, text);
}

static void put_unseen(struct dps_buf *out, const struct dps_profile *profile)
{
    bool any = false;
    for (size_t i = 0; i < DPS_N_UNSEEN; i++) {
        uint64_t n = 0;
        DPS_EACH (function, &profile->called)
            n += (*function)->n_unseen[i];
        if (n)
            dps_buf_printf(out, "%s%s %s",
                           any ? ", " : "* may be too long: calls with no end seen, ",
                           dps_human_exact(n).text, dps_unseen_names[i]);
        any |= n > 0;
    }
    dps_buf_puts(out, any ? "\n" : "");
}

void dps_summary_put_notes(struct dps_summary_page *page)
{
    const struct dps_profile *profile = page->profile;
    struct dps_buf notes = { 0 };
    if (page->has_estimate)
        dps_buf_printf(&notes, "~ is apportioned, from readings %s apart\n",
                       dps_human_ns((double)profile->interval_ns).text);
    if (page->has_bound)
        dps_buf_printf(&notes,
                       "<= is a bound: readings %s apart (-i) are too coarse for these calls\n",
                       dps_human_ns((double)profile->interval_ns).text);
    if (page->has_reset)
        dps_buf_puts(&notes, "? is unknown: the counter was reset meanwhile, or never ran\n");
    if (page->has_tail_call)
        dps_buf_puts(&notes, "+ leaves out the function that it jumped to in a tail call\n");
    put_unseen(&notes, profile);
    if (!page->width && profile->n_missed_ticks)
        dps_buf_printf(&notes, "Readings that came too late and were skipped: %s\n",
                       dps_human_exact(profile->n_missed_ticks).text);
    for (size_t i = 0; !page->width && i < profile->warnings.n; i++) {
        dps_buf_puts(&notes, "Warning: ");
        dps_text_put(&notes, profile->warnings.at[i]);
        dps_text_end_line(&notes);
    }
    dps_buf_puts(page->out, notes.len ? "\n" : "");
    dps_buf_append(page->out, &notes);
    dps_buf_free(&notes);
}
