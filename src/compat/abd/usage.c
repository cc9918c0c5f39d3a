#include "compat/abd/usage.h"

#include <math.h>

#include "render/json.h"

double dps_abd_percent_of(double part, double whole)
{
    double thousandths = part / whole * 1e5;
    return thousandths >= 0 && thousandths < 0x1p62 ? (double)(int64_t)(thousandths + 0.5) / 1e3
                                                    : NAN;
}

struct dps_abd_percent dps_abd_usage_step(struct dps_abd_usage *usage, uint64_t busy_ns,
                                          uint64_t elapsed_ns, const struct dps_metric *metric,
                                          const struct dps_frame *frame)
{
    struct dps_abd_percent percent = { NAN, frame->time_ns - usage->time_ns };
    if (usage->has_base && busy_ns >= usage->busy_ns && elapsed_ns >= usage->elapsed_ns) {
        /* Over a sliver, one step of the kernel's clock would look like a saturated core.  It joins
         * the next sample, unless it may be all that there is. */
        bool is_enough = percent.covered_ns >= frame->period_ns / 2 ||
                         (!usage->has_told && dps_rate_tells(metric, percent.covered_ns));
        if (!is_enough || elapsed_ns == usage->elapsed_ns)
            return percent;
        percent.value = dps_abd_percent_of((double)(busy_ns - usage->busy_ns),
                                           (double)(elapsed_ns - usage->elapsed_ns));
    }
    bool has_told = usage->has_told || !isnan(percent.value);
    *usage = (struct dps_abd_usage){ true, has_told, busy_ns, elapsed_ns, frame->time_ns };
    return percent;
}

void dps_abd_spread_add(struct dps_abd_spread *spread, double value, double weight)
{
    if (isnan(value))
        return;
    spread->min = spread->n ? DPS_MIN(spread->min, value) : value;
    spread->max = spread->n ? DPS_MAX(spread->max, value) : value;
    spread->sum += value * weight;
    spread->weight += weight;
    spread->n++;
}

void dps_abd_spread_put(struct dps_buf *buf, const struct dps_abd_spread *spread,
                        const char *mean_key, const char *max_key, const char *min_key)
{
    double mean = DPS_CLAMP(spread->sum / spread->weight, spread->min, spread->max);
    dps_json_double(buf, mean_key, spread->weight > 0 ? mean : NAN);
    dps_json_double(buf, max_key, spread->n ? spread->max : NAN);
    if (min_key)
        dps_json_double(buf, min_key, spread->n ? spread->min : NAN);
}
