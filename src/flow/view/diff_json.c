/* What differs between two dumps, for programs. */
#include <math.h>

#include "base/json.h"
#include "flow/analysis/diff.h"
#include "flow/view/view.h"

typedef void entry_writer(struct dps_buf *buf, const struct dps_diff *diff, size_t index);

static void put_count(struct dps_buf *buf, const char *key, uint64_t count, bool known)
{
    if (known)
        dps_json_u64(buf, key, count);
    else
        dps_json_null(buf, key);
}

static void put_flow(struct dps_buf *buf, const char *key, const struct dps_flow *flow)
{
    dps_json_open(buf, key, '{');
    dps_json_u64(buf, "line", flow->line);
    put_count(buf, "packets", flow->packets, flow->has_packets);
    put_count(buf, "bytes", flow->bytes, flow->has_bytes);
    dps_json_slice(buf, "flow", dps_flow_text(flow));
    dps_json_close(buf, '}');
}

static void open_pair(struct dps_buf *buf, struct dps_flow_pair pair)
{
    dps_json_open(buf, NULL, '{');
    put_flow(buf, "old", pair.old);
    put_flow(buf, "new", pair.new);
}

static void put_added(struct dps_buf *buf, const struct dps_diff *diff, size_t index)
{
    put_flow(buf, NULL, diff->added.at[index]);
}

static void put_removed(struct dps_buf *buf, const struct dps_diff *diff, size_t index)
{
    put_flow(buf, NULL, diff->removed.at[index]);
}

static void put_changed(struct dps_buf *buf, const struct dps_diff *diff, size_t index)
{
    open_pair(buf, diff->changed.at[index]);
    dps_json_close(buf, '}');
}

static void put_moved(struct dps_buf *buf, const struct dps_diff *diff, size_t index)
{
    const struct dps_movement *moved = &diff->moved.at[index];
    open_pair(buf, moved->flows);
    put_count(buf, "packets", moved->packets, moved->has_packets);
    put_count(buf, "bytes", moved->bytes, moved->has_bytes);
    dps_json_double(buf, "packets_per_second",
                    moved->has_packets ? (double)moved->packets / moved->seconds : NAN);
    dps_json_double(buf, "bytes_per_second",
                    moved->has_bytes ? (double)moved->bytes / moved->seconds : NAN);
    dps_json_close(buf, '}');
}

static int put_list(struct dps_output *out, const char *key, const struct dps_diff *diff,
                    size_t n_entries, entry_writer *put, struct dps_error *err)
{
    dps_json_open(&out->buf, key, '[');
    for (size_t i = 0; i < n_entries; i++) {
        dps_json_next_line(&out->buf);
        int rc = dps_output_drain(out, err);
        if (rc)
            return rc;
        put(&out->buf, diff, i);
    }
    dps_json_close(&out->buf, ']');
    return 0;
}

int dps_write_flow_diff_json(const struct dps_flow_view *view, struct dps_output *out,
                             struct dps_error *err)
{
    struct dps_diff diff;
    int rc = dps_diff_make(&diff, &view->dumps[0], &view->dumps[1], view->ignore_cookie, err);
    if (!rc)
        dps_json_open(&out->buf, NULL, '{');
    rc = rc ?: put_list(out, "added", &diff, diff.added.n, put_added, err);
    rc = rc ?: put_list(out, "removed", &diff, diff.removed.n, put_removed, err);
    rc = rc ?: put_list(out, "changed", &diff, diff.changed.n, put_changed, err);
    rc = rc ?: put_list(out, "moved", &diff, diff.moved.n, put_moved, err);
    if (!rc)
        dps_buf_puts(&out->buf, "}\n");
    dps_diff_free(&diff);
    return rc;
}
