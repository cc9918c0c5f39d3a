#include "export/export.h"

#include <strings.h>

#include "export/format.h"
#include "metric/select.h"

/* Pieces of text, end to end. */
struct pieces {
    struct dps_buf text;
    DPS_ARRAY(size_t) ends;
};

/* What stays the same from one frame of a table to the next, already formatted. */
struct table_text {
    const struct dps_table *table;
    uint64_t chosen;
    uint64_t generation;
    struct pieces metrics, labels;
};

struct dps_exporter {
    struct dps_export_opts opts;
    struct dps_output *out;
    DPS_ARRAY(struct table_text) tables;
    struct dps_buf start, scratch;
};

const struct dps_export_format *dps_export_find_format(const char *name)
{
    static const struct dps_export_format *const formats[] = { &dps_export_jsonl, &dps_export_csv };
    for (size_t i = 0; i < DPS_COUNT(formats); i++) {
        if (!strcasecmp(name, formats[i]->name))
            return formats[i];
    }
    return NULL;
}

struct dps_exporter *dps_exporter_new(const struct dps_export_opts *opts, struct dps_output *out)
{
    struct dps_exporter *exporter = calloc(1, sizeof *exporter);
    if (!exporter)
        return NULL;
    exporter->opts = *opts;
    exporter->out = out;
    dps_buf_puts(&out->buf,
                 opts->events ? opts->format->events_heading : opts->format->values_heading);
    return exporter;
}

static void free_pieces(struct pieces *pieces)
{
    dps_buf_free(&pieces->text);
    dps_array_free(&pieces->ends);
}

void dps_exporter_free(struct dps_exporter *exporter)
{
    if (!exporter)
        return;
    for (size_t i = 0; i < exporter->tables.n; i++) {
        free_pieces(&exporter->tables.at[i].metrics);
        free_pieces(&exporter->tables.at[i].labels);
    }
    dps_array_free(&exporter->tables);
    dps_buf_free(&exporter->start);
    dps_buf_free(&exporter->scratch);
    free(exporter);
}

/* Moves 'piece' to the end of 'pieces'. */
static void add_piece(struct pieces *pieces, struct dps_buf *piece)
{
    dps_buf_append(&pieces->text, piece);
    dps_buf_clear(piece);
    if (!dps_array_push(&pieces->ends, pieces->text.len))
        pieces->text.failed = true;
}

static void put_piece(struct dps_buf *out, const struct pieces *pieces, size_t index)
{
    size_t start = index ? pieces->ends.at[index - 1] : 0;
    dps_buf_add(out, pieces->text.data + start, pieces->ends.at[index] - start);
}

static struct table_text *find_table(struct dps_exporter *exporter, const struct dps_table *table)
{
    for (size_t i = 0; i < exporter->tables.n; i++) {
        if (exporter->tables.at[i].table == table)
            return &exporter->tables.at[i];
    }
    struct table_text fresh = { table, dps_table_select(table, exporter->opts.metrics) };
    if (!dps_array_push(&exporter->tables, fresh))
        return NULL;
    struct table_text *text = &exporter->tables.at[exporter->tables.n - 1];
    for (size_t i = 0; i < table->n_metrics; i++) {
        exporter->opts.format->metric(&exporter->scratch, &table->metrics[i]);
        add_piece(&text->metrics, &exporter->scratch);
    }
    return text;
}

static bool update_labels(struct dps_exporter *exporter, struct table_text *text,
                          const struct dps_block *block)
{
    if (text->generation != block->generation) {
        text->generation = block->generation;
        text->labels.text.len = text->labels.ends.n = 0;
        for (size_t i = 0; i < block->rows.n; i++) {
            exporter->opts.format->labels(&exporter->scratch, block->table, block->rows.at[i]);
            add_piece(&text->labels, &exporter->scratch);
        }
    }
    return !text->labels.text.failed && !text->metrics.text.failed;
}

static int put_block(struct dps_exporter *exporter, const struct dps_block *block,
                     struct dps_error *err)
{
    struct table_text *text = find_table(exporter, block->table);
    if (text && !text->chosen)
        return 0;
    if (!text || !update_labels(exporter, text, block))
        return dps_no_memory(err);

    struct dps_buf *out = &exporter->out->buf;
    const char *end = exporter->opts.format->end;
    int rc = 0;
    for (size_t i = 0; i < block->rows.n && !rc; i++) {
        const struct dps_values *values = dps_block_at(block, i);
        DPS_EACH_BIT (metric, values->present & text->chosen) {
            dps_buf_append(out, &exporter->start);
            put_piece(out, &text->metrics, metric);
            put_piece(out, &text->labels, i);
            dps_json_put_value(out, &block->table->metrics[metric], values->raw[metric]);
            dps_buf_puts(out, end);
        }
        rc = dps_output_drain(exporter->out, err);
    }
    return rc;
}

static int put_events(struct dps_exporter *exporter, const char *host,
                      const struct dps_frame *frame, struct dps_error *err)
{
    const struct dps_export_format *format = exporter->opts.format;
    struct dps_cursor events = frame->events;
    int rc = 0;
    for (struct dps_event event; !rc && dps_event_next(&events, &event);) {
        format->start(&exporter->out->buf, event.time_ns + frame->clock.wall_ns, host);
        format->event(&exporter->out->buf, &event);
        rc = dps_output_drain(exporter->out, err);
    }
    return rc;
}

int dps_exporter_add(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
                     struct dps_error *err)
{
    if (exporter->opts.events)
        return put_events(exporter, host, frame, err);

    dps_buf_clear(&exporter->start);
    exporter->opts.format->start(&exporter->start, dps_frame_unix_ns(frame), host);
    int rc = 0;
    for (size_t i = 0; i < frame->n_blocks && !rc; i++)
        rc = put_block(exporter, frame->blocks[i], err);
    return rc;
}
