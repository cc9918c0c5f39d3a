/* The tables of owners that the view "owners" and the page share. */
#pragma once

#include "ovs/flow/analysis/owners_charge.h"
#include "render/table_printer.h"

struct dps_owners_printer {
    struct dps_table_printer tables; /* Set all but its 'table'. */
    const struct dps_charges *charges;
    size_t most_owners, most_of_a_kind; /* SIZE_MAX is no limit. */
    const char *more_hint;              /* It follows "and 12 more". */

    /* On a page, rows link to "kind_FIRST_ID_KEY", and to "owner_N", where N is 'first_id' plus
     * the owner's index. */
    size_t first_id;
};

/* This prints nothing if no flow's kind is known. */
void dps_print_owner_kinds(struct dps_owners_printer *printer);
void dps_print_owners(struct dps_owners_printer *printer);

/* Says what is lacking to name the owners, and what to do about it; NULL if nothing is. */
const char *dps_owners_lack_note(const struct dps_charges *charges);
