/* Packs one row from the JSON tokens of its columns, in the notation of RFC 7047, section 5.1. */
#pragma once

#include "ovs/db/store.h"

/* All zeros is ready for dps_row_builder_start(). */
struct dps_row_builder {
    const struct dps_ovsdb_table *table;
    struct dps_buf atoms;
    size_t starts[DPS_MAX_OVSDB_COLUMNS]; /* In 'atoms', for the columns that are in 'seen'. */
    uint32_t seen;

    /* Of the column being read. */
    bool is_kept, is_map, expects_tag;
};

static inline void dps_row_builder_start(struct dps_row_builder *builder,
                                         const struct dps_ovsdb_table *table)
{
    builder->table = table;
    builder->atoms.len = builder->seen = 0;
    builder->is_kept = false;
}

/* 'index' is that of dps_ovsdb_column(). */
static inline void dps_row_builder_column(struct dps_row_builder *builder, int index)
{
    builder->is_kept = index >= 0;
    if (index < 0)
        return;
    if (builder->seen)
        dps_buf_putc(&builder->atoms, DPS_ATOM_END);
    builder->starts[index] = builder->atoms.len;
    builder->seen |= 1U << index;
    builder->is_map = builder->expects_tag = false;
}

/* An array begins, within 'depth' others of the column.  It starts with a tag if it is the
 * outermost, or a UUID as in ["set", [["uuid", U]]] and ["map", [[KEY, ["uuid", U]]]]. */
static inline void dps_row_builder_array(struct dps_row_builder *builder, size_t depth)
{
    builder->expects_tag = !depth || depth == (builder->is_map ? 3 : 2);
}

/* 'text' has no NUL. */
static inline void dps_row_builder_atom(struct dps_row_builder *builder, enum dps_atom_type type,
                                        struct dps_slice text)
{
    if (builder->expects_tag) {
        builder->expects_tag = false;
        builder->is_map |= dps_slice_is(text, "map");
    } else if (dps_buf_reserve(&builder->atoms, text.len + 2)) {
        char *at = builder->atoms.data + builder->atoms.len;
        *at = (char)type;
        *(char *)mempcpy(at + 1, text.at, text.len) = '\0';
        builder->atoms.len += text.len + 2;
    }
}

/* A row with the first 'n_cells' of the table's columns.  NULL if memory ran out. */
static inline struct dps_ovsdb_row *dps_row_builder_finish(struct dps_row_builder *builder,
                                                           size_t n_cells, struct dps_arena *arena)
{
    dps_buf_putc(&builder->atoms, DPS_ATOM_END);
    struct dps_ovsdb_row *row =
        dps_arena_alloc(arena, sizeof *row + n_cells * sizeof(void *) + builder->atoms.len);
    if (!row || builder->atoms.failed)
        return NULL;
    const char *atoms = memcpy(&row->cells[n_cells], builder->atoms.data, builder->atoms.len);
    row->table = builder->table;
    for (size_t i = 0; i < n_cells; i++)
        row->cells[i] = builder->seen >> i & 1 ? (const void *)(atoms + builder->starts[i]) : NULL;
    return row;
}
