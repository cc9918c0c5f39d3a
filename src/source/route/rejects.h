/* Names the route or the rule that rejects a packet.  A lookup that meets one returns only an
 * error, so this goes through the rules as the kernel does, with the routes that could give it. */
#pragma once

#include "source/common/trouble.h"
#include "source/route/message.h"

typedef DPS_ARRAY(struct dps_policy_rule) dps_policy_rules;

/* What has been dumped of one family in one namespace.  All zeros is empty. */
struct dps_rejects {
    dps_policy_rules rules;
    DPS_ARRAY(struct dps_route) routes;
    uint64_t dumped;   /* A bit for each type of route, and bit 0 for the rules. */
    int64_t resume_ns; /* No routes are dumped before this, if the dump before took long. */
    bool is_partial;
};

/* A lookup's packet. */
struct dps_route_query {
    struct dps_dropped_flow flow;
    uint32_t mark;
};

/* Either may be NULL.  With a route, the rule is the one that chose its table. */
struct dps_rejection {
    const struct dps_policy_rule *rule;
    const struct dps_route *route;
};

const dps_policy_rules *dps_rejects_rules(struct dps_rejects *rejects,
                                          struct dps_route_client *client, int family);

/* Fills 'routes' with those of all three types, as far as the time allows. */
void dps_rejects_dump(struct dps_rejects *rejects, struct dps_route_client *client, int family);

/* Finds what has made the lookup fail with the negative errno 'error'.  The result is valid until
 * the next call. */
struct dps_rejection dps_rejects_find(struct dps_rejects *rejects, struct dps_route_client *client,
                                      const struct dps_route_query *query, int error);

/* The type of the route that gives this error, or RTN_UNSPEC. */
uint8_t dps_reject_type(int error);

void dps_rejects_forget(struct dps_rejects *rejects);
