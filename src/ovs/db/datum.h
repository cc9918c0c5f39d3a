/* The value of a column: a run of atoms, packed one after the other.  A map has its keys and values
 * in turn.  A datum is passed as its first atom, or as NULL if it has none.  All of these take
 * NULL, and whatever else a damaged database may hold. */
#pragma once

#include <stdbool.h>
#include <string.h>

enum dps_atom_type {
    DPS_ATOM_END,    /* Follows the last atom, and has no text. */
    DPS_ATOM_STRING, /* Also a UUID. */
    DPS_ATOM_NUMBER,
    DPS_ATOM_BOOLEAN,
};

struct dps_atom {
    unsigned char type;
    char text[]; /* Numbers and booleans are spelled as in JSON. */
};

/* NULL after the last. */
static inline const struct dps_atom *dps_atom_next(const struct dps_atom *atom)
{
    if (!atom)
        return NULL;
    const struct dps_atom *next = (const void *)(atom->text + strlen(atom->text) + 1);
    return next->type ? next : NULL;
}

/* These declare 'atom', and point it at each element of a set, or at each key of a map. */
#define DPS_EACH_ATOM(atom, datum) \
    for (const struct dps_atom *(atom) = (datum); (atom); (atom) = dps_atom_next(atom))
#define DPS_EACH_KEY(atom, datum)                         \
    for (const struct dps_atom *(atom) = (datum); (atom); \
         (atom) = dps_atom_next(dps_atom_next(atom)))

/* The first atom if that is a string or a UUID, or else "". */
const char *dps_datum_text(const struct dps_atom *datum);

/* The first atom if that is a number, or else 0. */
long long dps_datum_integer(const struct dps_atom *datum);

bool dps_datum_is_true(const struct dps_atom *datum);

/* The string that a map has for 'key', or NULL. */
const char *dps_datum_lookup(const struct dps_atom *datum, const char *key);
