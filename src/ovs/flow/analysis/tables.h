/* The OpenFlow tables of a dump, and the jumps between them. */
#pragma once

#include "base/map.h"
#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/drop/drop.h"

struct dps_flow_table {
    struct dps_slice name;                /* Or its number. */
    struct dps_flow_totals totals, drops; /* Of the selected flows. */
    bool missing;                         /* A flow jumps to it, but the dump has no flow of it. */
    uint32_t id;     /* Its index, until dps_tables_condense() has reordered the tables. */
    size_t n_merged; /* In the table for the rest, how many tables it stands for. */
};

struct dps_table_jump {
    uint32_t from, to;             /* Indexes of tables. */
    struct dps_flow_totals totals; /* A flow counts once, however often it jumps there. */
    const struct dps_flow *last;
};

/* All zeros is empty. */
struct dps_tables {
    DPS_MAP(struct dps_flow_table) list;
    DPS_MAP(struct dps_table_jump) jumps;

    /* The jumps that dps_tables_condense() has left out. */
    size_t n_more_jumps;
    struct dps_flow_totals more_jumps;
};

/* The tables that the selected flows are in or jump to, those with flows first.
 * Call dps_tables_free() even after a failure. */
int dps_tables_make(struct dps_tables *tables, const struct dps_dump *dump,
                    const struct dps_drop_list *drops, struct dps_error *err);
void dps_tables_free(struct dps_tables *tables);

/* Keeps the tables that drop the most or else are the busiest, and merges the rest into the last.
 * Then it keeps the busiest jumps.  False if memory ran out. */
bool dps_tables_condense(struct dps_tables *tables, size_t most_tables, size_t most_jumps);
