/* What the parts of the summary's text share: the opening, the tables and the notes. */
#pragma once

#include "analysis/profile/summary.h"
#include "render/text.h"
#include "render/units.h"

/* The width of a figure in a table, and the least to which a name is cut. */
#define DPS_SUMMARY_CELL 11

struct dps_summary_page {
    struct dps_buf *out;
    const struct dps_profile *profile;
    int width; /* 0 for the whole summary, in which nothing is cut. */
    bool has_estimate, has_bound, has_reset, has_tail_call; /* Signs that need a note. */
};

struct dps_human dps_summary_quantity(double value, bool are_bytes);

/* These put a sign before a figure that is not exact, and remember it for the notes.  'index' is
 * that of a meter of 'subject'. */
struct dps_human dps_summary_amount(struct dps_summary_page *page,
                                    const struct dps_function *function,
                                    const struct dps_counted_object *subject, size_t index);
struct dps_human dps_summary_time(struct dps_summary_page *page,
                                  const struct dps_function *function, int64_t ns);

/* Only a head cuts 'text' to 'room' columns. */
void dps_summary_put_cut(struct dps_summary_page *page, const char *text, int room);

void dps_summary_put_opening(struct dps_summary_page *page);

/* Comes last, as it explains the signs that were used. */
void dps_summary_put_notes(struct dps_summary_page *page);
