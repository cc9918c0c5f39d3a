/* The rows of an OVSDB database in memory, with only the tables and columns that are in use. */
#pragma once

#include "base/map.h"
#include "ovs/db/datum.h"

#define DPS_MAX_OVSDB_COLUMNS 24

/* A table to keep, and its columns, separated by blanks.  A database may lack any of them. */
struct dps_ovsdb_selection {
    const char *table, *columns;
};

struct dps_ovsdb_row {
    const struct dps_ovsdb_table *table;
    const struct dps_atom *cells[]; /* By column.  NULL where the database has said nothing. */
};

struct dps_ovsdb_table {
    const char *name;
    struct dps_slice columns[DPS_MAX_OVSDB_COLUMNS]; /* The first is "_uuid". */
    size_t n_columns;
    DPS_MAP(struct dps_ovsdb_row *) rows; /* By UUID.  A row that was deleted leaves NULL. */

    /* What the schema says.  The masks have a bit for each column. */
    bool exists;
    uint32_t present, holds_many, is_map;
};

/* All zeros is a store without tables. */
struct dps_ovsdb_store {
    DPS_ARRAY(struct dps_ovsdb_table) tables;
    struct dps_arena arena; /* Has the rows and their atoms. */
};

/* 'selections' ends with zeros, and must outlive the store.  False if memory ran out. */
bool dps_ovsdb_store_init(struct dps_ovsdb_store *store,
                          const struct dps_ovsdb_selection *selections);
void dps_ovsdb_store_free(struct dps_ovsdb_store *store);

/* NULL if that table is not kept. */
struct dps_ovsdb_table *dps_ovsdb_store_table(const struct dps_ovsdb_store *store,
                                              struct dps_slice name);

/* The index of a column, or -1 if it is not kept. */
static inline int dps_ovsdb_column(const struct dps_ovsdb_table *table, struct dps_slice name)
{
    for (size_t i = 0; i < table->n_columns; i++) {
        if (dps_slice_equal(table->columns[i], name))
            return (int)i;
    }
    return -1;
}

/* Set 'table', which may be NULL, and leave the rest zero. */
struct dps_ovsdb_cursor {
    const struct dps_ovsdb_table *table;
    size_t position;
    const struct dps_ovsdb_row *current;
};

/* Moves to the next row.  False at the end. */
bool dps_ovsdb_advance(struct dps_ovsdb_cursor *cursor);

/* NULL if 'row' is NULL, or if the column is empty or not kept. */
const struct dps_atom *dps_ovsdb_cell(const struct dps_ovsdb_row *row, struct dps_slice column);

static inline const struct dps_atom *dps_ovsdb_get(const struct dps_ovsdb_row *row,
                                                   const char *column)
{
    return dps_ovsdb_cell(row, dps_slice_of(column));
}

static inline const char *dps_ovsdb_uuid(const struct dps_ovsdb_row *row)
{
    return dps_datum_text(row->cells[0]);
}

/* Short for the functions of datum.h on a column. */
static inline const char *dps_ovsdb_text(const struct dps_ovsdb_row *row, const char *column)
{
    return dps_datum_text(dps_ovsdb_get(row, column));
}

static inline long long dps_ovsdb_integer(const struct dps_ovsdb_row *row, const char *column)
{
    return dps_datum_integer(dps_ovsdb_get(row, column));
}

static inline const char *dps_ovsdb_lookup(const struct dps_ovsdb_row *row, const char *column,
                                           const char *key)
{
    return dps_datum_lookup(dps_ovsdb_get(row, column), key);
}
