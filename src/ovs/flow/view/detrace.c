#include "ovs/flow/view/detrace.h"

#include <unistd.h>

#include "ovs/flow/parse/number.h"
#include "ovs/flow/view/json_totals.h"
#include "render/json.h"
#include "render/text.h"

#define INDENT_STEP 4

static const char *skip_colors(const char *at)
{
    while (at[0] == '\x1b' && at[1] == '[') {
        at += 2 + strspn(at + 2, "0123456789;");
        at += dps_is_letter(*at);
    }
    return at;
}

/* Returns the cookie that a line names, or an empty slice. */
static struct dps_slice find_cookie(struct dps_slice line)
{
    while (dps_slice_eat_through(&line, "cookie")) {
        const char *at = line.at;
        /* A mail may have wrapped the line just here. */
        at = dps_is_one_of(*at, " =\n") ? skip_colors(at + 1 + strspn(at + 1, " \n>")) : "";
        if (!strncmp(at, "0x", 2))
            return (struct dps_slice){ at, 2 + strspn(at + 2, "0123456789abcdefABCDEF") };
    }
    return DPS_SLICE("");
}

/* Returns what follows the table's "N." at the start of a line, or NULL if there is none. */
static const char *skip_table(struct dps_slice line)
{
    line = dps_slice_trim(line);
    size_t n_digits = line.len ? strspn(line.at, "0123456789") : 0;
    line = dps_slice_skip(line, n_digits);
    return n_digits && dps_slice_eat(&line, ".") ? line.at : NULL;
}

/* Returns the interface of an output action, or of an in_port that starts a match, or NULL. */
static const struct dps_interface *find_interface(const struct dps_detrace *trace,
                                                  struct dps_slice line)
{
    const char *match = skip_table(line);
    line = dps_slice_trim(match ? dps_slice_from(line, match) : line);
    uint64_t port;
    if (!dps_slice_eat(&line, match ? "in_port=" : "output:") ||
        !dps_read_u64(dps_slice_cut(&line, ','), &port))
        return NULL;
    return dps_interfaces_find(trace->interfaces, port);
}

static void add_cookie(struct dps_detrace *trace, const struct dps_ovn *ovn,
                       struct dps_slice cookie, struct dps_buf *records)
{
    uint64_t number;
    if (!dps_read_u64(cookie, &number) || !number)
        return;
    size_t len = records->len;
    dps_ovn_quote(ovn, number, records);
    if (dps_is_first_sight(&trace->cookies, DPS_BYTES_OF(number), &records->failed))
        trace->n_unknown += records->len == len;
}

/* Records are lines that each end with a NUL. */
static void add_interface(const struct dps_interface *interface, struct dps_buf *records)
{
    if (!interface)
        return;
    dps_buf_printf(records, "  * OVS Interface: %s (%s)", interface->name,
                   interface->logical_port ?: "None");
    dps_buf_putc(records, '\0');
}

static void flush(struct dps_buf *records, size_t indent, struct dps_buf *out)
{
    for (struct dps_slice rest = dps_buf_slice(records); rest.len && !records->failed;) {
        dps_buf_repeat(out, " ", (int)(indent - indent % INDENT_STEP));
        dps_text_put_slice(out, dps_slice_cut(&rest, '\0'));
        dps_buf_putc(out, '\n');
    }
    records->len = 0;
}

int dps_write_detrace(struct dps_detrace *trace, const struct dps_ovn *ovn, struct dps_output *out,
                      struct dps_error *err)
{
    struct dps_buf records = { 0 };
    size_t indent = 0;
    bool to_terminal = isatty(out->fd);
    int rc = 0;
    for (struct dps_slice rest = trace->text; !rc && rest.len; rc = dps_output_drain(out, err)) {
        struct dps_slice line = dps_slice_cut(&rest, '\n'), cookie = find_cookie(line);
        if (cookie.len || !dps_slice_trim(line).len || skip_table(line))
            flush(&records, indent, &out->buf);
        (to_terminal ? dps_text_put_slice : dps_buf_put_slice)(&out->buf, line);
        dps_buf_putc(&out->buf, '\n');
        if (cookie.len || skip_table(line))
            indent = line.len - dps_slice_trim_left(line).len;
        add_cookie(trace, ovn, cookie, &records);
        add_interface(find_interface(trace, line), &records);
    }
    flush(&records, indent, &out->buf);
    dps_scratch_free(&records, &out->buf);
    return rc;
}

static void put_records(struct dps_buf *out, const struct dps_buf *records)
{
    dps_json_open(out, "records", '[');
    for (struct dps_slice rest = dps_buf_slice(records); rest.len;) {
        struct dps_slice line = dps_slice_cut(&rest, '\0');
        dps_slice_cut(&line, '*');
        dps_json_slice(out, NULL, dps_slice_trim(line));
    }
    dps_json_close(out, ']');
}

int dps_write_detrace_json(struct dps_detrace *trace, const struct dps_ovn *ovn,
                           struct dps_output *out, struct dps_error *err)
{
    struct dps_buf records = { 0 }, *buf = &out->buf;
    struct dps_slice rest = trace->text;
    int rc = 0;
    dps_json_open(buf, NULL, '[');
    for (size_t number = 1; !rc && rest.len; number++) {
        struct dps_slice line = dps_slice_cut(&rest, '\n'), cookie = find_cookie(line);
        records.len = 0;
        add_cookie(trace, ovn, cookie, &records);
        add_interface(find_interface(trace, line), &records);
        if (!cookie.len && !records.len)
            continue;
        rc = dps_json_open_entry(out, NULL, err);
        dps_json_u64(buf, "line", number);
        if (cookie.len)
            dps_json_slice(buf, "cookie", cookie);
        else
            dps_json_null(buf, "cookie");
        put_records(buf, &records);
        dps_json_close(buf, '}');
    }
    dps_buf_puts(buf, "]\n");
    dps_scratch_free(&records, buf);
    return rc;
}
