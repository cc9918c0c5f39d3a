#include "compat/kernmlops/series.h"

#include "base/array.h"

static uint64_t next_microsecond(uint64_t ns)
{
    return (ns / DPS_NS_PER_US + 1) * DPS_NS_PER_US;
}

const struct dps_kernmlops_row *
dps_kernmlops_series_add(struct dps_kernmlops_series *series,
                         const struct dps_perf_sample_event *reading, int64_t time_ns)
{
    struct dps_kernmlops_row *row = &series->row, *written = &series->written;
    const struct dps_perf_sample_event *last = &series->last;
    row->cpu = reading->cpu;
    row->pid = reading->pid;
    row->tid = reading->tid;
    row->time_ns = time_ns;

    /* A counter starts again with another run of the recorder, or when its CPU returns.  The
     * columns go on from where they were, since KernMLOps would plot a fall as a negative count. */
    if (reading->count >= last->count && reading->enabled_ns >= last->enabled_ns &&
        reading->running_ns >= last->running_ns) {
        row->count += reading->count - last->count;
        row->enabled_ns += reading->enabled_ns - last->enabled_ns;
        row->running_ns += reading->running_ns - last->running_ns;
    }
    series->last = *reading;

    if (row->enabled_ns < next_microsecond(written->enabled_ns) ||
        row->running_ns < next_microsecond(written->running_ns))
        return NULL;
    *written = *row;
    return written;
}

/* What is left was counted within one microsecond, so its times are rounded up. */
const struct dps_kernmlops_row *dps_kernmlops_series_end(struct dps_kernmlops_series *series)
{
    struct dps_kernmlops_row *row = &series->row;
    if (row->count == series->written.count)
        return NULL;
    row->enabled_ns = DPS_MAX(row->enabled_ns, next_microsecond(series->written.enabled_ns));
    row->running_ns = DPS_MAX(row->running_ns, next_microsecond(series->written.running_ns));
    return row;
}
