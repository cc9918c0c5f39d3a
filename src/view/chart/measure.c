#include "view/chart/measure.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "metric/format.h"
#include "metric/percent.h"
#include "metric/select.h"
#include "series/scaler.h"

/* Of a table's columns, so many are in plain view, and those that alert.  Of a table with only
 * one row it is the first, for the others share a chart. */
#define N_MAJOR 4

struct title_wording {
    const char *terse, *plain;
};

/* These two lists only make titles read better.  What they lack goes by its own name. */
static const struct title_wording headings[] = {
    { "RX", "received" },
    { "TX", "sent" },
    { "RX PKT", "packets received" },
    { "TX PKT", "packets sent" },
    { "PKT", "packets" },
    { "PKTS", "packets" },
    { "BYTES", "traffic" },
    { "CPU", "CPU time" },
    { "RSS", "resident memory" },
    { "FDS", "descriptors" },
    { "NS/RUN", "time per run" },
    { "NET_RX", "NET_RX softirqs" },
    { "RCVBUF", "full receive buffers" },
    { "LISTEN", "listen drops" },
    { "RETRANS", "retransmits" },
    { "IP ERRORS", "IP errors" },
};

/* By the first metric of a table. */
static const struct title_wording titles[] = {
    { "cpu.user_ns", "CPUs" },
    { DPS_METRIC_CPU_PERCENT, "CPUs" },
    { "cpu.context_switches", "Scheduler" },
    { "memory.used_bytes", "Memory" },
    { "nic.rx_packets", "Interfaces" },
    { "nic.driver_count", "Driver counters" },
    { "process.cpu_ns", "Processes" },
    { DPS_METRIC_PROCESS_PERCENT, "Processes" },
    { "bpf.run_ns", "BPF programs" },
    { "app.count", "The program's counters" },
    { "perf.count", "Perf events" },
    { "drop.packets", "Kernel " DPS_HOST_WIDE_NOTE },
    { "drop.missed_packets", "Drops of unknown reason " DPS_HOST_WIDE_NOTE },
    { "drop.ip_header_errors", "IP, TCP and UDP" },
    { "doca.packets", "DOCA entries" },
    { "doca.pipe_entries", "DOCA pipes" },
    { "dpdk.rx_packets", "DPDK ports" },
    { "dpdk.queue_rx_packets", "DPDK queues" },
    { "ovs.datapath_hits", "OVS datapaths" },
    { "ovs.port_rx_packets", "OVS ports" },
    { "ovs.drop_packets", "OVS drops" },
    { "ovs.flow_packets", "OVS flows" },
    { "ovs.table_lookups", "OVS tables" },
};

/* Worth a chart, though no column of a screen shows them. */
static const struct extra {
    const char *metric, *per, *name;
    bool is_total;
} extras[] = {
    { "cpu.context_switches", NULL, "context switches" },
    { "cpu.load1", NULL, "1 min load" },
    { "cpu.load5", NULL, "5 min load" },
    { "cpu.load15", NULL, "15 min load" },
    { "memory.used_bytes", "memory.total_bytes", "share in use" },
    { "bpf.run_ns", NULL, "CPU time, cumulative", true },
};

static const char *reword(const struct title_wording *list, size_t n, const char *terse)
{
    for (size_t i = 0; i < n; i++) {
        if (!strcmp(list[i].terse, terse))
            return list[i].plain;
    }
    return NULL;
}

const char *dps_table_title(const struct dps_table *table)
{
    return reword(titles, DPS_COUNT(titles), table->n_metrics ? table->metrics->name : "")
               ?: table->name;
}

struct dps_human dps_scale_format(enum dps_scale scale, double value)
{
    static struct dps_human (*const formats[])(double) = {
        [DPS_SCALE_COUNT] = dps_human_count, [DPS_SCALE_BYTES] = dps_human_bytes,
        [DPS_SCALE_BITS] = dps_human_bits,   [DPS_SCALE_NS] = dps_human_ns,
        [DPS_SCALE_SHARE] = dps_human_share,
    };
    return formats[scale](value);
}

static uint64_t mask_of(const struct dps_table *table, const char *name)
{
    for (size_t i = 0; name && i < table->n_metrics; i++) {
        if (!strcmp(table->metrics[i].name, name))
            return DPS_BIT(i);
    }
    return 0;
}

/* Links are sold by the bit, disks by the byte. */
static bool carries_packets(const struct dps_table *table)
{
    for (size_t i = 0; i < table->n_metrics; i++) {
        if (!strcmp(table->metrics[i].unit, "packets"))
            return true;
    }
    return false;
}

static void choose_unit(const struct dps_table *table, struct dps_measure *measure)
{
    const char *unit = measure->metric->unit;
    const char *per = measure->per ? dps_table_first(table, measure->per)->unit : NULL;
    bool is_time = !strcmp(unit, "ns");
    bool per_second = dps_measure_is_per_second(measure);
    measure->factor = 1;
    measure->scale = is_time                                ? DPS_SCALE_NS
                     : dps_metric_is_bytes(measure->metric) ? DPS_SCALE_BYTES
                                                            : DPS_SCALE_COUNT;
    if (per && !strcmp(per, unit)) {
        measure->scale = DPS_SCALE_SHARE;
        snprintf(measure->unit, sizeof measure->unit, is_time ? "%% of the time" : "%%");
    } else if (per) {
        size_t len = strlen(per);
        snprintf(measure->unit, sizeof measure->unit, "%s per %.*s", is_time ? "time" : unit,
                 (int)(len - (len > 2 && per[len - 1] == 's')), per);
    } else if (measure->shape == DPS_SHAPE_LEVEL && !strcmp(unit, "%")) {
        measure->scale = DPS_SCALE_SHARE;
        measure->factor = 0.01;
        snprintf(measure->unit, sizeof measure->unit, "%%");
    } else if (per_second && is_time) {
        measure->scale = DPS_SCALE_SHARE;
        measure->factor = 1e-9;
        snprintf(measure->unit, sizeof measure->unit, "%% of one core");
    } else if (per_second && measure->scale == DPS_SCALE_BYTES && carries_packets(table)) {
        measure->scale = DPS_SCALE_BITS;
        measure->factor = 8;
        snprintf(measure->unit, sizeof measure->unit, "bits/s");
    } else {
        snprintf(measure->unit, sizeof measure->unit, "%s%s", is_time ? "time" : unit,
                 per_second ? "/s" : "");
    }
}

static struct dps_measure make(const struct dps_table *table, uint64_t sum, uint64_t per,
                               bool is_total, const char *name)
{
    struct dps_measure measure = { sum, per, .metric = dps_table_first(table, sum) };
    measure.shape = measure.metric->kind != DPS_COUNTER ? DPS_SHAPE_LEVEL
                    : is_total                          ? DPS_SHAPE_TOTAL
                                                        : DPS_SHAPE_RATE;
    snprintf(measure.name, sizeof measure.name, "%s", name);
    choose_unit(table, &measure);
    return measure;
}

static bool add_columns(const struct dps_table *table, uint64_t chosen, dps_measures *measures)
{
    for (size_t i = 0; i < table->n_columns; i++) {
        const struct dps_column *column = &table->columns[i];
        if (column->flags & DPS_COLUMN_RANK_ONLY || !column->sum || column->sum & ~chosen)
            continue;
        const char *plain = reword(headings, DPS_COUNT(headings), column->heading);
        struct dps_measure measure =
            make(table, column->sum, column->per, false, plain ?: column->heading);
        for (char *at = measure.name; !plain && *at; at++)
            *at = (char)tolower((unsigned char)*at);
        measure.is_minor =
            measures->n >= (table->n_labels ? N_MAJOR : 1) && !(column->flags & DPS_COLUMN_ALERT);
        if (!dps_array_push(measures, measure))
            return false;
    }
    return true;
}

static bool add_extras(const struct dps_table *table, uint64_t chosen, dps_measures *measures)
{
    for (const struct extra *extra = extras; extra < extras + DPS_COUNT(extras); extra++) {
        uint64_t sum = mask_of(table, extra->metric) & chosen;
        uint64_t per = mask_of(table, extra->per);
        if (!sum || (extra->per && !per))
            continue;
        struct dps_measure measure = make(table, sum, per, extra->is_total, extra->name);
        measure.is_minor = true;
        if (!dps_array_push(measures, measure))
            return false;
    }
    return true;
}

bool dps_measures_of(const struct dps_table *table, const dps_names *patterns,
                     dps_measures *measures)
{
    uint64_t chosen = dps_table_select(table, patterns);
    if (table->annotates || (!patterns->n && !strcmp(table->source, "sampler")))
        return true;
    if (dps_table_is_scaled(table)) {
        uint64_t count = DPS_BIT(DPS_SCALED_COUNT);
        return !(chosen & count) ||
               (dps_array_push(measures, make(table, count, 0, false, "rate")) &&
                dps_array_push(measures, make(table, count, 0, true, "cumulative")));
    }
    if (!add_columns(table, chosen, measures) || !add_extras(table, chosen, measures))
        return false;

    /* Whoever names metrics gets each of them, and so does a table that says nothing of itself. */
    if (!patterns->n && measures->n)
        return true;
    DPS_EACH (measure, measures) {
        if (__builtin_popcountll(measure->sum) == 1)
            chosen &= ~measure->sum;
    }
    DPS_EACH_BIT (index, chosen) {
        struct dps_measure measure =
            make(table, DPS_BIT(index), 0, false, table->metrics[index].name);
        measure.is_minor = measures->n >= N_MAJOR;
        if (!dps_array_push(measures, measure))
            return false;
    }
    return true;
}
