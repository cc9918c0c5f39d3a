/* The files of one KernMLOps collection.  They are written in a hidden directory, and get their
 * places when all are whole.  The id is random, so none of them replaces anything. */
#pragma once

#include "export/export.h"
#include "export/parquet/writer.h"

#define DPS_MAX_TABLE_NAME 100

struct dps_table_name {
    char text[DPS_MAX_TABLE_NAME + 1];
};

/* A table, or a minute of one. */
struct dps_collection_part {
    struct dps_table_name table;
    int64_t minute; /* DPS_LAST_PART for the last or only one. */
    bool is_dropped;
};

#define DPS_LAST_PART (-1)

/* Start from zeros, and set 'directory' and 'layout'. */
struct dps_collection {
    const char *directory;
    enum dps_export_layout layout;

    char id[37];
    char *staging;
    DPS_ARRAY(struct dps_collection_part) parts;
    dps_names made; /* The directories and files to take back after a failure. */
};

/* A part that is being written.  All zeros is none. */
struct dps_part_file {
    size_t index; /* In the collection's parts, also after it is closed. */
    char *path;   /* NULL unless it is open. */
    struct dps_output out;
    struct dps_parquet writer;
};

/* Only letters, digits and 'keep' are left of 'text'; each run of others becomes one '_'. */
struct dps_table_name dps_safe_name(const char *text, const char *keep);

/* Adds a part, as the last of 'table'.  The file must not move while it is open. */
int dps_part_open(struct dps_part_file *file, struct dps_collection *collection,
                  struct dps_table_name table, const struct dps_parquet_field *fields,
                  size_t n_fields, struct dps_error *err);

/* These do nothing to a file that is not open. */
int dps_part_finish(struct dps_part_file *file, struct dps_error *err);
void dps_part_discard(struct dps_part_file *file);

/* Gives each part that was not dropped its place. */
int dps_collection_publish(struct dps_collection *collection, const char *benchmark,
                           struct dps_error *err);

/* Removes all that was made, unless it was published. */
void dps_collection_close(struct dps_collection *collection);
