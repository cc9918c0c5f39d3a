#include "export/perfetto/readings.h"

#include "export/fields.h"
#include "export/perfetto/curve.h"

static const struct dps_metric metric = { DPS_EVENT_PERF_SAMPLE, DPS_COUNTER, "events" };

struct dps_sampled_counter {
    struct dps_curve curve;
    struct dps_scaler scaler;
};

struct reading_pen {
    struct dps_pf_pen pen;
    struct dps_cursor key; /* The CPU and the event. */
};

static uint64_t make_track(const struct dps_pf_pen *pen)
{
    struct dps_cursor key = ((const struct reading_pen *)pen)->key;
    unsigned long long cpu = dps_get_varint(&key);
    struct dps_buf *name = &pen->trace->name;
    dps_buf_clear(name);
    dps_buf_printf(name, "%s %s cpu %llu", metric.name, dps_get_string(&key), cpu);
    dps_curve_put_unit(name, &metric);
    return dps_pf_counter(pen->trace, dps_pf_group(pen->trace, 0, "perf"), dps_buf_str(name));
}

static struct reading_pen pen_for(const struct dps_pf_readings *readings,
                                  struct dps_pf_trace *trace, size_t index)
{
    struct dps_slice key = readings->keys.keys.at[index];
    return (struct reading_pen){ { trace, &metric, .shows_zeros = true, .make_track = make_track },
                                 dps_cursor_over(key.at, key.len) };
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
    bool is_new;
    size_t index = dps_pf_intern(trace, &readings->keys, dps_buf_slice(&trace->key), &is_new) - 1;
    if (trace->key.failed ||
        (is_new && !dps_array_push(&readings->counters, (struct dps_sampled_counter){ 0 })))
        trace->out->failed = true;
    if (trace->out->failed)
        return false;

    struct dps_sampled_counter *counter = &readings->counters.at[index];
    struct reading_pen pen = pen_for(readings, trace, index);
    uint64_t words[] = { DPS_BIT(DPS_SCALED_RUNNING + 1) - 1, reading.count, reading.enabled_ns,
                         reading.running_ns };
    dps_curve_scaled(&counter->curve, &pen.pen, event->time_ns, &counter->scaler,
                     (const struct dps_values *)words);
    return true;
}

void dps_pf_readings_finish(struct dps_pf_readings *readings, struct dps_pf_trace *trace)
{
    for (size_t i = 0; i < readings->counters.n; i++) {
        struct reading_pen pen = pen_for(readings, trace, i);
        dps_curve_end(&readings->counters.at[i].curve, &pen.pen, trace->end_ns);
    }
}

void dps_pf_readings_free(struct dps_pf_readings *readings)
{
    dps_intern_free(&readings->keys);
    dps_array_free(&readings->counters);
}
