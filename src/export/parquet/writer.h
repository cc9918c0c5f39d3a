/* A streaming Parquet writer.  It holds one row group, compressed, and the footer. */
#pragma once

#include "export/parquet/column.h"
#include "render/output.h"

#define DPS_PARQUET_MAX_COLUMNS 8

/* All zeros may be freed. */
struct dps_parquet {
    struct dps_parquet_column columns[DPS_PARQUET_MAX_COLUMNS];
    size_t n_columns;
    uint64_t n_pages; /* When it changes, the indices of words are no longer valid. */

    struct dps_output *out;
    uint64_t offset;
    uint64_t n_page_rows, n_group_rows, n_rows, n_groups;
    struct dps_buf groups; /* Their descriptions, for the footer. */
    struct dps_buf scratch;
};

/* The output and the fields' names are borrowed. */
void dps_parquet_start(struct dps_parquet *writer, const struct dps_parquet_field *fields,
                       size_t n_fields, struct dps_output *out);

/* Call it after putting a few rows into the columns. */
int dps_parquet_end_rows(struct dps_parquet *writer, size_t n_rows, struct dps_error *err);

/* Writes the rest.  The caller then commits the output. */
int dps_parquet_finish(struct dps_parquet *writer, struct dps_error *err);

void dps_parquet_free(struct dps_parquet *writer);
