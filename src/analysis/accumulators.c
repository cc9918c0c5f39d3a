#include "analysis/accumulators.h"

#include <math.h>

double dps_ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

/* Newton's method, from above.  It spares every command the loading of libm. */
double dps_square_root(double square)
{
    if (!(square > 0) || !isfinite(square))
        return square;
    for (double guess = DPS_MAX(square, 1);;) {
        double better = (guess + square / guess) / 2;
        if (better >= guess)
            return guess;
        guess = better;
    }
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
    return dps_square_root(dps_ratio(moments->squares, moments->n - lost));
}

bool dps_spread_add(struct dps_spread *spread, double value)
{
    dps_moments_add(&spread->moments, value);
    return dps_sketch_add(&spread->sketch, value);
}

void dps_spread_finish(struct dps_spread *spread)
{
    static const double shares[] = { 0.50, 0.95, 0.99 };
    if (spread->sketch.count)
        dps_sketch_finish(&spread->sketch, shares, spread->quantiles, DPS_COUNT(shares));
}

void dps_pairs_add(struct dps_pairs *pairs, double x, double y)
{
    double distance = x - pairs->x.mean;
    dps_moments_add(&pairs->x, x);
    dps_moments_add(&pairs->y, y);
    pairs->products += distance * (y - pairs->y.mean);
}

/* What is less than this comes from rounding. */
static bool varies(const struct dps_moments *moments)
{
    return moments->max - moments->min > 1e-9 * fabs(moments->max);
}

double dps_pairs_correlation(const struct dps_pairs *pairs)
{
    if (!varies(&pairs->x) || !varies(&pairs->y))
        return NAN;
    return dps_ratio(pairs->products, dps_square_root(pairs->x.squares * pairs->y.squares));
}

void dps_interval_sums_extend(struct dps_interval_sums *when, const struct dps_interval_sums *more)
{
    if (!more->end_ns)
        return;
    when->start_ns = when->end_ns ? DPS_MIN(when->start_ns, more->start_ns) : more->start_ns;
    when->end_ns = DPS_MAX(when->end_ns, more->end_ns);
    when->ns += more->ns;
    for (size_t i = 0; i < DPS_N_SUMS; i++)
        when->sums[i] += more->sums[i];
}

bool dps_windows_add(struct dps_windows *windows, const struct dps_move *move,
                     const double sums[DPS_N_SUMS], struct dps_interval_sums *done)
{
    static const struct dps_metric coarse = { .window_ns = DPS_SECOND };
    struct dps_interval_sums more = { move->from_ns, move->to_ns,
                                      (double)(move->to_ns - move->from_ns) };
    memcpy(more.sums, sums, sizeof more.sums);
    dps_interval_sums_extend(&windows->filling, &more);
    if (windows->filling.ns < (double)dps_rate_window_ns(&coarse, move->period_ns))
        return false;
    *done = windows->full;
    *windows = (struct dps_windows){ .full = windows->filling };
    return done->ns > 0;
}

bool dps_windows_finish(struct dps_windows *windows, struct dps_interval_sums *done)
{
    *done = windows->full;
    dps_interval_sums_extend(done, &windows->filling);
    return done->ns >= 0.5e9;
}

void dps_burst_finish(struct dps_burst *burst, const struct dps_burst_rule *rule)
{
    struct dps_interval_sums second = burst->open;
    burst->open = (struct dps_interval_sums){ 0 };
    if (second.sums[DPS_PART] == 0)
        return;
    second.ns = (double)(second.end_ns - second.start_ns);
    double rate = second.sums[DPS_PART] * 1e9 / DPS_MAX(second.ns, 1e9);
    burst->peak_rate = DPS_MAX(burst->peak_rate, rate);
    dps_interval_sums_extend(&burst->all, &second);

    /* A second of samples lasts a little more or less than that. */
    if (rate >= 0.99 * rule->min_rate &&
        second.sums[DPS_PART] >= rule->min_share * second.sums[DPS_WHOLE])
        dps_interval_sums_extend(&burst->held, &second);
}

void dps_burst_add(struct dps_burst *burst, const struct dps_burst_rule *rule,
                   const struct dps_move *move, double part, double whole)
{
    if (move->to_ns != burst->open.end_ns && move->to_ns - burst->open.start_ns > 1050 * DPS_MS)
        dps_burst_finish(burst, rule);
    dps_interval_sums_extend(&burst->open, &(struct dps_interval_sums){ move->from_ns, move->to_ns,
                                                                        .sums = { part, whole } });
}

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
