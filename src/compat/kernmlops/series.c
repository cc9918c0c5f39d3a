#include "compat/kernmlops/series.h"

static uint64_t next_microsecond(uint64_t ns)
{
    return (ns / DPS_NS_PER_US + 1) * DPS_NS_PER_US;
}

/* The columns start at the first reading.  After a reset, as when a CPU returns, or in another run
 * of the recorder, they go on from where they were: KernMLOps would plot a fall as a negative
 * count. */
static void add_interval(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_kernmlops_row *row = &((struct dps_kernmlops_series *)owner)->row;
    bool is_start = interval->is_first && !row->time_ns;
    const uint64_t *more = is_start ? interval->raw : interval->increase;
    if (is_start || interval->known == interval->present) {
        row->count += more[DPS_SCALED_COUNT];
        row->enabled_ns += more[DPS_SCALED_ENABLED];
        row->running_ns += more[DPS_SCALED_RUNNING];
    }
    row->time_ns = interval->to_ns;
}

const struct dps_kernmlops_row *
dps_kernmlops_series_add(struct dps_kernmlops_series *series,
                         const struct dps_perf_sample_event *reading, uint64_t run, int64_t time_ns)
{
    static const struct dps_interval_consumer consumer = { .take = add_interval };
    if (!series->intervals.table)
        series->intervals =
            (struct dps_intervals){ .table = &dps_perf_sample_table,
                                    .consumer = &consumer,
                                    .metrics = dps_table_all(&dps_perf_sample_table),
                                    .state_size = sizeof(struct dps_row_state),
                                    .is_raw = true };
    series->intervals.failed |= !dps_perf_reading_feed(reading, run, time_ns, &series->intervals);

    struct dps_kernmlops_row *row = &series->row, *written = &series->written;
    row->cpu = reading->cpu;
    row->pid = reading->pid;
    row->tid = reading->tid;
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
