/* Cookies, and in each its flows by table, all in the order in which they first appear. */
#include <stdio.h>

#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/view/outline.h"

static void paint_cookie(struct dps_painter *painter, const struct dps_outline *outline,
                         const struct dps_outline_row *row)
{
    char text[40];
    snprintf(text, sizeof text, "** Cookie 0x%llx **", (unsigned long long)row->detail);
    struct dps_ink ink =
        row->detail ? dps_pen_ink_of_id(&painter->pen, row->detail) : (struct dps_ink){ 0 };
    ink.bold = true;
    dps_pen_write(&painter->pen, ink, dps_slice_of(text));
}

static void paint_table(struct dps_painter *painter, const struct dps_outline *outline,
                        const struct dps_outline_row *row)
{
    struct dps_table_digits digits;
    dps_paint_plain(painter, DPS_SLICE("* Table "));
    dps_paint_plain(painter, dps_dump_table_name(outline->dump, (uint32_t)row->detail, &digits));
    dps_paint_plain(painter, DPS_SLICE(" * "));
}

static int add_cookie(struct dps_outline *outline, const struct dps_flow_group *cookie,
                      struct dps_error *err)
{
    struct dps_groups tables;
    int rc = dps_groups_make(&tables, cookie->flows, cookie->n_flows, dps_key_table, NULL, err);
    DPS_OUTLINE_ADD(outline, paint_cookie, .detail = cookie->flows[0]->cookie, .depth = 1);
    if (cookie->flows[0]->cookie)
        dps_outline_add_owners(outline, 2, cookie->flows, 1);
    dps_outline_add_text(outline, 2, "Tables", false);
    for (size_t i = 0; !rc && i < tables.list.n; i++) {
        const struct dps_flow_group *table = &tables.list.at[i];
        DPS_OUTLINE_ADD(outline, paint_table, .detail = table->flows[0]->table, .depth = 3);
        dps_outline_add_flows(outline, 4, table->flows, table->n_flows);
    }
    dps_groups_free(&tables);
    return rc;
}

static int write_dump(struct dps_outline *outline, struct dps_output *out, struct dps_error *err)
{
    const dps_flow_list *flows = &outline->dump->selected;
    struct dps_groups cookies;
    int rc = dps_groups_make(&cookies, flows->at, flows->n, dps_key_cookie, NULL, err);
    dps_outline_put_heading(outline, DPS_SLICE(""), out);
    dps_outline_add_title(outline, "Ofproto Cookie Tree");
    for (size_t i = 0; !rc && i < cookies.list.n; i++)
        rc = dps_outline_drain(outline, out, err) ?: add_cookie(outline, &cookies.list.at[i], err);
    dps_groups_free(&cookies);
    return rc ?: dps_outline_write(outline, out, err);
}

int dps_write_flow_cookies(const struct dps_flow_view *view, struct dps_output *out,
                           struct dps_error *err)
{
    return dps_outline_each(view, write_dump, out, err);
}
