/* The view "diff" as JSON. */
#include <math.h>

#include "ovs/flow/analysis/diff.h"
#include "ovs/flow/view/json_totals.h"
#include "ovs/flow/view/view.h"
#include "render/json.h"

/* Writes the differences of one bridge. */
struct diff_writer {
    const struct dps_flow_view *view;
    size_t index; /* Of the bridge's older dump, in the view. */
    struct dps_diff diff;
    struct dps_buf *buf;
};

enum list {
    ADDED,
    REMOVED,
    CHANGED,
    MOVED,
    N_LISTS
};

static const struct dps_owners *owners_of(const struct diff_writer *writer,
                                          const struct dps_flow *flow)
{
    const struct dps_dump *pair = &writer->view->dumps[writer->index];
    return dps_owners_of(writer->view, &pair[!dps_dump_holds(pair, flow)]);
}

static void put_flow(const struct diff_writer *writer, const struct dps_flow *flow)
{
    dps_json_flow(writer->buf, flow, owners_of(writer, flow));
}

static void put_pair(const struct diff_writer *writer, struct dps_flow_pair pair)
{
    dps_json_flow_object(writer->buf, "before", pair.old, owners_of(writer, pair.old));
    dps_json_flow_object(writer->buf, "after", pair.new, owners_of(writer, pair.new));
}

static void put_moved(const struct diff_writer *writer, const struct dps_movement *moved)
{
    struct dps_buf *buf = writer->buf;
    put_pair(writer, moved->flows);
    dps_json_sum(buf, "packets", moved->packets, moved->has_packets);
    dps_json_sum(buf, "bytes", moved->bytes, moved->has_bytes);
    dps_json_double(buf, "packets_per_second",
                    moved->has_packets ? (double)moved->packets / moved->seconds : NAN);
    dps_json_double(buf, "bytes_per_second",
                    moved->has_bytes ? (double)moved->bytes / moved->seconds : NAN);
}

static void put_entry(const struct diff_writer *writer, enum list list, size_t index)
{
    const struct dps_diff *diff = &writer->diff;
    const char *label = dps_view_label(writer->view, writer->index);
    dps_json_open(writer->buf, NULL, '{');
    if (label)
        dps_json_string(writer->buf, "bridge", label);
    if (list == MOVED)
        put_moved(writer, &diff->moved.at[index]);
    else if (list == CHANGED)
        put_pair(writer, diff->changed.at[index]);
    else
        put_flow(writer, (list == ADDED ? &diff->added : &diff->removed)->at[index]);
    dps_json_close(writer->buf, '}');
}

static int put_list(const struct diff_writer *writers, size_t n_writers, enum list list,
                    struct dps_output *out, struct dps_error *err)
{
    static const char *const keys[N_LISTS] = { "added", "removed", "changed", "moved" };
    int rc = 0;
    dps_json_open(&out->buf, keys[list], '[');
    for (const struct diff_writer *writer = writers; writer < writers + n_writers; writer++) {
        const struct dps_diff *diff = &writer->diff;
        const size_t sizes[N_LISTS] = { diff->added.n, diff->removed.n, diff->changed.n,
                                        diff->moved.n };
        for (size_t i = 0; !rc && i < sizes[list]; i++) {
            dps_json_next_line(&out->buf);
            rc = dps_output_drain(out, err);
            put_entry(writer, list, i);
        }
    }
    dps_json_close(&out->buf, ']');
    return rc;
}

int dps_write_flow_diff_json(const struct dps_flow_view *view, struct dps_output *out,
                             struct dps_error *err)
{
    size_t n_writers = view->n_dumps / 2;
    struct diff_writer *writers = calloc(n_writers, sizeof *writers);
    if (!writers)
        return dps_no_memory(err);
    int rc = 0;
    for (size_t i = 0; !rc && i < n_writers; i++) {
        const struct dps_dump *pair = &view->dumps[2 * i];
        writers[i] = (struct diff_writer){ view, 2 * i, .buf = &out->buf };
        rc = dps_diff_make(&writers[i].diff, &pair[0], &pair[1], view->ignore_cookie, err);
    }
    if (!rc)
        dps_json_open_view(&out->buf, view);
    for (enum list list = 0; !rc && list < N_LISTS; list++)
        rc = put_list(writers, n_writers, list, out, err);
    if (!rc)
        dps_buf_puts(&out->buf, "}\n");
    for (size_t i = 0; i < n_writers; i++)
        dps_diff_free(&writers[i].diff);
    free(writers);
    return rc;
}
