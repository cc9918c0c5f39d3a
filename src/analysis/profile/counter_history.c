#include "analysis/profile/counter_history.h"

#include <math.h>

/* With the meter's sums at its end, so that any run of rises adds up by one subtraction. */
struct dps_rise {
    struct dps_time_range interval;
    double total;
    size_t n_resets;
};

static int compare_starts(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_time_range *)a)->from_ns,
                       ((const struct dps_time_range *)b)->from_ns);
}

void dps_stretches_unite(dps_stretches *stretches)
{
    dps_array_sort(stretches, compare_starts);
    size_t n = 0;
    DPS_EACH (next, stretches) {
        if (n && next->from_ns <= stretches->at[n - 1].to_ns)
            stretches->at[n - 1].to_ns = DPS_MAX(stretches->at[n - 1].to_ns, next->to_ns);
        else
            stretches->at[n++] = *next;
    }
    stretches->n = n;
}

bool dps_counter_history_add(struct dps_counter_history *meter, struct dps_time_range interval,
                             double amount)
{
    meter->ran = true;
    if (amount == 0)
        return true;
    meter->total += isnan(amount) ? 0 : amount;
    meter->n_resets += isnan(amount) != 0;
    while (meter->rises.n &&
           meter->rises.at[meter->rises.n - 1].interval.to_ns > interval.from_ns) {
        const struct dps_rise *overlapped = &meter->rises.at[--meter->rises.n];
        interval.from_ns = DPS_MIN(interval.from_ns, overlapped->interval.from_ns);
    }
    return dps_array_push(&meter->rises,
                          (struct dps_rise){ interval, meter->total, meter->n_resets });
}

/* The sums before the rise at 'index'. */
static struct dps_rise before(const struct dps_counter_history *meter, size_t index)
{
    return index ? meter->rises.at[index - 1] : (struct dps_rise){ 0 };
}

/* The first rise from 'low' on that ends after 'time_ns'. */
static size_t find(const struct dps_counter_history *meter, size_t low, int64_t time_ns)
{
    for (size_t high = meter->rises.n;
         low < high && meter->rises.at[low].interval.to_ns <= time_ns;) {
        size_t middle = low + (high - low) / 2;
        if (meter->rises.at[middle].interval.to_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_begun(const struct dps_counter_history *meter, size_t index, int64_t time_ns)
{
    return index < meter->rises.n && meter->rises.at[index].interval.from_ns < time_ns;
}

/* The total at 'time_ns' if it rose evenly; 'index' is what find() gives for that time. */
static double interpolate(const struct dps_counter_history *meter, size_t index, int64_t time_ns)
{
    double total = before(meter, index).total;
    if (!has_begun(meter, index, time_ns))
        return total;
    const struct dps_rise *rise = &meter->rises.at[index];
    return total + (rise->total - total) * (double)(time_ns - rise->interval.from_ns) /
                       (double)(rise->interval.to_ns - rise->interval.from_ns);
}

static struct dps_amount measure(const struct dps_counter_history *meter,
                                 const dps_stretches *stretches)
{
    struct dps_amount amount = { 0 };
    size_t last = 0;
    size_t n_touched = 0;
    DPS_EACH (stretch, stretches) {
        size_t first = find(meter, last, stretch->from_ns);
        last = find(meter, first, stretch->to_ns);
        amount.estimate +=
            interpolate(meter, last, stretch->to_ns) - interpolate(meter, first, stretch->from_ns);

        size_t first_whole = first + has_begun(meter, first, stretch->from_ns);
        if (first_whole < last)
            amount.least += before(meter, last).total - before(meter, first_whole).total;

        struct dps_rise start = before(meter, DPS_MAX(first, n_touched));
        n_touched = last + has_begun(meter, last, stretch->to_ns);
        struct dps_rise end = before(meter, n_touched);
        amount.most += end.n_resets == start.n_resets ? end.total - start.total : NAN;
    }
    return amount;
}

struct dps_amount dps_counter_history_during(const struct dps_counter_history *meter,
                                             const dps_stretches *certain,
                                             const dps_stretches *possible)
{
    if (!meter->rises.n)
        return meter->ran ? (struct dps_amount){ 0 } : (struct dps_amount){ 0, NAN, NAN };
    struct dps_amount amount = measure(meter, possible);
    if (certain != possible)
        amount.least = measure(meter, certain).least;
    bool is_narrow = amount.least >= amount.most / 2;
    amount.estimate = is_narrow ? DPS_CLAMP(amount.estimate, amount.least, amount.most) : NAN;
    return amount;
}

void dps_counter_history_free(struct dps_counter_history *meter)
{
    dps_array_free(&meter->rises);
}
