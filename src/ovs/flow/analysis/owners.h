/* Ties the OpenFlow flows of one dump to the records of OVN that they were made from. */
#pragma once

#include "base/map.h"
#include "ovs/db/ovn.h"
#include "ovs/flow/analysis/conjunctions.h"
#include "ovs/flow/parse/dissect.h"

/* Switches and routers share tables, so a table has a stage of each. */
struct dps_stages {
    const char *names[4];
    size_t n;
};

/* All zeros is empty. */
struct dps_owners {
    const struct dps_ovn *ovn; /* An empty one, if the one given has none of the dump's cookies. */
    size_t n_cookies, n_unknown; /* Different cookies other than 0. */

    DPS_MAP(struct dps_stages) stages;    /* By the name of a table. */
    struct dps_conjunctions conjunctions; /* Those whose flow has a cookie. */
};

/* Call dps_owners_free() even after a failure. */
int dps_owners_make(struct dps_owners *owners, const struct dps_ovn *ovn,
                    const struct dps_dump *dump, struct dps_error *err);
void dps_owners_free(struct dps_owners *owners);

/* Sets the reader's targets to the flows whose cookies stand for 'flow': itself or, for a clause
 * without a cookie, those of its conjunctions. */
void dps_owners_find_cookies(const struct dps_owners *owners, const struct dps_flow *flow,
                             struct dps_clause_reader *reader);

/* Keeps in the dump's selection only the flows whose records, as text, match 'regex'. */
int dps_owners_select(const struct dps_owners *owners, struct dps_dump *dump, const char *regex,
                      struct dps_error *err);

/* The logical stages that are in a table; none if 'owners' is NULL. */
struct dps_stages dps_owners_stages(const struct dps_owners *owners, struct dps_slice table);

/* Each is NULL if the flow does not match on it, or the database does not know it. */
struct dps_flow_names {
    const char *stage, *datapath, *in_port, *out_port;
};

struct dps_flow_names dps_owners_names(const struct dps_owners *owners,
                                       struct dps_dissector *dissector);

/* Appends " (STAGE, STAGE)", or nothing.  'owners' may be NULL. */
void dps_put_stages(struct dps_buf *buf, const struct dps_owners *owners, struct dps_slice table);
