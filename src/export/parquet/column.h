/* One column of a Parquet file: the page that is filling, and the compressed pages of the row group
 * so far.  A lack of memory is found when a page ends. */
#pragma once

#include <endian.h>

#include "export/parquet/types.h"

#define DPS_PARQUET_MAX_WORDS 16384

/* Each row takes one call of a dps_parquet_put_*() function in each column. */
static inline void dps_parquet_put_bytes(struct dps_parquet_column *column, const void *bytes,
                                         size_t len)
{
    if (column->field.optional)
        dps_buf_putc(&column->defined, 1);
    dps_buf_add(&column->values, bytes, len);
}

static inline void dps_parquet_put_null(struct dps_parquet_column *column)
{
    dps_buf_putc(&column->defined, 0);
    column->n_nulls++;
}

static inline void dps_parquet_put_int(struct dps_parquet_column *column, int64_t value)
{
    uint64_t bits = htole64((uint64_t)value);
    dps_parquet_put_bytes(column, &bits, sizeof bits);
}

static inline void dps_parquet_put_double(struct dps_parquet_column *column, double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    dps_parquet_put_int(column, bits);
}

static inline void dps_parquet_put_decimal(struct dps_parquet_column *column, uint64_t bits,
                                           bool is_signed)
{
    uint8_t sign = is_signed && (int64_t)bits < 0 ? 0xff : 0;
    /* In two steps: to load what two stores have just made would stall. */
    dps_parquet_put_bytes(column, &sign, sizeof sign);
    bits = htobe64(bits);
    dps_buf_add(&column->values, &bits, sizeof bits);
}

/* In texts and words, bytes that are not UTF-8 become U+FFFD. */
void dps_parquet_put_text(struct dps_parquet_column *column, const char *text);

/* Enters 'text' in the dictionary.  Returns its index, which is valid until the page ends. */
uint32_t dps_parquet_word(struct dps_parquet_column *column, const char *text);

static inline void dps_parquet_put_word(struct dps_parquet_column *column, uint32_t word)
{
    dps_parquet_put_bytes(column, &word, sizeof word);
}

/* Repeats the last 'n_items' until they are there 'times' times.  The column must be of integers or
 * of words, and have no nulls. */
void dps_parquet_repeat(struct dps_parquet_column *column, size_t n_items, size_t times);

/* Gives the maps of 'n_rows' rows the same 'n' keys.  The next column takes a word for each. */
void dps_parquet_put_keys(struct dps_parquet_column *keys, const uint32_t *words, size_t n,
                          size_t n_rows);

/* The rest is for the writer.  'scratch' is any buffer. */
static inline bool dps_parquet_dictionary_is_full(const struct dps_parquet_column *column)
{
    return column->words.keys.n > DPS_PARQUET_MAX_WORDS;
}

int dps_parquet_end_page(struct dps_parquet_column *column, size_t n_rows, struct dps_buf *scratch);

/* Appends the pages to 'out', which is to be at 'offset' in the file, and their description to
 * 'footer'.  That leaves the column empty.  Adds their size before compression to '*plain_bytes'.
 */
int dps_parquet_end_chunk(struct dps_parquet_column *column, struct dps_buf *scratch,
                          struct dps_buf *out, uint64_t offset, struct dps_buf *footer,
                          uint64_t *plain_bytes);

void dps_parquet_column_free(struct dps_parquet_column *column);
