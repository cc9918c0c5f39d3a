#include "series/sums.h"

struct dps_sum *dps_sums_find(struct dps_sums *sums, struct dps_row *row)
{
    if (!dps_array_reserve(&sums->all, sums->all.n + 1))
        return NULL;
    uint32_t id = dps_intern(&sums->names, dps_slice_of(dps_row_label(row, 0)));
    if (id == sums->all.n)
        sums->all.at[sums->all.n++] = (struct dps_sum){ dps_row_ref(row) };
    return id == DPS_NO_ID ? NULL : &sums->all.at[id];
}

void dps_sum_add(struct dps_sum *sum, const struct dps_scaler *scaler, const uint64_t *total)
{
    sum->enabled_ns += (double)scaler->enabled_ns;
    sum->running_ns += (double)scaler->running_ns;
    if (dps_scaler_never_ran(scaler)) {
        sum->n_starved++;
    } else if (total) {
        sum->n_known++;
        dps_total_add(&sum->total, *total);
    }
}

void dps_sums_free(struct dps_sums *sums)
{
    DPS_EACH (sum, &sums->all) {
        dps_row_unref(sum->row);
        dps_row_unref(sum->note);
    }
    dps_array_free(&sums->all);
    dps_intern_free(&sums->names);
}
