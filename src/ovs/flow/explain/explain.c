#include "ovs/flow/explain/explain.h"

#include <inttypes.h>
#include <limits.h>

#include "ovs/flow/explain/datapath_port.h"
#include "ovs/flow/explain/interfaces.h"

/* A datapath never computes a hash of 0, which stands for none. */
#define SOME_HASH (UINT64_C(1) << 31)

/* The classes of packet lengths that are tried for one flow. */
#define MOST_LENGTHS 8

#define LACKS_PORT                                                                        \
    "the input lacks the flows of its port's bridge, or that bridge's ports (ovs-appctl " \
    "dpif/show)"

/* One way of a packet through the chain. */
struct attempt {
    struct dps_explainer *explainer;
    struct dps_trace_query query;
    struct dps_pass_query pass;
    bool lacks_port; /* The packet is taken to enter the only bridge, by a port without a number. */
    bool is_port_assumed; /* By the name of a logical port. */
    bool takes_examples;  /* The open bits have the values of the flows' first packets. */

    const struct dps_trace_path *path; /* The one that the comparison is of. */
    uint32_t pass_number;
    uint64_t ct_position;   /* Of the ct that leads to that pass. */
    bool has_earlier_doubt; /* The registers that the pass starts with may be wrong. */
    struct dps_error *err;
};

static bool ignores_in_port(const struct dps_bridge *bridge)
{
    DPS_EACH (flow, &bridge->dump->flows) {
        struct dps_slice text = dps_flow_text(flow);
        if (dps_slice_find(text, "in_port") || dps_slice_find(text, "IN_PORT"))
            return false;
    }
    return true;
}

int dps_explainer_make(struct dps_explainer *explainer, struct dps_switch *model,
                       const struct dps_dump *dump, const struct dps_ovn *ovn,
                       struct dps_error *err)
{
    *explainer = (struct dps_explainer){ .model = model };
    if (model->bridges.n == 1 && !model->bridges.at->dump->config.ports.n &&
        ignores_in_port(model->bridges.at))
        explainer->only_bridge = model->bridges.at;
    const struct dps_bridge_config *config = NULL;
    DPS_EACH (bridge, &model->bridges)
        config = config ?: bridge->dump->config.tunnel_options.n ? &bridge->dump->config : NULL;
    if (!dps_list_interfaces(&explainer->interfaces, dump))
        return dps_no_memory(err);
    return dps_name_ports_by_ovn(model, &explainer->interfaces, ovn, err)
               ?: dps_chains_make(&explainer->chains, dump, config, err);
}

void dps_explainer_free(struct dps_explainer *explainer)
{
    dps_buf_free(&explainer->explanation.reason);
    dps_array_free(&explainer->explanation.path.steps);
    dps_intern_free(&explainer->interfaces);
    dps_chains_free(&explainer->chains);
    dps_trace_free(&explainer->trace);
    dps_pass_comparison_free(&explainer->comparison);
    dps_array_free(&explainer->ct_next);
    dps_arena_free(&explainer->arena);
}

/* What the flows of the pass say of its packet.  An earlier flow's word counts over a later one's,
 * which speaks of the packet as the earlier has left it. */
static void merge_matches(const struct attempt *attempt, struct dps_datapath_match *merged)
{
    const struct dps_pass_query *pass = &attempt->pass;
    *merged = pass->links->match;
    merged->bits.n = 0;
    for (int are_bits = !attempt->takes_examples; are_bits <= 1; are_bits++) {
        for (size_t i = pass->n_links; i--;) {
            const struct dps_datapath_match *match = &pass->links[i].match;
            const struct dps_match *terms = are_bits ? &match->bits : &match->example;
            for (size_t k = 0; k < terms->n; k++) {
                if (are_bits || terms->terms[k].slot != DPS_SLOT_DP_HASH)
                    dps_match_set_term(&merged->bits, terms->terms[k]);
            }
        }
    }
    dps_match_forget(&merged->bits, DPS_SLOT_RECIRC_ID, DPS_SLOT_RECIRC_ID + 1);
    struct dps_match_term hash = dps_match_get(&merged->bits, DPS_SLOT_DP_HASH);
    if (hash.mask)
        dps_match_set_term(
            &merged->bits,
            (struct dps_match_term){ DPS_SLOT_DP_HASH, hash.value ?: SOME_HASH, UINT32_MAX });
}

/* Sets the packet that starts the pass. */
static bool set_packet(struct attempt *attempt)
{
    struct dps_explainer *explainer = attempt->explainer;
    struct dps_datapath_match merged;
    merge_matches(attempt, &merged);
    if (!attempt->pass_number) {
        uint64_t in_port = dps_packet_get(&attempt->query.packet, DPS_SLOT_IN_PORT);
        dps_packet_of_match(&attempt->query.packet, &merged, explainer->chains.config);
        dps_packet_set(&attempt->query.packet, DPS_SLOT_IN_PORT, in_port);
        explainer->ct_next.n = attempt->query.n_ct_next = 0;
        return true;
    }
    /* The switch restores the tunnel's fields with the registers, whatever the datapath has. */
    dps_match_forget(&merged.bits, DPS_FIRST_TUNNEL_SLOT, DPS_N_SLOTS);
    struct dps_terms terms = dps_terms_copy(dps_match_terms(&merged.bits), &explainer->arena);
    bool ok = terms.at;
    while (ok && explainer->ct_next.n < attempt->pass_number)
        ok = dps_array_push(&explainer->ct_next, (struct dps_terms){ 0 });
    if (ok)
        explainer->ct_next.at[attempt->pass_number - 1] = terms;
    attempt->query.ct_next = explainer->ct_next.at;
    attempt->query.n_ct_next = explainer->ct_next.n;
    return ok;
}

/* The step at which the pass starts in 'path', or DPS_NO_ID if the path does not lead there. */
static uint32_t find_start(const struct attempt *attempt, const struct dps_trace_path *path)
{
    size_t i = DPS_LOWER_BOUND(step, &path->steps, step->pass < attempt->pass_number);
    /* What conntrack has changed comes first, and is the work of the flow before. */
    while (i < path->steps.n && path->steps.at[i].kind == DPS_STEP_CHANGE)
        i++;
    const struct dps_step *step = i < path->steps.n ? &path->steps.at[i] : NULL;
    return step && (!attempt->pass_number ||
                    (step->kind == DPS_STEP_RESUME &&
                     path->steps.at[step->resume.ct].position == attempt->ct_position))
               ? (uint32_t)i
               : DPS_NO_ID;
}

/* Less is better. */
static int rate(const struct attempt *attempt)
{
    const struct dps_pass_comparison *comparison = &attempt->explainer->comparison;
    const struct dps_link *last = &attempt->pass.links[attempt->pass.n_links - 1];
    bool is_dead_end =
        comparison->first == DPS_NO_ID || (last->onward && comparison->onward == DPS_NO_ID);
    return (int)comparison->agreement + (is_dead_end ? DPS_DIFFERS + 1 : 0);
}

/* Where the rules leave a choice open, the flow shows which way was taken: the path that fits best.
 * 'path' stays NULL if none leads to the pass. */
static int trace_pass(struct attempt *attempt)
{
    struct dps_explainer *explainer = attempt->explainer;
    const struct dps_trace_path *latest = NULL;
    attempt->path = NULL;
    if (!set_packet(attempt))
        return dps_no_memory(attempt->err);
    int rc = dps_trace_run(&explainer->trace, explainer->model, &attempt->query, attempt->err);
    int best = INT_MAX;
    for (size_t i = 0; !rc && best && i < explainer->trace.paths.n; i++) {
        const struct dps_trace_path *path = &explainer->trace.paths.at[i];
        uint32_t start = find_start(attempt, path);
        if (start == DPS_NO_ID)
            continue;
        dps_compare_pass(&explainer->comparison, &attempt->pass, latest = path, start);
        attempt->path = rate(attempt) < best ? path : attempt->path;
        best = DPS_MIN(best, rate(attempt));
    }
    if (attempt->path != latest)
        dps_compare_pass(&explainer->comparison, &attempt->pass, attempt->path,
                         find_start(attempt, attempt->path));
    return rc ?: explainer->comparison.reason.failed ? dps_no_memory(attempt->err) : 0;
}

/* Whether the first bridge has done nothing but to hand the packet to NORMAL. */
static bool is_only_switched(const struct attempt *attempt)
{
    const struct dps_pass_comparison *comparison = &attempt->explainer->comparison;
    if (!attempt->path || comparison->normal == DPS_NO_ID)
        return false;
    DPS_EACH (step, &attempt->path->steps) {
        if (step->bridge != attempt->query.bridge ||
            (step->kind != DPS_STEP_LOOKUP && !dps_step_is_normal(step)))
            return false;
    }
    return true;
}

/* A trace stops at NORMAL, but that is how a provider's bridge passes packets to the integration
 * bridge.  This looks for a patch port behind which the rules give the flow's actions. */
static int trace_behind_normal(struct attempt *attempt)
{
    struct dps_bridge *own = attempt->query.bridge;
    const uint64_t in_port = dps_packet_get(&attempt->query.packet, DPS_SLOT_IN_PORT);
    attempt->pass.switched_in = own;
    DPS_EACH (port, &own->dump->config.ports) {
        const struct dps_bridge_port *peer =
            port->peer ? dps_switch_find_port(attempt->explainer->model, dps_slice_of(port->peer),
                                              &attempt->query.bridge)
                       : NULL;
        if (!peer)
            continue;
        dps_packet_set(&attempt->query.packet, DPS_SLOT_IN_PORT, peer->number);
        int rc = trace_pass(attempt);
        if (rc || (attempt->path && !rate(attempt)))
            return rc;
    }
    attempt->pass.switched_in = NULL;
    attempt->query.bridge = own;
    dps_packet_set(&attempt->query.packet, DPS_SLOT_IN_PORT, in_port);
    return trace_pass(attempt);
}

/* Moves on to the pass that the comparison's ct leads to.  False if the trace has none. */
static bool follow_ct(struct attempt *attempt)
{
    const struct dps_pass_comparison *comparison = &attempt->explainer->comparison;
    attempt->has_earlier_doubt |= comparison->has_doubt;
    attempt->pass.switched_in = NULL;
    DPS_EACH (step, &attempt->path->steps) {
        if (step->kind == DPS_STEP_RESUME && step->resume.ct == comparison->onward) {
            attempt->pass_number = step->pass;
            attempt->ct_position = attempt->path->steps.at[comparison->onward].position;
            return true;
        }
    }
    return false;
}

static void put_dead_end(struct attempt *attempt, const struct dps_link *link)
{
    const struct dps_pass_comparison *comparison = &attempt->explainer->comparison;
    struct dps_buf *reason = &attempt->explainer->explanation.reason;
    dps_buf_printf(reason, "its packets cannot be followed past the datapath flow of line %u",
                   link->flow->line);
    if (attempt->path && comparison->reason.len) {
        dps_buf_puts(reason, ", where ");
        dps_buf_append(reason, &comparison->reason);
    }
}

/* Why the outcome of the comparison proves nothing, or NULL. */
static const char *find_doubt(const struct attempt *attempt)
{
    const struct dps_pass_comparison *comparison = &attempt->explainer->comparison;
    if (comparison->agreement == DPS_AGREES)
        return comparison->switched.n ? DPS_LEFT_TO_NORMAL : NULL;
    if (comparison->agreement != DPS_DIFFERS)
        return NULL;
    return attempt->lacks_port                     ? LACKS_PORT
           : attempt->has_earlier_doubt            ? "the way of the flows before it is not certain"
           : attempt->explainer->trace.lacks_paths ? "the rules have too many branches"
                                                   : NULL;
}

static int conclude(struct attempt *attempt)
{
    struct dps_explainer *explainer = attempt->explainer;
    struct dps_explanation *explanation = &explainer->explanation;
    const struct dps_pass_comparison *comparison = &explainer->comparison;
    const char *doubt = find_doubt(attempt);
    explanation->agreement = doubt ? DPS_CANNOT_TELL : comparison->agreement;
    if (doubt)
        dps_buf_puts(&explanation->reason, doubt);
    else if (comparison->agreement != DPS_AGREES)
        dps_buf_append(&explanation->reason, &comparison->reason);
    else if (attempt->lacks_port)
        dps_buf_puts(&explanation->reason, "its port is taken to be of the input's only bridge");
    else if (attempt->is_port_assumed)
        dps_buf_puts(
            &explanation->reason,
            "interfaces are taken to belong to the logical ports that they are named after");
    else if (attempt->pass.switched_in)
        dps_buf_printf(&explanation->reason, "NORMAL is taken to pass it on to %s",
                       attempt->query.bridge->name ?: "the next bridge");
    /* Steps that are in doubt, and at odds with the flow, would give a wrong answer. */
    if (doubt && comparison->agreement == DPS_DIFFERS)
        return 0;
    return dps_keep_own_steps(explainer, attempt->path) ? 0 : dps_no_memory(attempt->err);
}

/* Follows the chain from its start, a pass at a time, since only the trace so far tells which of
 * the tracer's passes is the next. */
static int follow_chain(struct attempt attempt)
{
    struct dps_explanation *explanation = &attempt.explainer->explanation;
    const struct dps_pass_comparison *comparison = &attempt.explainer->comparison;
    explanation->agreement = DPS_CANNOT_TELL;
    explanation->reason.len = explanation->path.steps.n = 0;
    attempt.query.length = attempt.pass.length;
    for (const struct dps_link *first = explanation->links, *last;; first = last + 1) {
        for (last = first; last->onward && last->onward->kind == DPS_EFFECT_RECIRCULATE; last++) {
            if (dps_count_conflicts(last->onward, &last[1].match.bits)) {
                dps_buf_puts(&explanation->reason, "no flow in the dump leads its packets to it");
                return 0;
            }
        }
        attempt.pass.links = first;
        attempt.pass.n_links = (size_t)(last - first) + 1;
        int rc = trace_pass(&attempt);
        if (!rc && !attempt.pass_number && is_only_switched(&attempt) && rate(&attempt) &&
            first->effects.list.n)
            rc = trace_behind_normal(&attempt);
        if (rc)
            return rc;
        bool is_reached = attempt.path && comparison->first != DPS_NO_ID;
        if (is_reached && !last->onward)
            return conclude(&attempt);
        if (!is_reached || !follow_ct(&attempt)) {
            put_dead_end(&attempt, is_reached || last == explanation->links ? last : last - 1);
            return 0;
        }
    }
}

/* If a rule tests bits that the flow leaves open, one packet of the flow that the rules treat
 * otherwise is enough to show a difference. */
static int follow_any_packet(struct attempt attempt)
{
    const struct dps_explainer *explainer = attempt.explainer;
    int rc = follow_chain(attempt);
    if (rc || explainer->explanation.agreement != DPS_CANNOT_TELL ||
        !explainer->comparison.lacks_bits)
        return rc;
    attempt.takes_examples = true;
    if ((rc = follow_chain(attempt)) || explainer->explanation.agreement == DPS_DIFFERS)
        return rc;
    attempt.takes_examples = false;
    return follow_chain(attempt);
}

/* Lists a length for each branch of check_pkt_len that a packet can take through the chain.  It is
 * a single 0 if no flow tests the length. */
static size_t list_lengths(const struct dps_explanation *explanation, uint32_t *lengths)
{
    const struct dps_link *own = dps_explained_link(explanation);
    uint32_t shortest = 0, longest = UINT16_MAX;
    for (const struct dps_link *link = explanation->links; link < own; link++) {
        shortest = DPS_MAX(shortest, link->onward->shortest);
        longest = DPS_MIN(longest, link->onward->longest);
    }
    size_t n = 1;
    lengths[0] = shortest ?: longest < UINT16_MAX;
    DPS_EACH (effect, &own->effects.list) {
        const uint32_t bounds[] = { effect->shortest, effect->longest + 1 };
        for (size_t b = 0; b < DPS_COUNT(bounds); b++) {
            size_t i = 0;
            while (i < n && lengths[i] != bounds[b])
                i++;
            if (i == n && n < MOST_LENGTHS && bounds[b] > shortest && bounds[b] <= longest)
                lengths[n++] = bounds[b];
        }
    }
    lengths[0] = lengths[0] ?: n > 1;
    return n;
}

/* Leaves the explanation of the length that agrees least, or else of the shortest. */
static int follow_each_length(struct attempt attempt)
{
    struct dps_explanation *explanation = &attempt.explainer->explanation;
    uint32_t lengths[MOST_LENGTHS];
    size_t n = list_lengths(explanation, lengths), worst = 0;
    enum dps_agreement least = DPS_AGREES;
    int rc = 0;
    for (size_t i = n; !rc && i--;) {
        attempt.pass.length = lengths[i];
        rc = follow_any_packet(attempt);
        worst = explanation->agreement >= least ? i : worst;
        least = DPS_MAX(least, explanation->agreement);
    }
    if (rc || !worst)
        return rc;
    attempt.pass.length = lengths[worst];
    rc = follow_any_packet(attempt);
    dps_buf_printf(&explanation->reason, ", for a packet of %u bytes", lengths[worst]);
    return rc;
}

/* Says why the chain cannot be traced, or else sets where it starts. */
static bool find_entry(struct attempt *attempt)
{
    struct dps_explainer *explainer = attempt->explainer;
    struct dps_explanation *explanation = &explainer->explanation;
    const struct dps_link *first = explanation->links, *own = dps_explained_link(explanation);
    struct dps_buf *reason = &explanation->reason;
    size_t n_rules = 0;
    DPS_EACH (bridge, &explainer->model->bridges)
        n_rules += bridge->dump->flows.n;
    const struct dps_bridge_port *port =
        dps_find_entry_port(explainer->model, &first->match, &attempt->query.bridge);
    const struct dps_effect *effect = own->effects.list.n ? own->effects.list.at : NULL;
    if (effect && effect->kind == DPS_EFFECT_SLOW_PATH &&
        dps_word_in(effect->text, "bfd cfm lacp stp lldp"))
        dps_buf_puts(reason, "ovs-vswitchd takes these packets before any rule sees them");
    else if (!n_rules)
        dps_buf_puts(reason, "the input has no OpenFlow flows");
    else if (first->flow->recirc_id)
        dps_buf_printf(reason, "no flow in the dump leads to recirc_id %#" PRIx64,
                       first->flow->recirc_id);
    else if (!first->match.in_port.len)
        dps_buf_puts(reason, "its match has no in_port");
    else if (!port && !explainer->only_bridge)
        dps_buf_puts(reason, LACKS_PORT);
    attempt->lacks_port = !port;
    attempt->is_port_assumed = port && dps_is_named_by_ovn(attempt->query.bridge, port);
    attempt->query.bridge = port ? attempt->query.bridge : explainer->only_bridge;
    dps_packet_set(&attempt->query.packet, DPS_SLOT_IN_PORT, port ? port->number : DPS_PORT_NONE);
    return !reason->len;
}

int dps_explain(struct dps_explainer *explainer, const struct dps_flow *flow, struct dps_error *err)
{
    struct dps_explanation *explanation = &explainer->explanation;
    if (!dps_chains_find(&explainer->chains, flow))
        return dps_no_memory(err);
    explanation->links = explainer->chains.links;
    explanation->n_links = explainer->chains.n_links;
    explanation->agreement = DPS_CANNOT_TELL;
    explanation->reason.len = explanation->path.steps.n = 0;
    explainer->comparison.lacks_bits = false;
    dps_arena_clear(&explainer->arena);

    struct attempt attempt = { explainer,
                               { .wants_changes = true, .ct_next_is_partial = true },
                               { explainer->model, &explainer->interfaces },
                               .err = err };
    int rc = find_entry(&attempt) && !explanation->reason.failed ? follow_each_length(attempt) : 0;
    return rc ?: explanation->reason.failed ? dps_no_memory(err) : 0;
}
