#include "ovs/db/datum.h"

#include <stdlib.h>

static bool has_type(const struct dps_atom *atom, enum dps_atom_type type)
{
    return atom && atom->type == type;
}

const char *dps_datum_text(const struct dps_atom *datum)
{
    return has_type(datum, DPS_ATOM_STRING) ? datum->text : "";
}

long long dps_datum_integer(const struct dps_atom *datum)
{
    return has_type(datum, DPS_ATOM_NUMBER) ? strtoll(datum->text, NULL, 10) : 0;
}

bool dps_datum_is_true(const struct dps_atom *datum)
{
    return has_type(datum, DPS_ATOM_BOOLEAN) && !strcmp(datum->text, "true");
}

const char *dps_datum_lookup(const struct dps_atom *datum, const char *key)
{
    DPS_EACH_KEY (atom, datum) {
        if (!strcmp(atom->text, key)) {
            const struct dps_atom *value = dps_atom_next(atom);
            return has_type(value, DPS_ATOM_STRING) ? value->text : NULL;
        }
    }
    return NULL;
}
