/* Dropped packets, by cause and network namespace.  One packet may show under the kernel's reason,
 * in a protocol's counter and in a driver's.  Each of those is evidence of the cause, and the cause
 * has lost what its best evidence counted.
 *
 * losses.c gathers this state from the tracepoint's places and flows and from every metric with the
 * role DPS_METRIC_LOSS, evidence.c chooses each cause's best evidence, and findings.c offers the
 * result to the other analyses as cases. */
#pragma once

#include "analysis/ledger.h"
#include "analysis/losses/counters.h"

/* One row of a counter, which a finding can name. */
struct dps_loss_series {
    double total;
    const char *metric;
    uint32_t evidence; /* An index, or DPS_NO_ID. */
    char name[DPS_NAME_BYTES];
    char interface[32];
};

typedef DPS_BEST(struct dps_loss_series, 8) dps_top_loss_series;

/* The counters of one loss that count different packets, added up. */
struct dps_evidence {
    size_t loss;               /* An index. */
    struct dps_loss_role role; /* Of the first row that moved, with the overlaps of all. */
    struct dps_line *raw_line;
    struct dps_burst raw_burst;

    /* As of the latest judging, without the packets that another cause accounts for. */
    const struct dps_line *line; /* 'raw_line' or 'rest'. */
    struct dps_line rest;
    struct dps_burst burst;
    double n_explained; /* The packets that were taken out. */
    bool is_unsure;     /* Its packets need not be lost. */
    const char *doubt;  /* As in its role, unless other evidence has confirmed the loss. */
};

/* The first three scopes are no single namespace. */
enum {
    DPS_WHOLE_HOST,
    DPS_OTHER_NAMESPACES,  /* Those that came after there were too many. */
    DPS_UNKNOWN_NAMESPACE, /* The tracepoint could not tell. */
};

/* A namespace that has lost packets. */
struct dps_loss_scope {
    const char *netns; /* Its label, or NULL. */
    struct dps_line *overlaps[DPS_N_OVERLAPS];

    double n_unrouted_ipv4; /* Sends that failed for lack of a route. */
};

/* The packets that one scope lost for one cause. */
struct dps_loss {
    const char *subject; /* Of its findings.  The losses of one cause have the same pointer. */
    const struct dps_cause *cause;
    size_t scope;                     /* An index. */
    const char *source;               /* That counted the first of them. */
    dps_top_loss_series ended_series; /* Those whose rows have left. */
    double n_routine;                 /* In routine flows, also those that are forgotten. */

    /* As of the latest judging. */
    dps_top_loss_series series;
    const struct dps_evidence *best;
    double n_aside;    /* The most that evidence of the whole host counted, if it is set aside. */
    double n_placed;   /* What the tracepoint has seen of its packets. */
    bool is_duplicate; /* Its packets are those of another loss. */
};

struct dps_losses {
    union {
        struct dps_analyzer *analyzer;
        struct dps_ledger ledger; /* Of the flows. */
    };
    bool has_drop_source;
    bool has_places;  /* The stream has drop.place_packets. */
    bool has_offload; /* Open vSwitch has had flows in tc or in a NIC. */

    /* Which network namespaces have counters: the recorder's own, and until that is seen, the
     * others, which --netns has named. */
    bool has_own_netns;
    struct dps_intern chosen;

    struct dps_intern subjects;
    DPS_MAP(struct dps_loss_scope) scopes;
    DPS_MAP(struct dps_loss) causes;
    DPS_MAP(struct dps_evidence) evidence;
    struct dps_buf text;

    /* As of the latest judging. */
    bool has_drops_aside; /* The whole host has lost packets that no chosen namespace counted. */
};

/* The tag of a flow in the ledger is this bit, and above it 1 + the index of its loss. */
#define DPS_FLOW_ROUTINE 1

/* The rows of drop.flow_packets that are losses. */
const dps_ledger_list *dps_losses_flows(const struct dps_losses *losses);

/* The index in 'causes' of the loss that one of those rows belongs to. */
static inline size_t dps_flow_loss_index(const struct dps_ledger_entry *flow)
{
    return (flow->tag >> 1) - 1;
}

static inline const char *dps_loss_netns(const struct dps_losses *losses,
                                         const struct dps_loss *loss)
{
    return losses->scopes.at[loss->scope].netns;
}

/* With --netns the recording is about those namespaces.  A count of the whole host says nothing of
 * them, and the tracepoint also sees the others. */
static inline bool dps_losses_set_aside(const struct dps_losses *losses,
                                        const struct dps_loss *loss,
                                        const struct dps_loss_role *role)
{
    if (losses->has_own_netns || !losses->chosen.keys.n)
        return false;
    const char *netns = dps_loss_netns(losses, loss) ?: "";
    return role->is_host_wide ||
           (role->is_placed && dps_intern_find(&losses->chosen, dps_slice_of(netns)) == DPS_NO_ID);
}

static inline bool dps_loss_is(const struct dps_loss *loss, const char *cause)
{
    return loss->cause->key && !strcmp(loss->cause->key, cause);
}

static inline double dps_loss_total(const struct dps_loss *loss)
{
    return loss->best ? dps_line_total(loss->best->line) : 0;
}
