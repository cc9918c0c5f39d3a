/* The drops of an OpenFlow pipeline: its flows that lead nowhere, its misses and its meters. */
#include "base/parallel.h"
#include "ovs/flow/drop/finder.h"
#include "ovs/flow/recent_actions.h"

/* The table of the rules for misses and fragments, which only bridge/dump-flows shows. */
#define INTERNAL_TABLE 254
#define MISS_TO_CONTROLLER "priority=0,reg0=0x1"
#define MISS_DROPPED "priority=0,reg0=0x2"

#define LEAST_SHARE 4096

/* The flows of some tables cost many times as much as those of others. */
#define PIECES_PER_WORKER 16

/* A flow that ends its packets.  Whether that loses them depends on how its table is called.  A
 * third of OVN's flows are such, so this is much smaller than a drop. */
struct dead_end {
    const struct dps_flow *flow;
    enum dps_fate fate;
    enum dps_drop_kind kind;
    uint32_t group;
    bool is_on_purpose; /* Otherwise its table may just be a subroutine that returns a value. */
    bool is_ovn;
    bool is_final; /* Even a subroutine ends the packet by it. */
};

struct openflow_job {
    struct dps_drop_finder *finder;
    DPS_ARRAY(struct dead_end) dead_ends;
    DPS_MAP(uint32_t) meter_tables;   /* By meter: the first table in which it can lose packets. */
    struct dps_table_calls hit_calls; /* The calls by flows that have had packets. */
    const struct dps_flow *internal_miss;
    uint64_t misses_to_controller;
    struct dps_action_decoder decoder;
    struct dps_recent_actions recent;
    struct dps_outcome recent_outcomes[DPS_RECENT_ACTIONS];
};

static void add_candidate(struct openflow_job *job, dps_drop_candidates *candidates,
                          const struct dps_flow *flow, const struct dps_outcome *outcome)
{
    struct dps_drop_candidate own = { flow, outcome->ovn_marks,
                                      outcome->jumps.n_all ? outcome->jumps.last : DPS_NO_ID,
                                      outcome->tunnel };
    job->finder->failed |= !dps_array_push(candidates, own);
}

static void note_meter(struct openflow_job *job, const struct dps_outcome *outcome)
{
    uint32_t *table = dps_map_add(&job->meter_tables, DPS_BYTES_OF(outcome->meter), DPS_NO_ID);
    job->finder->failed |= !table;
    if (table && (!dps_outcome_ends_packet(outcome) || outcome->to_controller))
        *table = DPS_MIN(*table, outcome->jumps.from);
}

static void add_dead_end(struct openflow_job *job, const struct dps_flow *flow,
                         const struct dps_outcome *outcome)
{
    /* A large pipeline has many subroutines that only write registers, whatever they match. */
    struct dps_ovn_match match = outcome->changes && !outcome->ovn_marks
                                     ? (struct dps_ovn_match){ 0 }
                                     : dps_ovn_match_read(flow);
    bool rejects = outcome->ovn_marks & DPS_OVN_REJECTS;
    if (dps_ovn_enforces_verdict(outcome, &match)) {
        add_candidate(job, &job->finder->verdicts, flow, outcome);
        return;
    }
    enum dps_drop_kind kind = outcome->has_dead_group ? DPS_BY_EMPTY_GROUP
                              : match.datapath        ? dps_ovn_drop_kind(flow, outcome, &match)
                                                      : DPS_BY_FLOW;
    bool is_harmless = kind == DPS_BY_LOOPBACK || kind == DPS_BY_ROUTER_INPUT;
    enum dps_fate fate = rejects ? DPS_REJECTED : is_harmless ? DPS_NOT_LOST : DPS_LOST;
    struct dead_end end = {
        flow,
        fate,
        kind,
        outcome->dead_group.id,
        .is_on_purpose = !outcome->changes || kind != DPS_BY_FLOW || rejects,
        .is_ovn = match.datapath,
        .is_final = outcome->clears_action_set || (kind != DPS_BY_FLOW && !outcome->has_dead_group),
    };
    job->finder->failed |= !dps_array_push(&job->dead_ends, end);
}

static void classify_flow(struct openflow_job *job, const struct dps_flow *flow,
                          const struct dps_outcome *outcome)
{
    struct dps_drop_finder *finder = job->finder;
    unsigned marks = outcome->ovn_marks;
    bool ends = dps_outcome_ends_packet(outcome);
    if (flow->table == INTERNAL_TABLE && dps_slice_starts(dps_flow_match(flow), MISS_TO_CONTROLLER))
        job->misses_to_controller = flow->packets;
    else if (flow->table == INTERNAL_TABLE && dps_slice_starts(dps_flow_match(flow), MISS_DROPPED))
        job->internal_miss = flow;
    else if (marks & (DPS_OVN_SETS_DROP | DPS_OVN_SETS_REJECT) && outcome->jumps.n_all == 1 &&
             !outcome->outputs)
        add_candidate(job, &finder->acls, flow, outcome);
    else if (marks & DPS_OVN_GOES_ON_AFTER_TUNNEL)
        add_candidate(job, &finder->tunnels, flow, outcome);
    else if (flow->packets &&
             (ends ? marks == DPS_OVN_FAILS_PORT_SECURITY : marks == DPS_OVN_PORT_IS_DISABLED))
        add_candidate(job, &finder->violations, flow, outcome);
    else if (ends && (!outcome->to_controller || marks & DPS_OVN_REJECTS) &&
             marks != DPS_OVN_FAILS_PORT_SECURITY)
        add_dead_end(job, flow, outcome);

    if (!outcome->changes && !outcome->outputs && !outcome->is_unknown && !outcome->to_controller &&
        outcome->jumps.n_all <= 1 && dps_ovn_is_default_flow(flow))
        add_candidate(job, &finder->defaults, flow, outcome);
}

static const struct dps_outcome *outcome_of(struct openflow_job *job, const struct dps_flow *flow)
{
    struct dps_outcome *outcome = &job->recent_outcomes[dps_recent_actions_index(flow)];
    if (!dps_recent_actions_repeat(&job->recent, flow)) {
        dps_arena_clear(&job->decoder.arena);
        dps_outcome_of_actions(outcome, job->finder->dump, flow,
                               dps_decode_actions(&job->decoder, flow));
        dps_table_calls_add(&job->finder->calls, outcome);
        if (outcome->has_meter)
            note_meter(job, outcome);
    }
    return outcome;
}

/* A stretch of the dump, which one thread classifies into a finder of its own. */
struct DPS_PER_WORKER piece {
    const struct dps_flow *first, *end;
    struct dps_drop_finder finder;
    struct openflow_job job;
};

static void classify_piece(void *pieces, size_t index)
{
    struct piece *piece = (struct piece *)pieces + index;
    struct openflow_job *job = &piece->job;
    job->finder = &piece->finder;
    dps_table_calls_init(&piece->finder.calls, piece->finder.dump);
    dps_table_calls_init(&job->hit_calls, piece->finder.dump);
    for (const struct dps_flow *flow = piece->first; flow < piece->end; flow++) {
        const struct dps_outcome *outcome = outcome_of(job, flow);
        classify_flow(job, flow, outcome);
        if (flow->packets)
            dps_table_calls_add(&job->hit_calls, outcome);
    }
}

static void merge_piece(struct openflow_job *job, const struct openflow_job *piece)
{
    struct dps_drop_finder *finder = job->finder;
    const struct dps_drop_finder *own = piece->finder;
    bool ok = !own->failed && !piece->decoder.failed &&
              dps_array_extend(&job->dead_ends, &piece->dead_ends) &&
              dps_array_extend(&finder->acls, &own->acls) &&
              dps_array_extend(&finder->verdicts, &own->verdicts) &&
              dps_array_extend(&finder->violations, &own->violations) &&
              dps_array_extend(&finder->tunnels, &own->tunnels) &&
              dps_array_extend(&finder->defaults, &own->defaults);
    for (size_t i = 0; ok && i < piece->meter_tables.n; i++) {
        uint32_t *table =
            dps_map_add(&job->meter_tables, piece->meter_tables.keys.keys.at[i], DPS_NO_ID);
        if ((ok = table))
            *table = DPS_MIN(*table, piece->meter_tables.at[i]);
    }
    finder->failed |= !ok;
    dps_table_calls_merge(&finder->calls, &own->calls);
    dps_table_calls_merge(&job->hit_calls, &piece->hit_calls);
    job->internal_miss = piece->internal_miss ?: job->internal_miss;
    job->misses_to_controller = piece->misses_to_controller ?: job->misses_to_controller;
}

static void free_job(struct openflow_job *job)
{
    struct dps_drop_finder *finder = job->finder;
    dps_action_decoder_free(&job->decoder);
    dps_array_free(&job->dead_ends);
    dps_map_free(&job->meter_tables);
    dps_table_calls_free(&job->hit_calls);
    dps_table_calls_free(&finder->calls);
    dps_drop_candidates *lists[] = { &finder->acls, &finder->verdicts, &finder->violations,
                                     &finder->tunnels, &finder->defaults };
    for (size_t i = 0; i < DPS_COUNT(lists); i++)
        dps_array_free(lists[i]);
}

static void classify_flows(struct openflow_job *job)
{
    const struct dps_dump *dump = job->finder->dump;
    size_t n_workers = dps_count_workers(dump->flows.n, LEAST_SHARE);
    size_t n_pieces = dump->flows.n ? (n_workers > 1 ? n_workers * PIECES_PER_WORKER : 1) : 0;
    struct piece *pieces =
        n_pieces ? aligned_alloc(_Alignof(struct piece), n_pieces * sizeof *pieces) : NULL;
    job->finder->failed |= n_pieces && !pieces;
    for (size_t i = 0; pieces && i < n_pieces; i++)
        pieces[i] =
            (struct piece){ dump->flows.at + dps_share_start(dump->flows.n, i, n_pieces),
                            dump->flows.at + dps_share_start(dump->flows.n, i + 1, n_pieces),
                            .finder.dump = dump };
    if (pieces)
        dps_parallel_pieces(n_workers, n_pieces, classify_piece, pieces);
    for (size_t i = 0; pieces && i < n_pieces; i++) {
        merge_piece(job, &pieces[i].job);
        free_job(&pieces[i].job);
    }
    free(pieces);
    dps_table_calls_solve(&job->hit_calls);
    dps_table_calls_solve(&job->finder->calls);
}

/* How a table is called.  If that is mixed, the callers that have had packets decide, since the
 * others cannot have sent it any. */
static enum dps_table_use use_of(const struct openflow_job *job, uint32_t table, bool has_packets)
{
    bool by_hits = has_packets && dps_table_is_entered(&job->hit_calls, table);
    enum dps_table_use use = dps_table_use(&job->finder->calls, table);
    return by_hits && use == DPS_TABLE_MIXED ? dps_table_use(&job->hit_calls, table) : use;
}

static void judge_dead_ends(struct openflow_job *job)
{
    DPS_EACH (end, &job->dead_ends) {
        enum dps_table_use use = use_of(job, end->flow->table, end->flow->packets);
        if (!end->is_on_purpose && use != DPS_TABLE_DECIDES)
            continue;
        struct dps_drop drop = dps_drop_of(end->flow, end->fate, end->kind);
        drop.id = end->group;
        if (use == DPS_TABLE_SUBROUTINE && !end->is_final && drop.fate == DPS_LOST) {
            /* OVN has such flows only to see which of its MAC bindings are in use. */
            if (end->is_ovn)
                continue;
            drop.fate = DPS_NOT_LOST;
            drop.kind = DPS_BY_SUBROUTINE;
        }
        dps_drop_finder_add(job->finder, drop);
    }
}

/* Without the tables' statistics there is only the internal rule, which counts the misses of
 * subroutines too. */
static void judge_misses(struct openflow_job *job)
{
    struct dps_drop_finder *finder = job->finder;
    const struct dps_switch_statistics *statistics = &finder->dump->statistics;
    if (job->internal_miss && !statistics->has_tables)
        dps_drop_finder_add(finder,
                            dps_drop_of(job->internal_miss,
                                        finder->calls.has_subroutine ? DPS_UNDECIDED : DPS_LOST,
                                        DPS_BY_TABLE_MISS));

    uint64_t to_controller = job->misses_to_controller ?: statistics->misses_to_controller;
    DPS_EACH (misses, &statistics->misses) {
        struct dps_drop drop = { .packets = misses->packets,
                                 .has_packets = true,
                                 .kind = DPS_BY_TABLE_MISS,
                                 .table = misses->table };
        if (!dps_table_is_entered(&finder->calls, misses->table)) {
            drop.fate = DPS_UNDECIDED;
        } else if (use_of(job, misses->table, true) == DPS_TABLE_SUBROUTINE) {
            /* A subroutine's misses are its normal work, unless they follow a tunnel. */
            drop.fate = DPS_NOT_LOST;
        } else {
            uint64_t handed_over = DPS_MIN(to_controller, drop.packets);
            to_controller -= handed_over;
            drop.packets -= handed_over;
        }
        /* A live caller needs the zero, to know from where the table's first losses count. */
        if (drop.packets || finder->is_live)
            dps_drop_finder_add(finder, drop);
    }
}

/* A meter that no flow has limits only what goes to the controller, such as OVN's log.  A meter
 * whose flows drop anyway takes packets that those flows count already.  Neither adds a drop. */
static void judge_meters(struct openflow_job *job)
{
    DPS_EACH (meter, &job->finder->dump->statistics.meters) {
        const uint32_t *table = dps_map_find(&job->meter_tables, DPS_BYTES_OF(meter->id));
        struct dps_drop drop = { .packets = meter->packets,
                                 .bytes = meter->bytes,
                                 .has_packets = true,
                                 .has_bytes = true,
                                 .fate = DPS_LOST,
                                 .kind = DPS_BY_METER,
                                 .id = meter->id,
                                 .table = table ? *table : DPS_NO_ID };
        if (meter->packets && (table ? *table != DPS_NO_ID : meter->n_flows))
            dps_drop_finder_add(job->finder, drop);
    }
}

void dps_find_openflow_drops(struct dps_drop_finder *finder)
{
    struct openflow_job job = { finder };
    dps_table_calls_init(&finder->calls, finder->dump);
    dps_table_calls_init(&job.hit_calls, finder->dump);
    classify_flows(&job);
    finder->failed |= finder->calls.failed || job.hit_calls.failed;
    judge_dead_ends(&job);
    judge_misses(&job);
    judge_meters(&job);
    dps_split_tunnel_drops(finder);
    dps_find_acl_drops(finder);
    dps_find_port_violations(finder);
    free_job(&job);
}
