#include "export/perfetto/readings.h"

#include "export/perfetto/curve.h"
#include "series/trace_events.h"

/* One event on one CPU. */
struct dps_sampled_counter {
    struct dps_pf_pen pen;
    struct dps_slice key; /* The CPU and the event. */
    struct dps_curve curve;
};

static uint64_t make_track(struct dps_pf_pen *pen, const struct dps_metric *metric)
{
    const struct dps_sampled_counter *counter = (const struct dps_sampled_counter *)pen;
    struct dps_cursor key = dps_cursor_over(counter->key.at, counter->key.len);
    unsigned long long cpu = dps_get_varint(&key);
    struct dps_pf_trace *trace = pen->trace;
    trace->name.len = 0;
    dps_buf_printf(&trace->name, "%s %s cpu %llu", DPS_EVENT_PERF_SAMPLE, dps_get_string(&key),
                   cpu);
    dps_curve_put_unit(&trace->name, metric);
    return dps_pf_counter(trace, dps_pf_group(trace, 0, pen->intervals.table->source),
                          dps_buf_str(&trace->name));
}

static void draw_count(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_sampled_counter *counter = owner;
    dps_curves_add(&counter->curve, &counter->pen, interval);
}

static struct dps_sampled_counter new_counter(struct dps_pf_trace *trace)
{
    static const struct dps_interval_consumer consumer = { .take = draw_count };
    return (struct dps_sampled_counter){
        .pen.intervals = { .table = &dps_perf_sample_table,
                           .consumer = &consumer,
                           .metrics = DPS_BIT(DPS_SCALED_COUNT),
                           .state_size = sizeof(struct dps_row_state) },
        .pen.trace = trace,
        .pen.named = DPS_BIT(DPS_SCALED_COUNT),
        .pen.make_track = make_track,
    };
}

bool dps_pf_readings_add(struct dps_pf_readings *readings, struct dps_pf_trace *trace,
                         const struct dps_event *event)
{
    struct dps_perf_sample_event reading;
    if (!dps_perf_reading_of(event, &reading))
        return false;
    dps_buf_clear(&trace->key);
    dps_put_varint(&trace->key, reading.cpu);
    dps_put_string(&trace->key, reading.event);
    struct dps_sampled_counter *counter =
        dps_map_add(&readings->counters, dps_buf_slice(&trace->key), new_counter(trace));
    if (counter)
        counter->key = readings->counters.keys.keys.at[counter - readings->counters.at];
    if (trace->key.failed || !counter ||
        !dps_perf_reading_feed(&reading, trace->run, event->time_ns, &counter->pen.intervals))
        trace->out->failed = true;
    return !trace->out->failed;
}

void dps_pf_readings_finish(struct dps_pf_readings *readings, struct dps_pf_trace *trace)
{
    DPS_EACH (counter, &readings->counters)
        dps_curves_end(&counter->curve, &counter->pen, trace->end_ns);
}

void dps_pf_readings_free(struct dps_pf_readings *readings)
{
    DPS_EACH (counter, &readings->counters)
        dps_intervals_free(&counter->pen.intervals);
    dps_map_free(&readings->counters);
}
