/* Names the cause of a drop in the words of whoever set it up. */
#pragma once

#include "ovs/flow/drop/drop.h"

/* The name of a kind in JSON, and what follows "104 " in a sum of such drops. */
const char *dps_drop_kind_key(enum dps_drop_kind kind);
const char *dps_drop_kind_phrase(enum dps_drop_kind kind);

/* What a drop is named from.  'ovn' may be NULL. */
struct dps_drop_context {
    const struct dps_dump *dump;
    const struct dps_drop_list *list;
    const struct dps_ovn *ovn;
};

/* Appends a name such as "ACL deny-ssh: tcp.dst == 22" or "no route in r0", or nothing if the flow
 * itself says all that is known.  The databases' strings stay as they are. */
void dps_put_drop_cause(struct dps_buf *out, const struct dps_drop_context *context,
                        const struct dps_drop *drop);

/* The Northbound's ACL behind a drop, or NULL. */
const struct dps_ovn_record *dps_drop_acl(const struct dps_drop_context *context,
                                          const struct dps_drop *drop);

/* The name of the port whose number the drop's flow matches, or NULL. */
const char *dps_drop_in_port(const struct dps_drop_context *context, const struct dps_drop *drop);

struct dps_port_violations {
    const struct dps_port_violation *at;
    size_t n;
    bool add_up;   /* Their counters do not reach further back than the drop's. */
    bool has_rest; /* The drop has packets of ports that are gone. */
};

/* The violations behind a drop by port security. */
struct dps_port_violations dps_drop_violations(const struct dps_drop_list *list,
                                               const struct dps_drop *drop);

/* The first appends the name of the port, or else its tunnel key.  The second appends "port
 * security of PORT". */
void dps_put_violating_port(struct dps_buf *out, const struct dps_ovn *ovn,
                            const struct dps_port_violation *violation);
void dps_put_port_security(struct dps_buf *out, const struct dps_ovn *ovn,
                           const struct dps_port_violation *violation);
