/* The format "perfetto": hands each part of a frame to the file that writes it into the trace. */
#include "export/perfetto/instants.h"
#include "export/perfetto/packets.h"
#include "export/perfetto/readings.h"
#include "export/perfetto/regions.h"
#include "export/perfetto/series.h"
#include "export/perfetto/threads.h"
#include "metric/select.h"
#include "render/units.h"

/* The viewer is slow to open this many, and may stop responding. */
#define MANY_COUNTERS 10000

struct perfetto {
    struct dps_exporter base;
    struct dps_pf_trace trace;
    bool has_begun, wants_readings;

    dps_traced_tables tables;
    struct dps_pf_threads threads;
    struct dps_pf_readings readings;
    struct dps_pf_regions regions;
    struct dps_pf_packets packets;
};

static void start(struct dps_exporter *exporter)
{
    struct perfetto *perfetto = (struct perfetto *)exporter;
    perfetto->trace.output = exporter->out;
    perfetto->trace.out = &exporter->out->buf;
    perfetto->wants_readings = dps_table_select(&dps_perf_sample_table, exporter->opts.metrics) &
                               DPS_BIT(DPS_SCALED_COUNT);
}

static int check_output(struct dps_pf_trace *trace, struct dps_error *err)
{
    dps_pf_drain(trace);
    if (trace->rc)
        *err = trace->err;
    return trace->rc;
}

static void put_clock(struct dps_buf *out, unsigned id, int64_t time_ns)
{
    size_t clock = dps_pb_open(out, SNAPSHOT_CLOCK);
    dps_pb_uint(out, SNAPSHOT_CLOCK_ID, id);
    dps_pb_uint(out, SNAPSHOT_CLOCK_TIMESTAMP, (uint64_t)DPS_MAX(time_ns, 0));
    dps_pb_close(out, clock);
}

static void begin(struct perfetto *perfetto, int64_t time_ns, struct dps_clock_offsets clock)
{
    struct dps_pf_trace *trace = &perfetto->trace;
    perfetto->has_begun = true;
    trace->start_ns = time_ns;
    struct dps_perfetto_packet packet =
        dps_pf_open(trace, DPS_SEQUENCE_TRACKS, 0, time_ns, PACKET_CLOCK_SNAPSHOT);
    put_clock(trace->out, BUILTIN_MONOTONIC, time_ns);
    put_clock(trace->out, BUILTIN_BOOTTIME, time_ns + clock.boot_ns);
    put_clock(trace->out, BUILTIN_REALTIME, time_ns + clock.wall_ns);
    dps_pb_uint(trace->out, SNAPSHOT_PRIMARY_CLOCK, BUILTIN_MONOTONIC);
    dps_pf_close(trace, packet);
    dps_pf_close(trace, dps_pf_open_defaults(trace, DPS_SEQUENCE_TRACKS));
}

static void add_event(struct perfetto *perfetto, const struct dps_event *event)
{
    struct dps_pf_trace *trace = &perfetto->trace;
    trace->end_ns = DPS_MAX(trace->end_ns, event->time_ns);
    bool done;
    if (!strcmp(event->type, DPS_EVENT_PERF_SAMPLE))
        done = !perfetto->wants_readings || dps_pf_readings_add(&perfetto->readings, trace, event);
    else
        done = dps_pf_threads_add(&perfetto->threads, trace, event) ||
               dps_pf_regions_add(&perfetto->regions, trace, event) ||
               dps_pf_packets_add(&perfetto->packets, trace, event);
    if (!done)
        dps_pf_instant_event(trace, event);
}

static int add(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
               struct dps_error *err)
{
    struct perfetto *perfetto = (struct perfetto *)exporter;
    if (!perfetto->has_begun)
        begin(perfetto, frame->time_ns, frame->clock);
    perfetto->trace.end_ns = DPS_MAX(perfetto->trace.end_ns, frame->time_ns);
    dps_frame_starts_run(frame, &perfetto->trace.run);
    dps_pf_packets_read_names(&perfetto->packets, frame);

    if (!exporter->opts.events)
        dps_pf_series_add(&perfetto->tables, exporter->opts.metrics, &perfetto->trace, frame);
    int rc = check_output(&perfetto->trace, err);
    struct dps_cursor events = frame->events;
    for (struct dps_event event; !rc && dps_event_next(&events, &event);) {
        add_event(perfetto, &event);
        rc = check_output(&perfetto->trace, err);
    }
    return rc;
}

static void recall(struct dps_exporter *exporter, const struct dps_frame *frame)
{
    struct perfetto *perfetto = (struct perfetto *)exporter;
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);)
        dps_pf_threads_recall(&perfetto->threads, &perfetto->trace, &event);
}

static bool lacks_past(const struct dps_exporter *exporter)
{
    return dps_pf_threads_lack_names(&((const struct perfetto *)exporter)->threads);
}

static int finish(struct dps_exporter *exporter, struct dps_error *err)
{
    struct perfetto *perfetto = (struct perfetto *)exporter;
    if (!perfetto->has_begun) /* Perfetto does not open an empty file. */
        begin(perfetto, 0, (struct dps_clock_offsets){ 0 });
    dps_pf_threads_finish(&perfetto->threads, &perfetto->trace);
    dps_pf_regions_finish(&perfetto->regions, &perfetto->trace);
    dps_pf_readings_finish(&perfetto->readings, &perfetto->trace);
    dps_pf_series_finish(&perfetto->tables);
    int rc = check_output(&perfetto->trace, err);
    if (rc)
        return rc;

    uint64_t n_too_deep = perfetto->threads.n_too_deep;
    if (n_too_deep)
        dps_export_notice(exporter, "the trace lacks %s call%s nested more than %d deep",
                          dps_human_exact(n_too_deep).text, dps_plural(n_too_deep),
                          DPS_MAX_SLICE_DEPTH);
    if (perfetto->packets.n_crowded)
        dps_export_notice(
            exporter,
            "the trace has %s as instants without hops, since too many were under way at once",
            dps_human_counted(perfetto->packets.n_crowded, "packet").text);
    if (perfetto->trace.n_counters > MANY_COUNTERS)
        dps_export_notice(exporter,
                          "the trace has %s counter tracks, too many to view with ease (choose "
                          "with --metric, or use --format parquet)",
                          dps_human_exact(perfetto->trace.n_counters).text);
    return 0;
}

static void release(struct dps_exporter *exporter)
{
    struct perfetto *perfetto = (struct perfetto *)exporter;
    dps_pf_series_free(&perfetto->tables);
    dps_pf_threads_free(&perfetto->threads);
    dps_pf_regions_free(&perfetto->regions);
    dps_pf_packets_free(&perfetto->packets);
    dps_pf_readings_free(&perfetto->readings);
    dps_pf_free(&perfetto->trace);
}

static const struct dps_export_class class = {
    .size = sizeof(struct perfetto),
    .start = start,
    .add = add,
    .finish = finish,
    .release = release,
    .recall = recall,
    .lacks_past = lacks_past,
};

const struct dps_export_format dps_export_perfetto = {
    .name = "perfetto",
    .endings = "pftrace perfetto-trace perfetto proto",
    .binary = true,
    .class = &class,
};
