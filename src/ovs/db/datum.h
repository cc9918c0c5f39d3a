/* The value of a column, in the notation of RFC 7047.  All of these take NULL, for a column that
 * has its default, and whatever else a damaged database may hold. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The number of elements in a set or a map; a bare atom is a set of one. */
size_t dps_datum_size(const json_t *datum);

/* An atom of a set, or a [KEY, VALUE] of a map.  NULL beyond the end. */
json_t *dps_datum_at(const json_t *datum, size_t i);

/* The first atom if that is a string or a UUID, or else "". */
const char *dps_datum_text(const json_t *datum);

/* The first atom if that is an integer, or else 0. */
long long dps_datum_integer(const json_t *datum);

/* The string that a map has for 'key', or NULL. */
const char *dps_datum_lookup(const json_t *datum, const char *key);
