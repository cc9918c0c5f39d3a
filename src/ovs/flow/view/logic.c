/* Tables, and in each the groups of flows that do the same thing. */
#include "ovs/flow/analysis/logic.h"

#include <stdio.h>

#include "ovs/flow/view/outline.h"
#include "render/text.h"

#define COOKIE_WIDTH 18

static void paint_table(struct dps_painter *painter, const struct dps_outline *outline,
                        const struct dps_outline_row *row)
{
    struct dps_table_digits digits;
    struct dps_slice name = dps_dump_table_name(outline->dump, (uint32_t)row->detail, &digits);
    dps_paint_bold(painter, DPS_SLICE("** TABLE "));
    dps_paint_bold(painter, name);
    dps_paint_bold(painter, DPS_SLICE(" **"));
    struct dps_buf stages = { 0 };
    dps_put_stages(&stages, dps_owners_of(outline->view, outline->dump), name);
    dps_paint_plain(painter, dps_slice_of(dps_buf_str(&stages)));
    dps_scratch_free(&stages, painter->pen.buf);
}

static void paint_piece(void *painter, struct dps_slice piece, struct dps_flow_item *item,
                        bool whole)
{
    if (whole)
        dps_paint_item(painter, item);
    else if (item)
        dps_paint_as_key(painter, item, piece);
    else
        dps_paint_plain(painter, piece);
}

static void paint_cookie(struct dps_painter *painter, uint64_t cookie)
{
    char text[32];
    int len = snprintf(text, sizeof text, "cookie=0x%llx", (unsigned long long)cookie);
    dps_pen_write(&painter->pen, dps_pen_ink_of_id(&painter->pen, cookie), dps_slice_of(text));
    dps_buf_repeat(painter->pen.buf, " ", DPS_MAX(COOKIE_WIDTH - len, 1));
}

static void paint_group(struct dps_painter *painter, const struct dps_outline *outline,
                        const struct dps_outline_row *row)
{
    const struct dps_flow_group *group = row->object;
    const struct dps_flow *flow = group->flows[0];
    struct dps_buf *buf = painter->pen.buf;
    dps_painter_start_group(painter, group->flows, group->n_flows);
    if (outline->view->by_cookie && flow->cookie)
        paint_cookie(painter, flow->cookie);
    dps_paint_plain(painter, DPS_SLICE("priority="));
    dps_buf_put_u64(buf, flow->priority);
    dps_buf_putc(buf, ' ');
    dps_shape_match(&painter->dissector, paint_piece, painter);
    dps_paint_plain(painter, DPS_SLICE("  --->  "));
    dps_shape_actions(&painter->dissector, paint_piece, painter);
    dps_paint_plain(painter, DPS_SLICE(" ( x "));
    dps_buf_put_u64(buf, group->n_flows);
    dps_buf_puts(buf, " )");
}

static int write_dump(struct dps_outline *outline, struct dps_output *out, struct dps_error *err)
{
    const struct dps_flow_view *view = outline->view;
    struct dps_groups groups;
    int rc = dps_logic_group(&groups, &outline->dump->selected, view->by_cookie, err);
    dps_outline_put_heading(outline, DPS_SLICE(""), out);
    dps_outline_add_title(outline, "Ofproto Flows (logical)");
    for (size_t i = 0; !rc && i < groups.list.n; i++) {
        const struct dps_flow_group *group = &groups.list.at[i];
        uint32_t table = group->flows[0]->table;
        if (!i || table != group[-1].flows[0]->table) {
            rc = dps_outline_drain(outline, out, err);
            DPS_OUTLINE_ADD(outline, paint_table, .detail = table, .depth = 1);
        }
        DPS_OUTLINE_ADD(outline, paint_group, group, .depth = 2);
        dps_outline_add_owners(outline, 3, group->flows, group->n_flows);
        if (view->show_flows)
            dps_outline_add_flows(outline, 3, group->flows, group->n_flows);
    }
    rc = rc ?: dps_outline_write(outline, out, err);
    dps_groups_free(&groups);
    return rc;
}

int dps_write_flow_logic(const struct dps_flow_view *view, struct dps_output *out,
                         struct dps_error *err)
{
    return dps_outline_each(view, write_dump, out, err);
}
