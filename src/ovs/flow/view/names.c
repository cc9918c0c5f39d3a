#include "ovs/flow/view/names.h"

static void paint_text(struct dps_painter *painter, const char *text)
{
    dps_paint_plain(painter, dps_slice_of(text));
}

void dps_paint_stages(struct dps_painter *painter, const struct dps_outline *outline,
                      uint32_t table)
{
    struct dps_table_digits digits;
    struct dps_buf text = { 0 };
    dps_put_stages(&text, dps_owners_of(outline->view, outline->dump),
                   dps_dump_table_name(outline->dump, table, &digits));
    paint_text(painter, dps_buf_str(&text));
    painter->pen.buf->failed |= text.failed;
    dps_buf_free(&text);
}

void dps_paint_names(struct dps_painter *painter, const struct dps_outline *outline)
{
    const struct dps_owners *owners = dps_owners_of(outline->view, outline->dump);
    if (!owners)
        return;
    struct dps_flow_names names = dps_owners_names(owners, &painter->dissector);
    const char *parts[][2] = { { " ", names.stage },
                               { " in ", names.datapath },
                               { " from ", names.in_port },
                               { " to ", names.out_port } };
    bool started = false;
    for (size_t i = 0; i < DPS_COUNT(parts); i++) {
        if (!parts[i][1])
            continue;
        paint_text(painter, started ? "" : "  #");
        paint_text(painter, parts[i][0]);
        dps_pen_write(&painter->pen, (struct dps_ink){ .bold = true }, dps_slice_of(parts[i][1]));
        started = true;
    }
}

struct gathering {
    const struct dps_ovn *ovn;
    struct dps_intern seen;
    struct dps_buf text;
};

static void gather(void *arg, uint64_t cookie)
{
    struct gathering *gathering = arg;
    size_t n_seen = gathering->seen.keys.n;
    uint32_t id = dps_intern(&gathering->seen, DPS_BYTES_OF(cookie));
    gathering->text.failed |= id == DPS_NO_ID;
    if (id == n_seen)
        dps_ovn_describe(gathering->ovn, cookie, &gathering->text);
}

void dps_outline_add_owners(struct dps_outline *outline, uint8_t depth,
                            const struct dps_flow *const *flows, size_t n_flows)
{
    const struct dps_owners *owners = dps_owners_of(outline->view, outline->dump);
    if (!owners)
        return;
    struct gathering gathering = { owners->ovn };
    for (size_t i = 0; i < n_flows; i++)
        dps_owners_each(owners, flows[i], gather, &gathering);
    if (gathering.text.len)
        dps_outline_add_text(outline, depth, DPS_SLICE("OVN Info"));
    for (struct dps_slice rest = dps_buf_slice(&gathering.text); rest.len;)
        dps_outline_add_text(outline, depth + 1, dps_slice_trim(dps_slice_cut(&rest, '\n')));
    outline->failed |= gathering.text.failed;
    dps_intern_free(&gathering.seen);
    dps_buf_free(&gathering.text);
}
