/* The views of a traced packet. */
#pragma once

#include "base/names.h"
#include "ovs/flow/trace/verdict.h"
#include "render/output.h"
#include "render/table_printer.h"

struct dps_trace_view {
    const struct dps_trace *trace;
    const struct dps_ovn *ovn; /* May be NULL. */
    const char *packet;        /* As text. */
    const dps_names *notes;    /* Sentences that go below the answer; may be NULL. */
    bool shows_all;            /* No step is folded away. */
    int width;                 /* Of the terminal, or 0. */
};

/* The answer, and then the steps.  Text goes to 'out->styled', and a page to 'out->buf'. */
void dps_write_trace(const struct dps_trace_view *view, struct dps_output *out);
void dps_write_trace_page(const struct dps_trace_view *view, struct dps_output *out);

/* One line for a packet of many. */
void dps_write_trace_line(const struct dps_trace_view *view, struct dps_output *out);

/* Appends one object, without a line end. */
void dps_put_trace_json(const struct dps_trace_view *view, struct dps_buf *out);

/* Appends the members of that object that tell the verdict and the way. */
void dps_put_trace_members(const struct dps_trace_view *view, struct dps_buf *out);

/* trace_rules.c.  The Northbound's rule behind a lookup, or NULL.  A port, a switch and a router
 * are no rules.  'ovn' may be NULL. */
const struct dps_ovn_record *dps_step_rule(const struct dps_ovn *ovn,
                                           const struct dps_step *lookup);
void dps_put_rule(struct dps_buf *text, const struct dps_ovn *ovn,
                  const struct dps_ovn_record *rule);

/* trace_steps.c.  Prints the steps of a path from 'first' on and before 'end', as a table for each
 * bridge or logical pipeline.  Returns the number of lookups that it has folded away. */
size_t dps_print_steps(struct dps_table_printer *printer, const struct dps_trace_view *view,
                       const struct dps_trace_path *path, size_t first, size_t end);
