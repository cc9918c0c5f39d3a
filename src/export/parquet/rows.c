/* The format "parquet": the rows of JSON Lines as one long table. */
#include <math.h>

#include "export/export.h"
#include "export/parquet/writer.h"
#include "metric/json.h"

/* Rows go to the writer in batches, which end at whichever of these comes first. */
#define BATCH_ROWS 1024
#define BATCH_LABEL_BYTES 65536

#define PREFETCH_ROWS 16

enum {
    TIME,
    HOST,
    METRIC,
    KEYS,
    LABELS,
    VALUE,
    EXACT
};
enum {
    EVENT = METRIC,
    FIELDS
};

static const struct dps_parquet_field value_fields[] = {
    [TIME] = { "time_ns", DPS_PARQUET_INT64 },
    [HOST] = { "host", DPS_PARQUET_WORD },
    [METRIC] = { "metric", DPS_PARQUET_WORD },
    [KEYS] = { "labels", DPS_PARQUET_KEYS },
    [LABELS] = { "labels", DPS_PARQUET_VALUES },
    [VALUE] = { "value", DPS_PARQUET_DOUBLE, .optional = true },
    [EXACT] = { "exact", DPS_PARQUET_DECIMAL, .optional = true },
};

static const struct dps_parquet_field event_fields[] = {
    [TIME] = { "time_ns", DPS_PARQUET_INT64 },
    [HOST] = { "host", DPS_PARQUET_WORD },
    [EVENT] = { "event", DPS_PARQUET_WORD },
    [FIELDS] = { "fields", DPS_PARQUET_TEXT },
};

struct rows {
    struct dps_exporter base;
    struct dps_parquet writer;
    struct dps_buf json;
};

/* The words that a block has used in the current page, to spare looking them up again. */
struct dictionary_state {
    uint64_t n_pages;
    uint64_t known_metrics;
    uint32_t metrics[DPS_MAX_METRICS];
    struct {
        const char *text; /* The latest value; NULL if there has been none. */
        uint32_t key, value;
    } labels[DPS_MAX_LABELS];
};

/* Consecutive rows that have the same set of labels.  Their keys go into the column together. */
struct row_run {
    uint32_t label_mask;
    size_t n_rows;
};

static void start(struct dps_exporter *exporter)
{
    struct dps_parquet *writer = &((struct rows *)exporter)->writer;
    if (exporter->opts.events)
        dps_parquet_start(writer, event_fields, DPS_COUNT(event_fields), exporter->out);
    else
        dps_parquet_start(writer, value_fields, DPS_COUNT(value_fields), exporter->out);
}

static void end_run(struct dps_parquet_column *columns, const struct dictionary_state *words,
                    struct row_run *run)
{
    uint32_t keys[DPS_MAX_LABELS];
    size_t n = 0;
    DPS_EACH_BIT (label, run->label_mask)
        keys[n++] = words->labels[label].key;
    if (run->n_rows)
        dps_parquet_put_keys(&columns[KEYS], keys, n, run->n_rows);
    run->n_rows = 0;
}

/* Moves '*text' to its end, and tells whether it was 'before'.  Labels are too short for libc. */
static bool skip_same(const char **text, const char *before)
{
    const char *at = *text;
    for (; *at && *at == *before; at++)
        before++;
    bool is_same = *at == *before;
    while (*at)
        at++;
    *text = at;
    return is_same;
}

/* Puts the values of the row's labels 'n_rows' times, and returns the mask of those that it has. */
static uint32_t put_labels(struct dps_parquet_column *columns, const struct dps_table *table,
                           const struct dps_row *row, size_t n_rows, struct dictionary_state *words)
{
    uint32_t mask = 0;
    size_t n = 0;
    const char *at = row->labels;
    for (size_t i = 0; i < table->n_labels; i++, at++) {
        const char *text = at, *before = words->labels[i].text;
        if (!*text)
            continue;
        if (!before)
            words->labels[i].key = dps_parquet_word(&columns[KEYS], table->labels[i]);
        if (!skip_same(&at, before ?: ""))
            words->labels[i].value = dps_parquet_word(&columns[LABELS], text);
        words->labels[i].text = text;
        dps_parquet_put_word(&columns[LABELS], words->labels[i].value);
        mask |= UINT32_C(1) << i;
        n++;
    }
    if (n_rows > 1)
        dps_parquet_repeat(&columns[LABELS], n, n_rows);
    return mask;
}

static void put_value(struct dps_parquet_column *columns, const struct dps_metric *metric,
                      uint64_t raw)
{
    double value = dps_metric_number(metric, raw);
    if (isfinite(value))
        dps_parquet_put_double(&columns[VALUE], value);
    else
        dps_parquet_put_null(&columns[VALUE]);
    if (metric->kind == DPS_FLOAT_GAUGE)
        dps_parquet_put_null(&columns[EXACT]);
    else
        dps_parquet_put_decimal(&columns[EXACT], raw, metric->kind == DPS_GAUGE);
}

/* Puts the 'wanted' values of a row, and returns their number. */
static size_t put_values(struct dps_parquet_column *columns, const struct dps_block *block,
                         size_t index, uint64_t wanted, struct dictionary_state *words)
{
    const struct dps_metric *metrics = block->table->metrics;
    DPS_EACH_BIT (metric, wanted & ~words->known_metrics)
        words->metrics[metric] = dps_parquet_word(&columns[METRIC], metrics[metric].name);
    words->known_metrics |= wanted;

    const uint64_t *raw = dps_block_at(block, index)->raw;
    size_t n = 0;
    DPS_EACH_BIT (metric, wanted) {
        dps_parquet_put_word(&columns[METRIC], words->metrics[metric]);
        put_value(columns, &metrics[metric], raw[metric]);
        n++;
    }
    return n;
}

/* Fills all columns but time and host from the row '*index' on.  Returns the number of values. */
static size_t put_batch(struct dps_parquet_column *columns, const struct dps_block *block,
                        size_t *index, uint64_t chosen, struct dictionary_state *words)
{
    struct row_run run = { 0 };
    size_t n = 0, label_bytes = 0, i = *index;
    for (; i < block->rows.n && n < BATCH_ROWS && label_bytes < BATCH_LABEL_BYTES; i++) {
        uint64_t wanted = dps_block_at(block, i)->present & chosen;
        if (!wanted)
            continue;
        if (i + PREFETCH_ROWS < block->rows.n)
            __builtin_prefetch(block->rows.at[i + PREFETCH_ROWS]->labels);
        const struct dps_row *row = block->rows.at[i];
        size_t n_values = put_values(columns, block, i, wanted, words);
        uint32_t label_mask = put_labels(columns, block->table, row, n_values, words);
        if (label_mask != run.label_mask)
            end_run(columns, words, &run);
        run = (struct row_run){ label_mask, run.n_rows + n_values };
        n += n_values;
        label_bytes += row->labels_len;
    }
    end_run(columns, words, &run);
    *index = i;
    return n;
}

static int put_block(struct dps_exporter *exporter, const char *host, int64_t unix_ns,
                     const struct dps_block *block, uint64_t chosen, struct dps_error *err)
{
    struct dps_parquet *writer = &((struct rows *)exporter)->writer;
    struct dps_parquet_column *columns = writer->columns;
    struct dictionary_state words = { .n_pages = UINT64_MAX };
    int rc = 0;
    for (size_t i = 0; i < block->rows.n && !rc;) {
        if (words.n_pages != writer->n_pages)
            words = (struct dictionary_state){ writer->n_pages };
        size_t n = put_batch(columns, block, &i, chosen, &words);
        if (!n)
            break;
        dps_parquet_put_int(&columns[TIME], unix_ns);
        dps_parquet_repeat(&columns[TIME], 1, n);
        dps_parquet_put_word(&columns[HOST], dps_parquet_word(&columns[HOST], host));
        dps_parquet_repeat(&columns[HOST], 1, n);
        rc = dps_parquet_end_rows(writer, n, err);
    }
    return rc;
}

static int put_event(struct dps_exporter *exporter, const char *host, int64_t unix_ns,
                     const struct dps_event *event, struct dps_error *err)
{
    struct rows *rows = (struct rows *)exporter;
    struct dps_parquet_column *columns = rows->writer.columns;
    dps_buf_clear(&rows->json);
    dps_json_fields(&rows->json, NULL, event->fields);
    dps_parquet_put_int(&columns[TIME], unix_ns);
    dps_parquet_put_word(&columns[HOST], dps_parquet_word(&columns[HOST], host));
    dps_parquet_put_word(&columns[EVENT], dps_parquet_word(&columns[EVENT], event->type));
    dps_parquet_put_text(&columns[FIELDS], dps_buf_str(&rows->json));
    return rows->json.failed ? dps_no_memory(err) : dps_parquet_end_rows(&rows->writer, 1, err);
}

static int finish(struct dps_exporter *exporter, struct dps_error *err)
{
    return dps_parquet_finish(&((struct rows *)exporter)->writer, err);
}

static void release(struct dps_exporter *exporter)
{
    struct rows *rows = (struct rows *)exporter;
    dps_parquet_free(&rows->writer);
    dps_buf_free(&rows->json);
}

static const struct dps_export_class class = {
    .size = sizeof(struct rows),
    .start = start,
    .add = dps_export_rows,
    .finish = finish,
    .release = release,
    .put_block = put_block,
    .put_event = put_event,
};

const struct dps_export_format dps_export_parquet = {
    .name = "parquet",
    .endings = "parquet pq",
    .binary = true,
    .class = &class,
};
