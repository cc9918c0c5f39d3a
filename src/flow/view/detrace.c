#include "flow/view/detrace.h"

#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "flow/parse/number.h"

#define INDENT_STEP 4

static struct dps_slice next_line(struct dps_slice *rest)
{
    struct dps_slice line = dps_slice_cut(rest, '\n');
    return dps_slice_take(line, line.len - (dps_slice_last(line) == '\r'));
}

static const char *skip_colors(const char *at)
{
    while (at[0] == '\x1b' && at[1] == '[') {
        at += 2 + strspn(at + 2, "0123456789;");
        at += dps_is_letter(*at);
    }
    return at;
}

/* Empty if the line has none. */
static struct dps_slice find_cookie(struct dps_slice line)
{
    for (const char *at; (at = dps_slice_find(line, "cookie"));) {
        at += strlen("cookie");
        line = dps_slice_span(at, dps_slice_end(line));
        at = dps_is_one_of(*at, " =") ? skip_colors(at + 1) : "";
        if (!strncmp(at, "0x", 2))
            return (struct dps_slice){ at, 2 + strspn(at + 2, "0123456789abcdefABCDEF") };
    }
    return DPS_SLICE("");
}

static void look_up(struct dps_trace *trace, const struct dps_ovn *ovn, struct dps_slice cookie,
                    struct dps_buf *records)
{
    uint64_t number;
    records->len = 0;
    if (!dps_read_u64(cookie, &number) || !number)
        return;
    dps_ovn_describe(ovn, number, records);
    size_t n_seen = trace->cookies.keys.n;
    uint32_t id = dps_intern(&trace->cookies, DPS_BYTES_OF(number));
    records->failed |= id == DPS_NO_ID;
    trace->n_unknown += id == n_seen && !records->len;
}

/* An empty line, or one that starts with a table's number. */
static bool ends_block(struct dps_slice line)
{
    line = dps_slice_trim(line);
    size_t n_digits = line.len ? strspn(line.at, "0123456789") : 0;
    return !line.len || (n_digits && dps_slice_first(dps_slice_skip(line, n_digits)) == '.');
}

static void flush(struct dps_buf *records, size_t indent, struct dps_buf *out)
{
    for (struct dps_slice rest = dps_buf_slice(records); rest.len;) {
        dps_buf_repeat(out, " ", (int)(indent - indent % INDENT_STEP));
        dps_buf_put_slice(out, dps_slice_cut(&rest, '\n'));
        dps_buf_putc(out, '\n');
    }
    out->failed |= records->failed;
    records->len = 0;
}

int dps_write_detrace(struct dps_trace *trace, const struct dps_ovn *ovn, struct dps_output *out,
                      struct dps_error *err)
{
    struct dps_buf records = { 0 };
    size_t indent = 0;
    bool to_terminal = isatty(out->fd);
    int rc = 0;
    for (struct dps_slice rest = trace->text; !rc && rest.len; rc = dps_output_drain(out, err)) {
        struct dps_slice line = next_line(&rest), cookie = find_cookie(line);
        if (cookie.len || ends_block(line))
            flush(&records, indent, &out->buf);
        (to_terminal ? dps_text_put_slice : dps_buf_put_slice)(&out->buf, line);
        dps_buf_putc(&out->buf, '\n');
        if (cookie.len) {
            look_up(trace, ovn, cookie, &records);
            indent = line.len - dps_slice_trim_left(line).len;
        }
    }
    flush(&records, indent, &out->buf);
    dps_buf_free(&records);
    return rc;
}

static void put_records(struct dps_buf *out, const struct dps_buf *records)
{
    dps_json_open(out, "records", '[');
    for (struct dps_slice rest = dps_buf_slice(records); rest.len;) {
        struct dps_slice line = dps_slice_cut(&rest, '\n');
        dps_slice_cut(&line, '*');
        dps_json_slice(out, NULL, dps_slice_trim(line));
    }
    dps_json_close(out, ']');
    out->failed |= records->failed;
}

int dps_write_detrace_json(struct dps_trace *trace, const struct dps_ovn *ovn,
                           struct dps_output *out, struct dps_error *err)
{
    struct dps_buf records = { 0 }, *buf = &out->buf;
    struct dps_slice rest = trace->text;
    int rc = 0;
    dps_json_open(buf, NULL, '[');
    for (size_t number = 1; !rc && rest.len; number++) {
        struct dps_slice cookie = find_cookie(next_line(&rest));
        if (!cookie.len)
            continue;
        look_up(trace, ovn, cookie, &records);
        dps_json_next_line(buf);
        rc = dps_output_drain(out, err);
        dps_json_open(buf, NULL, '{');
        dps_json_u64(buf, "line", number);
        dps_json_slice(buf, "cookie", cookie);
        put_records(buf, &records);
        dps_json_close(buf, '}');
    }
    dps_buf_puts(buf, "]\n");
    dps_buf_free(&records);
    return rc;
}
