/* The view "diff" as JSON. */
#include <math.h>

#include "ovs/flow/analysis/diff.h"
#include "ovs/flow/view/json_totals.h"
#include "ovs/flow/view/view.h"
#include "render/json.h"

/* 'pair' is the bridge's older dump, which its newer one follows. */
static void put_change(struct dps_buf *buf, const struct dps_flow_view *view,
                       const struct dps_dump *pair, enum dps_diff_list list,
                       const struct dps_flow_change *change)
{
    if (list == DPS_DIFF_ADDED) {
        dps_json_flow(buf, change->new, dps_owners_of(view, &pair[1]));
    } else if (list == DPS_DIFF_REMOVED) {
        dps_json_flow(buf, change->old, dps_owners_of(view, &pair[0]));
    } else {
        dps_json_flow_object(buf, "before", change->old, dps_owners_of(view, &pair[0]));
        dps_json_flow_object(buf, "after", change->new, dps_owners_of(view, &pair[1]));
    }
    if (list == DPS_DIFF_MOVED) {
        dps_json_sum(buf, "packets", change->packets, change->has_packets);
        dps_json_sum(buf, "bytes", change->bytes, change->has_bytes);
        dps_json_double(buf, "packets_per_second",
                        change->has_packets ? (double)change->packets / change->seconds : NAN);
        dps_json_double(buf, "bytes_per_second",
                        change->has_bytes ? (double)change->bytes / change->seconds : NAN);
    }
    dps_json_close(buf, '}');
}

/* 'diffs' has one for each bridge. */
static int put_list(const struct dps_flow_view *view, const struct dps_diff *diffs,
                    enum dps_diff_list list, struct dps_output *out, struct dps_error *err)
{
    static const char *const keys[] = { "added", "removed", "changed", "moved" };
    int rc = 0;
    dps_json_open(&out->buf, keys[list], '[');
    for (size_t k = 0; k < view->n_dumps / 2; k++) {
        for (size_t i = 0; !rc && i < diffs[k].lists[list].n; i++) {
            rc = dps_json_open_entry(out, dps_view_label(view, 2 * k), err);
            put_change(&out->buf, view, &view->dumps[2 * k], list, &diffs[k].lists[list].at[i]);
        }
    }
    dps_json_close(&out->buf, ']');
    return rc;
}

int dps_write_flow_diff_json(const struct dps_flow_view *view, struct dps_output *out,
                             struct dps_error *err)
{
    size_t n_bridges = view->n_dumps / 2;
    struct dps_diff *diffs = calloc(n_bridges, sizeof *diffs);
    if (!diffs)
        return dps_no_memory(err);
    int rc = 0;
    for (size_t i = 0; !rc && i < n_bridges; i++) {
        const struct dps_dump *pair = &view->dumps[2 * i];
        rc = dps_diff_make(&diffs[i], &pair[0], &pair[1], view->ignore_cookie, err);
    }
    dps_json_open_view(&out->buf, view);
    for (enum dps_diff_list list = 0; !rc && list < DPS_N_DIFF_LISTS; list++)
        rc = put_list(view, diffs, list, out, err);
    dps_buf_puts(&out->buf, "}\n");
    for (size_t i = 0; i < n_bridges; i++)
        dps_diff_free(&diffs[i]);
    free(diffs);
    return rc;
}
