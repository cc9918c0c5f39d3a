/* The tables of owners that the view "owners" and the page share. */
#pragma once

#include "ovs/flow/analysis/owners_charge.h"
#include "ovs/flow/view/view.h"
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

typedef DPS_ARRAY(const struct dps_dump *) dps_dump_list;

/* Lists the view's dumps input by input, and of each the bridge with the most OpenFlow flows first.
 * In a bundle, that is the one that people ask about. */
int dps_list_largest_first(dps_dump_list *dumps, const struct dps_flow_view *view,
                           struct dps_error *err);

/* Says what is lacking to name the owners, and what to do about it; NULL if nothing is. */
const char *dps_owners_lack_note(const struct dps_charges *charges);
