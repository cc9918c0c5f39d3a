#include "export/lines.h"

/* What stays the same from one frame of a table to the next, already formatted: a piece of text for
 * each metric, and then one for the labels of each row. */
struct table_text {
    uint64_t generation;
    struct dps_buf pieces;
    DPS_ARRAY(size_t) starts; /* Of each piece, and then the end of the last. */
};

struct line_exporter {
    struct dps_exporter base;
    const struct dps_line_format *format;
    DPS_MAP(struct table_text) tables; /* By the address of the table. */
    struct dps_buf start;
    int64_t start_unix_ns; /* The time in 'start', which the blocks of a frame share. */
};

static void start_lines(struct dps_exporter *exporter)
{
    struct line_exporter *lines = (struct line_exporter *)exporter;
    lines->format = exporter->opts.format == &dps_export_csv ? &dps_csv_lines : &dps_jsonl_lines;
    dps_buf_puts(&exporter->out->buf, exporter->opts.events ? lines->format->events_heading
                                                            : lines->format->values_heading);
}

static void release(struct dps_exporter *exporter)
{
    struct line_exporter *lines = (struct line_exporter *)exporter;
    DPS_EACH (text, &lines->tables) {
        dps_buf_free(&text->pieces);
        dps_array_free(&text->starts);
    }
    dps_map_free(&lines->tables);
    dps_buf_free(&lines->start);
}

static struct dps_slice piece_at(const struct table_text *text, size_t index)
{
    const size_t *start = &text->starts.at[index];
    return (struct dps_slice){ text->pieces.data + start[0], start[1] - start[0] };
}

static bool update_text(const struct dps_line_format *format, struct table_text *text,
                        const struct dps_block *block)
{
    /* The block of a zero has no generation. */
    if (block->generation && text->generation == block->generation)
        return true;
    size_t n_metrics = block->table->n_metrics, n_pieces = n_metrics + block->rows.n;
    if (!dps_array_reserve(&text->starts, n_pieces + 1))
        return false;
    text->generation = block->generation;
    text->pieces.len = text->starts.at[0] = 0;
    for (size_t i = 0; i < n_pieces; i++) {
        if (i < n_metrics)
            format->metric(&text->pieces, &block->table->metrics[i]);
        else
            format->labels(&text->pieces, block->table, block->rows.at[i - n_metrics]);
        text->starts.at[i + 1] = text->pieces.len;
    }
    return !text->pieces.failed;
}

static int put_block(struct dps_exporter *exporter, const char *host, int64_t unix_ns,
                     const struct dps_block *block, uint64_t chosen, struct dps_error *err)
{
    struct line_exporter *lines = (struct line_exporter *)exporter;
    struct table_text *text =
        dps_map_add(&lines->tables, dps_table_key(block), (struct table_text){ 0 });
    if (!text || !update_text(lines->format, text, block))
        return dps_no_memory(err);
    if (!lines->start.len || lines->start_unix_ns != unix_ns) {
        dps_buf_clear(&lines->start);
        lines->format->start(&lines->start, unix_ns, host);
        lines->start_unix_ns = unix_ns;
    }

    struct dps_buf *out = &lines->base.out->buf;
    struct dps_slice end = dps_slice_of(lines->format->end);
    int rc = 0;
    for (size_t i = 0; i < block->rows.n && !rc; i++) {
        const struct dps_values *values = dps_block_at(block, i);
        struct dps_slice labels = piece_at(text, block->table->n_metrics + i);
        DPS_EACH_BIT (metric, values->present & chosen) {
            dps_buf_append(out, &lines->start);
            dps_buf_put_slice(out, piece_at(text, metric));
            dps_buf_put_slice(out, labels);
            dps_json_put_value(out, &block->table->metrics[metric], values->raw[metric]);
            dps_buf_put_slice(out, end);
        }
        rc = dps_output_drain(lines->base.out, err);
    }
    return rc;
}

static int put_event(struct dps_exporter *exporter, const char *host, int64_t unix_ns,
                     const struct dps_event *event, struct dps_error *err)
{
    const struct dps_line_format *format = ((struct line_exporter *)exporter)->format;
    format->start(&exporter->out->buf, unix_ns, host);
    format->event(&exporter->out->buf, event);
    return dps_output_drain(exporter->out, err);
}

static const struct dps_export_class class = {
    .size = sizeof(struct line_exporter),
    .start = start_lines,
    .add = dps_export_rows,
    .release = release,
    .put_block = put_block,
    .put_event = put_event,
};

const struct dps_export_format dps_export_jsonl = { "jsonl", "jsonl", .class = &class };
const struct dps_export_format dps_export_csv = { "csv", "csv", .class = &class };
