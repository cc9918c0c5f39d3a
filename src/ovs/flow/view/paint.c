#include "ovs/flow/view/paint.h"

#include "ovs/flow/style/color.h"

#define COLDEST_HUE 220.0

struct inks {
    struct dps_ink key, delimiter, value;
};

static void widen(struct dps_range_of_counts *range, uint64_t count)
{
    range->least = DPS_MIN(range->least, count);
    range->most = DPS_MAX(range->most, count);
}

struct dps_heat dps_heat_of(const dps_flow_list *flows)
{
    struct dps_heat heat = { { UINT64_MAX }, { UINT64_MAX } };
    for (size_t i = 0; i < flows->n; i++) {
        if (flows->at[i]->has_packets)
            widen(&heat.packets, flows->at[i]->packets);
        if (flows->at[i]->has_bytes)
            widen(&heat.bytes, flows->at[i]->bytes);
    }
    return heat;
}

static uint16_t heat_tint(const struct dps_range_of_counts *range, uint64_t count)
{
    count = DPS_CLAMP(count, range->least, range->most);
    double share = range->most > range->least
                       ? (double)(count - range->least) / (double)(range->most - range->least)
                       : 0.5;
    return (uint16_t)(1 + dps_color_of_hue(COLDEST_HUE * (1 - share)));
}

/* Returns the tint of a value that has a colour of its own, such as a cookie, or else 0. */
static uint16_t tint_of(struct dps_painter *painter, const struct dps_flow_item *item)
{
    const struct dps_flow *flow = painter->dissector.flow;
    uint64_t id;
    switch (dps_flow_role_of(item->name)) {
    case DPS_FLOW_ROLE_PACKETS:
        return painter->heat && flow->has_packets
                   ? heat_tint(&painter->heat->packets, flow->packets)
                   : 0;
    case DPS_FLOW_ROLE_BYTES:
        return painter->heat && flow->has_bytes ? heat_tint(&painter->heat->bytes, flow->bytes) : 0;
    case DPS_FLOW_ROLE_COOKIE:
        return flow->cookie ? dps_pen_ink_of_id(&painter->pen, flow->cookie).tint : 0;
    case DPS_FLOW_ROLE_RECIRC_ID:
    case DPS_FLOW_ROLE_RECIRC:
        return dps_read_u64(item->pair.value, &id) && id ? dps_pen_ink_of_id(&painter->pen, id).tint
                                                         : 0;
    default:
        return 0;
    }
}

static struct inks inks_of(struct dps_painter *painter, const struct dps_flow_item *item)
{
    const struct dps_theme *theme = painter->pen.theme;
    if (!theme)
        return (struct inks){ 0 };
    bool is_port = item->section == DPS_SECTION_ACTIONS &&
                   dps_is_bare_port(painter->dissector.flow, &item->pair, item->name);
    struct dps_pair_looks looks = dps_theme_looks(theme, item, is_port);
    /* A highlight must show, also in a style that says nothing of it. */
    bool marked = item->highlighted && (theme->medium == DPS_HTML || !theme->general.key[true]);
    uint16_t tint = item->highlighted ? 0 : tint_of(painter, item);
    return (struct inks){ { looks.key, 0, marked },
                          { looks.delimiter, 0, marked },
                          { looks.value, tint, marked } };
}

void dps_painter_start_group(struct dps_painter *painter, const struct dps_flow *const *flows,
                             size_t n_flows)
{
    for (size_t i = 0; painter->highlight && painter->pen.theme && i < n_flows; i++) {
        dps_dissector_start(&painter->dissector, flows[i]);
        if (dps_filter_highlight(painter->highlight, &painter->dissector))
            return;
    }
    dps_dissector_start(&painter->dissector, flows[0]);
}

void dps_painter_start(struct dps_painter *painter, const struct dps_flow *flow)
{
    dps_painter_start_group(painter, &flow, 1);
}

static void paint_dots(struct dps_pen *pen, struct dps_ink ink, size_t n_dots)
{
    for (const struct dps_slice dots = DPS_SLICE("................"); n_dots;) {
        dps_pen_write(pen, ink, dps_slice_take(dots, n_dots));
        n_dots -= DPS_MIN(n_dots, dots.len);
    }
}

static void paint_pair(struct dps_painter *painter, struct dps_flow_item *item, bool dotted)
{
    const struct dps_kv *pair = &item->pair;
    struct dps_pen *pen = &painter->pen;
    struct inks inks = inks_of(painter, item);
    dps_pen_write(pen, inks.key, pair->key);
    dps_pen_write(pen, inks.delimiter, dps_slice_span(dps_slice_end(pair->key), pair->value.at));
    if (dotted)
        paint_dots(pen, inks.value, pair->value.len);
    else if (painter->link && item->section == DPS_SECTION_ACTIONS)
        painter->link(painter, item, inks.value);
    else
        dps_pen_write(pen, inks.value, pair->value);
    dps_pen_write(pen, inks.delimiter,
                  dps_slice_span(dps_slice_end(pair->value), dps_slice_end(pair->text)));
}

void dps_paint_item(struct dps_painter *painter, struct dps_flow_item *item)
{
    paint_pair(painter, item, false);
}

void dps_paint_as_key(struct dps_painter *painter, const struct dps_flow_item *item,
                      struct dps_slice text)
{
    dps_pen_write(&painter->pen, inks_of(painter, item).key, text);
}

uint64_t dps_field_bit(const struct dps_flow_item *item)
{
    if (!item->name || item->section != DPS_SECTION_MATCH)
        return 0;
    size_t index = (size_t)(item->name - dps_keywords_of(DPS_DATAPATH_FIELDS));
    return index < 64 ? UINT64_C(1) << index : 0;
}

/* Writes 'text', a part of the flow.  The items that lie within it get their looks. */
static void paint_span(struct dps_painter *painter, struct dps_slice text, dps_items *items,
                       uint64_t dotted)
{
    const char *at = text.at, *end = dps_slice_end(text);
    for (size_t i = 0; i < items->n; i++) {
        struct dps_flow_item *item = &items->at[i];
        if (item->pair.text.at < at || dps_slice_end(item->pair.text) > end)
            continue;
        dps_paint_plain(painter, dps_slice_span(at, item->pair.text.at));
        paint_pair(painter, item, dotted && dotted & dps_field_bit(item) && !item->highlighted);
        at = dps_slice_end(item->pair.text);
    }
    dps_paint_plain(painter, dps_slice_span(at, end));
}

void dps_paint_flow(struct dps_painter *painter)
{
    struct dps_dissector *dissector = &painter->dissector;
    struct dps_slice text = dps_flow_text(dissector->flow);
    if (!painter->pen.theme) {
        dps_paint_plain(painter, text);
        return;
    }
    size_t border = dissector->flow->actions;
    paint_span(painter, dps_slice_take(text, border), dps_dissect_head(dissector), 0);
    paint_span(painter, dps_slice_skip(text, border), dps_dissect_tail(dissector), 0);
}

void dps_paint_actions(struct dps_painter *painter)
{
    struct dps_dissector *dissector = &painter->dissector;
    paint_span(painter, dps_flow_actions(dissector->flow), dps_dissect_tail(dissector), 0);
}

void dps_paint_head(struct dps_painter *painter, uint64_t dotted)
{
    struct dps_dissector *dissector = &painter->dissector;
    const struct dps_flow *flow = dissector->flow;
    paint_span(painter, dps_flow_head(flow), dps_dissect_head(dissector), dotted);
    if (flow->actions_end < flow->len)
        paint_span(painter, dps_slice_skip(dps_flow_text(flow), flow->actions_end),
                   dps_dissect_tail(dissector), 0);
}
