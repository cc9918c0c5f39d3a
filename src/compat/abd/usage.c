#include "compat/abd/usage.h"

#include <math.h>

#include "render/json.h"
#include "series/rate_window.h"

double dps_abd_percent_of(double part, double whole)
{
    double thousandths = part / whole * 1e5;
    return thousandths >= 0 && thousandths < 0x1p62 ? (double)(int64_t)(thousandths + 0.5) / 1e3
                                                    : NAN;
}

double dps_abd_usage_step(struct dps_abd_usage *usage, const struct dps_interval *interval,
                          uint64_t busy, uint64_t idle, struct dps_abd_spread *spread)
{
    double percent = NAN;
    uint64_t times = (busy | idle) & interval->present;
    if (!(times & busy) || (idle && !(times & idle)))
        return percent;
    if (!(times & (~interval->known | interval->returned))) {
        size_t first = (size_t)__builtin_ctzll(times);
        int64_t ns = interval->to_ns - dps_interval_start(interval, first);
        usage->busy_ns += dps_interval_sum(interval, busy);
        usage->elapsed_ns += idle ? dps_interval_sum(interval, times) : (double)ns;
        usage->covered_ns = DPS_MIN(usage->covered_ns + ns, DPS_TIME_MAX);

        /* Over a sliver, one step of the kernel's clock would look like a saturated core.  It joins
         * the next sample, unless it may be all that there is. */
        bool is_enough = usage->covered_ns >= interval->period_ns / 2 ||
                         (!usage->has_given_percent &&
                          dps_rate_tells(&interval->metrics[first], usage->covered_ns));
        if (!is_enough || usage->elapsed_ns == 0)
            return percent;
        percent = dps_abd_percent_of(usage->busy_ns, usage->elapsed_ns);
        if (spread)
            dps_abd_spread_add(spread, percent, (double)usage->covered_ns);
        usage->has_given_percent = true;
    }
    usage->busy_ns = usage->elapsed_ns = 0;
    usage->covered_ns = 0;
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
