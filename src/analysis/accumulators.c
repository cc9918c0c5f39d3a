#include "analysis/accumulators.h"

#include <math.h>

double dps_ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

void dps_moments_add(struct dps_moments *moments, double value)
{
    moments->min = moments->n > 0 ? DPS_MIN(moments->min, value) : value;
    moments->max = moments->n > 0 ? DPS_MAX(moments->max, value) : value;
    double distance = value - moments->mean;
    moments->mean += distance / ++moments->n;
    moments->squares += distance * (value - moments->mean);
}

double dps_moments_deviation(const struct dps_moments *moments, int lost)
{
    return sqrt(dps_ratio(moments->squares, moments->n - lost));
}

void dps_interval_sums_extend(struct dps_interval_sums *sums, const struct dps_interval_sums *more)
{
    if (!more->end_ns)
        return;
    sums->start_ns = sums->end_ns ? DPS_MIN(sums->start_ns, more->start_ns) : more->start_ns;
    sums->end_ns = DPS_MAX(sums->end_ns, more->end_ns);
    sums->ns += more->ns;
    for (size_t i = 0; i < DPS_WINDOW_SUMS; i++)
        sums->sums[i] += more->sums[i];
}

static const struct dps_metric cpu_time = { .window_ns = DPS_SECOND };

static struct dps_interval_sums sums_of(const struct dps_window *window)
{
    struct dps_interval_sums sums = { window->end_ns - window->ns, window->end_ns,
                                      (double)window->ns };
    memcpy(sums.sums, window->sums, sizeof sums.sums);
    return sums;
}

struct dps_interval_sums dps_cpu_windows_add(dps_cpu_windows *windows,
                                             const struct dps_interval_sums *more,
                                             int64_t period_ns)
{
    struct dps_window interval = { more->end_ns, more->end_ns - more->start_ns }, done;
    memcpy(interval.sums, more->sums, sizeof interval.sums);

    /* No window reaches across a pause of the recorder, which would date its first part later. */
    struct dps_interval_sums before_pause = { 0 };
    if (more->start_ns > windows->times.end_ns) {
        before_pause = dps_cpu_windows_last(*windows);
        *windows = (dps_cpu_windows){ 0 };
    }
    return dps_rate_window_add(windows, &interval, dps_rate_window_ns(&cpu_time, period_ns), &done)
               ? sums_of(&done)
               : before_pause;
}

struct dps_interval_sums dps_cpu_windows_last(dps_cpu_windows windows)
{
    struct dps_window done;
    dps_rate_window_close(&windows, &cpu_time, true, &done);
    return done.ns >= DPS_SECOND / 2 ? sums_of(&done) : (struct dps_interval_sums){ 0 };
}

struct dps_burst dps_burst_closed(struct dps_burst burst, const struct dps_burst_rule *rule)
{
    struct dps_interval_sums second = burst.current;
    burst.current = (struct dps_interval_sums){ 0 };
    if (second.sums[DPS_PART] == 0)
        return burst;
    second.ns = (double)(second.end_ns - second.start_ns);
    double rate = second.sums[DPS_PART] * 1e9 / DPS_MAX(second.ns, 1e9);
    burst.peak_rate = DPS_MAX(burst.peak_rate, rate);
    dps_interval_sums_extend(&burst.active, &second);

    /* The samples of one second can span a little more than a second, which lowers their rate. */
    if (rate >= 0.99 * rule->min_rate &&
        second.sums[DPS_PART] >= rule->min_share * second.sums[DPS_WHOLE])
        dps_interval_sums_extend(&burst.bursts, &second);
    return burst;
}

void dps_burst_add(struct dps_burst *burst, const struct dps_burst_rule *rule,
                   const struct dps_move *move, double part, double whole)
{
    if (move->to_ns != burst->current.end_ns &&
        move->to_ns - burst->current.start_ns > 1050 * DPS_MS)
        *burst = dps_burst_closed(*burst, rule);
    dps_interval_sums_extend(
        &burst->current,
        &(struct dps_interval_sums){ move->from_ns, move->to_ns, .sums = { part, whole } });
}

/* The lower of two levels, of which 0 stands for none. */
static float lower(float a, float b)
{
    return a == 0 || (b != 0 && b < a) ? b : a;
}

void dps_growth_add(struct dps_growth *growth, int64_t time_ns, double level)
{
    if (level <= 0 || time_ns < growth->end_ns)
        return;
    if (!growth->slot_ns)
        *growth = (struct dps_growth){ time_ns, time_ns, DPS_SECOND / 8, level };
    while ((time_ns - growth->start_ns) / DPS_GROWTH_SLOTS >= growth->slot_ns) {
        for (size_t i = 0; i < DPS_GROWTH_SLOTS; i++)
            growth->lows[i] =
                i < DPS_GROWTH_SLOTS / 2 ? lower(growth->lows[2 * i], growth->lows[2 * i + 1]) : 0;
        growth->slot_ns *= 2;
    }
    float *low = &growth->lows[(time_ns - growth->start_ns) / DPS_MAX(growth->slot_ns, 1)];
    *low = lower(*low, (float)level);
    growth->end_ns = time_ns;
    growth->peak = DPS_MAX(growth->peak, level);
}

double dps_growth_steady(const struct dps_growth *growth)
{
    if (!growth->slot_ns)
        return 0;
    float lows[4] = { 0 };
    size_t n_slots = (size_t)((growth->end_ns - growth->start_ns) / growth->slot_ns) + 1;
    /* The last samples may catch a process as it frees its memory, on the way out. */
    for (int i = 0; i < 2 && n_slots > 4 && growth->lows[n_slots - 1] < growth->lows[n_slots - 2];
         i++)
        n_slots--;
    for (size_t i = 0; i < n_slots; i++)
        lows[4 * i / n_slots] = lower(lows[4 * i / n_slots], growth->lows[i]);
    double rise = lows[3] - lows[0];
    for (size_t i = 1; i < DPS_COUNT(lows); i++) {
        if (lows[i - 1] == 0 || lows[i] - lows[i - 1] < rise / 10)
            return 0;
    }
    return DPS_MAX(rise, 0);
}

void dps_best_insert(void *items, size_t *n, size_t most, size_t size, const void *item)
{
    char *all = items;
    size_t place = *n;
    while (place && *(const double *)(all + (place - 1) * size) < *(const double *)item)
        place--;
    if (place == most)
        return;
    *n += *n < most;
    memmove(all + (place + 1) * size, all + place * size, (*n - place - 1) * size);
    memcpy(all + place * size, item, size);
}
