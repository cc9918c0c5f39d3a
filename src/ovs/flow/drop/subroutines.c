#include "ovs/flow/drop/subroutines.h"

/* A switch has no more tables than this, so no path through it needs more steps. */
#define MOST_ROUNDS 255

/* The flags of a table, beside its enum dps_table_use. */
enum {
    HAS_FLOWS = 4,
    IS_CALLED = 8,
    REACHES_PORT = 16,
};

void dps_table_calls_init(struct dps_table_calls *calls, const struct dps_dump *dump)
{
    *calls = (struct dps_table_calls){ .n_tables = DPS_FIRST_NAMED_TABLE + dump->tables.keys.n };
    calls->flags = calloc(calls->n_tables, sizeof *calls->flags);
    calls->failed = !calls->flags;
    /* An excerpt may lack the flows that go to a group. */
    DPS_EACH (exits, &dump->config.group_exits) {
        for (uint32_t i = 0; calls->flags && i < exits->n_tables; i++)
            calls->flags[exits->tables[i]] |= IS_CALLED;
    }
    /* A whole dump starts with table 0, whatever that is called. */
    if (dump->flows.n && dump->flows.at->dumped && dump->flows.at->table >= DPS_FIRST_NAMED_TABLE)
        calls->entry = dump->flows.at->table;
}

void dps_table_calls_add(struct dps_table_calls *calls, const struct dps_outcome *outcome)
{
    if (calls->failed)
        return;
    const struct dps_jumps *jumps = &outcome->jumps;
    calls->flags[jumps->from] |= HAS_FLOWS | (outcome->outputs ? REACHES_PORT : 0);
    calls->end_of_flows = DPS_MAX(calls->end_of_flows, jumps->from + 1);
    if (!jumps->n)
        return;
    struct dps_table_call call = { *jumps, outcome->outputs, outcome->writes_output };
    /* An unknown action may send the packet on, like a second jump. */
    call.jumps.n_all = DPS_MIN(jumps->n_all + outcome->is_unknown, 2U);
    calls->failed = !dps_map_add(&calls->calls, DPS_BYTES_OF(call), call);
}

void dps_table_calls_merge(struct dps_table_calls *calls, const struct dps_table_calls *other)
{
    calls->failed |= other->failed;
    for (size_t i = 0; !calls->failed && i < other->end_of_flows; i++)
        calls->flags[i] |= other->flags[i];
    DPS_EACH (call, &other->calls)
        calls->failed = calls->failed || !dps_map_add(&calls->calls, DPS_BYTES_OF(*call), *call);
}

static bool set_flags(struct dps_table_calls *calls, uint32_t table, unsigned flags)
{
    bool is_new = flags & ~calls->flags[table];
    calls->flags[table] |= flags;
    return is_new;
}

static bool any_reaches_port(const struct dps_table_calls *calls, const struct dps_jumps *jumps)
{
    for (uint32_t i = 0; i < jumps->n; i++) {
        if (calls->flags[jumps->to[i]] & REACHES_PORT)
            return true;
    }
    return false;
}

static bool spread_ports(struct dps_table_calls *calls, const struct dps_table_call *call)
{
    bool changed =
        any_reaches_port(calls, &call->jumps) && set_flags(calls, call->jumps.from, REACHES_PORT);
    for (uint32_t i = 0; i < call->jumps.n; i++)
        set_flags(calls, call->jumps.to[i], IS_CALLED);
    return changed;
}

/* How 'call' uses 'table'.  If the caller also outputs or jumps elsewhere, a table that leads to no
 * port only looks something up or counts.  One that does lead to ports gets a copy of the packet,
 * as in a flood or after a tap. */
static unsigned use_by(const struct dps_table_calls *calls, const struct dps_table_call *call,
                       uint32_t table)
{
    const struct dps_jumps *jumps = &call->jumps;
    unsigned own = dps_table_use(calls, jumps->from);
    bool reaches_port = calls->flags[table] & REACHES_PORT;
    if (call->outputs)
        return reaches_port && !call->writes_output ? own | DPS_TABLE_SUBROUTINE
                                                    : DPS_TABLE_SUBROUTINE;
    if (jumps->n_all == 1)
        return own;
    if (reaches_port)
        return jumps->n == 1 || table != jumps->last ? own | DPS_TABLE_SUBROUTINE : own;
    return table == jumps->last && !any_reaches_port(calls, jumps) ? own : DPS_TABLE_SUBROUTINE;
}

static bool spread_use(struct dps_table_calls *calls, const struct dps_table_call *call)
{
    unsigned from = calls->flags[call->jumps.from];
    bool waits_for_callers = from & IS_CALLED && !(from & DPS_TABLE_MIXED), changed = false;
    for (uint32_t i = 0; !waits_for_callers && i < call->jumps.n; i++) {
        unsigned use = use_by(calls, call, call->jumps.to[i]);
        calls->has_subroutine |= use == DPS_TABLE_SUBROUTINE;
        changed |= set_flags(calls, call->jumps.to[i], use);
    }
    return changed;
}

static void repeat(struct dps_table_calls *calls,
                   bool (*spread)(struct dps_table_calls *calls, const struct dps_table_call *call))
{
    bool changed = true;
    for (int round = 0; changed && round < MOST_ROUNDS; round++) {
        changed = false;
        DPS_EACH (call, &calls->calls)
            changed |= spread(calls, call);
    }
}

void dps_table_calls_solve(struct dps_table_calls *calls)
{
    if (calls->failed)
        return;
    repeat(calls, spread_ports);
    if (calls->flags[0] & HAS_FLOWS || calls->flags[calls->entry] & IS_CALLED || !calls->calls.n)
        calls->entry = 0;
    calls->flags[0] |= DPS_TABLE_DECIDES | IS_CALLED;
    calls->flags[calls->entry] |= DPS_TABLE_DECIDES | IS_CALLED;
    repeat(calls, spread_use);
}

void dps_table_calls_free(struct dps_table_calls *calls)
{
    dps_map_free(&calls->calls);
    free(calls->flags);
}

static unsigned flags_of(const struct dps_table_calls *calls, uint32_t table)
{
    return calls->flags && table < calls->n_tables ? calls->flags[table] : 0;
}

enum dps_table_use dps_table_use(const struct dps_table_calls *calls, uint32_t table)
{
    return flags_of(calls, table) & DPS_TABLE_MIXED ?: DPS_TABLE_MIXED;
}

bool dps_table_has_flows(const struct dps_table_calls *calls, uint32_t table)
{
    return flags_of(calls, table) & HAS_FLOWS;
}

bool dps_table_is_entered(const struct dps_table_calls *calls, uint32_t table)
{
    return flags_of(calls, table) & IS_CALLED;
}
