/* Reads the flows, headers and damaged places in one stretch of cleaned text. */
#pragma once

#include "base/parallel.h"
#include "ovs/flow/dump.h"
#include "ovs/flow/read/join.h"

struct dps_thread_header {
    struct dps_slice name;
    size_t n_flows_before;
};

/* Set 'lines' and perhaps 'progress', and leave the rest zero. */
struct DPS_PER_WORKER dps_flow_reader {
    struct dps_lines lines;
    dps_progress *progress;

    /* Lines count from the start of the stretch. */
    dps_flows flows;
    dps_damages damages;
    DPS_ARRAY(struct dps_thread_header) threads;
    struct dps_boundaries boundaries;
    size_t wrap_width;
    enum dps_flow_kind header;
    bool has_text;

    struct dps_dissector dissector; /* Its 'failed' stands for the whole reader. */
    struct dps_joiner joiner;
    bool in_command;         /* The line before has ended with a backslash. */
    const char *command_end; /* Of the latest here-document, or NULL. */
};

void dps_flow_reader_run(struct dps_flow_reader *reader);
void dps_flow_reader_free(struct dps_flow_reader *reader);

/* Whether 'line' is one whole flow that cannot be a piece of another. */
bool dps_line_is_flow(struct dps_slice line, struct dps_dissector *dissector);
