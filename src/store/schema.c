#include "store/schema.h"

#include "metric/legacy.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

struct stored_table {
    struct dps_table_storage storage;
    bool has_unknown_kind;
    char bytes[];
};

void dps_origin_encode(struct dps_buf *out, const struct dps_origin *origin)
{
    dps_put_string(out, origin->host);
    dps_put_string(out, origin->kernel);
    dps_put_string(out, origin->writer);
    dps_put_string(out, origin->command);
    dps_put_varint(out, (uint64_t)origin->interval_ns);
}

bool dps_origin_decode(struct dps_cursor in, struct dps_origin *origin)
{
    origin->host = dps_get_string(&in);
    origin->kernel = dps_get_string(&in);
    origin->writer = dps_get_string(&in);
    origin->command = dps_get_string(&in);
    origin->interval_ns = (int64_t)dps_get_bounded(&in, DPS_TIME_MAX);
    return !in.bad;
}

static void encode_metric(struct dps_buf *out, const struct dps_metric *metric)
{
    size_t start = out->len;
    dps_put_string(out, metric->name);
    dps_put_varint(out, metric->kind);
    dps_put_string(out, metric->unit);
    dps_put_string(out, metric->help);
    dps_put_varint(out, (uint64_t)metric->window_ns);
    dps_put_varint(out, metric->role);
    dps_put_string(out, metric->cause);
    dps_close_part(out, start);
}

static void encode_columns(struct dps_buf *out, const struct dps_column *columns, size_t n)
{
    dps_put_varint(out, n);
    for (const struct dps_column *column = columns; n--; column++) {
        size_t start = out->len;
        dps_put_string(out, column->heading);
        dps_put_varint(out, column->sum);
        dps_put_varint(out, column->per);
        dps_put_varint(out, column->flags);
        dps_put_string(out, column->title);
        dps_close_part(out, start);
    }
}

void dps_table_encode(struct dps_buf *out, const struct dps_table *table)
{
    dps_put_string(out, table->source);
    dps_put_string(out, table->name);
    dps_put_varint(out, table->flags);
    dps_put_string(out, table->annotates);

    dps_put_varint(out, table->n_labels);
    for (size_t i = 0; i < table->n_labels; i++)
        dps_put_string(out, table->labels[i]);
    dps_put_varint(out, table->minor_labels);

    dps_put_varint(out, table->n_metrics);
    for (size_t i = 0; i < table->n_metrics; i++)
        encode_metric(out, &table->metrics[i]);

    encode_columns(out, table->columns, table->n_columns);
    dps_put_string(out, table->title);
    encode_columns(out, table->charts, table->n_charts);
}

/* Names of sources, tables, metrics and labels go into every output unquoted. */
static const char *decode_name(struct dps_cursor *in)
{
    const char *name = dps_get_string(in);
    if (!*name || name[strspn(name, NAME_CHARACTERS)])
        dps_cursor_spoil(in);
    return name;
}

/* NULL if the string is empty, or if the writer is older than the field. */
static const char *decode_optional_string(struct dps_cursor *in)
{
    const char *text = dps_cursor_left(in) ? dps_get_string(in) : "";
    return *text ? text : NULL;
}

static bool decode_metric(struct dps_cursor in, struct dps_metric *metric, bool *has_unknown_kind)
{
    metric->name = decode_name(&in);
    uint64_t kind = dps_get_varint(&in);
    *has_unknown_kind |= kind > DPS_FLOAT_GAUGE;
    metric->kind = (enum dps_kind)DPS_MIN(kind, DPS_FLOAT_GAUGE);
    metric->unit = dps_get_string(&in);
    metric->help = dps_get_string(&in);
    metric->window_ns = (int64_t)dps_get_bounded(&in, DPS_TIME_MAX);
    uint64_t role = dps_cursor_left(&in) ? dps_get_varint(&in) : DPS_METRIC_PLAIN;
    dps_metric_set_role(metric, role, decode_optional_string(&in));
    return !in.bad;
}

static size_t decode_columns(struct dps_cursor *in, uint64_t all, struct dps_column *columns)
{
    size_t n = dps_get_bounded(in, DPS_MAX_COLUMNS);
    for (struct dps_column *column = columns; column < columns + n; column++) {
        struct dps_cursor part = dps_get_part(in);
        column->heading = dps_get_string(&part);
        column->sum = dps_get_bounded(&part, all);
        column->per = dps_get_bounded(&part, all);
        column->flags = dps_get_varint(&part);
        column->title = decode_optional_string(&part);
        if (part.bad || !column->sum)
            dps_cursor_spoil(in);
    }
    return n;
}

static bool decode_table(struct dps_cursor *in, struct stored_table *stored)
{
    struct dps_table_storage *storage = &stored->storage;
    struct dps_table *table = &storage->table;
    table->labels = storage->labels;
    table->metrics = storage->metrics;
    table->columns = storage->columns;
    table->charts = storage->charts;

    table->source = decode_name(in);
    table->name = decode_name(in);
    table->flags = dps_get_varint(in);
    table->annotates = decode_optional_string(in);

    table->n_labels = dps_get_bounded(in, DPS_MAX_LABELS);
    for (size_t i = 0; i < table->n_labels; i++)
        storage->labels[i] = decode_name(in);
    table->minor_labels = dps_get_varint(in);

    bool ok = true;
    table->n_metrics = dps_get_bounded(in, DPS_MAX_METRICS);
    for (size_t i = 0; i < table->n_metrics; i++)
        ok &= decode_metric(dps_get_part(in), &storage->metrics[i], &stored->has_unknown_kind);
    table->n_columns = decode_columns(in, dps_table_all(table), storage->columns);

    /* The first release's tables end here. */
    if (dps_cursor_left(in)) {
        table->title = decode_optional_string(in);
        table->n_charts = decode_columns(in, dps_table_all(table), storage->charts);
    } else {
        dps_legacy_supply_meanings(storage);
    }
    return ok && !in->bad && table->n_metrics;
}

int dps_table_decode(struct dps_cursor in, struct dps_table **tablep)
{
    size_t len = dps_cursor_left(&in);
    struct stored_table *stored = calloc(1, sizeof *stored + len);
    if (!stored)
        return -ENOMEM;
    if (len)
        memcpy(stored->bytes, in.at, len);
    in = dps_cursor_over(stored->bytes, len);

    int rc = !decode_table(&in, stored) ? -EBADMSG : stored->has_unknown_kind ? -ENOTSUP : 0;
    if (rc) {
        free(stored);
        return rc;
    }
    *tablep = &stored->storage.table;
    return 0;
}
