#include "ovs/flow/explain/compare.h"

#include <inttypes.h>

#include "ovs/flow/explain/cut.h"
#include "ovs/flow/explain/datapath_port.h"
#include "ovs/flow/explain/rewrites.h"
#include "ovs/flow/parse/pair.h"
#include "render/text.h"
#include "render/units.h"

#define MOST_EFFECTS_NAMED 4

/* The reason with which a switch sends its controller the packets that match no flow. */
#define REASON_NO_MATCH 0

struct comparer {
    struct dps_pass_comparison *result;
    const struct dps_pass_query *query;
    const struct dps_trace_path *path;
    uint32_t start, end; /* Of the pass. */
    bool has_fault;

    DPS_ARRAY(const struct dps_step *) traced; /* NULL once an effect has taken it. */
    size_t n_taken_in_front;
    DPS_ARRAY(const struct dps_effect *) extra; /* Those of the last flow that have no step. */
    const struct dps_effect *unsure;            /* An output whose port may be its step's. */
    struct dps_buf text, rewrites;
};

static bool applies(const struct comparer *comparer, const struct dps_effect *effect)
{
    uint32_t length = comparer->query->length;
    return !length || (length >= effect->shortest && length <= effect->longest);
}

static enum dps_sameness compare_output(struct comparer *comparer, const struct dps_effect *effect,
                                        const struct dps_step *step)
{
    enum dps_sameness sameness = dps_compare_port(effect->text, step->bridge, step->output.port);
    if (!sameness || !step->output.remote)
        return sameness;
    dps_put_tunnel_remote(&comparer->text, effect);
    const char *remote = dps_scratch_take(&comparer->text);
    return !strcmp(remote, step->output.remote) ? sameness : DPS_NOT_SAME;
}

static bool is_same_ct(const struct dps_effect *effect, const struct dps_step *step)
{
    const struct dps_ct_action *ct = step->ct.action;
    struct dps_slice nat = dps_kv_find(effect->text, "nat");
    return ct->commit == dps_effect_commits(effect) &&
           dps_step_recirculates(step) == (effect->recirc_id != 0) &&
           step->ct.zone == dps_effect_number(effect, "zone") &&
           ct->nat.is_present == (nat.at != NULL) &&
           dps_slice_equal(dps_kv_find(nat, "src"), dps_kv_find(ct->nat.text, "src")) &&
           dps_slice_equal(dps_kv_find(nat, "dst"), dps_kv_find(ct->nat.text, "dst"));
}

static uint64_t cookie_of(const struct comparer *comparer, const struct dps_step *step)
{
    const struct dps_step *lookup = dps_step_lookup(comparer->path, step);
    return lookup && lookup->lookup.flow ? lookup->lookup.flow->cookie : 0;
}

/* An upcall has the cookie of the rule behind it, except that a pause has that of the pass's first
 * rule.  A file for add-flows may have left the cookies out. */
static bool is_same_upcall(const struct comparer *comparer, const struct dps_effect *effect,
                           const struct dps_step *step)
{
    uint64_t own = dps_effect_number(effect, "rule_cookie"), traced = cookie_of(comparer, step);
    bool pauses = step->controller && step->controller->pauses;
    return pauses == (dps_effect_number(effect, "continuation") != 0) &&
           (pauses || !own || own == UINT64_MAX || !traced || own == traced);
}

static enum dps_sameness compare_effect(struct comparer *comparer, const struct dps_effect *effect,
                                        const struct dps_step *step)
{
    bool is_same = false;
    if (effect->kind == DPS_EFFECT_OUTPUT && step->kind == DPS_STEP_OUTPUT)
        return compare_output(comparer, effect, step);
    if (effect->kind == DPS_EFFECT_DECAPSULATE && step->kind == DPS_STEP_OUTPUT) {
        /* The datapath ends a tunnel in place of handing its packet to the host. */
        const struct dps_bridge_port *port = dps_bridge_port_at(step->bridge, step->output.port);
        is_same = step->output.port == DPS_PORT_LOCAL ||
                  (port && port->type && strstr(port->type, "internal"));
    } else if (effect->kind == DPS_EFFECT_CT && step->kind == DPS_STEP_CT) {
        is_same = is_same_ct(effect, step);
    } else if (effect->kind == DPS_EFFECT_CONTROLLER && step->kind == DPS_STEP_CONTROLLER) {
        is_same = is_same_upcall(comparer, effect, step);
    }
    return is_same ? DPS_SAME : DPS_NOT_SAME;
}

/* Takes the first step that is at least so much the same as 'effect'.  NULL if there is none. */
static const struct dps_step *take_step(struct comparer *comparer, const struct dps_effect *effect,
                                        enum dps_sameness least)
{
    while (comparer->n_taken_in_front < comparer->traced.n &&
           !comparer->traced.at[comparer->n_taken_in_front])
        comparer->n_taken_in_front++;
    for (size_t i = comparer->n_taken_in_front; i < comparer->traced.n; i++) {
        const struct dps_step *step = comparer->traced.at[i];
        if (step && compare_effect(comparer, effect, step) >= least) {
            comparer->traced.at[i] = NULL;
            return step;
        }
    }
    return NULL;
}

static struct dps_step_range steps_from(const struct comparer *comparer, uint32_t first)
{
    return (struct dps_step_range){ comparer->path, first, comparer->end };
}

static void list_traced(struct comparer *comparer)
{
    const struct dps_trace_path *path = comparer->path;
    const struct dps_step *steps = path->steps.at;
    comparer->end = comparer->start;
    for (;
         comparer->end < path->steps.n && steps[comparer->end].pass == steps[comparer->start].pass;
         comparer->end++)
        comparer->has_fault |= steps[comparer->end].kind == DPS_STEP_FAULT;
    for (const struct dps_step *step = steps + comparer->start; step < steps + comparer->end;
         step++) {
        if (step->kind == DPS_STEP_CT
                ? !comparer->has_fault
                : (step->kind == DPS_STEP_OUTPUT || step->kind == DPS_STEP_CONTROLLER) &&
                      !step->is_void)
            comparer->result->reason.failed |= !dps_array_push(&comparer->traced, step);
    }
}

static void pair_last_flow(struct comparer *comparer, const struct dps_link *link, uint32_t from)
{
    struct dps_pass_comparison *result = comparer->result;
    DPS_EACH (effect, &link->effects.list) {
        if (!applies(comparer, effect))
            continue;
        if (effect->kind == DPS_EFFECT_RECIRCULATE) {
            result->cut =
                DPS_MIN(result->cut, dps_find_cut(comparer->query->model,
                                                  steps_from(comparer, from), effect->is_hashed));
            if (result->cut != DPS_NO_ID)
                continue;
        }
        const struct dps_step *step = take_step(comparer, effect, DPS_SAME);
        if (!step) {
            result->reason.failed |= !dps_array_push(&comparer->extra, effect);
            continue;
        }
        if (effect == link->onward)
            result->onward = (uint32_t)(step - comparer->path->steps.at);
        /* The lookup at a cut has rewrites of the flows on both sides of it. */
        if (!comparer->rewrites.len)
            dps_put_other_rewrites(&comparer->rewrites, comparer->query->model, effect, step,
                                   comparer->query->n_links == 1 ? comparer->path->steps.at + from
                                                                 : step);
    }
    size_t n_left = 0;
    DPS_EACH (effect, &comparer->extra) {
        if (take_step(comparer, *effect, DPS_MAYBE_SAME))
            comparer->unsure = *effect;
        else
            comparer->extra.at[n_left++] = *effect;
    }
    comparer->extra.n = n_left;
}

static bool has_miss(const struct comparer *comparer)
{
    for (uint32_t i = comparer->result->first; i < comparer->result->end; i++) {
        const struct dps_step *step = &comparer->path->steps.at[i];
        if (step->kind == DPS_STEP_LOOKUP && !step->lookup.flow)
            return true;
    }
    return false;
}

static bool is_switched(const struct comparer *comparer, const struct dps_effect *effect)
{
    const struct dps_pass_comparison *result = comparer->result;
    const struct dps_bridge *normal =
        result->normal == DPS_NO_ID ? NULL : comparer->path->steps.at[result->normal].bridge;
    struct dps_bridge *own = NULL;
    if (effect->kind == DPS_EFFECT_DECAPSULATE)
        return normal;
    return effect->kind == DPS_EFFECT_OUTPUT &&
           dps_find_datapath_port(comparer->query->model, effect->text, &own) &&
           (own == normal || own == comparer->query->switched_in);
}

/* Takes out the effects that the rules leave to the switch's settings. */
static void excuse_extras(struct comparer *comparer)
{
    struct dps_pass_comparison *result = comparer->result;
    size_t n_left = 0;
    DPS_EACH (item, &comparer->extra) {
        const struct dps_effect *effect = *item;
        if (is_switched(comparer, effect))
            result->reason.failed |= !dps_array_push(&result->switched, effect);
        else if (effect->kind != DPS_EFFECT_CONTROLLER ||
                 dps_effect_number(effect, "reason") != REASON_NO_MATCH || !has_miss(comparer))
            comparer->extra.at[n_left++] = effect;
    }
    comparer->extra.n = n_left;
}

static void put_traced(struct comparer *comparer, const struct dps_step *step)
{
    struct dps_buf *out = &comparer->result->reason;
    if (step->kind == DPS_STEP_OUTPUT && step->output.remote) {
        dps_buf_printf(out, "outputs to a tunnel to %s", step->output.remote);
    } else if (step->kind == DPS_STEP_OUTPUT) {
        dps_buf_puts(out, dps_bridge_port_at(step->bridge, step->output.port) ? "outputs to "
                                                                              : "outputs to port ");
        dps_put_port_name(out, step->bridge, step->output.port);
    } else if (step->kind == DPS_STEP_CT) {
        dps_buf_printf(out, "%s%s", step->text, dps_step_recirculates(step) ? " and goes on" : "");
    } else {
        dps_buf_printf(out, "goes to the controller (cookie %#" PRIx64 ")",
                       cookie_of(comparer, step));
    }
}

/* The input does not tell a bridge's mirrors. */
static bool has_only_extra_outputs(const struct comparer *comparer)
{
    const struct dps_link *last = &comparer->query->links[comparer->query->n_links - 1];
    DPS_EACH (effect, &comparer->extra) {
        if ((*effect)->kind != DPS_EFFECT_OUTPUT)
            return false;
    }
    return comparer->extra.n < last->effects.list.n;
}

static void put_difference(struct comparer *comparer)
{
    struct dps_buf *out = &comparer->result->reason;
    dps_buf_puts(out, comparer->extra.n ? "only the flow " : "");
    for (size_t i = 0; i < DPS_MIN(comparer->extra.n, MOST_EFFECTS_NAMED); i++) {
        const struct dps_effect *effect = comparer->extra.at[i];
        dps_buf_puts(out, i ? ", " : "");
        dps_put_effect(out, comparer->query->model, effect);
        if (effect->kind == DPS_EFFECT_CONTROLLER)
            dps_buf_printf(out, " (cookie %#" PRIx64 ")", dps_effect_number(effect, "rule_cookie"));
    }
    dps_put_more(out, comparer->extra.n, DPS_MIN(comparer->extra.n, MOST_EFFECTS_NAMED));
    if (!comparer->traced.n && has_only_extra_outputs(comparer))
        dps_buf_puts(out, ", as it would for a mirror");
    if (comparer->traced.n)
        dps_buf_printf(out, "%sonly by the rules the packet ", comparer->extra.n ? "; " : "");
    for (size_t i = 0; i < DPS_MIN(comparer->traced.n, MOST_EFFECTS_NAMED); i++) {
        dps_buf_puts(out, i ? ", " : "");
        put_traced(comparer, comparer->traced.at[i]);
    }
    dps_put_more(out, comparer->traced.n, DPS_MIN(comparer->traced.n, MOST_EFFECTS_NAMED));
}

/* Says so if the flow has an action whose outcome it does not show. */
static bool put_opaque_effect(struct comparer *comparer)
{
    struct dps_buf *out = &comparer->result->reason;
    DPS_EACH (effect, &comparer->extra) {
        enum dps_effect_kind kind = (*effect)->kind;
        if (kind == DPS_EFFECT_SLOW_PATH || kind == DPS_EFFECT_UNKNOWN ||
            (kind == DPS_EFFECT_RECIRCULATE && !(*effect)->is_hashed)) {
            dps_buf_puts(out, "the flow ");
            dps_put_effect(out, comparer->query->model, *effect);
            dps_buf_puts(out, kind == DPS_EFFECT_SLOW_PATH ? ", and so does not show the outcome"
                                                           : ", which dpscope does not follow");
            return true;
        }
    }
    return false;
}

static bool depends_on_bits(const struct dps_step *doubt)
{
    return doubt->doubt == DPS_DOUBT_UNKNOWN_BITS;
}

static int weight_of(const struct dps_step *doubt)
{
    return !doubt ? 0 : !doubt->is_tentative ? 3 : 1 + depends_on_bits(doubt);
}

static bool has_unclear_cut(const struct comparer *comparer)
{
    const struct dps_pass_query *query = comparer->query;
    return (query->n_links > 1 || comparer->result->cut != DPS_NO_ID) &&
           dps_meets_several_groups(query->model, steps_from(comparer, comparer->start));
}

/* An output of the rules that the flow lacks, to a port that may be a patch port.  Or NULL. */
static const struct dps_step *find_possible_patch(const struct comparer *comparer)
{
    DPS_EACH (item, &comparer->traced) {
        const struct dps_step *step = *item;
        if (step->kind != DPS_STEP_OUTPUT || step->output.port == DPS_PORT_LOCAL)
            continue;
        const struct dps_bridge_port *port = dps_bridge_port_at(step->bridge, step->output.port);
        if (!port ||
            (!port->type && port->datapath_number == DPS_NO_ID &&
             dps_intern_find(comparer->query->interfaces, dps_slice_of(port->name)) == DPS_NO_ID))
            return step;
    }
    return NULL;
}

static void judge(struct comparer *comparer, const struct dps_step *doubt)
{
    struct dps_pass_comparison *result = comparer->result;
    struct dps_buf *reason = &result->reason;
    const bool is_normal = result->normal != DPS_NO_ID;
    result->agreement = DPS_CANNOT_TELL;
    if (put_opaque_effect(comparer))
        return;
    const bool is_same = !comparer->extra.n && !comparer->traced.n && !comparer->rewrites.len;
    const struct dps_step *patch = find_possible_patch(comparer);
    /* A flow that the input may lack, or that the packet may learn, only excuses a difference. */
    result->has_doubt = doubt;
    if (doubt && (!doubt->is_tentative || depends_on_bits(doubt) || !is_same)) {
        result->lacks_bits = depends_on_bits(doubt);
        dps_buf_puts(reason, doubt->text);
    } else if (is_normal && !comparer->traced.n && (comparer->extra.n || !result->switched.n)) {
        dps_buf_puts(reason, DPS_LEFT_TO_NORMAL);
    } else if (!is_same && has_unclear_cut(comparer)) {
        dps_buf_puts(reason,
                     "it meets several groups, and the input does not show at which of them "
                     "the datapath has hashed it");
    } else if (patch) {
        dps_buf_puts(reason, "the input does not say whether port ");
        dps_put_port_name(reason, patch->bridge, patch->output.port);
        dps_buf_puts(reason, " is a patch port (ovs-appctl dpif/show does)");
    } else if (comparer->unsure) {
        dps_buf_printf(reason,
                       "the input does not say which port the datapath calls %.*s (ovs-appctl "
                       "dpif/show does)",
                       DPS_SLICE_ARGS(comparer->unsure->text));
    } else if (comparer->extra.n || comparer->traced.n) {
        result->agreement = DPS_DIFFERS;
        put_difference(comparer);
    } else if (comparer->rewrites.len) {
        result->agreement = DPS_DIFFERS;
        dps_buf_append(reason, &comparer->rewrites);
    } else {
        result->agreement = DPS_AGREES;
    }
}

/* Finds the doubt that says most, and NORMAL, among the flow's own steps. */
static const struct dps_step *find_doubt(const struct comparer *comparer)
{
    struct dps_pass_comparison *result = comparer->result;
    const struct dps_step *doubt = NULL;
    for (uint32_t i = result->first; i < result->end; i++) {
        const struct dps_step *step = &comparer->path->steps.at[i];
        if (dps_step_is_normal(step))
            result->normal = i;
        else if (step->kind == DPS_STEP_DOUBT && weight_of(step) > weight_of(doubt))
            doubt = step;
    }
    return doubt;
}

void dps_compare_pass(struct dps_pass_comparison *result, const struct dps_pass_query *query,
                      const struct dps_trace_path *path, uint32_t start)
{
    struct comparer comparer = { result, query, path, start };
    const struct dps_link *last = &query->links[query->n_links - 1];
    const struct dps_step *steps = path->steps.at;
    result->onward = result->cut = result->normal = DPS_NO_ID;
    result->has_doubt = result->lacks_bits = false;
    result->switched.n = result->reason.len = 0;
    result->first = start;
    list_traced(&comparer);

    uint32_t from = start;
    for (const struct dps_link *link = query->links; link < last; link++) {
        DPS_EACH (effect, &link->effects.list) {
            if (applies(&comparer, effect) && !take_step(&comparer, effect, DPS_SAME))
                take_step(&comparer, effect, DPS_MAYBE_SAME);
        }
        result->first =
            dps_find_cut(query->model, steps_from(&comparer, from), link->onward->is_hashed);
        if (result->first == DPS_NO_ID)
            break;
        from = result->first + 1;
    }
    if (result->first != DPS_NO_ID) {
        pair_last_flow(&comparer, last, from);
        result->end = result->cut == DPS_NO_ID ? comparer.end : result->cut + 1;
        while (result->end < comparer.end && steps[result->end].kind == DPS_STEP_CHANGE)
            result->end++;
        dps_array_keep(step, &comparer.traced,
                       *step && *step >= steps + result->first && *step < steps + result->end);
        const struct dps_step *doubt = find_doubt(&comparer);
        excuse_extras(&comparer);
        judge(&comparer, doubt);
    } else {
        result->agreement = DPS_CANNOT_TELL;
    }
    dps_array_free(&comparer.traced);
    dps_array_free(&comparer.extra);
    dps_scratch_free(&comparer.text, &result->reason);
    dps_scratch_free(&comparer.rewrites, &result->reason);
}

void dps_pass_comparison_free(struct dps_pass_comparison *comparison)
{
    dps_array_free(&comparison->switched);
    dps_buf_free(&comparison->reason);
}
