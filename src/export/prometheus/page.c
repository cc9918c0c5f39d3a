#include "export/prometheus/page.h"

#include <inttypes.h>

#include "export/prometheus/cumulative.h"
#include "export/prometheus/names.h"
#include "render/json.h"
#include "render/text.h"

#define OMITTED_PREFIX DPS_PROMETHEUS_PREFIX "omitted_"
#define OMITTED_SERIES OMITTED_PREFIX "series"
#define SOURCE_AGE DPS_PROMETHEUS_PREFIX "source_age_seconds"
#define SOURCE_STALE DPS_PROMETHEUS_PREFIX "source_stale"
#define BUILD_INFO DPS_PROMETHEUS_PREFIX "build_info"

/* The actions of one flow can fill 64 KiB. */
#define MAX_LABEL_BYTES 1024

/* A reading is stale when it is older than this many of its source's periods, and the grace. */
#define STALE_PERIODS 3
#define STALE_GRACE_NS (5 * DPS_SECOND)

struct metrics_page {
    struct dps_buf *out;
    uint64_t settled;
    struct dps_buf name, text;
    struct dps_buf omitted; /* The lines of OMITTED_SERIES, which must stand together. */

    /* Of the table at hand: the index of each row, by its labels as they are written. */
    DPS_MAP(size_t) rows;
    DPS_ARRAY(const struct dps_values *) values; /* What each row of the block shows. */
};

static void put_escaped(struct dps_buf *out, const char *text, bool is_label)
{
    for (const char *at = text; *at;) {
        if (at - text >= MAX_LABEL_BYTES) {
            dps_buf_puts(out, "...");
            return;
        }
        uint32_t code;
        size_t len = dps_utf8_decode(at, &code);
        if (!len)
            dps_buf_puts(out, "\ufffd");
        else if (code == '\n')
            dps_buf_puts(out, "\\n");
        else if (code == '\\' || (code == '"' && is_label))
            dps_buf_printf(out, "\\%c", *at);
        else
            dps_buf_add(out, at, len);
        at += len ?: 1;
    }
}

static void put_heading(struct dps_buf *out, const char *name, const char *type, const char *help)
{
    dps_buf_printf(out, "# HELP %s ", name);
    put_escaped(out, help, false);
    dps_buf_printf(out, "\n# TYPE %s %s\n", name, type);
}

static void put_seconds(struct dps_buf *out, uint64_t ns)
{
    dps_buf_printf(out, "%" PRIu64 ".%09" PRIu64, ns / DPS_SECOND, ns % DPS_SECOND);
}

static void put_value(struct dps_buf *out, const struct dps_metric *metric, uint64_t raw)
{
    bool is_time = dps_prometheus_is_time(metric);
    bool is_negative = metric->kind == DPS_GAUGE && (int64_t)raw < 0;
    dps_buf_puts(out, is_negative ? " -" : " ");
    if (metric->kind == DPS_FLOAT_GAUGE)
        dps_json_put_double(out, dps_metric_number(metric, raw) / (is_time ? 1e9 : 1));
    else
        (is_time ? put_seconds : dps_buf_put_u64)(out, is_negative ? -raw : raw);
    dps_buf_putc(out, '\n');
}

static void put_labels(struct dps_buf *out, const struct dps_table *table,
                       const struct dps_row *row)
{
    const char *value = row->labels;
    for (size_t i = 0; i < table->n_labels; i++, value += strlen(value) + 1) {
        if (!*value)
            continue;
        dps_buf_putc(out, out->len ? ',' : '{');
        dps_prometheus_put_label_name(out, table->labels[i]);
        dps_buf_puts(out, "=\"");
        put_escaped(out, value, true);
        dps_buf_putc(out, '"');
    }
    dps_buf_puts(out, out->len ? "}" : "");
}

/* Of rows whose labels read the same, the newest stands.  An object and its successor share a
 * frame, and labels may differ only in what is cut off or is not UTF-8. */
static bool label_rows(struct metrics_page *page, const struct dps_block *block)
{
    dps_map_free(&page->rows);
    for (size_t i = 0; i < block->rows.n; i++) {
        dps_buf_clear(&page->text);
        put_labels(&page->text, block->table, block->rows.at[i]);
        size_t *newest = dps_map_add(&page->rows, dps_buf_slice(&page->text), i);
        if (!newest || page->text.failed)
            return false;
        if (block->rows.at[i]->id > block->rows.at[*newest]->id)
            *newest = i;
    }
    return true;
}

static bool choose_values(struct metrics_page *page, const struct dps_snapshot *snapshot)
{
    if (!dps_array_reserve(&page->values, snapshot->block.rows.n))
        return false;
    for (size_t i = 0; i < snapshot->block.rows.n; i++)
        page->values.at[i] = dps_block_at(&snapshot->block, i);
    for (size_t i = 0; i < snapshot->holds.n; i++) {
        if (snapshot->holds.at[i].serial > page->settled)
            page->values.at[snapshot->holds.at[i].index] = dps_snapshot_held(snapshot, i);
    }
    return true;
}

static const char *name_of(struct metrics_page *page, const char *prefix,
                           const struct dps_table *table, size_t metric)
{
    page->name.len = 0;
    dps_prometheus_put_name(&page->name, prefix, table, metric);
    return dps_buf_str(&page->name);
}

static void put_sample(struct dps_buf *out, const char *name, const char *suffix,
                       struct dps_slice labels, const struct dps_metric *metric, uint64_t raw)
{
    dps_buf_puts(out, name);
    dps_buf_puts(out, suffix);
    dps_buf_put_slice(out, labels);
    put_value(out, metric, raw);
}

/* 'values' are those of a row that cumulative.c has made. */
static void put_histogram(struct dps_buf *out, const char *name, struct dps_slice labels,
                          const struct dps_metric *metrics, const struct dps_values *values)
{
    const struct dps_metric *count = &metrics[DPS_HISTOGRAM_COUNT],
                            *sum = &metrics[DPS_HISTOGRAM_SUM];
    for (size_t i = 0; i <= DPS_N_CUMULATIVE_BOUNDS; i++) {
        bool is_last = i == DPS_N_CUMULATIVE_BOUNDS;
        dps_buf_printf(out, "%s_bucket%.*s%cle=\"", name, labels.len ? (int)labels.len - 1 : 0,
                       labels.at, labels.len ? ',' : '{');
        if (is_last)
            dps_buf_puts(out, "+Inf");
        else
            (dps_prometheus_is_time(sum) ? put_seconds : dps_buf_put_u64)(out, DPS_BIT(i));
        dps_buf_puts(out, "\"}");
        put_value(out, count,
                  values->raw[is_last ? DPS_HISTOGRAM_COUNT : DPS_FIRST_CUMULATIVE + i]);
    }
    put_sample(out, name, "_sum", labels, sum, values->raw[DPS_HISTOGRAM_SUM]);
    put_sample(out, name, "_count", labels, count, values->raw[DPS_HISTOGRAM_COUNT]);
}

/* A histogram is written whole for the metric DPS_HISTOGRAM_COUNT. */
static void put_metric(struct metrics_page *page, const struct dps_snapshot *snapshot, size_t index)
{
    const struct dps_block *block = &snapshot->block;
    const struct dps_metric *metrics = block->table->metrics, *metric = &metrics[index];
    bool is_histogram = block->table->flags & DPS_TABLE_HISTOGRAM;
    if (is_histogram && index != DPS_HISTOGRAM_COUNT)
        return;
    size_t naming = is_histogram ? DPS_HISTOGRAM_SUM : index;
    const char *name = name_of(page, DPS_PROMETHEUS_PREFIX, block->table, naming);
    uint64_t n_series = snapshot->n_omitted[index];
    for (size_t i = 0; i < block->rows.n; i++)
        n_series += dps_values_has(dps_block_at(block, i), index);

    uint64_t n_written = 0;
    for (size_t id = 0; id < page->rows.n; id++) {
        const struct dps_values *values = page->values.at[page->rows.at[id]];
        if (!dps_values_has(values, index))
            continue;
        if (!n_written++)
            put_heading(page->out, name, is_histogram ? "histogram" : dps_metric_kind_name(metric),
                        metrics[naming].help);
        struct dps_slice labels = page->rows.keys.keys.at[id];
        if (is_histogram)
            put_histogram(page->out, name, labels, metrics, values);
        else
            put_sample(page->out, name, "", labels, metric, values->raw[index]);
    }
    if (snapshot->capped_serial || n_series > n_written)
        dps_buf_printf(&page->omitted, OMITTED_SERIES "{metric=\"%s\"} %" PRIu64 "\n", name,
                       n_series - n_written);
    if (snapshot->capped_serial && n_series && metric->kind == DPS_COUNTER) {
        name = name_of(page, OMITTED_PREFIX, block->table, index);
        put_heading(page->out, name, "counter",
                    "What this counter's series rose by while --max-series left them out");
        dps_buf_puts(page->out, name);
        /* This series is new too when the cap is first passed. */
        put_value(page->out, metric,
                  snapshot->capped_serial > page->settled ? 0 : snapshot->omitted_increase[index]);
    }
}

static bool is_stale(const struct dps_snapshot *snapshot, int64_t now_ns)
{
    return now_ns - snapshot->time_ns > STALE_PERIODS * snapshot->period_ns + STALE_GRACE_NS;
}

/* A source's tables may be read at different times; the worst speaks for it.  Returns false unless
 * the table at 'index' is its source's first. */
static bool judge_source(const dps_snapshots *snapshots, size_t index, int64_t now_ns,
                         int64_t *age_ns, bool *stale)
{
    *age_ns = 0;
    *stale = false;
    for (size_t i = 0; i < snapshots->n; i++) {
        const struct dps_snapshot *snapshot = snapshots->at[i];
        if (strcmp(snapshot->block.table->source, snapshots->at[index]->block.table->source) != 0)
            continue;
        if (i < index)
            return false;
        *age_ns = DPS_MAX(*age_ns, now_ns - snapshot->time_ns);
        *stale |= is_stale(snapshot, now_ns);
    }
    return true;
}

static void put_health(struct dps_buf *out, const dps_snapshots *snapshots, int64_t now_ns)
{
    struct dps_buf flags = { 0 };
    put_heading(out, SOURCE_AGE, "gauge", "Time since the source was last read");
    put_heading(&flags, SOURCE_STALE, "gauge",
                "1 if a reading of the source is overdue, and its old values are withheld");
    for (size_t i = 0; i < snapshots->n; i++) {
        const char *source = snapshots->at[i]->block.table->source;
        int64_t age_ns;
        bool stale;
        if (!judge_source(snapshots, i, now_ns, &age_ns, &stale))
            continue;
        dps_buf_printf(out, SOURCE_AGE "{source=\"%s\"} ", source);
        put_seconds(out, (uint64_t)age_ns);
        dps_buf_putc(out, '\n');
        dps_buf_printf(&flags, SOURCE_STALE "{source=\"%s\"} %d\n", source, stale);
    }
    dps_buf_append(out, &flags);
    dps_buf_free(&flags);
}

void dps_prometheus_put_page(struct dps_buf *out, const dps_snapshots *snapshots, int64_t now_ns,
                             uint64_t settled, struct dps_audience audience)
{
    struct metrics_page page = { out, settled };
    put_heading(out, BUILD_INFO, "gauge", "Always 1; the label gives dpscope's version");
    dps_buf_puts(out, BUILD_INFO "{version=\"" DPS_VERSION "\"} 1\n");
    put_health(out, snapshots, now_ns);
    DPS_EACH (snapshot, snapshots) {
        if (is_stale(*snapshot, now_ns))
            continue;
        out->failed |= !label_rows(&page, &(*snapshot)->block) || !choose_values(&page, *snapshot);
        DPS_EACH_BIT (i, dps_audience_metrics(audience, (*snapshot)->block.table)) {
            if (!out->failed)
                put_metric(&page, *snapshot, i);
        }
    }
    if (page.omitted.len)
        put_heading(out, OMITTED_SERIES, "gauge", "Series of that metric that are left out");
    dps_buf_append(out, &page.omitted);
    out->failed |= page.name.failed;

    dps_buf_free(&page.name);
    dps_buf_free(&page.text);
    dps_buf_free(&page.omitted);
    dps_map_free(&page.rows);
    dps_array_free(&page.values);
}
