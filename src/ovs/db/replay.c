/* The diffs of a set or map are only noted until all is settled, so that a change costs no more
 * than its own size. */
#include "ovs/db/replay.h"

struct datum_diff {
    const struct dps_atom *datum;
    const struct datum_diff *earlier;
};

struct dps_ovsdb_diffs {
    const struct dps_atom **cell;
    bool is_map;
    const struct datum_diff *latest;
};

/* An element of a set, or a pair of a map, in the cell itself or in one of its diffs. */
struct diff_element {
    const struct dps_atom *key, *value;
    size_t age; /* 0 in the latest diff. */
};

typedef DPS_ARRAY(struct diff_element) diff_elements;

void dps_ovsdb_take_schema(struct dps_ovsdb_store *store, const json_t *schema)
{
    DPS_EACH (table, &store->tables) {
        const json_t *shape = json_object_get(json_object_get(schema, "tables"), table->name);
        table->exists = shape;
        table->present = table->holds_many = table->is_map = 0;
        for (size_t i = 0; i < table->n_columns; i++) {
            const json_t *column = json_object_getn(json_object_get(shape, "columns"),
                                                    table->columns[i].at, table->columns[i].len);
            const json_t *type = json_object_get(column, "type");
            const json_t *most = json_object_get(type, "max");
            table->present |= (uint32_t)(column || !i) << i;
            table->holds_many |= (uint32_t)(json_is_string(most) || json_integer_value(most) > 1)
                                 << i;
            table->is_map |= (uint32_t)(json_object_get(type, "value") != NULL) << i;
        }
    }
}

static bool note_diff(struct dps_ovsdb_replay *replay, const struct dps_atom **cell,
                      const struct dps_atom *datum, bool is_map)
{
    struct dps_ovsdb_diffs *diffs =
        dps_map_add(&replay->diffs, DPS_BYTES_OF(cell), (struct dps_ovsdb_diffs){ cell, is_map });
    struct datum_diff *diff = dps_arena_alloc(&replay->arena, sizeof *diff);
    if (!diffs || !diff)
        return false;
    *diff = (struct datum_diff){ datum, diffs->latest };
    diffs->latest = diff;
    return true;
}

static void replace(struct dps_ovsdb_replay *replay, const struct dps_atom **cell,
                    const struct dps_atom *datum)
{
    struct dps_ovsdb_diffs *diffs = dps_map_find(&replay->diffs, DPS_BYTES_OF(cell));
    if (diffs)
        diffs->latest = NULL;
    *cell = datum;
}

bool dps_ovsdb_apply(struct dps_ovsdb_replay *replay, const struct dps_ovsdb_change *change,
                     bool is_diff)
{
    struct dps_ovsdb_table *tables = replay->store->tables.at;
    struct dps_ovsdb_table *table = &tables[change->row->table - tables];
    if (!table->exists)
        return true;
    struct dps_ovsdb_row **rowp =
        dps_map_add(&table->rows, dps_slice_of(dps_ovsdb_uuid(change->row)), NULL);
    if (!rowp)
        return false;
    if (change->is_deletion || !*rowp) {
        *rowp = change->is_deletion ? NULL : change->row;
        return true;
    }
    for (size_t i = 1; i < table->n_columns; i++) {
        const struct dps_atom *datum = change->row->cells[i], **cell = &(*rowp)->cells[i];
        if (datum && !(is_diff && table->holds_many >> i & 1))
            replace(replay, cell, datum);
        else if (datum && !note_diff(replay, cell, datum, table->is_map >> i & 1))
            return false;
    }
    return true;
}

/* In the order that a server would give. */
static int compare_atoms(const struct dps_atom *a, const struct dps_atom *b)
{
    return DPS_COMPARE(a->type, b->type)
               ?: DPS_COMPARE(dps_datum_integer(a), dps_datum_integer(b))
               ?: strcmp(a->text, b->text);
}

static int compare_elements(const void *left, const void *right)
{
    const struct diff_element *a = left, *b = right;
    return compare_atoms(a->key, b->key) ?: DPS_COMPARE(b->age, a->age);
}

static bool add_elements(diff_elements *elements, const struct dps_atom *datum, bool is_map,
                         size_t age)
{
    for (const struct dps_atom *key = datum && datum->type ? datum : NULL; key;) {
        const struct dps_atom *value = is_map ? dps_atom_next(key) : key;
        if (value && !dps_array_push(elements, (struct diff_element){ key, value, age }))
            return false;
        key = dps_atom_next(value);
    }
    return true;
}

static void put_atom(struct dps_buf *atoms, const struct dps_atom *atom)
{
    dps_buf_add(atoms, atom, sizeof *atom + strlen(atom->text) + 1);
}

/* In a diff, an element that is present is removed, and any other is added or replaces the element
 * with its key.  'elements' is sorted. */
static void put_survivors(struct dps_buf *atoms, const diff_elements *elements, bool is_map)
{
    const struct dps_atom *value = NULL;
    DPS_EACH (element, elements) {
        value = value && !compare_atoms(value, element->value) ? NULL : element->value;
        if (element + 1 < elements->at + elements->n &&
            !compare_atoms(element->key, element[1].key))
            continue;
        if (value && is_map)
            put_atom(atoms, element->key);
        if (value)
            put_atom(atoms, value);
        value = NULL;
    }
    dps_buf_putc(atoms, DPS_ATOM_END);
}

static bool settle_cell(struct dps_ovsdb_store *store, const struct dps_ovsdb_diffs *diffs,
                        diff_elements *elements, struct dps_buf *atoms)
{
    elements->n = atoms->len = 0;
    bool ok = add_elements(elements, *diffs->cell, diffs->is_map, SIZE_MAX);
    size_t age = 0;
    for (const struct datum_diff *diff = diffs->latest; ok && diff; diff = diff->earlier)
        ok = add_elements(elements, diff->datum, diffs->is_map, age++);
    dps_array_sort(elements, compare_elements);
    put_survivors(atoms, elements, diffs->is_map);
    void *datum = ok && !atoms->failed ? dps_arena_alloc(&store->arena, atoms->len) : NULL;
    if (datum)
        *diffs->cell = memcpy(datum, atoms->data, atoms->len);
    return datum;
}

bool dps_ovsdb_settle(struct dps_ovsdb_replay *replay)
{
    diff_elements elements = { 0 };
    struct dps_buf atoms = { 0 };
    bool ok = true;
    DPS_EACH (diffs, &replay->diffs)
        ok = ok && settle_cell(replay->store, diffs, &elements, &atoms);
    dps_array_free(&elements);
    dps_buf_free(&atoms);
    return ok;
}

void dps_ovsdb_replay_free(struct dps_ovsdb_replay *replay)
{
    dps_map_free(&replay->diffs);
    dps_arena_free(&replay->arena);
}
