/* The view "diff" as text. */
#include "ovs/flow/analysis/diff.h"

#include <math.h>
#include <stdio.h>

#include "ovs/flow/view/outline.h"
#include "render/text.h"
#include "render/units.h"

/* The row's detail is the sign that precedes the flow. */
static void paint_signed(struct dps_painter *painter, const struct dps_outline *outline,
                         const struct dps_outline_row *row)
{
    const char sign[] = { (char)row->detail, ' ' };
    dps_paint_bold(painter, DPS_BYTES_OF(sign));
    dps_paint_flow_row(painter, outline, row);
}

static void paint_increase(struct dps_painter *painter, uint64_t count, const char *unit,
                           double seconds)
{
    char text[128];
    snprintf(text, sizeof text, "+%s", dps_human_counted(count, unit).text);
    dps_paint_bold(painter, dps_slice_of(text));
    if (isnan(seconds))
        return;
    snprintf(text, sizeof text, " (%s/s)", dps_human_count((double)count / seconds).text);
    dps_paint_plain(painter, dps_slice_of(text));
}

static void paint_increases(struct dps_painter *painter, const struct dps_outline *outline,
                            const struct dps_outline_row *row)
{
    const struct dps_flow_change *change = row->object;
    if (change->has_packets)
        paint_increase(painter, change->packets, "packet", change->seconds);
    if (change->has_packets && change->has_bytes)
        dps_paint_plain(painter, DPS_SLICE(", "));
    if (change->has_bytes)
        paint_increase(painter, change->bytes, "byte", change->seconds);
    if (!change->has_packets && !change->has_bytes)
        dps_paint_plain(painter, DPS_SLICE("added anew or reset: the increase is unknown"));
}

static void add_change(struct dps_outline *outline, enum dps_diff_list list,
                       const struct dps_flow_change *change)
{
    if (list == DPS_DIFF_MOVED) {
        DPS_OUTLINE_ADD(outline, paint_increases, change, .depth = 1);
        DPS_OUTLINE_ADD(outline, dps_paint_flow_row, change->new, .depth = 1, .continues = true);
        return;
    }
    if (change->old)
        DPS_OUTLINE_ADD(outline, paint_signed, change->old, .detail = '-', .depth = 1);
    if (change->new)
        DPS_OUTLINE_ADD(outline, paint_signed, change->new, .detail = '+', .depth = 1,
                        .continues = change->old);
}

static void add_rows(struct dps_outline *outline, const struct dps_diff *diff)
{
    static const char *const titles[] = { "Added", "Removed", "Changed", "Counters moved" };
    for (enum dps_diff_list list = 0; list < DPS_N_DIFF_LISTS; list++) {
        if (diff->lists[list].n)
            dps_outline_add_title(outline, titles[list]);
        DPS_EACH (change, &diff->lists[list])
            add_change(outline, list, change);
    }
}

static void put_heading(const struct dps_outline *outline, const struct dps_dump *pair,
                        struct dps_output *out)
{
    const char *before = pair[0].label, *after = pair[1].label;
    struct dps_buf title = { 0 };
    if (before && after && strcmp(before, after) != 0)
        dps_buf_printf(&title, "%s -> %s", before, after);
    else
        dps_buf_puts(&title, after ?: before);
    if (pair[0].is_absent || pair[1].is_absent)
        dps_buf_printf(&title, " (only in %s)", dps_dump_place(&pair[pair[0].is_absent]));
    dps_outline_put_title(outline, dps_buf_slice(&title), DPS_SLICE(""), out);
    dps_scratch_free(&title, &out->buf);
}

static int write_pair(const struct dps_flow_view *view, size_t index, struct dps_output *out,
                      struct dps_error *err)
{
    const struct dps_dump *pair = &view->dumps[index];
    struct dps_diff diff;
    int rc = dps_diff_make(&diff, &pair[0], &pair[1], view->ignore_cookie, err);
    if (!rc) {
        struct dps_outline outline = { view, &pair[!pair[1].is_absent] };
        if (dps_view_label(view, index))
            put_heading(&outline, pair, out);
        dps_buf_printf(&out->buf, "%s added, %s removed, %s changed; counters moved in %s\n",
                       dps_human_exact(diff.lists[DPS_DIFF_ADDED].n).text,
                       dps_human_exact(diff.lists[DPS_DIFF_REMOVED].n).text,
                       dps_human_exact(diff.lists[DPS_DIFF_CHANGED].n).text,
                       dps_human_exact(diff.lists[DPS_DIFF_MOVED].n).text);
        if (diff.n_inferred_ports)
            dps_buf_printf(&out->buf, "Only one dump names ports; inferred the number of %s.\n",
                           dps_human_exact(diff.n_inferred_ports).text);
        if (diff.ports_differ)
            dps_buf_puts(&out->buf, "Only one dump names ports, so no flow finds its partner; "
                                    "dump both alike.\n");
        add_rows(&outline, &diff);
        rc = dps_outline_write(&outline, out, err);
        dps_outline_free(&outline);
    }
    dps_diff_free(&diff);
    return rc;
}

int dps_write_flow_diff(const struct dps_flow_view *view, struct dps_output *out,
                        struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i += 2)
        rc = write_pair(view, i, out, err);
    return rc;
}
