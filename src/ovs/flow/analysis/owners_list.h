/* The owners of a dump's flows, with their sums and their names, as owners_charge.h finds them. */
#pragma once

#include "base/map.h"
#include "ovs/flow/analysis/groups.h"

enum dps_owner_kind {
    DPS_OWNER_ACL,
    DPS_OWNER_LOAD_BALANCER,
    DPS_OWNER_NAT,
    DPS_OWNER_ROUTE,
    DPS_OWNER_ROUTER_POLICY,
    DPS_OWNER_QOS,
    DPS_OWNER_DHCP,
    DPS_OWNER_FORWARDING_GROUP,
    DPS_OWNER_PORT,
    DPS_OWNER_PORT_SECURITY,
    DPS_OWNER_MAC_BINDING,
    DPS_OWNER_MULTICAST_GROUP,
    DPS_OWNER_TUNNEL,
    DPS_OWNER_FIXED_PIPELINE,
    DPS_OWNER_UNKNOWN,
    DPS_N_OWNER_KINDS,
};

/* The name of a kind in JSON, and in text. */
const char *dps_owner_kind_key(enum dps_owner_kind kind);
const char *dps_owner_kind_name(enum dps_owner_kind kind);

/* The strings are those of the databases, and not escaped. */
struct dps_owner {
    enum dps_owner_kind kind;
    const char *name; /* NULL if it has only a rule. */
    const char *rule; /* What an ACL, a route or the like says; or NULL. */
    const char *uuid; /* NULL unless it is known to be one record. */

    /* The tunnel key and the name of the one switch or router that has all flows of a rule; or 0
     * and NULL. */
    uint64_t datapath_key;
    const char *datapath;
    bool is_in_several;

    /* Clauses that serve several owners are charged to an owner of their own, which lists those. */
    struct {
        const uint32_t *at;
        size_t n;
    } sharers;

    /* These are of the selected flows. */
    struct dps_flow_totals totals;
    size_t n_clauses;
    size_t n_shared; /* The clauses that it shares, which are not in 'totals'. */
};

struct dps_owner_kind_sum {
    enum dps_owner_kind kind;
    struct dps_flow_totals totals;
    size_t n_owners, n_clauses;
};

/* What keeps flows from being charged to a named object. */
enum dps_owners_lack {
    DPS_LACKS_NOTHING,
    DPS_LACKS_NORTHBOUND,
    DPS_LACKS_SOUTHBOUND,
    DPS_LACKS_COOKIES, /* The Southbound database has none of the dump's. */
};

/* All zeros is empty. */
struct dps_charges {
    DPS_MAP(struct dps_owner) owners;
    uint32_t *owner_ids; /* For each flow of the dump, selected or not, an index of 'owners'. */
    DPS_ARRAY(const struct dps_owner *) ranking; /* Those with selected flows, the most first. */

    struct dps_owner_kind_sum kinds[DPS_N_OWNER_KINDS]; /* By kind. */
    struct dps_flow_totals totals;
    size_t n_clauses;
    enum dps_owners_lack lack;
    struct dps_arena arena;
};

/* Whether the kind of any selected flow is known. */
static inline bool dps_charges_have_kinds(const struct dps_charges *charges)
{
    return charges->kinds[DPS_OWNER_UNKNOWN].totals.n_flows < charges->totals.n_flows;
}

/* Appends "ACL deny-ssh: RULE in sw1". */
void dps_put_owner(struct dps_buf *out, const struct dps_owner *owner);

/* Appends "ACL deny-ssh"; or, without a name, the start of the rule. */
void dps_put_owner_briefly(struct dps_buf *out, const struct dps_owner *owner);
