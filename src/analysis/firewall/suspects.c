#include "analysis/firewall/suspects.h"

#include <math.h>
#include <net/ethernet.h>

#define MAX_SUSPECTS 32
#define MAX_DEPTH 32

/* The priorities at which addresses are translated. */
#define DNAT_PRIORITY (-100)
#define SNAT_PRIORITY 100

struct chain_walk {
    struct dps_ruleset *ruleset;
    const struct dps_lost_flow *flow;
    struct dps_suspects suspects;
    uint64_t flow_mark;
    bool is_loose; /* The flow's stage and interfaces are not trusted. */

    /* For the base chain that is being walked. */
    const struct dps_base_chain *base;
    struct dps_rule_flow fields;
    uint64_t mark;
    bool may_pass, has_gaps;
};

static bool is_one_of(const char *word, const char *words)
{
    return dps_slice_index(dps_slice_of(word), words) >= 0;
}

bool dps_flow_was_queued(const struct dps_lost_flow *flow)
{
    return strstr(flow->function, "nf_queue") || strstr(flow->function, "reinject") ||
           strstr(flow->function, "nfqnl");
}

bool dps_flow_fell_at_bridge_port(const struct dps_lost_flow *flow)
{
    return !strcmp(flow->reason, "NOT_SPECIFIED") &&
           (!strcmp(flow->function, "br_handle_frame") ||
            !strcmp(flow->function, "nf_hook_bridge_pre"));
}

/* A router forwards a packet while it still has the device that it came by, and a bridge after it
 * has given it the one that it leaves by. */
static bool is_bridged(const struct dps_lost_flow *flow)
{
    return !strcmp(flow->stage, "forward") && strcmp(flow->interface, flow->in_interface) != 0;
}

/* The stage is told from a packet's route and devices, which several hooks see alike. */
static const char *hooks_of(const struct dps_lost_flow *flow, const char *family)
{
    bool is_bridge = !strcmp(family, "bridge");
    if (dps_flow_fell_at_bridge_port(flow))
        return is_bridge ? "prerouting" : "";
    if (!strcmp(family, "arp"))
        return *flow->in_interface ? "input" : "output";
    if (!strcmp(flow->stage, "ingress"))
        return is_bridge ? "prerouting input" : "ingress prerouting";
    if (!strcmp(flow->stage, "input"))
        return is_bridge                       ? ""
               : strcmp(flow->interface, "lo") ? "input"
                                               : "ingress prerouting input";
    if (is_bridged(flow))
        return "forward postrouting egress";
    if (!strcmp(flow->stage, "forward")) {
        bool turns_back = !strcmp(flow->in_interface, flow->out_interface);
        return is_bridge ? "" : turns_back ? "forward postrouting egress" : "forward";
    }
    if (!strcmp(flow->stage, "output"))
        return is_bridge ? "" : "output";
    return is_bridge ? "output postrouting" : "postrouting egress";
}

static bool has_device(const struct dps_base_chain *base, const char *interface)
{
    struct dps_slice rest = dps_slice_of(dps_ledger_label(base->entry, "devices"));
    bool has = !rest.len || !*interface;
    while (rest.len && !has) {
        struct dps_slice name = dps_slice_cut(&rest, ' ');
        has = dps_slice_last(name) == '*' ? !strncmp(interface, name.at, name.len - 1)
                                          : dps_slice_is(name, interface);
    }
    return has;
}

static struct dps_rule_flow fields_of(const struct dps_lost_flow *flow)
{
    struct dps_rule_flow fields = { 0 };
    dps_rule_flow_set(&fields, DPS_RULE_PROTOCOL, flow->protocol);
    dps_rule_flow_set(&fields, DPS_RULE_SOURCE, flow->source);
    dps_rule_flow_set(&fields, DPS_RULE_DESTINATION, flow->destination);
    dps_rule_flow_set(&fields, DPS_RULE_SOURCE_PORT, flow->source_port);
    dps_rule_flow_set(&fields, DPS_RULE_DESTINATION_PORT, flow->destination_port);
    return fields;
}

static bool takes_family(const struct dps_base_chain *base, const struct dps_lost_flow *flow)
{
    struct dps_rule_flow fields = fields_of(flow);
    uint16_t family = dps_rule_flow_family(&fields);
    return !family || is_one_of(base->family, "bridge netdev") ||
           is_one_of(base->family, family == ETH_P_IP     ? "ip inet"
                                   : family == ETH_P_IPV6 ? "ip6 inet"
                                                          : "arp");
}

bool dps_flow_meets_chain(const struct dps_lost_flow *flow, const struct dps_base_chain *base)
{
    return takes_family(base, flow) && has_device(base, flow->interface) &&
           (!*flow->stage || is_one_of(base->hook, hooks_of(flow, base->family)));
}

/* Gives the flow the interfaces that the rules of this chain see. */
static void set_interfaces(struct chain_walk *walk)
{
    const struct dps_lost_flow *flow = walk->flow;
    const char *hook = walk->base->hook;
    bool sees_ports = is_one_of(walk->base->family, "bridge netdev");

    /* br_netfilter shows the IP hooks the bridge in place of its ports. */
    if (walk->is_loose || (is_bridged(flow) && !sees_ports))
        return;
    if (is_one_of(hook, "ingress prerouting input forward"))
        dps_rule_flow_set(&walk->fields, DPS_RULE_IN_INTERFACE, flow->in_interface);
    if (is_one_of(hook, "forward output postrouting egress")) {
        dps_rule_flow_set(&walk->fields, DPS_RULE_OUT_INTERFACE,
                          sees_ports ? flow->interface : flow->out_interface);
    }
}

bool dps_rule_has_watched(const struct dps_ruleset *ruleset, const struct dps_known_rule *rule,
                          const struct dps_lost_flow *flow)
{
    const struct dps_ledger_entry *entry = rule->entry;
    int64_t latest_ns = ruleset->summary ? ruleset->summary->last_ns : INT64_MAX;
    return !isnan(rule->packets) && !rule->deleted_ns && entry->last_ns > flow->when.start_ns &&
           entry->last_ns >= DPS_MIN(flow->when.end_ns, latest_ns) &&
           (rule->absent_ns || entry->first_ns <= DPS_MAX(flow->when.start_ns, ruleset->start_ns));
}

static enum dps_fit fit_of(const struct chain_walk *walk, const struct dps_known_rule *rule)
{
    const struct dps_interval_sums *when = &walk->flow->when;
    enum dps_fit fit = dps_rule_match_fit(&rule->match, &walk->fields);
    if (!fit || when->end_ns <= rule->absent_ns ||
        (rule->deleted_ns && when->start_ns >= rule->deleted_ns))
        return DPS_FITS_NOT;
    /* Someone may have reset a counter that seems to have stood still. */
    if (rule->packets == 0 && !(walk->is_loose && fit == DPS_FITS) &&
        dps_rule_has_watched(walk->ruleset, rule, walk->flow))
        return DPS_FITS_NOT;
    return rule->deleted_ns || when->start_ns < rule->present_ns ? DPS_FITS_PERHAPS : fit;
}

static void suspect(struct chain_walk *walk, struct dps_known_rule *rule, enum dps_fit fit)
{
    bool is_queue = rule->verdict == DPS_VERDICT_QUEUE;
    if (rule->mark == walk->flow_mark ||
        (*walk->flow->function && is_queue != dps_flow_was_queued(walk->flow)))
        return;
    rule->mark = walk->flow_mark;
    if (walk->suspects.list.n >= MAX_SUSPECTS && !(rule->packets > 0) && fit != DPS_FITS)
        walk->suspects.n_more++;
    else if (!dps_array_push(&walk->suspects.list, (struct dps_suspect){ rule, walk->base, fit }))
        walk->ruleset->failed = true;
}

/* Whether the flow can come back from the chain without a verdict. */
static bool walk_chain(struct chain_walk *walk, size_t index, int depth)
{
    if (index == SIZE_MAX || depth > MAX_DEPTH)
        return true;
    struct dps_known_chain *chain = &walk->ruleset->chains.at[index];
    if (chain->mark == walk->mark)
        return chain->may_return;
    chain->mark = walk->mark;
    chain->may_return = true;

    bool may_return = depth && !walk->base->is_whole;
    DPS_EACH (rule, &chain->rules) {
        enum dps_fit fit = rule->is_policy ? DPS_FITS_NOT : fit_of(walk, rule);
        if (!fit)
            continue;
        bool goes_on = false;
        switch (rule->verdict) {
        case DPS_VERDICT_ACCEPT:
            walk->may_pass = true;
            break;
        case DPS_VERDICT_RETURN:
            may_return = true;
            break;
        case DPS_VERDICT_JUMP:
            goes_on = walk_chain(walk, rule->target, depth + 1);
            break;
        case DPS_VERDICT_GOTO:
            may_return |= walk_chain(walk, rule->target, depth + 1);
            break;
        case DPS_VERDICT_UNKNOWN:
            walk->has_gaps = may_return = true;
            /* fall through */
        case DPS_VERDICT_QUEUE:
            walk->may_pass = true;
            /* fall through */
        case DPS_VERDICT_DROP:
        case DPS_VERDICT_REJECT:
            suspect(walk, rule, fit);
            break;
        }
        if (fit == DPS_FITS && !goes_on)
            return chain->may_return = may_return;
    }
    return true;
}

/* The jump to a rule that has dropped may be among what was left out. */
static void suspect_risen(struct chain_walk *walk)
{
    DPS_EACH (chain, &walk->ruleset->chains) {
        DPS_EACH (rule, &chain->rules) {
            if (rule->counts_drops && rule->packets > 0 && !rule->is_policy && fit_of(walk, rule) &&
                dps_entries_agree(rule->entry, walk->base->entry, "engine family table"))
                suspect(walk, rule, DPS_FITS_PERHAPS);
        }
    }
}

/* Returns whether the chain is sure to drop the flow. */
static bool walk_base_chain(struct chain_walk *walk, const struct dps_base_chain *base)
{
    bool is_nat = dps_ledger_is(base->entry, "type", "nat");
    walk->base = base;
    walk->mark = ++walk->ruleset->last_mark;
    walk->has_gaps = !base->is_whole && !is_nat;
    walk->may_pass = walk->has_gaps || is_nat;
    walk->fields = fields_of(walk->flow);
    set_interfaces(walk);

    bool falls_through = walk_chain(walk, base->chain, 0);
    DPS_EACH (rule, &walk->ruleset->chains.at[base->chain].rules) {
        enum dps_fit fit = falls_through && rule->is_policy ? fit_of(walk, rule) : DPS_FITS_NOT;
        if (fit)
            suspect(walk, rule, fit);
        falls_through &= fit != DPS_FITS;
    }
    if (walk->has_gaps)
        suspect_risen(walk);
    walk->suspects.is_open |= walk->has_gaps;
    return !falls_through && !walk->may_pass && !dps_flow_was_queued(walk->flow);
}

/* Whether a flow that 'first' drops cannot get to 'later'.  The addresses are those at the drop, so
 * they may have been others in a chain that comes before their translation. */
static bool shields(const struct dps_base_chain *first, const struct dps_base_chain *later)
{
    if (strcmp(first->hook, later->hook) != 0)
        return !strcmp(first->hook, "ingress") && later->priority < DNAT_PRIORITY;
    return first->priority < later->priority &&
           !strcmp(first->family, "bridge") == !strcmp(later->family, "bridge") &&
           (first->priority > DNAT_PRIORITY || later->priority < DNAT_PRIORITY ||
            !is_one_of(first->hook, "prerouting output")) &&
           (first->priority > SNAT_PRIORITY || later->priority < SNAT_PRIORITY ||
            !is_one_of(first->hook, "postrouting input"));
}

static void walk_hooks(struct chain_walk *walk)
{
    const struct dps_lost_flow *flow = walk->flow;
    const struct dps_base_chain *dropping = NULL;
    DPS_EACH (base, &walk->ruleset->base_chains) {
        if (!(walk->is_loose ? takes_family(base, flow) : dps_flow_meets_chain(flow, base)) ||
            (dropping && shields(dropping, base)))
            continue;
        /* In newer kernels nftables frees what it drops itself, which rules iptables out. */
        if (strstr(flow->function, "nft_do_chain") &&
            !dps_ledger_is(base->entry, "engine", "nftables"))
            continue;
        if (walk_base_chain(walk, base) && !dropping && !walk->is_loose)
            dropping = base;
    }
    walk->suspects.is_doomed = dropping;
}

struct dps_suspects dps_suspects_find(struct dps_ruleset *ruleset, const struct dps_lost_flow *flow)
{
    struct chain_walk walk = { ruleset, flow, .flow_mark = ++ruleset->last_mark };
    walk_hooks(&walk);
    if (walk.suspects.list.n || dps_flow_fell_at_bridge_port(flow))
        return walk.suspects;

    /* Tunnels, VRFs and br_netfilter show a hook other devices than the packet has.  What fits only
     * without them needs a counter or the kernel's word that it was a rule at all. */
    bool was_rule = strstr(flow->function, "nft_do_chain") || dps_flow_was_queued(flow);
    walk.is_loose = true;
    walk_hooks(&walk);
    size_t n_kept = 0;
    DPS_EACH (found, &walk.suspects.list) {
        if (found->rule->packets > 0 ||
            (was_rule && !found->rule->is_policy && dps_flow_meets_chain(flow, found->base)))
            walk.suspects.list.at[n_kept++] = *found;
    }
    walk.suspects.list.n = n_kept;
    walk.suspects.n_more = was_rule && n_kept ? walk.suspects.n_more : 0;
    walk.suspects.is_open |= n_kept > 0;
    return walk.suspects;
}
