#include "ovs/db/store.h"

#include <assert.h>

bool dps_ovsdb_store_init(struct dps_ovsdb_store *store,
                          const struct dps_ovsdb_selection *selections)
{
    *store = (struct dps_ovsdb_store){ 0 };
    for (; selections->table; selections++) {
        struct dps_ovsdb_table table = {
            selections->table, { DPS_SLICE("_uuid") }, 1, .rows.keys.borrows = true
        };
        for (struct dps_slice rest = dps_slice_of(selections->columns); rest.len;) {
            assert(table.n_columns < DPS_MAX_OVSDB_COLUMNS);
            table.columns[table.n_columns++] = dps_slice_cut(&rest, ' ');
        }
        if (!dps_array_push(&store->tables, table))
            return false;
    }
    return true;
}

void dps_ovsdb_store_free(struct dps_ovsdb_store *store)
{
    DPS_EACH (table, &store->tables)
        dps_map_free(&table->rows);
    dps_array_free(&store->tables);
    dps_arena_free(&store->arena);
}

struct dps_ovsdb_table *dps_ovsdb_store_table(const struct dps_ovsdb_store *store,
                                              struct dps_slice name)
{
    DPS_EACH (table, &store->tables) {
        if (dps_slice_is(name, table->name))
            return table;
    }
    return NULL;
}

bool dps_ovsdb_advance(struct dps_ovsdb_cursor *cursor)
{
    cursor->current = NULL;
    while (!cursor->current && cursor->table && cursor->position < cursor->table->rows.n)
        cursor->current = cursor->table->rows.at[cursor->position++];
    return cursor->current;
}

const struct dps_atom *dps_ovsdb_cell(const struct dps_ovsdb_row *row, struct dps_slice column)
{
    int index = row ? dps_ovsdb_column(row->table, column) : -1;
    const struct dps_atom *datum = index < 0 ? NULL : row->cells[index];
    return datum && datum->type ? datum : NULL;
}
