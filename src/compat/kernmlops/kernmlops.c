/* The format "kernmlops": a table of raw readings for each perf counter, and system_info. */
#include <stdio.h>

#include "compat/formats.h"
#include "compat/kernmlops/collection.h"
#include "compat/kernmlops/series.h"
#include "render/units.h"

#define SYSTEM_INFO "system_info"
#define PART_NS (60 * DPS_SECOND)

/* Each counter holds two files open, and their pages. */
#define MAX_COUNTERS 256

/* The CPU or the task of a reading that has none. */
#define NONE UINT64_MAX

/* One counter's readings from one origin: its samples, or the ticks of perf.count. */
struct kernmlops_stream {
    struct dps_part_file file;
    int64_t minute;
    DPS_ARRAY(size_t) parts;
    DPS_MAP(struct dps_kernmlops_series) series; /* By CPU. */
};

/* The values of perf.count stand in for samples, but whether there are any is known only later. */
struct kernmlops_counter {
    struct dps_table_name table;
    char column[sizeof "cumulative_" + DPS_MAX_TABLE_NAME];
    struct kernmlops_stream samples, ticks;
};

struct kernmlops {
    struct dps_exporter base;
    struct dps_collection collection;
    struct dps_intern cpus;
    DPS_MAP(struct kernmlops_counter) counters; /* By event. */

    struct dps_span span;
    char *host, *command;
    uint64_t run, command_pid, n_lost;
    bool has_samples;
};

static void start(struct dps_exporter *exporter)
{
    struct kernmlops *tables = (struct kernmlops *)exporter;
    tables->collection.directory = exporter->opts.directory;
    tables->collection.layout = exporter->opts.layout;
    tables->command_pid = NONE;
}

static bool is_taken(const struct kernmlops *tables, const char *name)
{
    DPS_EACH (counter, &tables->counters) {
        if (!strcmp(counter->table.text, name))
            return true;
    }
    return !strcmp(name, SYSTEM_INFO);
}

/* In lower case, since SQL and some file systems would take two cases for one name. */
static struct dps_table_name name_table(const struct kernmlops *tables, const char *event)
{
    struct dps_table_name stem = dps_safe_name(event, "_");
    for (char *c = stem.text; *c; c++)
        *c = dps_is_letter(*c) ? (char)(*c | 0x20) : *c;
    struct dps_table_name name = stem;
    for (uint16_t n = 2; is_taken(tables, name.text); n++)
        snprintf(name.text, sizeof name.text, "%.*s_%u", DPS_MAX_TABLE_NAME - 6, stem.text, n);
    return name;
}

/* Returns NULL if memory ran out. */
static struct kernmlops_counter *find_counter(struct kernmlops *tables, const char *event)
{
    /* An open file must not move, so there is room for all from the start. */
    if (!dps_array_reserve(&tables->counters, MAX_COUNTERS + 1))
        return NULL;
    struct kernmlops_counter *counter =
        dps_map_add(&tables->counters, dps_slice_of(event), (struct kernmlops_counter){ 0 });
    if (counter && !*counter->column) {
        counter->table = name_table(tables, event);
        snprintf(counter->column, sizeof counter->column, "cumulative_%s", counter->table.text);
    }
    return counter;
}

/* Opens the part to which 'time_ns' belongs, unless that or a later one is open. */
static int open_part(struct kernmlops *tables, const struct kernmlops_counter *counter,
                     struct kernmlops_stream *stream, int64_t time_ns, struct dps_error *err)
{
    int64_t minute = DPS_MAX(time_ns - tables->span.start_ns, 0) / PART_NS;
    if (stream->file.path) {
        if (tables->collection.layout == DPS_LAYOUT_TABLES || minute <= stream->minute)
            return 0;
        tables->collection.parts.at[stream->file.index].minute = stream->minute;
    }
    const struct dps_parquet_field fields[] = {
        { "cpu", DPS_PARQUET_INT64, .optional = true },
        { "pid", DPS_PARQUET_INT64, .optional = true },
        { "tgid", DPS_PARQUET_INT64, .optional = true },
        { "ts_uptime_us", DPS_PARQUET_INT64 },
        { "collection_id", DPS_PARQUET_WORD },
        { counter->column, DPS_PARQUET_INT64 },
        { "pmu_enabled_time_us", DPS_PARQUET_INT64 },
        { "pmu_running_time_us", DPS_PARQUET_INT64 },
    };
    stream->minute = minute;
    int rc = dps_part_finish(&stream->file, err)
                 ?: dps_part_open(&stream->file, &tables->collection, counter->table, fields,
                                  DPS_COUNT(fields), err);
    if (!rc && !dps_array_push(&stream->parts, stream->file.index))
        rc = dps_no_memory(err);
    return rc;
}

static void put_id(struct dps_parquet_column *column, uint64_t id)
{
    if (id == NONE)
        dps_parquet_put_null(column);
    else
        dps_parquet_put_int(column, (int64_t)id);
}

/* Takes NULL for no row. */
static int put_row(struct kernmlops *tables, const struct kernmlops_counter *counter,
                   struct kernmlops_stream *stream, const struct dps_kernmlops_row *row,
                   struct dps_error *err)
{
    int rc = row ? open_part(tables, counter, stream, row->time_ns, err) : 0;
    if (rc || !row)
        return rc;
    struct dps_parquet_column *column = stream->file.writer.columns;
    put_id(column++, row->cpu);
    put_id(column++, row->tid);
    put_id(column++, row->pid);
    dps_parquet_put_int(column++, row->time_ns / DPS_NS_PER_US);
    dps_parquet_put_word(column, dps_parquet_word(column, tables->collection.id));
    dps_parquet_put_int(++column, (int64_t)row->count);
    dps_parquet_put_int(++column, (int64_t)(row->enabled_ns / DPS_NS_PER_US));
    dps_parquet_put_int(++column, (int64_t)(row->running_ns / DPS_NS_PER_US));
    return dps_parquet_end_rows(&stream->file.writer, 1, err);
}

static int add_reading(struct kernmlops *tables, const struct dps_perf_sample_event *reading,
                       int64_t time_ns, bool is_sample, struct dps_error *err)
{
    struct kernmlops_counter *counter = find_counter(tables, reading->event);
    if (!counter || (reading->cpu != NONE &&
                     dps_intern(&tables->cpus, DPS_BYTES_OF(reading->cpu)) == DPS_NO_ID))
        return dps_no_memory(err);
    if (tables->counters.n > MAX_COUNTERS)
        return dps_reject(err, -E2BIG, "there are more than %d counters (use --format parquet)",
                          MAX_COUNTERS);
    if (!is_sample && counter->samples.parts.n)
        return 0;
    tables->has_samples |= is_sample;
    struct kernmlops_stream *stream = is_sample ? &counter->samples : &counter->ticks;
    struct dps_kernmlops_series *series = dps_map_add(&stream->series, DPS_BYTES_OF(reading->cpu),
                                                      (struct dps_kernmlops_series){ 0 });
    if (!series)
        return dps_no_memory(err);
    const struct dps_kernmlops_row *row =
        dps_kernmlops_series_add(series, reading, tables->run, time_ns);
    return series->intervals.failed ? dps_no_memory(err)
                                    : put_row(tables, counter, stream, row, err);
}

static bool holds_counts(const struct dps_table *table)
{
    return table->n_metrics > DPS_SCALED_RUNNING &&
           !strcmp(table->metrics[DPS_SCALED_COUNT].name, dps_sampled_metric()) &&
           table->n_labels >= 2 && !strcmp(table->labels[0], "event") &&
           !strcmp(table->labels[1], "cpu");
}

static int add_counts(struct kernmlops *tables, const struct dps_block *block, int64_t time_ns,
                      struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; i < block->rows.n && !rc; i++) {
        const struct dps_row *row = block->rows.at[i];
        const struct dps_values *values = dps_block_at(block, i);
        if (values->present != dps_table_all(block->table) || row->flags & DPS_ROW_TOTAL)
            continue;
        const char *cpu = dps_row_label(row, 1);
        struct dps_perf_sample_event reading = {
            .cpu = *cpu ? strtoull(cpu, NULL, 10) : NONE,
            .pid = NONE,
            .tid = NONE,
            .event = dps_row_label(row, 0),
            .count = values->raw[DPS_SCALED_COUNT],
            .enabled_ns = values->raw[DPS_SCALED_ENABLED],
            .running_ns = values->raw[DPS_SCALED_RUNNING],
        };
        rc = add_reading(tables, &reading, time_ns, false, err);
    }
    return rc;
}

static int note_command(struct kernmlops *tables, const struct dps_event *event,
                        struct dps_error *err)
{
    struct dps_field pid, argv;
    if (tables->command || !dps_event_find(event, "pid", DPS_FIELD_INT, &pid) ||
        !dps_event_find(event, "argv", DPS_FIELD_TEXTS, &argv))
        return 0;
    tables->command_pid = pid.uint;
    tables->command = strdup(basename(dps_get_string(&argv.list)));
    return tables->command ? 0 : dps_no_memory(err);
}

static int add_event(struct kernmlops *tables, const struct dps_event *event, struct dps_error *err)
{
    struct dps_perf_sample_event reading;
    if (!strcmp(event->type, DPS_EVENT_PERF_SAMPLE) && dps_perf_reading_of(event, &reading))
        return add_reading(tables, &reading, event->time_ns, true, err);
    tables->n_lost += dps_event_n_lost(event, "samples");
    return strcmp(event->type, "command.start") ? 0 : note_command(tables, event, err);
}

static int add(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
               struct dps_error *err)
{
    struct kernmlops *tables = (struct kernmlops *)exporter;
    if (!tables->host && !(tables->host = strdup(host)))
        return dps_no_memory(err);
    dps_span_include(&tables->span, frame);
    dps_frame_starts_run(frame, &tables->run);
    int rc = 0;
    struct dps_cursor events = frame->events;
    for (struct dps_event event; !rc && dps_event_next(&events, &event);)
        rc = add_event(tables, &event, err);
    for (size_t i = 0; i < frame->n_blocks && !rc; i++) {
        if (holds_counts(frame->blocks[i]->table))
            rc = add_counts(tables, frame->blocks[i], frame->time_ns, err);
    }
    return rc;
}

static int write_system_info(struct kernmlops *tables, const char *benchmark, struct dps_error *err)
{
    static const struct dps_parquet_field fields[] = {
        { "collection_id", DPS_PARQUET_TEXT },
        { "collection_pid", DPS_PARQUET_INT64, .optional = true },
        { "benchmark_name", DPS_PARQUET_TEXT },
        { "hostname", DPS_PARQUET_TEXT },
        { "start_time_sec", DPS_PARQUET_DOUBLE },
        { "uptime_sec", DPS_PARQUET_DOUBLE },
        { "collection_time_sec", DPS_PARQUET_DOUBLE },
        { "cores", DPS_PARQUET_INT64, .optional = true },
    };
    struct dps_part_file file = { 0 };
    int rc = dps_part_open(&file, &tables->collection, (struct dps_table_name){ SYSTEM_INFO },
                           fields, DPS_COUNT(fields), err);
    if (!rc) {
        const struct dps_span *span = &tables->span;
        struct dps_parquet_column *column = file.writer.columns;
        dps_parquet_put_text(column++, tables->collection.id);
        put_id(column++, tables->command_pid);
        dps_parquet_put_text(column++, benchmark);
        dps_parquet_put_text(column++, tables->host);
        dps_parquet_put_double(column++, (double)span->start_unix_ns / 1e9);
        dps_parquet_put_double(column++, (double)span->start_ns / 1e9);
        dps_parquet_put_double(column++, (double)(span->end_ns - span->start_ns) / 1e9);
        put_id(column, tables->cpus.keys.n ?: NONE);
        rc = dps_parquet_end_rows(&file.writer, 1, err) ?: dps_part_finish(&file, err);
    }
    dps_part_discard(&file);
    return rc;
}

static int finish_stream(struct kernmlops *tables, const struct kernmlops_counter *counter,
                         struct kernmlops_stream *stream, struct dps_error *err)
{
    int rc = 0;
    DPS_EACH (series, &stream->series)
        rc = rc ?: put_row(tables, counter, stream, dps_kernmlops_series_end(series), err);
    return rc ?: dps_part_finish(&stream->file, err);
}

static int finish_ticks(struct kernmlops *tables, struct kernmlops_counter *counter,
                        struct dps_error *err)
{
    int rc = finish_stream(tables, counter, &counter->ticks, err);
    if (rc)
        return rc;
    /* KernMLOps fails on a table without rows. */
    if (!counter->ticks.parts.n)
        dps_export_notice(&tables->base, "%s has no table: it never ran", counter->table.text);
    else
        dps_export_notice(
            &tables->base,
            "%s has a row for each interval in which it ran, without pid or tgid (%s)",
            counter->table.text,
            tables->has_samples ? "unlike others, it has no samples"
                                : "for those, record with --sample");
    return 0;
}

static int finish_counter(struct kernmlops *tables, struct kernmlops_counter *counter,
                          struct dps_error *err)
{
    int rc = finish_stream(tables, counter, &counter->samples, err);
    if (rc || !counter->samples.parts.n)
        return rc ?: finish_ticks(tables, counter, err);
    dps_part_discard(&counter->ticks.file);
    DPS_EACH (part, &counter->ticks.parts)
        tables->collection.parts.at[*part].is_dropped = true;
    return 0;
}

static int finish(struct dps_exporter *exporter, struct dps_error *err)
{
    struct kernmlops *tables = (struct kernmlops *)exporter;
    if (!tables->counters.n)
        return dps_reject(err, -ENODATA,
                          "there is no perf counter to export (record with -e EVENT --sample)");
    int rc = 0;
    for (size_t i = 0; i < tables->counters.n && !rc; i++)
        rc = finish_counter(tables, &tables->counters.at[i], err);

    /* "faux" is what KernMLOps calls a collection without a benchmark. */
    const char *benchmark = exporter->opts.benchmark ?: tables->command ?: "faux";
    rc = rc ?: write_system_info(tables, benchmark, err)
            ?: dps_collection_publish(&tables->collection, benchmark, err);
    if (rc)
        return rc;
    if (tables->n_lost)
        dps_export_notice(exporter,
                          "the kernel lost %s sample%s; their counts are in the next ones",
                          dps_human_exact(tables->n_lost).text, dps_plural(tables->n_lost));
    dps_buf_printf(&exporter->out->buf, "%s\n", tables->collection.id);
    return 0;
}

static void free_stream(struct kernmlops_stream *stream)
{
    dps_part_discard(&stream->file);
    dps_array_free(&stream->parts);
    DPS_EACH (series, &stream->series)
        dps_intervals_free(&series->intervals);
    dps_map_free(&stream->series);
}

static void release(struct dps_exporter *exporter)
{
    struct kernmlops *tables = (struct kernmlops *)exporter;
    DPS_EACH (counter, &tables->counters) {
        free_stream(&counter->samples);
        free_stream(&counter->ticks);
    }
    dps_map_free(&tables->counters);
    dps_collection_close(&tables->collection);
    dps_intern_free(&tables->cpus);
    free(tables->host);
    free(tables->command);
}

static const struct dps_export_class class = { .size = sizeof(struct kernmlops),
                                               .start = start,
                                               .add = add,
                                               .finish = finish,
                                               .release = release };

const struct dps_export_format dps_export_kernmlops = { "kernmlops", "", .class = &class };
