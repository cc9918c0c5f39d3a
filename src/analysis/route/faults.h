/* Sorts the flows of a case into findings: one for each fault, such as a route or a link, and
 * within a fault one for each address that stands out.  A scan of a network thus gives one finding,
 * and not hundreds that are each too small to be shown. */
#pragma once

#include "analysis/route/answers.h"

#define DPS_FAULT_ADDRESSES 3

/* The flows of one finding. */
struct dps_route_fault {
    const struct dps_lost_flow *flow; /* The largest. */
    const dps_route_answers *answers;
    double largest_bytes; /* NaN if unknown. */
    size_t n_addresses;
    const char *addresses[DPS_FAULT_ADDRESSES]; /* The first of them. */
    bool has_others;                            /* Of some packets the address is unknown. */
};

struct dps_fault_kind {
    /* Whether the flow is of this kind. */
    bool (*is)(const struct dps_loss_case *loss, const struct dps_lost_flow *flow);

    /* Appends what tells one fault of the kind from another to 'key'.  Returns the address that
     * may get a finding of its own, or NULL if the fault is not to be divided. */
    const char *(*identify)(const struct dps_loss_case *loss, const struct dps_lost_flow *flow,
                            const dps_route_answers *answers, struct dps_buf *key);

    /* Fills the buffers of the case for the next report, and returns its story. */
    struct dps_loss_story (*tell)(struct dps_loss_case *loss, const struct dps_route_fault *fault);
};

/* Claims and reports the flows of the case that are of one of these kinds. */
void dps_faults_explain(struct dps_loss_case *loss, const struct dps_fault_kind *kinds,
                        size_t n_kinds);

/* Appends "10.9.0.1", or "10.9.0.1, 10.9.0.2, 10.9.0.3 and 40 more", or else 'unknown'. */
void dps_fault_put_addresses(struct dps_buf *out, const struct dps_route_fault *fault,
                             const char *unknown);

/* The address of a fault that has just one, or else NULL. */
static inline const char *dps_fault_address(const struct dps_route_fault *fault)
{
    return fault->n_addresses == 1 && !fault->has_others ? fault->addresses[0] : NULL;
}

/* Gives the finding's owner the key "address", or "addresses" if there are several. */
void dps_fault_name_addresses(struct dps_facts *whose, const struct dps_route_fault *fault);

/* Whether the flow was dropped in one of these functions, which have blanks between them. */
static inline bool dps_flow_is_in(const struct dps_lost_flow *flow, const char *functions)
{
    return dps_slice_index(dps_slice_of(flow->function), functions) >= 0;
}

static inline bool dps_flow_is_ipv6(const struct dps_lost_flow *flow)
{
    return strchr(flow->destination, ':') || strstr(flow->function, "ip6") ||
           strstr(flow->function, "ndisc");
}
