/* The drops of an OpenFlow pipeline: its flows that lead nowhere, its misses and its meters. */
#include "ovs/flow/drop/survey.h"
#include "ovs/flow/recent_actions.h"

/* Open vSwitch keeps the rules for misses and fragments here.  Only bridge/dump-flows shows them.
 */
#define INTERNAL_TABLE 254
#define MISS_TO_CONTROLLER "priority=0,reg0=0x1"
#define MISS_DROPPED "priority=0,reg0=0x2"

/* A flow that ends its packets, and waits for the use of its table to be known. */
struct dead_end {
    struct dps_drop drop;
    bool is_on_purpose; /* Otherwise its table may just be a subroutine that returns a value. */
    bool is_ovn;
    bool is_final; /* Even a subroutine ends the packet by it. */
};

struct openflow_job {
    struct dps_drop_survey *survey;
    DPS_ARRAY(struct dead_end) dead_ends;
    struct dps_intern meters;         /* Those that flows have. */
    DPS_ARRAY(uint32_t) meter_tables; /* By those: the first with a flow that would send on. */
    struct dps_table_calls hit_calls; /* Those of the flows that have had packets. */
    const struct dps_flow *internal_miss;
    uint64_t misses_to_controller;
    struct dps_recent_actions recent;
    struct dps_outcome recent_outcomes[DPS_RECENT_ACTIONS];
};

static void suspect(struct openflow_job *job, dps_suspects *suspects, const struct dps_flow *flow,
                    const struct dps_outcome *outcome)
{
    struct dps_suspect own = { flow, outcome->ovn_marks,
                               outcome->jumps.n_all ? outcome->jumps.last : DPS_NO_ID };
    job->survey->failed |= !dps_array_push(suspects, own);
}

static void note_meter(struct openflow_job *job, const struct dps_outcome *outcome)
{
    uint32_t id = dps_intern(&job->meters, DPS_BYTES_OF(outcome->meter));
    if (id == job->meter_tables.n && !dps_array_push(&job->meter_tables, DPS_NO_ID))
        id = DPS_NO_ID;
    if (id >= job->meter_tables.n)
        job->survey->failed = true;
    else if (!dps_outcome_ends_packet(outcome) || outcome->to_controller)
        job->meter_tables.at[id] = DPS_MIN(job->meter_tables.at[id], outcome->jumps.from);
}

static void add_dead_end(struct openflow_job *job, const struct dps_flow *flow,
                         const struct dps_outcome *outcome)
{
    /* A large pipeline has many subroutines that only write registers, whatever they match. */
    struct dps_ovn_match match = outcome->changes && !outcome->ovn_marks
                                     ? (struct dps_ovn_match){ 0 }
                                     : dps_ovn_match_read(flow);
    bool rejects = outcome->ovn_marks & DPS_OVN_REJECTS;
    if (outcome->ovn_marks & DPS_OVN_CLEARS_VERDICT &&
        (rejects ? match.has_reject_verdict : match.has_drop_verdict)) {
        suspect(job, &job->survey->verdicts, flow, outcome);
        return;
    }
    enum dps_drop_kind kind = outcome->dead_group ? DPS_BY_EMPTY_GROUP
                              : match.datapath    ? dps_ovn_drop_kind(flow, outcome, &match)
                                                  : DPS_BY_FLOW;
    bool is_harmless = kind == DPS_BY_LOOPBACK || kind == DPS_BY_ROUTER_INPUT;
    enum dps_fate fate = rejects ? DPS_REJECTED : is_harmless ? DPS_NOT_LOST : DPS_LOST;
    struct dead_end end = {
        dps_drop_of(flow, fate, kind),
        .is_on_purpose = !outcome->changes || kind != DPS_BY_FLOW || rejects,
        .is_ovn = match.datapath,
        .is_final = outcome->clears_action_set || (kind != DPS_BY_FLOW && !outcome->dead_group),
    };
    end.drop.id = outcome->dead_group ? outcome->dead_group->id : 0;
    job->survey->failed |= !dps_array_push(&job->dead_ends, end);
}

static void sort_flow(struct openflow_job *job, const struct dps_flow *flow,
                      const struct dps_outcome *outcome)
{
    struct dps_drop_survey *survey = job->survey;
    unsigned marks = outcome->ovn_marks;
    bool ends = dps_outcome_ends_packet(outcome);
    if (flow->table == INTERNAL_TABLE && dps_slice_starts(dps_flow_match(flow), MISS_TO_CONTROLLER))
        job->misses_to_controller = flow->packets;
    else if (flow->table == INTERNAL_TABLE && dps_slice_starts(dps_flow_match(flow), MISS_DROPPED))
        job->internal_miss = flow;
    else if (marks & (DPS_OVN_SETS_DROP | DPS_OVN_SETS_REJECT) && outcome->jumps.n_all == 1 &&
             !outcome->outputs)
        suspect(job, &survey->acls, flow, outcome);
    else if (marks & DPS_OVN_GOES_ON_AFTER_TUNNEL)
        suspect(job, &survey->tunnels, flow, outcome);
    else if (flow->packets &&
             (ends ? marks == DPS_OVN_FAILS_PORT_SECURITY : marks == DPS_OVN_PORT_IS_DISABLED))
        suspect(job, &survey->violations, flow, outcome);
    else if (ends && (!outcome->to_controller || marks & DPS_OVN_REJECTS) &&
             marks != DPS_OVN_FAILS_PORT_SECURITY)
        add_dead_end(job, flow, outcome);

    if (!outcome->changes && !outcome->outputs && !outcome->is_unknown && !outcome->to_controller &&
        outcome->jumps.n_all <= 1 && dps_ovn_is_default_flow(flow))
        suspect(job, &survey->defaults, flow, outcome);
}

static const struct dps_outcome *outcome_of(struct openflow_job *job, const struct dps_flow *flow)
{
    struct dps_outcome *outcome = &job->recent_outcomes[dps_recent_actions_index(flow)];
    if (!dps_recent_actions_repeat(&job->recent, flow)) {
        dps_outcome_read(outcome, job->survey->dump, flow);
        dps_table_calls_add(&job->survey->calls, outcome);
        if (outcome->has_meter)
            note_meter(job, outcome);
    }
    return outcome;
}

static void survey_flows(struct openflow_job *job)
{
    DPS_EACH (flow, &job->survey->dump->flows) {
        const struct dps_outcome *outcome = outcome_of(job, flow);
        sort_flow(job, flow, outcome);
        if (flow->packets)
            dps_table_calls_add(&job->hit_calls, outcome);
    }
    dps_table_calls_solve(&job->hit_calls);
    dps_table_calls_solve(&job->survey->calls);
}

/* A caller that has had no packet has not sent the table any of those that it has counted. */
static enum dps_table_use use_of(const struct openflow_job *job, uint32_t table, bool has_packets)
{
    bool by_hits = has_packets && dps_table_is_entered(&job->hit_calls, table);
    enum dps_table_use use = dps_table_use(&job->survey->calls, table);
    return by_hits && use == DPS_TABLE_MIXED ? dps_table_use(&job->hit_calls, table) : use;
}

static void judge_dead_ends(struct openflow_job *job)
{
    DPS_EACH (end, &job->dead_ends) {
        enum dps_table_use use = use_of(job, end->drop.flow->table, end->drop.packets);
        if (!end->is_on_purpose && use != DPS_TABLE_DECIDES)
            continue;
        if (use == DPS_TABLE_SUBROUTINE && !end->is_final && end->drop.fate == DPS_LOST) {
            /* OVN has such flows only to see which of its MAC bindings are in use. */
            if (end->is_ovn)
                continue;
            end->drop.fate = DPS_NOT_LOST;
            end->drop.kind = DPS_BY_SUBROUTINE;
        }
        dps_survey_add(job->survey, end->drop);
    }
}

/* Without the tables' statistics there is only the internal rule, which counts the misses of
 * subroutines too. */
static void judge_misses(struct openflow_job *job)
{
    struct dps_drop_survey *survey = job->survey;
    const struct dps_switch_statistics *statistics = &survey->dump->statistics;
    if (job->internal_miss && !statistics->has_tables)
        dps_survey_add(survey, dps_drop_of(job->internal_miss,
                                           survey->calls.has_subroutine ? DPS_UNDECIDED : DPS_LOST,
                                           DPS_BY_TABLE_MISS));

    uint64_t to_controller = job->misses_to_controller ?: statistics->misses_to_controller;
    DPS_EACH (misses, &statistics->misses) {
        struct dps_drop drop = { NULL, misses->packets, .has_packets = true,
                                 .kind = DPS_BY_TABLE_MISS, .table = misses->table };
        if (!dps_table_is_entered(&survey->calls, misses->table)) {
            drop.fate = DPS_UNDECIDED;
        } else if (use_of(job, misses->table, true) == DPS_TABLE_SUBROUTINE) {
            /* A subroutine's misses are its normal work, unless they follow a tunnel. */
            drop.fate = DPS_NOT_LOST;
        } else {
            uint64_t handed_over = DPS_MIN(to_controller, drop.packets);
            to_controller -= handed_over;
            drop.packets -= handed_over;
        }
        if (drop.packets)
            dps_survey_add(survey, drop);
    }
}

/* A meter that no flow has limits only what goes to the controller, such as OVN's log.  One in
 * flows that drop anyway takes packets that are counted there. */
static void judge_meters(struct openflow_job *job)
{
    DPS_EACH (meter, &job->survey->dump->statistics.meters) {
        uint32_t id = dps_intern_find(&job->meters, DPS_BYTES_OF(meter->id));
        bool has_flows = id < job->meter_tables.n;
        struct dps_drop drop = { NULL,
                                 meter->packets,
                                 meter->bytes,
                                 true,
                                 true,
                                 DPS_LOST,
                                 DPS_BY_METER,
                                 .id = meter->id,
                                 .table = has_flows ? job->meter_tables.at[id] : DPS_NO_ID };
        if (meter->packets && (has_flows ? drop.table != DPS_NO_ID : meter->n_flows))
            dps_survey_add(job->survey, drop);
    }
}

void dps_survey_openflow(struct dps_drop_survey *survey)
{
    struct openflow_job job = { survey };
    dps_table_calls_init(&survey->calls, survey->dump);
    dps_table_calls_init(&job.hit_calls, survey->dump);
    survey_flows(&job);
    survey->failed |= survey->calls.failed || job.hit_calls.failed;
    judge_dead_ends(&job);
    judge_misses(&job);
    judge_meters(&job);
    dps_survey_tunnels(survey);
    dps_survey_acls(survey);
    dps_survey_port_security(survey);

    dps_array_free(&job.dead_ends);
    dps_intern_free(&job.meters);
    dps_array_free(&job.meter_tables);
    dps_table_calls_free(&job.hit_calls);
    dps_table_calls_free(&survey->calls);
    dps_suspects *lists[] = { &survey->acls, &survey->verdicts, &survey->violations,
                              &survey->tunnels, &survey->defaults };
    for (size_t i = 0; i < DPS_COUNT(lists); i++)
        dps_array_free(lists[i]);
}
