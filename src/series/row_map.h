/* A model's own state for each row of a table, kept in step with that table's blocks. */
#pragma once

#include "metric/block.h"

/* The first member of a model's state for a row. */
struct dps_row_state {
    struct dps_row *row;
};

/* All zeros, but for the table, is an empty row map. */
struct dps_row_map {
    const struct dps_table *table;
    uint64_t generation, run;
    DPS_ARRAY(struct dps_row_state *) members; /* As the rows of the latest block. */
};

struct dps_row_map_hooks {
    size_t member_size;
    void (*joined)(void *context, struct dps_row_state *member); /* It is zeroed but for its row. */
    void (*left)(void *context, struct dps_row_state *member);   /* Takes it over; NULL frees it. */
    void *context;

    /* A member has got the row of a new run that has its labels.  If this is NULL it leaves. */
    void (*resumed)(void *context, struct dps_row_state *member);
};

/* Returns false if memory ran out, which leaves the row map out of step until a later success. */
bool dps_row_map_follow(struct dps_row_map *row_map, const struct dps_block *block,
                        const struct dps_row_map_hooks *hooks);

void dps_row_state_free(struct dps_row_state *member);
void dps_row_map_free(struct dps_row_map *row_map);
