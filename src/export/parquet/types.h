/* The columns of a Parquet file, as column.h fills them and metadata.h describes them. */
#pragma once

#include "base/intern.h"

enum dps_parquet_type {
    DPS_PARQUET_INT64,
    DPS_PARQUET_DOUBLE,
    DPS_PARQUET_DECIMAL, /* Of 20 digits, which hold any 64-bit integer, signed or not. */
    DPS_PARQUET_TEXT,
    DPS_PARQUET_WORD, /* Text that is likely to repeat, and goes into a dictionary. */

    /* The two columns of a map from word to word, which go in this order and under one name. */
    DPS_PARQUET_KEYS,
    DPS_PARQUET_VALUES,
};

struct dps_parquet_field {
    const char *name; /* UTF-8. */
    enum dps_parquet_type type;
    bool optional; /* Only for numbers.  A text or a map can be empty instead. */
};

/* All zeros, but for the field, is an empty column. */
struct dps_parquet_column {
    struct dps_parquet_field field;

    struct dps_buf values;             /* As PLAIN has them; words as uint32_t. */
    struct dps_buf defined, continues; /* Definition and repetition levels, a byte each. */

    struct dps_intern words;
    size_t word_bytes;

    /* Once the dictionary is too large to pay, the row group's other pages have PLAIN encoding.
     * A word's index is then its offset in 'plain_words'. */
    bool is_plain;
    struct dps_buf plain_words;

    struct dps_buf pages;
    uint64_t n_entries, n_nulls, plain_bytes;
    int64_t min, max;
};

#define DPS_PARQUET_DECIMAL_BYTES 9
