/* Tells the tables that decide a packet's fate from those that are called as subroutines.  After a
 * resubmit the caller's other actions go on, so a drop or a miss in a subroutine need not lose
 * anything. */
#pragma once

#include "base/map.h"
#include "ovs/flow/drop/outcome.h"

enum dps_table_use {
    DPS_TABLE_DECIDES = 1,    /* A packet that ends in it reaches no port. */
    DPS_TABLE_SUBROUTINE = 2, /* A packet that ends in it is still sent on by the caller. */
    DPS_TABLE_MIXED = 3,      /* It is called in both ways, or the input lacks its callers. */
};

/* What a flow does beside its jumps.  It has no padding, so its bytes can be a key. */
struct dps_table_call {
    struct dps_jumps jumps;
    uint16_t outputs, writes_output;
};

/* All zeros is empty. */
struct dps_table_calls {
    DPS_MAP(struct dps_table_call) calls; /* The different ones that flows make. */
    uint8_t *flags;                       /* By table. */
    size_t n_tables;
    uint32_t end_of_flows; /* No flow that was added is in this table or a later one. */
    uint32_t entry;        /* Table 0, under its name if it has one. */
    bool has_subroutine;
    bool failed; /* Memory ran out. */
};

/* Call these in order: init, add for each OpenFlow flow of the dump, and solve. */
void dps_table_calls_init(struct dps_table_calls *calls, const struct dps_dump *dump);
void dps_table_calls_add(struct dps_table_calls *calls, const struct dps_outcome *outcome);
void dps_table_calls_solve(struct dps_table_calls *calls);
void dps_table_calls_free(struct dps_table_calls *calls);

/* Adds the flows that were added to 'other', which is for the same dump.  Neither is solved yet. */
void dps_table_calls_merge(struct dps_table_calls *calls, const struct dps_table_calls *other);

enum dps_table_use dps_table_use(const struct dps_table_calls *calls, uint32_t table);
bool dps_table_has_flows(const struct dps_table_calls *calls, uint32_t table);

/* Whether a packet can reach the table, as far as the input shows. */
bool dps_table_is_entered(const struct dps_table_calls *calls, uint32_t table);
