#include "ovs/flow/drop/words.h"

#include <inttypes.h>

#include "ovs/db/ovn_acls.h"
#include "ovs/flow/drop/groups.h"
#include "ovs/flow/drop/outcome.h"
#include "ovs/flow/drop/ovn_flows.h"
#include "ovs/flow/drop/ports.h"
#include "render/units.h"

#define MOST_PORTS_NAMED 3

/* OVN only learns the backend from it, and leaves the client to try again. */
#define AFFINITY "a client's first packet to a load balancer with affinity"

static const struct {
    const char *key, *phrase;

    /* The name of a cause that needs only its switch or router after it, and another for the fate
     * DPS_UNDECIDED.  Each may be NULL. */
    const char *cause, *undecided_cause;
} kinds[DPS_N_DROP_KINDS] = {
    [DPS_BY_FLOW] = { "flow", "by other flows" },
    [DPS_BY_ACL] = { "acl", "by ACLs" },
    [DPS_BY_DEFAULT_DENY] = { "default_acl_drop", "by default_acl_drop",
                              "default_acl_drop: no ACL allows it" },
    [DPS_BY_CONNECTION_STATE] = { "connection_state", "as invalid or blocked connections",
                                  "invalid or blocked connection" },
    [DPS_BY_PORT_SECURITY] = { "port_security", "by port security" },
    [DPS_BY_ROUTER_POLICY] = { "router_policy", "by router policies" },
    [DPS_BY_NO_ROUTE] = { "no_route", "for lack of a route", "no route" },
    [DPS_BY_UNBOUND_PORT] = { "unbound_port", "to ports that are bound nowhere",
                              "to a port that is bound nowhere" },
    [DPS_BY_TABLE_MISS] = { "table_miss", "by table misses", "table miss",
                            "table misses, which lose nothing if the table is a subroutine" },
    [DPS_BY_METER] = { "meter", "by meters" },
    [DPS_BY_EMPTY_GROUP] = { "empty_group", "by empty groups" },
    [DPS_BY_CONTROLLER] = { "controller", "sent only to the controller",
                            "sent only to the controller, as by an ACL that logs",
                            "sent only to the controller, which may have dealt with them" },
    [DPS_BY_TUNNEL] = { "tunnel", "sent into a tunnel", "sent into a tunnel",
                        "sent into a tunnel before the flows changed, or to a port that is bound "
                        "nowhere" },
    [DPS_BY_LOOPBACK] = { "loopback", "as a broadcast's copy to its sender",
                          "a broadcast's copy to its sender" },
    [DPS_BY_ROUTER_INPUT] = { "router_input", "as ARP, ND or a flood's copy at a router",
                              "ARP, ND or a flood's copy that ends" },
    [DPS_BY_SUBROUTINE] = { "subroutine", "sent on by the flow that resubmitted",
                            "sent on by the flow that resubmitted them" },
};

/* Names for OVN's own drops, whose logical flows have no description.  The first fit counts. */
static const struct {
    const char *stage, *part_of_match, *words;
    bool shows_match;
} built_in_drops[] = {
    { "ls_in_l2_unknown", "", "unknown destination MAC address" },
    { "ls_in_l2_lkup", "eth.dst == ", "disabled port", true },
    { "ls_in_l2_lkup", ".mcast", "multicast to a group that no port has joined" },
    { "ls_in_lb_aff_learn", "", AFFINITY },
    { "lr_in_lb_aff_learn", "", AFFINITY },
    { "lr_in_larger_pkts", "", "too long for gateway_mtu" },
    { "lr_in_ip_input", "reg9[1]", "too long for gateway_mtu" },
    { "ls_in_lb", "ct.new", "load balancer without a backend", true },
    { "lr_in_dnat", "ct.new", "load balancer without a backend", true },
    { "lr_in_ip_routing", ".dst == ", "discard route", true },
    { "ls_in_check_port_sec", "vlan.present", "VLAN tag" },
    { "ls_in_check_port_sec", "eth.src[40]", "multicast source address" },
    { "lr_in_admission", "vlan.present", "VLAN tag or multicast source address" },
    { "lr_in_ip_input", "ip.ttl", "TTL exceeded" },
    { "lr_in_ip_input", "ip4.src_mcast", "martian address" },
    { "lr_in_ip_input", "ip4.src ==", "the router's own address as the source" },
    { "lr_in_ip_input", ".dst ==", "addressed to the router itself" },
};

struct drop_wording {
    struct dps_buf *out;
    const struct dps_drop_context *context;
    const struct dps_drop *drop;
    struct dps_ovn_match match;           /* All zeros unless it is an OpenFlow flow's. */
    const struct dps_ovn_record *logical; /* May be NULL. */
};

const char *dps_drop_kind_key(enum dps_drop_kind kind)
{
    return kinds[kind].key;
}

const char *dps_drop_kind_phrase(enum dps_drop_kind kind)
{
    return kinds[kind].phrase;
}

static struct dps_ovn_match match_of(const struct dps_drop *drop)
{
    return drop->flow && drop->flow->kind == DPS_OPENFLOW ? dps_ovn_match_read(drop->flow)
                                                          : (struct dps_ovn_match){ 0 };
}

const struct dps_ovn_record *dps_drop_acl(const struct dps_drop_context *context,
                                          const struct dps_drop *drop)
{
    return context->ovn ? dps_ovn_acl(context->ovn, drop->cookie, match_of(drop).datapath) : NULL;
}

/* Appends the switch or router after a word such as " in ", or nothing if it is not known. */
static void put_datapath_key(struct dps_buf *out, const struct dps_ovn *ovn, const char *before,
                             uint64_t key)
{
    const char *name = ovn && key ? dps_ovn_name(ovn, key, 0) : NULL;
    if (name)
        dps_buf_printf(out, "%s%s", before, name);
    else if (key)
        dps_buf_printf(out, "%sdatapath %" PRIu64, before, key);
}

static void put_datapath(const struct drop_wording *wording, const char *before)
{
    put_datapath_key(wording->out, wording->context->ovn, before, wording->match.datapath);
}

/* Whether one pair of brackets holds all of 'text'. */
static bool is_bracketed(struct dps_slice text)
{
    size_t depth = 0;
    for (size_t i = 0; i < text.len; i++) {
        depth += (size_t)((text.at[i] == '(') - (text.at[i] == ')'));
        if (!depth)
            return i && i + 1 == text.len;
    }
    return false;
}

/* ovn-northd puts conditions on the tier and on the connection's state before the ACL's match. */
static struct dps_slice without_conditions(struct dps_slice match)
{
    while ((dps_slice_starts(match, "reg") || dps_slice_starts(match, "(reg")) &&
           dps_slice_eat_through(&match, " && ")) {
        if (is_bracketed(match))
            match = (struct dps_slice){ match.at + 1, match.len - 2 };
    }
    return match;
}

static void put_logged_name(const struct drop_wording *wording)
{
    struct dps_buf *out = wording->out;
    size_t start = out->len;
    dps_buf_putc(out, ' ');
    struct dps_slice actions =
        dps_slice_of(wording->logical ? dps_ovn_text(wording->logical, "actions") : "");
    if (dps_slice_eat_through(&actions, "log(name=\""))
        dps_buf_put_slice(out, dps_slice_cut(&actions, '"'));
    else
        dps_ovn_put_logged_name(out, wording->drop->flow);
    out->len = out->len == start + 1 ? start : out->len;
}

static void put_acl(const struct drop_wording *wording)
{
    struct dps_buf *out = wording->out;
    if (wording->drop->is_shared) {
        dps_buf_puts(out, "an ACL");
        put_datapath(wording, " of ");
        dps_buf_puts(out, "; the counters do not tell which");
        return;
    }
    dps_buf_puts(out, "ACL");
    const struct dps_ovn_record *acl = dps_drop_acl(wording->context, wording->drop);
    if (acl) {
        const char *name = dps_ovn_text(acl, "name");
        long long tier = dps_ovn_integer(acl, "tier");
        dps_buf_printf(out, "%s%s", *name ? " " : "", name);
        if (tier)
            dps_buf_printf(out, " (tier %lld)", tier);
        dps_buf_printf(out, ": %s", dps_ovn_text(acl, "match"));
        return;
    }
    put_logged_name(wording);
    if (wording->logical) {
        dps_buf_puts(out, ": ");
        dps_buf_put_slice(
            out, without_conditions(dps_slice_of(dps_ovn_text(wording->logical, "match"))));
    } else {
        dps_buf_printf(out, " of priority %d",
                       wording->drop->flow->priority - DPS_OVN_ACL_PRIORITY);
    }
}

struct dps_port_violations dps_drop_violations(const struct dps_drop_list *list,
                                               const struct dps_drop *drop)
{
    size_t n = 0, first = DPS_LOWER_BOUND(violation, &list->violations,
                                          (uintptr_t)violation->dropped_by < (uintptr_t)drop->flow);
    unsigned __int128 packets = 0;
    while (first + n < list->violations.n &&
           list->violations.at[first + n].dropped_by == drop->flow)
        packets += list->violations.at[first + n++].packets;
    return (struct dps_port_violations){ n ? &list->violations.at[first] : NULL, n,
                                         packets <= drop->packets, packets < drop->packets };
}

static const char *name_violating_port(const struct dps_ovn *ovn,
                                       const struct dps_port_violation *violation)
{
    return (ovn ? dps_ovn_name(ovn, violation->datapath, violation->port) : NULL)
               ?: violation->name;
}

const char *dps_drop_in_port(const struct dps_drop_context *context, const struct dps_drop *drop)
{
    const struct dps_bridge_config *config = &context->dump->config;
    if (!config->ports.n || !drop->flow || drop->flow->kind != DPS_OPENFLOW)
        return NULL;
    const struct dps_bridge_port *port = dps_flow_in_port(config, drop->flow);
    return port ? port->name : NULL;
}

void dps_put_violating_port(struct dps_buf *out, const struct dps_ovn *ovn,
                            const struct dps_port_violation *violation)
{
    const char *name = name_violating_port(ovn, violation);
    if (name)
        dps_buf_puts(out, name);
    else
        dps_buf_printf(out, "port %" PRIu64, violation->port);
}

void dps_put_port_security(struct dps_buf *out, const struct dps_ovn *ovn,
                           const struct dps_port_violation *violation)
{
    dps_buf_puts(out, "port security of ");
    dps_put_violating_port(out, ovn, violation);
    /* A port's number means nothing without its switch. */
    if (!name_violating_port(ovn, violation))
        put_datapath_key(out, ovn, " in ", violation->datapath);
}

static void put_port_security(const struct drop_wording *wording)
{
    struct dps_buf *out = wording->out;
    struct dps_port_violations ports = dps_drop_violations(wording->context->list, wording->drop);
    if (ports.n == 1 && !ports.has_rest) {
        dps_put_port_security(out, wording->context->ovn, ports.at);
        return;
    }
    size_t n_named = DPS_MIN(ports.n, MOST_PORTS_NAMED);
    dps_buf_puts(out, "port security");
    for (size_t i = 0; i < n_named; i++) {
        dps_buf_puts(out, !i ? " of " : i + 1 == ports.n && !ports.has_rest ? " and " : ", ");
        dps_put_violating_port(out, wording->context->ovn, &ports.at[i]);
    }
    if (ports.n && ports.has_rest)
        dps_buf_puts(out, " and others");
    else
        dps_put_more(out, ports.n, n_named);
    put_datapath(wording, " in ");
}

/* Leaves out the conditions on registers and on conntrack, which no user has written.  A match with
 * alternatives or brackets stays whole. */
static void put_match(struct dps_buf *out, const char *match)
{
    bool is_simple = !strpbrk(match, "|(");
    size_t start = out->len;
    for (struct dps_slice rest = dps_slice_of(match); is_simple && rest.len;) {
        struct dps_slice text = dps_slice_cut_at(&rest, " && "), field = text;
        dps_slice_eat(&field, "!");
        if (!dps_slice_starts(field, "reg") && !dps_slice_starts(field, "ct."))
            dps_buf_printf(out, "%s%.*s", out->len > start ? " && " : "", DPS_SLICE_ARGS(text));
    }
    if (out->len == start)
        dps_buf_puts(out, match);
}

static void put_logical_flow(const struct drop_wording *wording)
{
    if (!wording->logical)
        return;
    const char *stage = dps_ovn_stage(wording->context->ovn, wording->drop->cookie) ?: "";
    const char *match = dps_ovn_text(wording->logical, "match");
    const char *words = dps_ovn_text(wording->logical, "flow_desc");
    bool shows_match = false;
    for (size_t i = 0; !*words && i < DPS_COUNT(built_in_drops); i++) {
        if (!strcmp(stage, built_in_drops[i].stage) &&
            strstr(match, built_in_drops[i].part_of_match)) {
            words = built_in_drops[i].words;
            shows_match = built_in_drops[i].shows_match;
        }
    }
    bool is_default = !strcmp(match, "1");
    dps_buf_printf(wording->out, "%s%s", !*words && is_default ? "no rule of " : "",
                   *words ? words : stage);
    put_datapath(wording, " in ");
    if (shows_match || (!*words && !is_default)) {
        dps_buf_puts(wording->out, ": ");
        put_match(wording->out, match);
    }
}

static void put_group(const struct drop_wording *wording)
{
    struct dps_outcome outcome;
    dps_outcome_read(&outcome, wording->context->dump, wording->drop->flow);
    dps_put_dead_group(wording->out, wording->drop->id, outcome.dead_group.has_buckets);
}

static void put_tunnel(const struct drop_wording *wording)
{
    const struct dps_bridge_port *tunnel = wording->drop->tunnel;
    dps_buf_printf(wording->out, "sent into a %s tunnel", tunnel->type);
    if (wording->drop->is_only_tunnel && strcmp(tunnel->remote_ip, "flow") != 0)
        dps_buf_printf(wording->out, " to %s", tunnel->remote_ip);
}

static void put_router_policy(const struct drop_wording *wording)
{
    dps_buf_printf(wording->out, "router policy %lld",
                   dps_ovn_integer(wording->logical, "priority"));
    put_datapath(wording, " of ");
    dps_buf_printf(wording->out, ": %s", dps_ovn_text(wording->logical, "match"));
}

/* The phrase for a kind that needs nothing but its switch or router after it; or NULL. */
static const char *phrase_of(const struct drop_wording *wording)
{
    enum dps_drop_kind kind = wording->drop->kind;
    if (kind == DPS_BY_CONNECTION_STATE && wording->match.has_ct_state)
        return wording->match.is_invalid ? "invalid connection"
                                         : "reply in a connection that an ACL has blocked";
    bool is_undecided = wording->drop->fate == DPS_UNDECIDED && kinds[kind].undecided_cause;
    return is_undecided ? kinds[kind].undecided_cause : kinds[kind].cause;
}

void dps_put_drop_cause(struct dps_buf *out, const struct dps_drop_context *context,
                        const struct dps_drop *drop)
{
    const struct drop_wording wording = { out, context, drop, match_of(drop),
                                          context->ovn
                                              ? dps_ovn_logical_flow(context->ovn, drop->cookie)
                                              : NULL };
    const char *phrase = phrase_of(&wording);
    if (drop->tunnel) {
        put_tunnel(&wording);
    } else if (phrase) {
        dps_buf_puts(out, phrase);
        put_datapath(&wording, " in ");
    } else if (drop->kind == DPS_BY_ACL) {
        put_acl(&wording);
    } else if (drop->kind == DPS_BY_PORT_SECURITY) {
        put_port_security(&wording);
    } else if (drop->kind == DPS_BY_ROUTER_POLICY && wording.logical) {
        put_router_policy(&wording);
    } else if (drop->kind == DPS_BY_EMPTY_GROUP) {
        put_group(&wording);
    } else if (drop->kind == DPS_BY_METER) {
        dps_buf_printf(out, "meter %" PRIu32, drop->id);
    } else {
        put_logical_flow(&wording);
    }
}
