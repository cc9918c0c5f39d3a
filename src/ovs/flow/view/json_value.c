#include "ovs/flow/view/json_value.h"

#include "ovs/flow/parse/pair.h"
#include "render/json.h"

#define INDENT 4
#define STRIDE 32

static void break_line(struct dps_pretty *pretty, bool comma)
{
    struct dps_buf *buf = pretty->buf;
    size_t n_blanks = INDENT * pretty->depth;
    if (!dps_buf_reserve(buf, n_blanks + 2 + STRIDE))
        return;
    char *at = buf->data + buf->len;
    *at = ',';
    at += comma;
    *at++ = '\n';
    /* Half of the output is indentation, and a memset() of a fixed length is inlined. */
    for (size_t i = 0; i < n_blanks; i += STRIDE)
        memset(at + i, ' ', STRIDE);
    buf->len = (size_t)(at - buf->data) + n_blanks;
}

void dps_pretty_next(struct dps_pretty *pretty)
{
    break_line(pretty, !pretty->first);
    pretty->first = false;
}

void dps_pretty_string(struct dps_pretty *pretty, struct dps_slice text)
{
    struct dps_buf *buf = pretty->buf;
    if (!dps_buf_reserve(buf, text.len + 2))
        return;
    /* Most strings are a short word, so check them while copying rather than in a pass before. */
    char *at = buf->data + buf->len;
    size_t n = 0;
    for (*at++ = '"'; n < text.len && text.at[n] > '"' && text.at[n] != '\\' && text.at[n] < 0x7f;
         n++)
        at[n] = text.at[n];
    buf->len += 1 + n;
    if (n < text.len)
        dps_json_escape(buf, dps_slice_skip(text, n), true);
    dps_buf_putc(buf, '"');
}

void dps_pretty_key(struct dps_pretty *pretty, struct dps_slice key)
{
    dps_pretty_next(pretty);
    dps_pretty_string(pretty, key);
    dps_buf_puts(pretty->buf, ": ");
}

void dps_pretty_open(struct dps_pretty *pretty, char bracket)
{
    dps_buf_putc(pretty->buf, bracket);
    pretty->depth++;
    pretty->first = true;
}

void dps_pretty_close(struct dps_pretty *pretty, char bracket)
{
    pretty->depth--;
    if (!pretty->first)
        break_line(pretty, false);
    dps_buf_putc(pretty->buf, bracket);
    pretty->first = false;
}

/* These return false, and write nothing, if the text is not of their type. */

static bool put_number(struct dps_buf *buf, struct dps_slice text)
{
    uint64_t small;
    struct dps_wide wide;
    if (dps_read_u64(text, &small))
        dps_buf_put_u64(buf, small);
    else if (dps_is_digit(dps_slice_first(text)) && dps_read_wide(text, &wide))
        dps_put_wide(buf, &wide);
    else
        return false;
    return true;
}

static bool put_masked(struct dps_pretty *pretty, const struct dps_value *value)
{
    struct dps_masked masked;
    if (!dps_read_typed(value->type, value->key, value->text, &masked))
        return false;
    dps_pretty_open(pretty, '{');
    dps_pretty_next(pretty);
    dps_buf_puts(pretty->buf, "\"value\": ");
    dps_put_wide(pretty->buf, &masked.value);
    dps_pretty_next(pretty);
    dps_buf_puts(pretty->buf, "\"mask\": ");
    dps_put_wide(pretty->buf, &masked.mask);
    dps_pretty_close(pretty, '}');
    return true;
}

static bool put_decimal(struct dps_buf *buf, struct dps_slice text)
{
    struct dps_slice fraction;
    if (!dps_read_decimal(text, &fraction))
        return false;
    struct dps_slice whole = dps_slice_cut(&fraction, '.');
    while (whole.len > 1 && *whole.at == '0')
        whole = dps_slice_skip(whole, 1);
    while (dps_slice_last(fraction) == '0')
        fraction.len--;
    dps_buf_put_slice(buf, whole);
    dps_buf_putc(buf, '.');
    dps_buf_put_slice(buf, fraction.len ? fraction : DPS_SLICE("0"));
    return true;
}

static bool put_ip(struct dps_buf *buf, const struct dps_value *value)
{
    struct dps_masked masked;
    if (!dps_read_ip(value->text, &masked))
        return false;
    dps_buf_putc(buf, '"');
    dps_put_ip(buf, &masked.value, masked.bits);
    if (value->type == DPS_IP || dps_slice_chr(value->text, '/')) {
        int prefix = dps_masked_prefix(&masked);
        dps_buf_putc(buf, '/');
        if (prefix >= 0)
            dps_buf_put_u64(buf, (uint64_t)prefix);
        else
            dps_put_ip(buf, &masked.mask, masked.bits);
    }
    dps_buf_putc(buf, '"');
    return true;
}

static void put_octets(struct dps_buf *buf, char before, uint64_t address)
{
    for (int shift = DPS_MAC_BITS - 8; shift >= 0; shift -= 8, before = ':') {
        dps_buf_putc(buf, before);
        dps_put_hex(buf, address >> shift & UINT8_MAX);
    }
}

static bool put_mac(struct dps_buf *buf, struct dps_slice text)
{
    struct dps_masked masked;
    if (!dps_read_mac(text, &masked))
        return false;
    put_octets(buf, '"', masked.value.limbs[0]);
    if (dps_slice_chr(text, '/'))
        put_octets(buf, '/', masked.mask.limbs[0]);
    dps_buf_putc(buf, '"');
    return true;
}

static bool put_typed(struct dps_pretty *pretty, const struct dps_value *value)
{
    struct dps_slice text = value->text;
    switch (value->type) {
    case DPS_WORD:
    case DPS_FLAGS:
        /* The zeros of a note or a name such as 007 mean something. */
        return !(text.len > 1 && text.at[0] == '0' && dps_is_digit(text.at[1])) &&
               put_number(pretty->buf, text);
    case DPS_PORT:
        return dps_slice_only(text, "0123456789") && put_number(pretty->buf, text);
    case DPS_INT:
        return put_number(pretty->buf, text) || put_masked(pretty, value);
    case DPS_MASKED:
        return put_masked(pretty, value);
    case DPS_DECIMAL:
        return put_decimal(pretty->buf, text);
    case DPS_IP:
    case DPS_ADDRESS:
        return put_ip(pretty->buf, value);
    case DPS_MAC:
        return put_mac(pretty->buf, text);
    default:
        return false;
    }
}

void dps_pretty_element(struct dps_pretty *pretty, const struct dps_value *value)
{
    dps_pretty_next(pretty);
    if (!value->name.len && !value->is_action) {
        dps_pretty_value(pretty, value);
        return;
    }
    dps_pretty_open(pretty, '{');
    dps_pretty_key(pretty, value->name);
    dps_pretty_value(pretty, value);
    dps_pretty_close(pretty, '}');
}

void dps_pretty_value(struct dps_pretty *pretty, const struct dps_value *value)
{
    if (value->type == DPS_FLAG) {
        dps_buf_puts(pretty->buf, "true");
    } else if (value->type == DPS_LIST) {
        dps_pretty_open(pretty, '[');
        for (const struct dps_value *member = value->first; member; member = member->next)
            dps_pretty_element(pretty, member);
        dps_pretty_close(pretty, ']');
    } else if (value->type == DPS_OBJECT) {
        dps_pretty_open(pretty, '{');
        for (const struct dps_value *member = value->first; member; member = member->next) {
            dps_pretty_key(pretty, member->name);
            dps_pretty_value(pretty, member);
        }
        dps_pretty_close(pretty, '}');
    } else if (!put_typed(pretty, value)) {
        dps_pretty_string(pretty, value->type == DPS_PORT ? dps_unquote(value->text) : value->text);
    }
}
