/* What a Parquet file says about a column, in page headers and in its footer. */
#pragma once

#include "export/parquet/types.h"

enum {
    DPS_PARQUET_DATA_PAGE = 0,
    DPS_PARQUET_DICTIONARY_PAGE = 2
};

static inline bool dps_parquet_has_dictionary(const struct dps_parquet_field *field)
{
    return field->type >= DPS_PARQUET_WORD;
}

void dps_parquet_describe_page(struct dps_buf *out, const struct dps_parquet_column *column,
                               unsigned type, size_t n_entries, size_t plain_len,
                               size_t packed_len);

/* The column's pages follow its dictionary, which is at 'offset' in the file. */
void dps_parquet_describe_chunk(const struct dps_parquet_column *column, uint64_t offset,
                                size_t dictionary_len, struct dps_buf *footer);

/* Appends the column's elements of the schema: three for KEYS, and otherwise one. */
void dps_parquet_describe(const struct dps_parquet_field *field, struct dps_buf *footer);
