/* What the parts of dps_find_drops() share. */
#pragma once

#include "ovs/flow/drop/drop.h"
#include "ovs/flow/drop/ovn_flows.h"
#include "ovs/flow/drop/subroutines.h"

/* An OpenFlow flow that may matter for a drop. */
struct dps_suspect {
    const struct dps_flow *flow;
    unsigned ovn_marks;
    uint32_t next_table; /* Where it jumps last, or DPS_NO_ID. */
};

typedef DPS_ARRAY(struct dps_suspect) dps_suspects;

struct dps_drop_survey {
    struct dps_drop_list *list;
    const struct dps_dump *dump;
    const struct dps_drop_opts *opts;
    bool failed; /* Memory ran out. */

    struct dps_table_calls calls;
    dps_suspects acls, verdicts; /* The flows that set a verdict, and those that carry it out. */
    dps_suspects violations;     /* Of port security. */
    dps_suspects tunnels;        /* They go on after they have sent into one. */
    dps_suspects defaults;       /* ovn-controller's, where they pass on or drop. */
};

/* A drop with all of the flow's packets. */
static inline struct dps_drop dps_drop_of(const struct dps_flow *flow, enum dps_fate fate,
                                          enum dps_drop_kind kind)
{
    return (struct dps_drop){ flow,
                              flow->packets,
                              flow->bytes,
                              flow->has_packets,
                              flow->has_bytes,
                              fate,
                              kind,
                              .table = flow->table,
                              .cookie = flow->kind == DPS_OPENFLOW ? flow->cookie : 0 };
}

static inline void dps_survey_add(struct dps_drop_survey *survey, struct dps_drop drop)
{
    survey->failed |= !dps_array_push(&survey->list->all, drop);
}

static inline uint64_t dps_add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

/* Each of these adds the drops of its file. */
void dps_survey_acls(struct dps_drop_survey *survey);
void dps_survey_openflow(struct dps_drop_survey *survey);
void dps_survey_datapath(struct dps_drop_survey *survey);

/* tunnel.c: takes what went into a tunnel out of the drops so far. */
void dps_survey_tunnels(struct dps_drop_survey *survey);

/* ovn_kinds.c: the first goes by the flow alone, and the second by the databases. */
enum dps_drop_kind dps_ovn_drop_kind(const struct dps_flow *flow, const struct dps_outcome *outcome,
                                     const struct dps_ovn_match *match);
void dps_ovn_refine_drop(const struct dps_ovn *ovn, struct dps_drop *drop);

/* acl.c: what a flow of an ACL stage drops by, if it does. */
enum dps_drop_kind dps_acl_kind(long long priority, bool minds_connection);

/* port_security.c: fills the violations of the list, for the drops so far. */
void dps_survey_port_security(struct dps_drop_survey *survey);
