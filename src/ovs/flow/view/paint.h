/* Writes a flow, or a part of one, pair by pair: styled, highlighted, with heat and with links. */
#pragma once

#include "base/parallel.h"
#include "ovs/flow/view/pen.h"
#include "ovs/flow/view/view.h"

/* The range of a dump's counters. */
struct dps_heat {
    struct dps_range_of_counts {
        uint64_t least, most;
    } packets, bytes;
};

struct dps_heat dps_heat_of(const dps_flow_list *flows);

struct dps_painter;

/* Writes the value of an action in place of the painter, to put links in it. */
typedef void dps_linker(struct dps_painter *painter, struct dps_flow_item *action,
                        struct dps_ink ink);

/* Each thread has its own.  Set all but 'dissector' once, and 'pen.buf' before each use. */
struct DPS_PER_WORKER dps_painter {
    struct dps_pen pen;
    struct dps_filter *highlight; /* These three may be NULL. */
    const struct dps_heat *heat;
    dps_linker *link;

    struct dps_dissector dissector;
};

/* Chooses the flow that the dps_paint_*() functions write. */
void dps_painter_start(struct dps_painter *painter, const struct dps_flow *flow);

/* Chooses a flow to stand for several: the first that is highlighted, if any is. */
void dps_painter_start_group(struct dps_painter *painter, const struct dps_flow *const *flows,
                             size_t n_flows);

void dps_paint_flow(struct dps_painter *painter);
void dps_paint_actions(struct dps_painter *painter);

/* Writes all of a datapath flow but its actions.  'dotted' has the dps_field_bit() of each field
 * whose value is to be replaced by dots. */
void dps_paint_head(struct dps_painter *painter, uint64_t dotted);

/* Returns a bit that stands for a known field of a datapath match, or 0 for any other item. */
uint64_t dps_field_bit(const struct dps_flow_item *item);

/* These write an item of the flow, or some other text in the look of that item's key. */
void dps_paint_item(struct dps_painter *painter, struct dps_flow_item *item);
void dps_paint_as_key(struct dps_painter *painter, const struct dps_flow_item *item,
                      struct dps_slice text);

static inline void dps_paint_plain(struct dps_painter *painter, struct dps_slice text)
{
    dps_pen_write(&painter->pen, dps_pen_plain(&painter->pen), text);
}

static inline void dps_paint_bold(struct dps_painter *painter, struct dps_slice text)
{
    dps_pen_write(&painter->pen, (struct dps_ink){ .bold = true }, text);
}
