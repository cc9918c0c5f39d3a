/* A set or map that a diff changes becomes an object of its elements by their keys until all is
 * settled, so that a change costs no more than its own size. */
#include "ovs/db/replay.h"

#include "base/array.h"

static bool holds_many(const json_t *type)
{
    const json_t *most = json_object_get(type, "max");
    return json_is_string(most) || json_integer_value(most) > 1;
}

/* Applies a diff: an element that is present is removed, and any other is added or replaces the
 * element with its key. */
static bool toggle(json_t *elements, const json_t *diff, bool is_map)
{
    bool ok = true;
    for (size_t i = 0; ok && i < dps_datum_size(diff); i++) {
        json_t *element = dps_datum_at(diff, i);
        const json_t *key = is_map ? json_array_get(element, 0) : NULL;
        char *name = json_dumps(key ?: element, JSON_ENCODE_ANY);
        if (!name)
            return false;
        if (json_equal(json_object_get(elements, name), element))
            json_object_del(elements, name);
        else
            ok = !json_object_set(elements, name, element);
        free(name);
    }
    return ok;
}

static bool apply_diff(json_t *row, const char *column, const json_t *diff, bool is_map)
{
    json_t *datum = json_object_get(row, column);
    if (json_is_object(datum))
        return toggle(datum, diff, is_map);
    json_t *elements = json_object();
    bool ok = elements && toggle(elements, datum, is_map) && toggle(elements, diff, is_map);
    return !json_object_set_new(row, column, elements) && ok;
}

/* 'columns' is from the schema, or NULL if the change is no diff. */
static bool change_row(json_t *row, json_t *change, const json_t *columns)
{
    const char *column;
    json_t *datum;
    json_object_foreach (change, column, datum) {
        const json_t *type = json_object_get(json_object_get(columns, column), "type");
        if (holds_many(type) ? !apply_diff(row, column, datum, json_object_get(type, "value"))
                             : json_object_set(row, column, datum))
            return false;
    }
    return true;
}

static bool change_table(json_t *rows, json_t *changes, const json_t *columns)
{
    const char *uuid;
    json_t *change;
    json_object_foreach (changes, uuid, change) {
        json_t *row = json_object_get(rows, uuid);
        if (!json_is_object(change))
            json_object_del(rows, uuid);
        else if (row ? !change_row(row, change, columns) : json_object_set(rows, uuid, change))
            return false;
    }
    return true;
}

bool dps_ovsdb_apply(struct dps_ovsdb *db, const json_t *schema, json_t *transaction)
{
    bool is_diff = json_is_true(json_object_get(transaction, "_is_diff"));
    const char *table;
    json_t *changes;
    json_object_foreach (transaction, table, changes) {
        const json_t *shape = json_object_get(json_object_get(schema, "tables"), table);
        if (!shape || !db->wants(table))
            continue;
        if (!json_object_get(db->tables, table) &&
            json_object_set_new(db->tables, table, json_object()))
            return false;
        if (!change_table(json_object_get(db->tables, table), changes,
                          is_diff ? json_object_get(shape, "columns") : NULL))
            return false;
    }
    return true;
}

/* A pair of a map sorts by its key, and a UUID by its digits. */
static const json_t *sort_key(const json_t *element)
{
    return *dps_datum_text(element) ? element : json_array_get(element, 0) ?: element;
}

static int compare_elements(const void *left, const void *right)
{
    const json_t *a = sort_key(*(json_t *const *)left), *b = sort_key(*(json_t *const *)right);
    return strcmp(dps_datum_text(a), dps_datum_text(b))
               ?: DPS_COMPARE(dps_datum_integer(a), dps_datum_integer(b));
}

/* Turns the elements back into a datum, in the order that a server would give.  Readers take the
 * tag "set" for a map too. */
static json_t *make_datum(json_t *elements)
{
    DPS_ARRAY(void *) sorted = { 0 };
    json_t *list = json_array(), *element;
    const char *key;
    bool ok = list;
    json_object_foreach (elements, key, element)
        ok = ok && dps_array_push(&sorted, element);
    dps_array_sort(&sorted, compare_elements);
    for (size_t i = 0; ok && i < sorted.n; i++)
        ok = !json_array_append(list, sorted.at[i]);
    json_t *datum = ok ? json_pack("[sO]", "set", list) : NULL;
    json_decref(list);
    dps_array_free(&sorted);
    return datum;
}

static bool settle_row(json_t *row)
{
    for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at)) {
        json_t *datum = json_object_iter_value(at);
        if (json_is_object(datum) && json_object_iter_set_new(row, at, make_datum(datum)))
            return false;
    }
    return true;
}

bool dps_ovsdb_settle(struct dps_ovsdb *db)
{
    const char *table, *uuid;
    json_t *rows, *row;
    json_object_foreach (db->tables, table, rows) {
        json_object_foreach (rows, uuid, row) {
            if (!settle_row(row))
                return false;
        }
    }
    return true;
}
