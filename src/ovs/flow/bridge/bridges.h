/* The bridges of one input, each with the sections that dump it.  boundary.h has the prompts and
 * headings, split.c divides the text at them, repeats.c tells whether two nameless dumps are of one
 * bridge, and merge.c makes one dump of all that the input has of a bridge. */
#pragma once

#include "ovs/flow/config/listing.h"

struct dps_input_bridge {
    struct dps_location location;
    char *label; /* Unique in its input: "br-int", "node1/br-int", or "line 12" without a name. */
    dps_section_list dumps;    /* Empty only if the input has no flow and no header. */
    dps_section_list sections; /* The dumps, and the text with its statistics or damaged flows. */
    dps_listing_list listings; /* config/place.h fills this. */

    /* The line of the first dump that was assigned to the bridge by its flows alone, or 0. */
    uint32_t inferred_line;
};

/* All zeros is empty. */
struct dps_bridges {
    struct dps_dump *input; /* A bundle stands for all its members. */
    enum dps_flow_kind kind;
    bool has_dumps; /* Otherwise it has only listings, which are for other inputs. */
    struct dps_sections sections;
    struct dps_listings listings;
    DPS_ARRAY(struct dps_input_bridge) list; /* At least one, in the order of their first dumps. */
    uint32_t unused_statistics_line;         /* The first that fit no one bridge, or 0. */
};

/* Finds the sections and listings of one input, or of a bundle and its members.  These have been
 * parsed, have only flows of one kind, and must outlive 'bridges' and their dumps.  Call
 * dps_bridges_free() even after a failure. */
int dps_bridges_read(struct dps_bridges *bridges, struct dps_dump *inputs, size_t n_inputs,
                     struct dps_error *err);

/* Fills 'bridges->list'.  With 'by_groups', each dump of groups counts as a dump of its bridge. */
int dps_bridges_find(struct dps_bridges *bridges, enum dps_flow_kind kind, bool by_groups,
                     struct dps_error *err);

/* Gives each bridge its label, once their names are final. */
int dps_bridges_label(struct dps_bridges *bridges, struct dps_error *err);
void dps_bridges_free(struct dps_bridges *bridges);

enum dps_moment {
    DPS_LATEST,
    DPS_EARLIEST,
};

/* What was left out when the dumps of a bridge were merged into one. */
struct dps_repeats {
    size_t n_dumps;         /* Dumps that another dump covers. */
    size_t n_flows;         /* Flows that another of the remaining dumps has too. */
    size_t n_messages;      /* Messages of a log that a later one about the same flow replaces. */
    uint32_t line;          /* Where the dump that wins starts. */
    struct dps_dump *input; /* The input or the member that has that dump. */
    const struct dps_dump *other_input; /* A member whose dump is left out for it, or NULL. */
};

/* Fills 'dump', which is empty, with the flows and statistics of a bridge, and all but its name.
 * If the input has just one dump, this takes its flows over, and can be called only once.  Call
 * dps_dump_free() even after a failure. */
int dps_bridge_make_dump(struct dps_bridges *bridges, const struct dps_input_bridge *bridge,
                         enum dps_moment moment, struct dps_dump *dump, struct dps_repeats *repeats,
                         struct dps_error *err);
