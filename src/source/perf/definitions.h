/* Counters that an INI stanza defines: a name, two labels, and events to try in turn. */
#pragma once

#include "base/error.h"
#include "base/names.h"

struct dps_definition {
    char name[64];
    char component[64], label[64];
    dps_names events;
    bool is_built_in;
    size_t file_number; /* Tells a stanza that is there twice from one that replaces another. */
};

typedef DPS_ARRAY(struct dps_definition) dps_definitions;

/* Reads the built-in ones, then 'files', whose stanzas replace earlier ones of the same name. */
int dps_definitions_load(dps_definitions *definitions, const dps_names *files,
                         struct dps_error *err);

/* NULL if there is none. */
struct dps_definition *dps_definitions_find(const dps_definitions *definitions, const char *name);

void dps_definitions_free(dps_definitions *definitions);

/* Adds the items of a list of events, which commas or blanks separate unless they stand between
 * slashes.  False if memory ran out. */
bool dps_events_split(dps_names *names, const char *list);
