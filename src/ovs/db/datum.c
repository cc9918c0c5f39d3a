#include "ovs/db/datum.h"

#include <string.h>

static bool is_tagged(const json_t *datum, const char *tag)
{
    const char *first = json_string_value(json_array_get(datum, 0));
    return first && !strcmp(first, tag);
}

static bool is_collection(const json_t *datum)
{
    return is_tagged(datum, "set") || is_tagged(datum, "map");
}

size_t dps_datum_size(const json_t *datum)
{
    return is_collection(datum) ? json_array_size(json_array_get(datum, 1)) : datum != NULL;
}

json_t *dps_datum_at(const json_t *datum, size_t i)
{
    if (is_collection(datum))
        return json_array_get(json_array_get(datum, 1), i);
    return i ? NULL : (json_t *)datum;
}

const char *dps_datum_text(const json_t *datum)
{
    const json_t *atom = dps_datum_at(datum, 0);
    return json_string_value(is_tagged(atom, "uuid") ? json_array_get(atom, 1) : atom) ?: "";
}

long long dps_datum_integer(const json_t *datum)
{
    return json_integer_value(dps_datum_at(datum, 0));
}

const char *dps_datum_lookup(const json_t *datum, const char *key)
{
    for (size_t i = 0; i < dps_datum_size(datum); i++) {
        const json_t *pair = dps_datum_at(datum, i);
        if (is_tagged(pair, key))
            return json_string_value(json_array_get(pair, 1));
    }
    return NULL;
}
