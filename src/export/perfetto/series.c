#include "export/perfetto/series.h"

#include "export/perfetto/curve.h"
#include "export/perfetto/instants.h"
#include "metric/select.h"
#include "series/row_map.h"

/* A silence is a gap if it outlasts both of these.  A shorter one is a late reading. */
#define GAP_PERIODS 3
#define GAP_NS (2 * DPS_SECOND)

struct traced_row {
    struct dps_row_state member;
    uint64_t group;            /* The parent of its tracks, once it has one. */
    struct dps_curve curves[]; /* For each chosen metric.  A scaler follows, if one is needed. */
};

struct dps_traced_table {
    struct dps_pf_pen pen;  /* First, for make_track(). */
    struct traced_row *row; /* The one that is being drawn. */

    struct dps_row_map row_map;
    uint64_t chosen, named;
    bool is_scaled;
    size_t pid_label, name_label; /* n_labels if there is none. */
    int64_t time_ns;              /* Of the latest block. */

    struct dps_output *out;
    struct dps_error *err;
    int rc; /* The first failure of the output: rows come and go in calls that cannot fail. */
};

static size_t find_label(const struct dps_table *table, const char *name)
{
    size_t index = 0;
    while (index < table->n_labels && strcmp(table->labels[index], name) != 0)
        index++;
    return index;
}

/* 0 if the row is of no process. */
static uint32_t pid_of(const struct dps_traced_table *traced, const struct dps_row *row)
{
    if (traced->pid_label == traced->row_map.table->n_labels)
        return 0;
    char *end;
    uint64_t pid = strtoull(dps_row_label(row, traced->pid_label), &end, 10);
    return !*end && dps_pf_is_task(pid) ? (uint32_t)pid : 0;
}

/* The source's group, or the process. */
static uint64_t find_owner(const struct dps_traced_table *traced, const struct dps_row *row)
{
    const struct dps_table *table = traced->row_map.table;
    uint32_t pid = pid_of(traced, row);
    if (!pid)
        return dps_pf_group(traced->pen.trace, 0, table->source);
    bool has_name = traced->name_label < table->n_labels;
    const char *name = has_name ? dps_row_label(row, traced->name_label) : "";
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
    const struct dps_table *table = traced->row_map.table;
    struct dps_pf_trace *trace = traced->pen.trace;
    uint64_t owner = find_owner(traced, row);
    dps_buf_clear(&trace->name);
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
static uint64_t make_track(const struct dps_pf_pen *pen)
{
    const struct dps_traced_table *traced = (const struct dps_traced_table *)pen;
    const struct dps_table *table = traced->row_map.table;
    const struct dps_row *row = traced->row->member.row;
    if (!traced->row->group)
        traced->row->group = make_group(traced, row);

    uint64_t spared = table->minor_labels | (pid_of(traced, row) ? DPS_BIT(traced->pid_label) : 0);
    struct dps_buf *name = &pen->trace->name;
    dps_buf_clear(name);
    dps_buf_puts(name, pen->metric->name);
    const char *label = row->labels;
    for (size_t i = 0; i < table->n_labels; i++, label += strlen(label) + 1) {
        if (!*label || spared & DPS_BIT(i))
            continue;
        /* A bare number would say nothing. */
        if (dps_slice_only(dps_slice_of(label), "0123456789"))
            put_after(name, ' ', table->labels[i]);
        put_after(name, ' ', label);
    }
    dps_curve_put_unit(name, pen->metric);
    if (dps_table_is_host_wide(table))
        put_after(name, ' ', DPS_HOST_WIDE_NOTE);
    pen->trace->out->failed |= name->failed;
    return dps_pf_counter(pen->trace, traced->row->group, dps_buf_str(name));
}

static const struct dps_pf_pen *pen_for(struct dps_traced_table *traced, struct traced_row *row,
                                        size_t metric)
{
    traced->row = row;
    traced->pen.metric = &traced->row_map.table->metrics[metric];
    traced->pen.shows_zeros = traced->named >> metric & 1;
    return &traced->pen;
}

static void drain(struct dps_traced_table *traced)
{
    if (traced->rc)
        dps_buf_clear(&traced->out->buf);
    else
        traced->rc = dps_output_drain(traced->out, traced->err);
}

static void end_row(struct dps_traced_table *traced, struct traced_row *row)
{
    struct dps_curve *curve = row->curves;
    DPS_EACH_BIT (metric, traced->chosen)
        dps_curve_end(curve++, pen_for(traced, row, metric), traced->time_ns);
    drain(traced);
}

static void end_rows(struct dps_traced_table *traced)
{
    DPS_EACH (member, &traced->row_map.members)
        end_row(traced, (struct traced_row *)*member);
}

static void row_left(void *context, struct dps_row_state *member)
{
    end_row(context, (struct traced_row *)member);
    dps_row_state_free(member);
}

static void row_joined(void *context, struct dps_row_state *member)
{
    struct dps_traced_table *traced = context;
    struct traced_row *row = (struct traced_row *)member;
    if (!dps_row_born_since(member->row, traced->pen.trace->start_ns))
        return;
    struct dps_curve *curve = row->curves;
    DPS_EACH_BIT (metric, traced->chosen) {
        if (traced->row_map.table->metrics[metric].kind == DPS_COUNTER)
            dps_curve_begin(curve, member->row->born_ns);
        curve++;
    }
}

static void note_joined(void *context, struct dps_row_state *member)
{
    struct dps_traced_table *traced = context;
    const struct dps_table *table = traced->row_map.table;
    dps_pf_instant_note(traced->pen.trace, pid_of(traced, member->row), traced->time_ns,
                        dps_table_first(table, traced->chosen)->name, table, member->row);
    drain(traced);
}

static size_t count_chosen(const struct dps_traced_table *traced)
{
    return (size_t)__builtin_popcountll(traced->chosen);
}

static void draw_row(struct dps_traced_table *traced, struct traced_row *row,
                     const struct dps_values *values)
{
    struct dps_curve *curve = row->curves;
    DPS_EACH_BIT (metric, traced->chosen) {
        const struct dps_pf_pen *pen = pen_for(traced, row, metric);
        uint64_t raw = values->raw[metric];
        if (traced->is_scaled && metric == DPS_SCALED_COUNT)
            dps_curve_scaled(curve, pen, traced->time_ns,
                             (struct dps_scaler *)&row->curves[count_chosen(traced)], values);
        else if (!dps_values_has(values, metric))
            dps_curve_end(curve, pen, traced->time_ns);
        else if (pen->metric->kind == DPS_COUNTER)
            dps_curve_count(curve, pen, traced->time_ns, raw);
        else
            dps_curve_level(curve, pen, traced->time_ns, dps_metric_number(pen->metric, raw));
        curve++;
    }
    drain(traced);
}

static bool follow_notes(struct dps_traced_table *traced, const struct dps_frame *frame,
                         const struct dps_block *block)
{
    struct dps_row_map_hooks hooks = { sizeof(struct dps_row_state), note_joined, NULL, traced };
    traced->time_ns = frame->time_ns;
    return dps_row_map_follow(&traced->row_map, block, &hooks);
}

static bool draw_block(struct dps_traced_table *traced, const struct dps_frame *frame,
                       const struct dps_block *block)
{
    int64_t silence_ns = frame->time_ns - traced->time_ns;
    int64_t period_ns = DPS_MAX(frame->period_ns, traced->pen.period_ns);
    traced->time_ns = frame->time_ns;
    if (silence_ns > GAP_NS && silence_ns > GAP_PERIODS * period_ns)
        end_rows(traced);

    size_t size = sizeof(struct traced_row) + count_chosen(traced) * sizeof(struct dps_curve) +
                  (traced->is_scaled ? sizeof(struct dps_scaler) : 0);
    struct dps_row_map_hooks hooks = { size, row_joined, row_left, traced };
    if (!dps_row_map_follow(&traced->row_map, block, &hooks))
        return false;
    traced->pen.period_ns = frame->period_ns;
    for (size_t i = 0; i < block->rows.n && !traced->rc; i++)
        draw_row(traced, (struct traced_row *)traced->row_map.members.at[i],
                 dps_block_at(block, i));
    return true;
}

/* The metrics that were asked for by their very names. */
static uint64_t find_named(const struct dps_table *table, const dps_names *patterns)
{
    uint64_t named = 0;
    for (size_t i = 0; i < table->n_metrics; i++) {
        DPS_EACH (pattern, patterns)
            named |= strcmp(*pattern, table->metrics[i].name) ? 0 : DPS_BIT(i);
    }
    return named;
}

static struct dps_traced_table *find_table(dps_traced_tables *tables, struct dps_exporter *exporter,
                                           struct dps_pf_trace *trace,
                                           const struct dps_table *table)
{
    DPS_EACH (known, tables) {
        if ((*known)->row_map.table == table)
            return *known;
    }
    struct dps_traced_table *traced = malloc(sizeof *traced);
    if (!traced || !dps_array_push(tables, traced)) {
        free(traced);
        return NULL;
    }
    *traced = (struct dps_traced_table){
        .pen = { trace, .make_track = make_track },
        .row_map = { table },
        .chosen = dps_table_select(table, exporter->opts.metrics),
        .named = find_named(table, exporter->opts.metrics),
        .is_scaled = dps_table_is_scaled(table),
        .pid_label = find_label(table, "pid"),
        .name_label = find_label(table, "name"),
        .out = exporter->out,
    };
    return traced;
}

int dps_pf_series_add(dps_traced_tables *tables, struct dps_exporter *exporter,
                      struct dps_pf_trace *trace, const struct dps_frame *frame,
                      struct dps_error *err)
{
    for (size_t i = 0; i < frame->n_blocks; i++) {
        const struct dps_block *block = frame->blocks[i];
        struct dps_traced_table *traced = find_table(tables, exporter, trace, block->table);
        if (!traced)
            return dps_no_memory(err);
        if (!traced->chosen)
            continue;
        traced->err = err;
        if (!(block->table->annotates ? follow_notes : draw_block)(traced, frame, block))
            return dps_no_memory(err);
        if (traced->rc)
            return traced->rc;
    }
    return 0;
}

int dps_pf_series_finish(dps_traced_tables *tables, struct dps_error *err)
{
    DPS_EACH (place, tables) {
        struct dps_traced_table *traced = *place;
        traced->err = err;
        traced->time_ns = traced->pen.trace->end_ns;
        if (!traced->row_map.table->annotates)
            end_rows(traced);
        if (traced->rc)
            return traced->rc;
    }
    return 0;
}

void dps_pf_series_free(dps_traced_tables *tables)
{
    DPS_EACH (traced, tables) {
        dps_row_map_free(&(*traced)->row_map);
        free(*traced);
    }
    dps_array_free(tables);
}
