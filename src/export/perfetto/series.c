#include "export/perfetto/series.h"

#include "export/perfetto/curve.h"
#include "export/perfetto/instants.h"
#include "series/details.h"

struct traced_row {
    struct dps_row_state state;
    uint64_t group;            /* The parent of its tracks, once it has one. */
    struct dps_curve curves[]; /* For each chosen metric. */
};

struct dps_traced_table {
    struct dps_pf_pen pen;
    struct traced_row *row; /* The one that is being drawn. */
    uint64_t chosen;
    int64_t time_ns; /* Of the block that is being drawn. */
};

/* 0 if the row is of no process. */
static uint32_t pid_of(const struct dps_traced_table *traced, const struct dps_row *row)
{
    char *end;
    uint64_t pid = strtoull(dps_label_of(traced->pen.intervals.table, row, "pid"), &end, 10);
    return !*end && dps_pf_is_task(pid) ? (uint32_t)pid : 0;
}

/* The source's group, or the process. */
static uint64_t find_owner(const struct dps_traced_table *traced, const struct dps_row *row)
{
    const struct dps_table *table = traced->pen.intervals.table;
    uint32_t pid = pid_of(traced, row);
    if (!pid)
        return dps_pf_group(traced->pen.trace, 0, table->source);
    const char *name = dps_label_of(table, row, "name");
    return dps_pf_process(traced->pen.trace, pid, *name ? name : NULL);
}

static void put_after(struct dps_buf *name, char separator, const char *text)
{
    dps_buf_putc(name, separator);
    dps_buf_puts(name, text);
}

/* A row's group is named by all of its labels. */
static uint64_t make_group(const struct dps_traced_table *traced, const struct dps_row *row)
{
    const struct dps_table *table = traced->pen.intervals.table;
    struct dps_pf_trace *trace = traced->pen.trace;
    uint64_t owner = find_owner(traced, row);
    trace->name.len = 0;
    const char *label = row->labels;
    for (size_t i = 0; i < table->n_labels; i++, label += strlen(label) + 1) {
        if (*label) {
            put_after(&trace->name, ' ', table->labels[i]);
            put_after(&trace->name, '=', label);
        }
    }
    return trace->name.len ? dps_pf_track(trace, owner, dps_buf_str(&trace->name) + 1) : owner;
}

/* Older viewers show no groups but processes, so a track's name says which row it is of. */
static uint64_t make_track(struct dps_pf_pen *pen, const struct dps_metric *metric)
{
    const struct dps_traced_table *traced = (const struct dps_traced_table *)pen;
    const struct dps_table *table = traced->pen.intervals.table;
    const struct dps_row *row = traced->row->state.row;
    if (!traced->row->group)
        traced->row->group = make_group(traced, row);

    struct dps_buf *name = &pen->trace->name;
    name->len = 0;
    dps_buf_puts(name, metric->name);
    const char *label = row->labels;
    for (size_t i = 0; i < table->n_labels; i++, label += strlen(label) + 1) {
        if (!*label || table->minor_labels & DPS_BIT(i) ||
            (!strcmp(table->labels[i], "pid") && pid_of(traced, row)))
            continue;
        /* A bare number would say nothing. */
        if (dps_slice_only(dps_slice_of(label), "0123456789"))
            put_after(name, ' ', table->labels[i]);
        put_after(name, ' ', label);
    }
    dps_curve_put_unit(name, metric);
    if (dps_table_is_host_wide(table))
        put_after(name, ' ', DPS_HOST_WIDE_NOTE);
    return dps_pf_counter(pen->trace, traced->row->group, dps_buf_str(name));
}

static void row_left(void *owner, void *state)
{
    struct dps_traced_table *traced = owner;
    traced->row = state;
    dps_curves_end(traced->row->curves, &traced->pen, traced->time_ns);
    dps_pf_drain(traced->pen.trace);
}

static void draw_row(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_traced_table *traced = owner;
    traced->row = state;
    dps_curves_add(traced->row->curves, &traced->pen, interval);
    dps_pf_drain(traced->pen.trace);
}

static bool note_joined(void *owner, void *state)
{
    struct dps_traced_table *traced = owner;
    const struct dps_table *table = traced->pen.intervals.table;
    struct dps_row *row = ((struct dps_row_state *)state)->row;
    dps_pf_instant_note(traced->pen.trace, pid_of(traced, row), traced->time_ns,
                        dps_table_first(table, traced->chosen)->name, table, row);
    dps_pf_drain(traced->pen.trace);
    return true;
}

static struct dps_traced_table new_table(const struct dps_table *table, const dps_names *patterns,
                                         struct dps_pf_trace *trace)
{
    static const struct dps_interval_consumer notes = { .joined = note_joined };
    static const struct dps_interval_consumer curves = { .take = draw_row, .left = row_left };
    uint64_t chosen = dps_table_select_shown(table, patterns);
    uint64_t drawn = dps_table_is_notes(table) ? 0 : chosen;
    return (struct dps_traced_table){
        .pen.intervals = { .table = table,
                           .consumer = dps_table_is_notes(table) ? &notes : &curves,
                           .metrics = drawn,
                           .state_size =
                               sizeof(struct traced_row) +
                               (size_t)__builtin_popcountll(drawn) * sizeof(struct dps_curve),
                           .start_ns = trace->start_ns },
        .pen.trace = trace,
        .pen.make_track = make_track,
        .chosen = chosen,
        .pen.named = dps_table_select_named(table, patterns),
    };
}

void dps_pf_series_add(dps_traced_tables *tables, const dps_names *patterns,
                       struct dps_pf_trace *trace, const struct dps_frame *frame)
{
    for (size_t i = 0; i < frame->n_blocks && !trace->rc; i++) {
        const struct dps_block *block = frame->blocks[i];
        struct dps_traced_table *traced =
            dps_map_add(tables, dps_table_key(block), new_table(block->table, patterns, trace));
        if (traced)
            traced->time_ns = frame->time_ns;
        if (!traced || (traced->chosen && !dps_intervals_add(&traced->pen.intervals, frame, block)))
            trace->out->failed = true;
    }
}

void dps_pf_series_finish(dps_traced_tables *tables)
{
    DPS_EACH (traced, tables) {
        traced->time_ns = traced->pen.trace->end_ns;
        dps_intervals_finish(&traced->pen.intervals);
    }
}

void dps_pf_series_free(dps_traced_tables *tables)
{
    DPS_EACH (traced, tables)
        dps_intervals_free(&traced->pen.intervals);
    dps_map_free(tables);
}
