#include "series/scaler.h"

#include <string.h>

#define ALL_THREE \
    (DPS_BIT(DPS_SCALED_COUNT) | DPS_BIT(DPS_SCALED_ENABLED) | DPS_BIT(DPS_SCALED_RUNNING))

static uint64_t add_rounded(uint64_t sum, double more)
{
    if (more >= 0x1p64 || __builtin_add_overflow(sum, (uint64_t)(more + 0.5), &sum))
        return UINT64_MAX;
    return sum;
}

static bool has_fallen(const struct dps_scaler *scaler, const uint64_t *raw)
{
    for (size_t i = 0; i < DPS_COUNT(scaler->base); i++) {
        if (raw[i] < scaler->base[i])
            return true;
    }
    return false;
}

/* Scales the count since the base.  Returns false if the counter has not run since then. */
static bool advance(struct dps_scaler *scaler, const uint64_t *raw)
{
    uint64_t count = raw[DPS_SCALED_COUNT] - scaler->base[DPS_SCALED_COUNT];
    uint64_t enabled_ns = raw[DPS_SCALED_ENABLED] - scaler->base[DPS_SCALED_ENABLED];
    uint64_t running_ns = raw[DPS_SCALED_RUNNING] - scaler->base[DPS_SCALED_RUNNING];
    if (scaler->has_begun) {
        scaler->enabled_ns += enabled_ns - DPS_MIN(scaler->waiting_ns, enabled_ns);
        scaler->running_ns += running_ns;
    }
    scaler->is_estimate = running_ns < enabled_ns;
    scaler->waiting_ns = running_ns ? 0 : enabled_ns;
    if (running_ns)
        scaler->pace = (double)count / (double)running_ns;
    if (running_ns && scaler->is_estimate)
        scaler->added =
            add_rounded(scaler->added, scaler->pace * (double)(enabled_ns - running_ns));
    return !scaler->waiting_ns;
}

void dps_scaler_step(struct dps_scaler *scaler, struct dps_values *values)
{
    bool is_complete = (values->present & ALL_THREE) == ALL_THREE;
    scaler->has_count = dps_values_has(values, DPS_SCALED_COUNT);
    scaler->count = values->raw[DPS_SCALED_COUNT];
    values->present &= ~DPS_BIT(DPS_SCALED_COUNT);
    if (!is_complete)
        return;

    bool is_known = true;
    if (has_fallen(scaler, values->raw))
        scaler->added = scaler->waiting_ns = 0;
    else
        is_known = advance(scaler, values->raw);
    /* What the counter missed before the first reading is no part of any interval. */
    if (is_known || !scaler->has_begun) {
        memcpy(scaler->base, values->raw, sizeof scaler->base);
        scaler->waiting_ns = 0;
        uint64_t estimate;
        if (__builtin_add_overflow(scaler->count, scaler->added, &estimate))
            estimate = UINT64_MAX;
        dps_values_set(values, DPS_SCALED_COUNT, estimate);
    }
    scaler->has_begun = true;
}

uint64_t dps_scaler_estimate_wait(const struct dps_scaler *scaler)
{
    return add_rounded(0, scaler->pace * (double)scaler->waiting_ns);
}
