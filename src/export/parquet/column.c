#include "export/parquet/column.h"

#include <zstd.h>

#include "base/wire.h"
#include "export/export.h"
#include "export/parquet/metadata.h"

#define ZSTD_LEVEL 1

/* Up to this many bytes, a call of memcpy() costs more than the copying. */
#define SHORT_BYTES 32

/* Appends room for a length, and returns where what it measures starts. */
static size_t open_length(struct dps_buf *buf)
{
    dps_buf_add(buf, &(uint32_t){ 0 }, sizeof(uint32_t));
    return buf->len;
}

static void close_length(struct dps_buf *buf, size_t start)
{
    uint32_t len = htole32((uint32_t)(buf->len - start));
    if (!buf->failed)
        memcpy(buf->data + start - sizeof len, &len, sizeof len);
}

static void put_plain_text(struct dps_buf *buf, const char *text)
{
    size_t start = open_length(buf), len = 0;
    if (!dps_buf_reserve(buf, SHORT_BYTES))
        return;
    for (char *to = buf->data + start; len < SHORT_BYTES && (signed char)text[len] > 0; len++)
        to[len] = text[len];
    buf->len += len;
    if (text[len])
        dps_export_put_utf8(buf, text + len);
    close_length(buf, start);
}

void dps_parquet_put_text(struct dps_parquet_column *column, const char *text)
{
    put_plain_text(&column->values, text);
}

uint32_t dps_parquet_word(struct dps_parquet_column *column, const char *text)
{
    if (column->is_plain) {
        uint32_t offset = (uint32_t)column->plain_words.len;
        put_plain_text(&column->plain_words, text);
        column->values.failed |= column->plain_words.failed;
        return offset;
    }
    size_t n_known = column->words.keys.n, size = strlen(text) + 1;
    uint32_t word = dps_intern(&column->words, (struct dps_slice){ text, size });
    column->values.failed |= word == DPS_NO_ID;
    if (word == n_known)
        column->word_bytes += size + 2 * sizeof(struct dps_slice);
    return word;
}

/* Appends the bytes from 'start' on, until they are there 'times' times. */
static void repeat_tail(struct dps_buf *buf, size_t start, size_t times)
{
    size_t total = (buf->len - start) * times;
    if (times < 2 || !dps_buf_reserve(buf, total))
        return;
    while (buf->len - start < total) {
        size_t have = buf->len - start, more = DPS_MIN(have, total - have);
        memcpy(buf->data + buf->len, buf->data + start, more);
        buf->len += more;
    }
}

void dps_parquet_repeat(struct dps_parquet_column *column, size_t n_items, size_t times)
{
    size_t size = dps_parquet_has_dictionary(&column->field) ? sizeof(uint32_t) : sizeof(uint64_t);
    if (!column->values.failed)
        repeat_tail(&column->values, column->values.len - n_items * size, times);
}

void dps_parquet_put_keys(struct dps_parquet_column *keys, const uint32_t *words, size_t n,
                          size_t n_rows)
{
    dps_buf_add(&keys->values, words, n * sizeof *words);
    dps_parquet_repeat(keys, n, n_rows);

    /* An empty map takes one entry, which is not defined. */
    size_t start = keys->defined.len;
    for (size_t i = 0; i < DPS_MAX(n, 1); i++) {
        dps_buf_putc(&keys->defined, n > 0);
        dps_buf_putc(&keys->continues, i > 0);
    }
    if (!keys->defined.failed && !keys->continues.failed) {
        repeat_tail(&keys->defined, start, n_rows);
        repeat_tail(&keys->continues, start, n_rows);
    }
    keys->n_nulls += n ? 0 : n_rows;
    keys[1].n_nulls = keys->n_nulls;
}

/* Levels and words may be any mix of runs and of packed groups of eight.  Ours are one or the other
 * for a whole page, since zstd finds what repeats, also where that is no run. */
static bool is_one_run(const struct dps_buf *items, size_t item_size)
{
    return !memcmp(items->data, items->data + item_size, items->len - item_size);
}

static void put_levels(struct dps_buf *out, struct dps_buf *levels)
{
    size_t start = open_length(out), n = levels->len;
    if (is_one_run(levels, 1)) {
        dps_put_varint(out, n << 1);
        dps_buf_putc(out, levels->data[0]);
    } else {
        dps_put_varint(out, (n + 7) / 8 << 1 | 1);
        dps_buf_add(levels, &(uint64_t){ 0 }, sizeof(uint64_t)); /* Fills the last group. */
        levels->len = n;
        out->failed |= levels->failed;
        for (size_t at = 0; at < n && !out->failed; at += 8) {
            uint64_t eight;
            memcpy(&eight, levels->data + at, sizeof eight);
            /* This gathers the low bit of each byte in the top one. */
            dps_buf_putc(out, (int)(le64toh(eight) * 0x0102040810204080 >> 56));
        }
    }
    close_length(out, start);
}

/* In whole bytes, or zstd would not see the same words again in the next frame. */
static void put_words(struct dps_buf *out, const struct dps_parquet_column *column)
{
    size_t width = 1, n = column->values.len / sizeof(uint32_t);
    while (column->words.keys.n > (size_t)1 << 8 * width)
        width++;
    dps_buf_putc(out, 8 * (int)width);
    if (!n)
        return;
    bool is_run = is_one_run(&column->values, sizeof(uint32_t));
    size_t n_groups = (n + 7) / 8, n_written = is_run ? 1 : 8 * n_groups;
    dps_put_varint(out, is_run ? n << 1 : n_groups << 1 | 1);
    if (!dps_buf_reserve(out, n_written * width + sizeof(uint32_t)))
        return;
    char *at = out->data + out->len;
    for (size_t i = 0; i < n_written; i++, at += width) {
        uint32_t word = 0;
        if (i < n)
            memcpy(&word, column->values.data + i * sizeof word, sizeof word);
        word = htole32(word);
        memcpy(at, &word, sizeof word);
    }
    out->len += n_written * width;
}

static void put_plain_words(struct dps_buf *out, const struct dps_parquet_column *column)
{
    for (size_t at = 0; at < column->values.len; at += sizeof(uint32_t)) {
        uint32_t offset, len;
        memcpy(&offset, column->values.data + at, sizeof offset);
        memcpy(&len, column->plain_words.data + offset, sizeof len);
        const char *word = column->plain_words.data + offset;
        size_t size = sizeof len + le32toh(len);
        if (size <= SHORT_BYTES && offset + SHORT_BYTES <= column->plain_words.len &&
            dps_buf_reserve(out, SHORT_BYTES)) {
            memcpy(out->data + out->len, word, SHORT_BYTES);
            out->len += size;
        } else {
            dps_buf_add(out, word, size);
        }
    }
}

/* Compresses 'plain' into the room behind it, since the header that goes first has that size. */
static int put_page(struct dps_buf *out, struct dps_parquet_column *column, unsigned type,
                    size_t n_entries, struct dps_buf *plain)
{
    size_t room = ZSTD_compressBound(plain->len);
    if (room > INT32_MAX)
        return -EFBIG;
    if (plain->failed || !dps_buf_reserve(plain, room))
        return -ENOMEM;
    char *packed = plain->data + plain->len;
    size_t packed_len = ZSTD_compress(packed, room, plain->data, plain->len, ZSTD_LEVEL);
    if (ZSTD_isError(packed_len))
        return -ENOMEM;
    size_t start = out->len;
    dps_parquet_describe_page(out, column, type, n_entries, plain->len, packed_len);
    column->plain_bytes += out->len - start + plain->len;
    dps_buf_add(out, packed, packed_len);
    return out->failed ? -ENOMEM : 0;
}

static void widen_range(struct dps_parquet_column *column)
{
    if (!column->n_entries) {
        column->min = INT64_MAX;
        column->max = INT64_MIN;
    }
    if (!column->values.len)
        return;
    size_t len =
        is_one_run(&column->values, sizeof(uint64_t)) ? sizeof(uint64_t) : column->values.len;
    for (size_t at = 0; at < len; at += sizeof(uint64_t)) {
        uint64_t bits;
        memcpy(&bits, column->values.data + at, sizeof bits);
        column->min = DPS_MIN(column->min, (int64_t)le64toh(bits));
        column->max = DPS_MAX(column->max, (int64_t)le64toh(bits));
    }
}

int dps_parquet_end_page(struct dps_parquet_column *column, size_t n_rows, struct dps_buf *scratch)
{
    if (column->values.failed || column->defined.failed || column->continues.failed)
        return -ENOMEM;
    if (column->field.type == DPS_PARQUET_INT64)
        widen_range(column);
    /* A map's levels are kept with its keys, whose page has just ended, and go with its values. */
    struct dps_parquet_column *levels = column - (column->field.type == DPS_PARQUET_VALUES);
    dps_buf_clear(scratch);
    if (levels->continues.len)
        put_levels(scratch, &levels->continues);
    if (levels->defined.len)
        put_levels(scratch, &levels->defined);
    if (column->is_plain)
        put_plain_words(scratch, column);
    else if (dps_parquet_has_dictionary(&column->field))
        put_words(scratch, column);
    else
        dps_buf_append(scratch, &column->values);

    size_t n_entries = levels->defined.len ?: n_rows;
    column->n_entries += n_entries;
    column->values.len = column->plain_words.len = 0;
    if (column->field.type != DPS_PARQUET_KEYS)
        levels->defined.len = levels->continues.len = 0;
    int rc = put_page(&column->pages, column, DPS_PARQUET_DATA_PAGE, n_entries, scratch);
    column->is_plain = dps_parquet_dictionary_is_full(column);
    return rc;
}

static int put_dictionary(struct dps_parquet_column *column, struct dps_buf *scratch,
                          struct dps_buf *out)
{
    dps_buf_clear(scratch);
    DPS_EACH (word, &column->words.keys)
        put_plain_text(scratch, word->at);
    return put_page(out, column, DPS_PARQUET_DICTIONARY_PAGE, column->words.keys.n, scratch);
}

int dps_parquet_end_chunk(struct dps_parquet_column *column, struct dps_buf *scratch,
                          struct dps_buf *out, uint64_t offset, struct dps_buf *footer,
                          uint64_t *plain_bytes)
{
    size_t start = out->len;
    int rc = dps_parquet_has_dictionary(&column->field) ? put_dictionary(column, scratch, out) : 0;
    if (rc)
        return rc;
    dps_parquet_describe_chunk(column, offset, out->len - start, footer);
    dps_buf_append(out, &column->pages);
    *plain_bytes += column->plain_bytes;

    dps_intern_free(&column->words);
    column->is_plain = false;
    column->pages.len = column->word_bytes = 0;
    column->n_entries = column->n_nulls = column->plain_bytes = 0;
    return 0;
}

void dps_parquet_column_free(struct dps_parquet_column *column)
{
    dps_buf_free(&column->values);
    dps_buf_free(&column->defined);
    dps_buf_free(&column->continues);
    dps_intern_free(&column->words);
    dps_buf_free(&column->plain_words);
    dps_buf_free(&column->pages);
}
