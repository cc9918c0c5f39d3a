/* Finds the rows of a block by their labels, for sources that are told of their objects by name. */
#pragma once

#include "base/intern.h"
#include "metric/block.h"

/* The sample has one for each block.  A source that uses it adds no row to that block otherwise. */
struct dps_keyed {
    struct dps_block *block;

    struct dps_intern labels;
    DPS_ARRAY(struct dps_row *) rows; /* By the ids in 'labels'. */
    struct dps_buf packed;
    bool failed;
};

/* The values of the row with these labels.  If it is new, it gets the birth 'born_ns', which may
 * be 0.  NULL if memory ran out. */
struct dps_values *dps_keyed_values(struct dps_keyed *keyed, const char *const *labels,
                                    int64_t born_ns);

/* Sets one value of the row with these labels.  A note has the value 1 in metric 0. */
static inline void dps_keyed_set(struct dps_keyed *keyed, const char *const *labels, size_t metric,
                                 uint64_t raw)
{
    struct dps_values *values = dps_keyed_values(keyed, labels, 0);
    if (values)
        dps_values_set(values, metric, raw);
}

/* Retires the rows that got no value in this frame.  Fails if memory ran out since the sweep
 * before. */
int dps_keyed_sweep(struct dps_keyed *keyed, struct dps_error *err);

void dps_keyed_free(struct dps_keyed *keyed);
