/* Chooses the datapath flows to explain. */
#pragma once

#include "ovs/db/ovn.h"
#include "ovs/flow/drop/drop_list.h"
#include "ovs/flow/dump.h"

#define DPS_N_BUSIEST_FLOWS 10

struct dps_chosen_flow {
    const struct dps_dump *dump;
    const struct dps_flow *flow;
    const struct dps_drop *drop; /* NULL unless it loses or rejects its packets. */
    bool is_listed;              /* It is one of the busiest, or a handle names it. */
};

/* All zeros is empty. */
struct dps_flow_selection {
    DPS_ARRAY(struct dps_chosen_flow) flows; /* By dump, and then the busiest first. */
    size_t n_all;                            /* The flows of all dumps. */
    DPS_ARRAY(struct dps_drop_list) drops;
};

/* 'handles' is a list of UFIDs, of their starts, and of lines as "line:12", separated by commas; or
 * one flow as a dump has it.  Without any, it takes the busiest flows and those that drop, or else
 * all.  Returns -ENOENT or -EINVAL for a handle that is not of one flow.  'ovn' may be NULL. */
int dps_select_flows(struct dps_flow_selection *selection, dps_dumps *dumps,
                     const struct dps_ovn *ovn, struct dps_slice handles, bool takes_all,
                     struct dps_error *err);
void dps_flow_selection_free(struct dps_flow_selection *selection);

/* Empty if the flow has none. */
struct dps_slice dps_flow_ufid(const struct dps_flow *flow);

/* Appends the shortest handle that is usual for a flow: the start of its UFID, or its line. */
void dps_put_flow_handle(struct dps_buf *out, const struct dps_flow *flow);
