#include "compat/counter_spy/readings.h"

struct dps_doca_reading dps_readings_find(const struct dps_readings *readings, uint64_t row_id,
                                          size_t *next)
{
    while (readings && *next < readings->n && readings->at[*next].row_id < row_id)
        ++*next;
    bool found = readings && *next < readings->n && readings->at[*next].row_id == row_id;
    return found ? readings->at[*next] : (struct dps_doca_reading){ row_id };
}

struct dps_readings *dps_readings_new(const struct dps_block *counters,
                                      const struct dps_readings *last)
{
    struct dps_readings *readings =
        malloc(sizeof *readings + counters->rows.n * sizeof *readings->at);
    if (!readings)
        return NULL;
    atomic_init(&readings->refs, 1);
    readings->n = counters->rows.n;
    for (size_t i = 0, next = 0; i < readings->n; i++) {
        const struct dps_values *values = dps_block_at(counters, i);
        uint64_t id = counters->rows.at[i]->id;
        readings->at[i] = values->present
                              ? (struct dps_doca_reading){ id, values->raw[DPS_DOCA_PACKETS],
                                                           values->raw[DPS_DOCA_BYTES] }
                              : dps_readings_find(last, id, &next);
    }
    return readings;
}

struct dps_readings *dps_readings_ref(struct dps_readings *readings)
{
    if (readings)
        readings->refs++;
    return readings;
}

void dps_readings_unref(struct dps_readings *readings)
{
    if (readings && !--readings->refs)
        free(readings);
}
