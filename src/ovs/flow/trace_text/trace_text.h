/* Reads what ofproto/trace has printed into a trace like those of our own tracer, so that the same
 * verdicts and views apply.  Its flows are made from the text, and have their lines in that. */
#pragma once

#include "ovs/flow/trace/trace.h"
#include "ovs/flow/trace_text/lines.h"

/* The packets of a text, one after another.  Call dps_trace_text_free() even after a failure. */
struct dps_trace_text {
    /* Of the packet that was read last. */
    struct dps_trace trace;
    struct dps_buf packet; /* As dps_put_packet() has it; empty if the text lacks it. */
    bool lacks_end;        /* The text stops before the datapath actions. */

    dps_trace_lines lines;
    size_t n_read;                  /* The lines so far. */
    struct dps_intern bridge_names; /* In the order of the dumps. */
    dps_dumps dumps;                /* Without flows: they only name the bridges. */
    struct dps_switch model;
};

/* Changes the text of 'loaded', and borrows it. */
int dps_trace_text_open(struct dps_trace_text *text, struct dps_loaded *loaded,
                        struct dps_error *err);

/* Returns 1 if it has read a packet, 0 at the end, or -ENOMEM. */
int dps_trace_text_next(struct dps_trace_text *text, struct dps_error *err);

void dps_trace_text_free(struct dps_trace_text *text);
