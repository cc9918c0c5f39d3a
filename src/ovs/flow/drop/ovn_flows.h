/* Recognises OVN's flows by their registers and controller actions, without a database.  Those have
 * kept their meaning from release to release, while the numbers of the tables have not. */
#pragma once

#include "ovs/flow/model/action.h"

/* The registers that hold the tunnel keys of a packet's logical ports. */
#define DPS_OVN_IN_PORT_REG 14
#define DPS_OVN_OUT_PORT_REG 15

/* These two tables have kept their numbers.  Every packet that leaves passes the second. */
#define DPS_OVN_FIRST_LOGICAL_TABLE 8
#define DPS_OVN_LOOPBACK_TABLE 64

/* Tunnel keys from here on are those of multicast groups. */
#define DPS_OVN_FIRST_GROUP_KEY 32768

/* An ACL's flows have its priority plus this. */
#define DPS_OVN_ACL_PRIORITY 1000

/* From here on, the flows of an ACL stage judge by the state of the connection alone. */
#define DPS_OVN_CONNECTION_PRIORITY 65532

/* Marks: what a flow's actions show it to do in OVN. */
enum {
    /* From 23.06 on an ACL only sets a bit of reg8.  A flow of a later table, which all ACLs of
     * the switch share, clears the bits and acts on them. */
    DPS_OVN_SETS_DROP = 1 << 0,
    DPS_OVN_SETS_REJECT = 1 << 1,
    DPS_OVN_CLEARS_VERDICT = 1 << 2,

    DPS_OVN_LOGS = 1 << 3,
    DPS_OVN_LOGS_DROP = 1 << 4,
    DPS_OVN_REJECTS = 1 << 5,
    DPS_OVN_BLOCKS_CONNECTION = 1 << 6,
    DPS_OVN_FAILS_PORT_SECURITY = 1 << 7,
    DPS_OVN_PORT_IS_DISABLED = 1 << 8, /* All its packets fail port security. */

    DPS_OVN_SETS_TUNNEL = 1 << 9,
    DPS_OVN_GOES_ON_AFTER_TUNNEL = 1 << 10,
};

/* The marks of a write, of a controller action, and of a ct's exec(). */
unsigned dps_ovn_marks_of_write(struct dps_terms bits);
unsigned dps_ovn_marks_of_controller(const struct dps_controller_action *controller);
unsigned dps_ovn_marks_of_commit(struct dps_actions exec);

/* What ovn-controller does with a packet that such an action hands to it, as in "to answer DHCP".
 * NULL if the action is not one of OVN's that we know. */
const char *dps_ovn_controller_task(const struct dps_controller_action *controller);

/* Whether ovn-controller only takes note of the packet, which goes on: for a log or a MAC table. */
bool dps_ovn_controller_takes_note(const struct dps_controller_action *controller);

/* Appends the name that a flow gives its ACL in the log, if it logs and has one. */
void dps_ovn_put_logged_name(struct dps_buf *out, const struct dps_flow *flow);

enum dps_ovn_traffic {
    DPS_OVN_ANY_TRAFFIC,
    DPS_OVN_DISCOVERY, /* ARP, or IPv6's discovery of neighbours and routers. */
    DPS_OVN_BROADCAST,
    DPS_OVN_MULTICAST,
};

/* A number is 0 and a flag false where the flow does not match on it. */
struct dps_ovn_match {
    uint64_t datapath, in_port, out_port; /* Tunnel keys. */
    bool is_empty;
    bool has_drop_verdict, has_reject_verdict;
    bool has_deny_hint; /* An ACL that drops or rejects applies in this state of a connection. */
    bool has_failed_port_security;
    bool forbids_loopback;
    bool has_ct_state, is_invalid;
    enum dps_ovn_traffic traffic;
};

struct dps_ovn_match dps_ovn_match_read(const struct dps_flow *flow);

/* The tunnel keys that 'actions' write; all else in the result is zero. */
struct dps_ovn_match dps_ovn_keys_written(struct dps_actions actions);

/* Whether it is a flow that ovn-controller puts at the bottom of its own tables. */
static inline bool dps_ovn_is_default_flow(const struct dps_flow *flow)
{
    return !flow->priority && !flow->cookie && dps_ovn_match_read(flow).is_empty;
}
