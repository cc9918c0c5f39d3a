#include "ovs/flow/trace/verdict.h"

#include "ovs/flow/drop/ovn_kinds.h"

const char *dps_verdict_name(enum dps_verdict verdict)
{
    static const char *const names[] = { "delivered", "dropped", "controller", "unknown" };
    return names[verdict];
}

static struct dps_outcome outcome_of(const struct dps_step *lookup)
{
    struct dps_outcome outcome;
    dps_outcome_read(&outcome, lookup->bridge->dump, lookup->lookup.flow);
    return outcome;
}

/* The lookup before 'step' whose flow has set the verdict of an ACL, or NULL. */
static const struct dps_step *find_acl(const struct dps_trace_path *path,
                                       const struct dps_step *step)
{
    while (step->parent != DPS_NO_ID) {
        step = &path->steps.at[step->parent];
        if (outcome_of(step).ovn_marks & (DPS_OVN_SETS_DROP | DPS_OVN_SETS_REJECT))
            return step;
    }
    return NULL;
}

/* OVN looks a packet's logical output port up in tables that have a flow for each bound port. */
static bool seeks_unbound_port(const struct dps_trace_path *path, const struct dps_step *step)
{
    const struct dps_flow *flow = step->lookup.flow;
    if (step->lookup.table < DPS_OVN_FIRST_OUTPUT_TABLE || !step->lookup.datapath ||
        !step->lookup.out_port || (flow && !dps_ovn_is_default_flow(flow)))
        return false;
    while (step->parent != DPS_NO_ID) {
        step = &path->steps.at[step->parent];
        if (dps_ovn_match_read(step->lookup.flow).datapath)
            return true;
    }
    return false;
}

/* Sets the cause and the drop of a packet that has ended at 'step', which is a lookup. */
static void find_cause(struct dps_path_verdict *verdict, const struct dps_trace_path *path,
                       const struct dps_step *step)
{
    const struct dps_flow *flow = step->lookup.flow;
    verdict->cause = step;
    verdict->drop =
        flow ? dps_drop_of(flow, DPS_LOST, DPS_BY_FLOW)
             : (struct dps_drop){ .kind = DPS_BY_TABLE_MISS, .table = step->lookup.table };
    if (seeks_unbound_port(path, step)) {
        verdict->drop.kind = DPS_BY_UNBOUND_PORT;
        return;
    }
    if (!flow)
        return;
    struct dps_outcome outcome = outcome_of(step);
    struct dps_ovn_match match = dps_ovn_match_read(flow);
    enum dps_fate fate = outcome.ovn_marks & DPS_OVN_REJECTS ? DPS_REJECTED : DPS_LOST;
    const struct dps_step *acl =
        dps_ovn_enforces_verdict(&outcome, &match) ? find_acl(path, step) : NULL;
    if (acl) {
        flow = acl->lookup.flow;
        verdict->cause = acl;
        verdict->drop = dps_drop_of(
            flow, fate, dps_acl_kind(flow->priority, dps_ovn_match_read(flow).has_ct_state));
    } else if (match.datapath && (step->lookup.in_port || step->lookup.out_port)) {
        verdict->drop = dps_drop_of(flow, fate, dps_ovn_drop_kind(flow, &outcome, &match));
    }
    /* The databases correct only the drops that have had a packet, as this one now has. */
    verdict->drop.packets = 1;
    if (verdict->ovn)
        dps_ovn_refine_drop(verdict->ovn, &verdict->drop);
}

/* Of the copies of a packet that have all ended, this tells the one whose end says most. */
static int rank_of_end(const struct dps_path_verdict *verdict)
{
    if (!verdict->cause)
        return verdict->end->kind == DPS_STEP_FAULT ? 5 : 3;
    switch (verdict->drop.kind) {
    case DPS_BY_LOOPBACK:
    case DPS_BY_ROUTER_INPUT:
    case DPS_BY_UNBOUND_PORT:
        return 1;
    case DPS_BY_TABLE_MISS:
        return 2;
    case DPS_BY_FLOW:
        return 3;
    default:
        return 4;
    }
}

static void find_end(struct dps_path_verdict *verdict, const struct dps_trace_path *path)
{
    int best = 0;
    DPS_EACH (step, &path->steps) {
        if (!(step->is_last && step->kind != DPS_STEP_OUTPUT) && step->kind != DPS_STEP_FAULT)
            continue;
        struct dps_path_verdict own = { DPS_DROPPED, DPS_DROPPED, .end = step,
                                        .ovn = verdict->ovn };
        if (step->kind == DPS_STEP_LOOKUP)
            find_cause(&own, path, step);
        if (rank_of_end(&own) >= best) {
            best = rank_of_end(&own);
            *verdict = own;
        }
    }
}

/* A log and a copy from which the controller learns say nothing of the packet's own fate, so the
 * last other message counts. */
static const struct dps_step *find_controller(const struct dps_trace_path *path)
{
    const struct dps_step *found = NULL;
    DPS_EACH (step, &path->steps) {
        if (step->kind == DPS_STEP_CONTROLLER && !step->is_void &&
            !(step->controller && dps_ovn_controller_takes_note(step->controller)))
            found = step;
    }
    return found;
}

static const struct dps_ovn *ovn_if_it_fits(const struct dps_trace_path *path,
                                            const struct dps_ovn *ovn)
{
    DPS_EACH (step, &path->steps) {
        if (ovn && step->kind == DPS_STEP_LOOKUP && step->lookup.flow &&
            dps_ovn_find(ovn, step->lookup.flow->cookie).n)
            return ovn;
    }
    return NULL;
}

struct dps_path_verdict dps_judge_path(const struct dps_trace_path *path, const struct dps_ovn *ovn)
{
    struct dps_path_verdict verdict = { DPS_DROPPED, .ovn = ovn_if_it_fits(path, ovn) };
    const struct dps_step *output = NULL, *doubt = NULL, *controller = find_controller(path);
    DPS_EACH (step, &path->steps) {
        output = output ?: dps_step_delivers(step) ? step : NULL;
        if (step->kind == DPS_STEP_DOUBT &&
            (!doubt || (doubt->is_tentative && !step->is_tentative)))
            doubt = step;
    }
    if (output || controller) {
        verdict.verdict = output ? DPS_DELIVERED : DPS_TO_CONTROLLER;
        verdict.end = output ?: controller;
        if (!output && controller->controller && controller->parent != DPS_NO_ID &&
            dps_ovn_marks_of_controller(controller->controller) & DPS_OVN_REJECTS)
            find_cause(&verdict, path, dps_step_lookup(path, controller));
    } else {
        find_end(&verdict, path);
    }
    verdict.apart_from_doubt = verdict.verdict;
    verdict.doubt = doubt;
    verdict.verdict = doubt ? DPS_VERDICT_UNKNOWN : verdict.verdict;
    return verdict;
}

bool dps_is_of_long_packet(const struct dps_trace_path *path)
{
    DPS_EACH (step, &path->steps) {
        if (step->kind == DPS_STEP_CHOICE && step->is_by_length)
            return true;
    }
    return false;
}

bool dps_forks_by_length(const struct dps_trace *trace)
{
    size_t i = 1;
    while (i < trace->paths.n && dps_is_of_long_packet(&trace->paths.at[i]))
        i++;
    return i > 1 && i == trace->paths.n;
}

enum dps_verdict dps_judge_trace(const struct dps_trace *trace, const struct dps_ovn *ovn)
{
    unsigned of_all = 0, of_short = 0;
    for (size_t i = 0; i < trace->paths.n; i++) {
        unsigned bit = 1U << dps_judge_path(&trace->paths.at[i], ovn).verdict;
        of_all |= bit;
        of_short |= dps_is_of_long_packet(&trace->paths.at[i]) ? 0 : bit;
    }
    if (trace->lacks_paths)
        return DPS_VERDICT_UNKNOWN;
    if (of_short == 1U << DPS_DELIVERED)
        return DPS_DELIVERED;
    return of_all & (of_all - 1) ? DPS_VERDICT_UNKNOWN : (enum dps_verdict)__builtin_ctz(of_all);
}
