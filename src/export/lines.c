#include "export/lines.h"

#include "metric/select.h"

/* Pieces of text, end to end. */
struct line_pieces {
    struct dps_buf text;
    DPS_ARRAY(size_t) ends;
};

/* What stays the same from one frame of a table to the next, already formatted. */
struct table_text {
    const struct dps_table *table;
    uint64_t chosen;
    uint64_t generation;
    struct line_pieces metrics, labels;
};

struct line_exporter {
    struct dps_exporter base;
    const struct dps_line_format *format;
    DPS_ARRAY(struct table_text) tables;
    struct dps_buf start, scratch;
};

static bool start_lines(struct dps_exporter *exporter)
{
    struct line_exporter *lines = (struct line_exporter *)exporter;
    lines->format = exporter->opts.format == &dps_export_csv ? &dps_csv_lines : &dps_jsonl_lines;
    dps_buf_puts(&exporter->out->buf, exporter->opts.events ? lines->format->events_heading
                                                            : lines->format->values_heading);
    return true;
}

static void free_pieces(struct line_pieces *pieces)
{
    dps_buf_free(&pieces->text);
    dps_array_free(&pieces->ends);
}

static void release(struct dps_exporter *exporter)
{
    struct line_exporter *lines = (struct line_exporter *)exporter;
    for (size_t i = 0; i < lines->tables.n; i++) {
        free_pieces(&lines->tables.at[i].metrics);
        free_pieces(&lines->tables.at[i].labels);
    }
    dps_array_free(&lines->tables);
    dps_buf_free(&lines->start);
    dps_buf_free(&lines->scratch);
}

/* Moves 'piece' to the end of 'pieces'. */
static void add_piece(struct line_pieces *pieces, struct dps_buf *piece)
{
    dps_buf_append(&pieces->text, piece);
    dps_buf_clear(piece);
    if (!dps_array_push(&pieces->ends, pieces->text.len))
        pieces->text.failed = true;
}

static void put_piece(struct dps_buf *out, const struct line_pieces *pieces, size_t index)
{
    size_t start = index ? pieces->ends.at[index - 1] : 0;
    dps_buf_add(out, pieces->text.data + start, pieces->ends.at[index] - start);
}

static struct table_text *find_table(struct line_exporter *lines, const struct dps_table *table)
{
    for (size_t i = 0; i < lines->tables.n; i++) {
        if (lines->tables.at[i].table == table)
            return &lines->tables.at[i];
    }
    struct table_text fresh = { table, dps_table_select(table, lines->base.opts.metrics) };
    if (!dps_array_push(&lines->tables, fresh))
        return NULL;
    struct table_text *text = &lines->tables.at[lines->tables.n - 1];
    for (size_t i = 0; i < table->n_metrics; i++) {
        lines->format->metric(&lines->scratch, &table->metrics[i]);
        add_piece(&text->metrics, &lines->scratch);
    }
    return text;
}

static bool update_labels(struct line_exporter *lines, struct table_text *text,
                          const struct dps_block *block)
{
    /* The block of a zero has no generation. */
    if (!block->generation || text->generation != block->generation) {
        text->generation = block->generation;
        text->labels.text.len = text->labels.ends.n = 0;
        for (size_t i = 0; i < block->rows.n; i++) {
            lines->format->labels(&lines->scratch, block->table, block->rows.at[i]);
            add_piece(&text->labels, &lines->scratch);
        }
    }
    return !text->labels.text.failed && !text->metrics.text.failed;
}

static int put_block(struct line_exporter *lines, const struct dps_block *block,
                     struct dps_error *err)
{
    struct table_text *text = find_table(lines, block->table);
    if (text && !text->chosen)
        return 0;
    if (!text || !update_labels(lines, text, block))
        return dps_no_memory(err);

    struct dps_buf *out = &lines->base.out->buf;
    const char *end = lines->format->end;
    int rc = 0;
    for (size_t i = 0; i < block->rows.n && !rc; i++) {
        const struct dps_values *values = dps_block_at(block, i);
        DPS_EACH_BIT (metric, values->present & text->chosen) {
            dps_buf_append(out, &lines->start);
            put_piece(out, &text->metrics, metric);
            put_piece(out, &text->labels, i);
            dps_json_put_value(out, &block->table->metrics[metric], values->raw[metric]);
            dps_buf_puts(out, end);
        }
        rc = dps_output_drain(lines->base.out, err);
    }
    return rc;
}

static int put_events(struct line_exporter *lines, const char *host, const struct dps_frame *frame,
                      struct dps_error *err)
{
    const struct dps_line_format *format = lines->format;
    struct dps_cursor events = frame->events;
    int rc = 0;
    for (struct dps_event event; !rc && dps_event_next(&events, &event);) {
        format->start(&lines->base.out->buf, event.time_ns + frame->clock.wall_ns, host);
        format->event(&lines->base.out->buf, &event);
        rc = dps_output_drain(lines->base.out, err);
    }
    return rc;
}

static int add_values(struct dps_exporter *exporter, const char *host,
                      const struct dps_frame *frame, struct dps_error *err)
{
    struct line_exporter *lines = (struct line_exporter *)exporter;
    dps_buf_clear(&lines->start);
    lines->format->start(&lines->start, dps_frame_unix_ns(frame), host);
    int rc = 0;
    for (size_t i = 0; i < frame->n_blocks && !rc; i++)
        rc = put_block(lines, frame->blocks[i], err);
    return rc;
}

static int add_frame(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
                     struct dps_error *err)
{
    return exporter->opts.events ? put_events((struct line_exporter *)exporter, host, frame, err)
                                 : dps_export_raw_values(exporter, host, frame, add_values, err);
}

static const struct dps_export_class class = { sizeof(struct line_exporter), start_lines, add_frame,
                                               NULL, release };

const struct dps_export_format dps_export_jsonl = { "jsonl", "jsonl", .class = &class };
const struct dps_export_format dps_export_csv = { "csv", "csv", .class = &class };
