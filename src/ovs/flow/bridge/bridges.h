/* The bridges of one input, each with the sections that dump it.  This is where the work starts:
 * boundary.h finds the prompts and headings, sections.h divides the text at them, and repeats.h
 * decides what counts of a bridge that is dumped more than once. */
#pragma once

#include "ovs/flow/bridge/sections.h"

typedef DPS_ARRAY(struct dps_input_section *) dps_section_list;

struct dps_bridge {
    struct dps_location location;
    char *label; /* Unique in its input: "br-int", "node1/br-int", or "line 12" without a name. */
    dps_section_list dumps;  /* Empty only if the input has no flow and no header. */
    dps_section_list others; /* Those, and all that may have its statistics or damaged flows. */

    /* The first dump that nothing names, and that its flows show to be of this bridge; or 0. */
    uint32_t inferred_line;
};

/* All zeros is empty. */
struct dps_bridges {
    struct dps_dump *input;
    struct dps_sections sections;
    DPS_ARRAY(struct dps_bridge) list; /* At least one, in the order of their first dumps. */
    uint32_t unused_statistics_line;   /* Of the first that fit no one bridge, or 0. */
};

/* 'input' has been parsed, has only flows of 'kind', and must outlive 'bridges' and their dumps.
 * Call dps_bridges_free() even after a failure. */
int dps_bridges_find(struct dps_bridges *bridges, struct dps_dump *input, enum dps_flow_kind kind,
                     struct dps_error *err);
void dps_bridges_free(struct dps_bridges *bridges);

enum dps_moment {
    DPS_LATEST,
    DPS_EARLIEST,
};

/* How the dumps of a bridge have made one. */
struct dps_repeats {
    size_t n_dumps;    /* Left out, since another covers them. */
    size_t n_flows;    /* Left out of the remaining ones, since another has them too. */
    size_t n_messages; /* Left out of a log, since a later one is about the same flow. */
    uint32_t line;     /* Of the dump that wins. */
};

/* Fills 'dump', which is empty, with the flows and statistics of a bridge, and all but its name.
 * If the input has just one dump, this takes its flows over, and can be called only once.  Call
 * dps_dump_free() even after a failure. */
int dps_bridge_make_dump(struct dps_bridges *bridges, const struct dps_bridge *bridge,
                         enum dps_moment moment, struct dps_dump *dump, struct dps_repeats *repeats,
                         struct dps_error *err);
