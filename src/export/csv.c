/* CSV as in RFC 4180, with a JSON object in the one column whose keys vary. */
#include "export/lines.h"
#include "render/text.h"

static void put_quoted(struct dps_buf *out, const char *prefix, const char *text)
{
    dps_buf_putc(out, '"');
    dps_buf_puts(out, prefix);
    while (*text) {
        uint32_t code;
        size_t len = dps_utf8_decode(text, &code);
        if (code == '"')
            dps_buf_putc(out, '"');
        if (len && code >= ' ')
            dps_buf_add(out, text, len);
        else
            dps_buf_puts(out, "\xef\xbf\xbd");
        text += len ? len : 1;
    }
    dps_buf_putc(out, '"');
}

/* A spreadsheet would run a cell that starts like a formula, even a quoted one. */
static void put_text(struct dps_buf *out, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    bool formula = *text && strchr("=+-@", *text);
    if (formula || text[strspn(text, plain)])
        put_quoted(out, formula ? "'" : "", text);
    else
        dps_buf_puts(out, text);
    dps_buf_putc(out, ',');
}

static void put_json(struct dps_buf *out, struct dps_buf *json)
{
    put_quoted(out, "", dps_buf_str(json));
    out->failed |= json->failed;
    dps_buf_free(json);
}

static void put_start(struct dps_buf *out, int64_t unix_ns, const char *host)
{
    dps_buf_put_i64(out, unix_ns);
    dps_buf_putc(out, ',');
    put_text(out, host);
}

static void put_metric(struct dps_buf *out, const struct dps_metric *metric)
{
    put_text(out, metric->name);
}

static void put_labels(struct dps_buf *out, const struct dps_table *table,
                       const struct dps_row *row)
{
    struct dps_buf json = { 0 };
    dps_json_labels(&json, NULL, table, row);
    put_json(out, &json);
    dps_buf_putc(out, ',');
}

static void put_event(struct dps_buf *out, const struct dps_event *event)
{
    put_text(out, event->type);
    struct dps_buf json = { 0 };
    dps_json_fields(&json, NULL, event->fields);
    put_json(out, &json);
    dps_buf_putc(out, '\n');
}

const struct dps_line_format dps_csv_lines = {
    .values_heading = "time_ns,host,metric,labels,value\n",
    .events_heading = "time_ns,host,event,fields\n",
    .start = put_start,
    .metric = put_metric,
    .labels = put_labels,
    .end = "\n",
    .event = put_event,
};
