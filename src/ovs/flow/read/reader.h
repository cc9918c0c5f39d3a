/* Reads the flows, boundaries and damaged places in one stretch of cleaned text. */
#pragma once

#include "base/parallel.h"
#include "ovs/flow/bridge/boundary.h"
#include "ovs/flow/read/join.h"

/* Set 'lines' and perhaps 'progress', and leave the rest zero. */
struct DPS_PER_WORKER dps_flow_reader {
    struct dps_lines lines;
    void (*progress)(double share);

    /* Lines count from the start of the stretch. */
    dps_flows flows;
    dps_damages damages;
    struct dps_boundary_scanner scanner;
    size_t wrap_width; /* The longest first line of a wrapped flow, or 0. */
    bool has_text;

    struct dps_dissector dissector; /* Its 'failed' stands for the whole reader. */
    struct dps_joiner joiner;
    bool in_command;         /* The line before has ended with a backslash. */
    const char *command_end; /* The end of the latest here-document or listing, or NULL. */
};

void dps_flow_reader_run(struct dps_flow_reader *reader);
void dps_flow_reader_free(struct dps_flow_reader *reader);
