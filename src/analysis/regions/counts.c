#include "analysis/regions/counts.h"

#include "base/clock.h"

void dps_region_counts_begin(struct dps_region_counts *counts, int64_t time_ns)
{
    if (counts->n_open++)
        return;
    counts->stretch++;
    counts->open_since_ns = time_ns;
}

/* A region reads the counters just before it begins, and another may end in between. */
static uint64_t amount_beyond_floor(const struct dps_region_rise *rise)
{
    return rise->earlier ? DPS_MIN(rise->amount, rise->total - rise->floor) : rise->amount;
}

bool dps_region_counts_add(struct dps_region_counts *counts, uint32_t counter, uint64_t amount,
                           uint64_t total)
{
    while (counts->rises.n <= counter) {
        if (!dps_array_push(&counts->rises, (struct dps_region_rise){ 0 }))
            return false;
    }
    struct dps_region_rise *rise = &counts->rises.at[counter];
    if (rise->stretch != counts->stretch) {
        *rise = (struct dps_region_rise){ rise->earlier + amount_beyond_floor(rise),
                                          counts->stretch, amount, total, rise->total };
    } else if ((int64_t)(total - rise->total) >= 0) {
        /* The stretch runs from the lowest reading to the highest.  A counter may wrap. */
        rise->amount = DPS_MAX(amount, rise->amount + (total - rise->total));
        rise->total = total;
    } else {
        /* Two threads may note their ends in another order than they have read in. */
        rise->amount = DPS_MAX(rise->amount, amount + (rise->total - total));
    }
    return true;
}

void dps_region_counts_end(struct dps_region_counts *counts, int64_t time_ns)
{
    if (!--counts->n_open && counts->cut_until_ns == DPS_TIME_MAX)
        dps_region_counts_end_cut(counts, time_ns);
}

void dps_region_counts_end_cut(struct dps_region_counts *counts, int64_t time_ns)
{
    /* Every rise so far was within the cut region, and the open regions prolong its stretch. */
    counts->rises.n = 0;
    counts->cut_until_ns = counts->n_open ? DPS_TIME_MAX : time_ns;
}

uint64_t dps_region_counts_sum(const struct dps_region_counts *counts, uint32_t counter)
{
    if (counter >= counts->rises.n)
        return 0;
    const struct dps_region_rise *rise = &counts->rises.at[counter];
    bool is_open = counts->n_open && rise->stretch == counts->stretch;
    return rise->earlier + (is_open ? 0 : amount_beyond_floor(rise));
}
