/* Sorts flows into groups by a key, on several threads.  Most views start from this. */
#pragma once

#include "ovs/flow/dump.h"
#include "ovs/flow/parse/dissect.h"

/* Appends the key of the dissector's flow.  It is called on several threads at once. */
typedef void dps_key_maker(const void *arg, struct dps_dissector *dissector, struct dps_buf *key);

struct dps_flow_group {
    struct dps_slice key;
    const struct dps_flow **flows; /* In the order of the list; at least one. */
    size_t n_flows;
};

/* All zeros is empty. */
struct dps_groups {
    DPS_ARRAY(struct dps_flow_group) list; /* In the order of their first flows; may be sorted. */

    const struct dps_flow **flows;
    struct dps_intern keys;
};

/* Call dps_groups_free() even after a failure. */
int dps_groups_make(struct dps_groups *groups, const struct dps_flow *const *flows, size_t n_flows,
                    dps_key_maker *make_key, const void *arg, struct dps_error *err);
void dps_groups_free(struct dps_groups *groups);

/* dps_groups_make() for all flows of a dump, selected or not. */
int dps_groups_of_dump(struct dps_groups *groups, const struct dps_dump *dump,
                       dps_key_maker *make_key, const void *arg, struct dps_error *err);

dps_key_maker dps_key_table;  /* Or, in the datapath, the thread. */
dps_key_maker dps_key_cookie; /* Or, in the datapath, the recirculation id. */

/* The table's own copy of the key that was added last.  The item of a map can borrow it. */
static inline struct dps_slice dps_newest_key(const struct dps_intern *table)
{
    return table->keys.at[table->keys.n - 1];
}

/* Adds 'key' to 'seen', and returns whether it is new there.  A lack of memory sets '*failed'. */
static inline bool dps_is_first_sight(struct dps_intern *seen, struct dps_slice key, bool *failed)
{
    size_t n_seen = seen->keys.n;
    *failed |= dps_intern(seen, key) == DPS_NO_ID;
    return seen->keys.n > n_seen;
}

/* A sum of counters, which need not fit 64 bits. */
struct dps_flow_totals {
    unsigned __int128 packets, bytes;
    size_t n_flows;
    size_t n_counted;    /* The flows that have a packet counter. */
    size_t n_with_bytes; /* The flows that have a byte counter. */
    size_t n_hit;
};

static inline void dps_flow_totals_add(struct dps_flow_totals *totals, const struct dps_flow *flow)
{
    totals->packets += flow->packets;
    totals->bytes += flow->bytes;
    totals->n_flows++;
    totals->n_counted += flow->has_packets;
    totals->n_with_bytes += flow->has_bytes;
    totals->n_hit += flow->packets > 0;
}

static inline void dps_flow_totals_merge(struct dps_flow_totals *sum,
                                         const struct dps_flow_totals *part)
{
    sum->packets += part->packets;
    sum->bytes += part->bytes;
    sum->n_flows += part->n_flows;
    sum->n_counted += part->n_counted;
    sum->n_with_bytes += part->n_with_bytes;
    sum->n_hit += part->n_hit;
}

/* The totals of the selected flows. */
struct dps_flow_totals dps_totals_of_dumps(const struct dps_dump *dumps, size_t n_dumps);
struct dps_flow_totals dps_flow_totals_of(const struct dps_flow *const *flows, size_t n_flows);
