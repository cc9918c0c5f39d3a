/* Says what a datapath flow does and why, in the words of whoever set the network up. */
#include <ctype.h>

#include "ovs/flow/drop/words.h"
#include "ovs/flow/explain/datapath_port.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/view/explain.h"

#define MOST_EFFECTS_NAMED 6

static bool add_object(struct dps_explained_flow *flow, const struct dps_ovn_record *rule)
{
    DPS_EACH (known, &flow->objects) {
        if (*known == rule)
            return true;
    }
    return dps_array_push(&flow->objects, rule);
}

static bool judge(struct dps_explained_flow *flow)
{
    const struct dps_explanation *explanation = flow->explanation;
    const struct dps_trace_path *path = &explanation->path;
    flow->is_traced = path->steps.n > 0;
    flow->objects.n = 0;
    flow->recirculation = flow->is_traced ? explanation->cut : NULL;
    flow->verdict = dps_judge_path(path, flow->view->ovn);
    flow->decapsulates = false;
    DPS_EACH (effect, &dps_explained_link(explanation)->effects.list)
        flow->decapsulates |= effect->kind == DPS_EFFECT_DECAPSULATE && flow->is_traced &&
                              explanation->agreement != DPS_DIFFERS;
    bool ok = true;
    for (size_t i = explanation->first_step; i < path->steps.n; i++) {
        const struct dps_step *step = &path->steps.at[i];
        const struct dps_ovn_record *rule =
            step->kind == DPS_STEP_LOOKUP ? dps_step_rule(flow->verdict.ovn, step) : NULL;
        ok = ok && (!rule || add_object(flow, rule));
        if (!flow->recirculation && dps_step_recirculates(step))
            flow->recirculation = step;
    }
    return ok;
}

int dps_explain_each(const struct dps_explain_view *view,
                     int (*visit)(void *arg, const struct dps_explained_flow *flow,
                                  struct dps_error *err),
                     void *arg, struct dps_error *err)
{
    struct dps_explainer explainer = { 0 };
    struct dps_offload_survey survey = { 0 };
    struct dps_explained_flow flow = { view, .explanation = &explainer.explanation };
    int rc = 0;
    for (size_t i = 0; !rc && i < view->selection->flows.n; i++) {
        flow.chosen = &view->selection->flows.at[i];
        if (flow.chosen->dump != explainer.chains.dump) {
            dps_explainer_free(&explainer);
            rc = dps_explainer_make(&explainer, view->model, flow.chosen->dump, view->ovn, err);
            survey = dps_survey_offload(flow.chosen->dump);
        }
        flow.offload = dps_infer_offload(&survey, flow.chosen->flow);
        rc = rc ?: dps_explain(&explainer, flow.chosen->flow, err);
        rc = rc ?: judge(&flow) ? visit(arg, &flow, err) : dps_no_memory(err);
    }
    dps_explainer_free(&explainer);
    dps_array_free(&flow.objects);
    return rc;
}

bool dps_only_recirculates(const struct dps_explained_flow *flow)
{
    return (flow->recirculation || flow->decapsulates) && flow->verdict.verdict == DPS_DROPPED &&
           !(flow->verdict.end && flow->verdict.end->kind == DPS_STEP_FAULT);
}

void dps_put_link_actions(struct dps_buf *out, const struct dps_switch *model,
                          const struct dps_link *link)
{
    const size_t n_all = link->effects.list.n, n_named = DPS_MIN(n_all, MOST_EFFECTS_NAMED);
    bool goes_on = false;
    for (size_t i = 0; i < n_all; i++) {
        const struct dps_effect *effect = &link->effects.list.at[i];
        goes_on |= effect->kind != DPS_EFFECT_CT || effect->recirc_id;
        if (i >= n_named)
            continue;
        dps_buf_puts(out, i ? ", " : "");
        dps_put_effect(out, model, effect);
        if (effect->shortest)
            dps_buf_printf(out, " if longer than %u bytes", effect->shortest - 1);
        else if (effect->longest < UINT16_MAX)
            dps_buf_printf(out, " if up to %u bytes long", effect->longest);
    }
    dps_put_more(out, n_all, n_named);
    if (!goes_on)
        dps_buf_puts(out, n_all ? ", and drops its packets" : "drops its packets");
}

/* An upcall and a sample carry the cookie of their rule, which names it without a trace. */
static void put_own_actions(struct dps_buf *out, const struct dps_explained_flow *flow)
{
    static const struct dps_drop_list no_counters;
    const struct dps_drop *drop = flow->chosen->drop;
    const size_t start = out->len;
    if (drop && drop->cookie && flow->view->ovn) {
        dps_buf_puts(out, drop->fate == DPS_REJECTED ? "Rejected: " : "Dropped: ");
        const size_t len = out->len;
        dps_put_drop_cause(
            out, &(struct dps_drop_context){ flow->chosen->dump, &no_counters, flow->view->ovn },
            drop);
        if (out->len > len)
            return;
        out->len = start;
    }
    dps_buf_puts(out, "It ");
    dps_put_link_actions(out, flow->view->model, dps_explained_link(flow->explanation));
}

static void put_recirculation(struct dps_buf *out, const struct dps_explained_flow *flow)
{
    const struct dps_step *step = flow->recirculation;
    const struct dps_step *lookup = dps_step_lookup(&flow->explanation->path, step);
    const struct dps_ovn *ovn = flow->verdict.ovn;
    const char *datapath = ovn && lookup ? dps_ovn_name(ovn, lookup->lookup.datapath, 0) : NULL;
    bool is_hashed = false;
    DPS_EACH (effect, &dps_explained_link(flow->explanation)->effects.list)
        is_hashed |= effect->is_hashed;
    dps_buf_puts(out, step->kind == DPS_STEP_CT ? "sent through conntrack"
                      : is_hashed               ? "hashed for a select group"
                                                : "recirculated to read its inner headers");
    if (datapath) {
        dps_buf_printf(out, " in %s", datapath);
    } else if (lookup) {
        struct dps_table_digits digits;
        dps_buf_puts(out, " in table ");
        dps_buf_put_slice(out, dps_step_table_name(lookup, &digits));
    }
    const struct dps_ovn_record *rule = lookup ? dps_step_rule(ovn, lookup) : NULL;
    const char *target = datapath && lookup->lookup.out_port && !rule
                             ? dps_ovn_name(ovn, lookup->lookup.datapath, lookup->lookup.out_port)
                             : NULL;
    if (target)
        dps_buf_printf(out, " on its way to %s", target);
    if (rule || flow->objects.n) {
        dps_buf_puts(out, rule ? " by " : ", after ");
        dps_put_rule(out, ovn, rule ?: flow->objects.at[flow->objects.n - 1]);
    }
    if (step->kind == DPS_STEP_CT && step->ct.action->nat.address_bits)
        dps_buf_printf(out, ", with nat(%.*s)", DPS_SLICE_ARGS(step->ct.action->nat.text));
}

void dps_put_explained_answer(struct dps_buf *out, const struct dps_explained_flow *flow)
{
    const size_t start = out->len;
    const struct dps_step *doubt = flow->verdict.doubt;
    /* The rules may hand a packet to a patch port, behind which the flow drops it. */
    const bool is_at_odds = flow->explanation->agreement == DPS_CANNOT_TELL && flow->chosen->drop &&
                            flow->verdict.verdict == DPS_DELIVERED;
    if (!flow->is_traced || flow->decapsulates || is_at_odds ||
        (doubt && dps_step_is_normal(doubt))) {
        put_own_actions(out, flow);
        return;
    }
    if (!dps_only_recirculates(flow)) {
        /* The doubt is the comparison's reason, and the rest would call a recirculation a drop. */
        if (doubt && flow->recirculation && flow->verdict.apart_from_doubt == DPS_DROPPED) {
            put_own_actions(out, flow);
            return;
        }
        dps_put_verdict(out, &flow->explanation->path, &flow->verdict);
        if (!flow->recirculation || flow->verdict.verdict == DPS_DROPPED)
            return;
        dps_buf_puts(out, ", and ");
    }
    put_recirculation(out, flow);
    if (!out->failed)
        out->data[start] = (char)toupper((unsigned char)out->data[start]);
}

void dps_put_entry_port(struct dps_buf *out, const struct dps_explained_flow *flow)
{
    const struct dps_datapath_match *match = &flow->explanation->links->match;
    struct dps_bridge *bridge;
    const struct dps_bridge_port *port = dps_find_entry_port(flow->view->model, match, &bridge);
    if (port)
        dps_put_port_name(out, bridge, port->number);
    else
        dps_buf_put_slice(out, match->in_port);
}

void dps_put_tested_keys(struct dps_buf *out, struct dps_slice keys)
{
    const size_t start = out->len;
    for (struct dps_kv key; dps_kv_next_datapath_key(&keys, &key);) {
        const bool is_group = key.delimiter == '(' && dps_slice_chr(key.value, '=') &&
                              !key.broken && !dps_slice_is(key.key, "geneve");
        if (!dps_slice_is(key.key, "in_port") && dps_is_wildcard(key.text) &&
            !dps_word_in(key.key, "tcp udp sctp icmp icmpv6"))
            continue;
        dps_buf_puts(out, out->len > start ? "," : "");
        dps_buf_put_slice(out, is_group ? key.key : key.text);
        if (is_group) {
            dps_buf_putc(out, '(');
            dps_put_tested_keys(out, key.value);
            dps_buf_putc(out, ')');
        }
    }
}

void dps_put_offload(struct dps_buf *out, const struct dps_offload *offload)
{
    static const char *const states[] = {
        [DPS_OFFLOAD_UNUSED] = "",
        [DPS_OFFLOADED] = "Offloaded",
        [DPS_OFFLOAD_PARTIAL] = "Only its match is offloaded",
        [DPS_OFFLOAD_IN_TC] = "In tc, but not in the NIC",
        [DPS_NOT_OFFLOADED] = "Not offloaded",
    };
    dps_buf_puts(out, states[offload->state]);
    if (offload->culprit.len)
        dps_buf_printf(out, ", likely for %.*s",
                       DPS_SLICE_ARGS(dps_slice_take(offload->culprit, 200)));
    if (offload->why)
        dps_buf_printf(out, ": %s", offload->why);
}
