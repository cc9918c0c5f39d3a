#include "export/lines.h"

#include "base/map.h"

/* Pieces of text, end to end. */
struct line_pieces {
    struct dps_buf text;
    DPS_ARRAY(size_t) ends;
};

/* What stays the same from one frame of a table to the next, already formatted. */
struct table_text {
    uint64_t generation;
    struct line_pieces metrics, labels;
};

struct line_exporter {
    struct dps_exporter base;
    const struct dps_line_format *format;
    DPS_MAP(struct table_text) tables; /* By the address of the table. */
    struct dps_buf start, scratch;
    int64_t start_unix_ns; /* The time in 'start', which the blocks of a frame share. */
};

static void start_lines(struct dps_exporter *exporter)
{
    struct line_exporter *lines = (struct line_exporter *)exporter;
    lines->format = exporter->opts.format == &dps_export_csv ? &dps_csv_lines : &dps_jsonl_lines;
    dps_buf_puts(&exporter->out->buf, exporter->opts.events ? lines->format->events_heading
                                                            : lines->format->values_heading);
}

static void free_pieces(struct line_pieces *pieces)
{
    dps_buf_free(&pieces->text);
    dps_array_free(&pieces->ends);
}

static void release(struct dps_exporter *exporter)
{
    struct line_exporter *lines = (struct line_exporter *)exporter;
    DPS_EACH (text, &lines->tables) {
        free_pieces(&text->metrics);
        free_pieces(&text->labels);
    }
    dps_map_free(&lines->tables);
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

static bool update_text(struct line_exporter *lines, struct table_text *text,
                        const struct dps_block *block)
{
    for (size_t i = text->metrics.ends.n; i < block->table->n_metrics; i++) {
        lines->format->metric(&lines->scratch, &block->table->metrics[i]);
        add_piece(&text->metrics, &lines->scratch);
    }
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

static int put_block(struct dps_exporter *exporter, const char *host, int64_t unix_ns,
                     const struct dps_block *block, uint64_t chosen, struct dps_error *err)
{
    struct line_exporter *lines = (struct line_exporter *)exporter;
    uintptr_t address = (uintptr_t)block->table;
    struct table_text *text =
        dps_map_add(&lines->tables, DPS_BYTES_OF(address), (struct table_text){ 0 });
    if (!text || !update_text(lines, text, block))
        return dps_no_memory(err);
    if (!lines->start.len || lines->start_unix_ns != unix_ns) {
        dps_buf_clear(&lines->start);
        lines->format->start(&lines->start, unix_ns, host);
        lines->start_unix_ns = unix_ns;
    }

    struct dps_buf *out = &lines->base.out->buf;
    const char *end = lines->format->end;
    int rc = 0;
    for (size_t i = 0; i < block->rows.n && !rc; i++) {
        const struct dps_values *values = dps_block_at(block, i);
        DPS_EACH_BIT (metric, values->present & chosen) {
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
