/* A tree as a list of rows, which can be drawn in any order and so on several threads. */
#pragma once

#include "ovs/flow/view/paint.h"

#define DPS_MAX_OUTLINE_DEPTH 31

struct dps_outline;
struct dps_outline_row;

/* Writes what follows a row's guides. */
typedef void dps_row_painter(struct dps_painter *painter, const struct dps_outline *outline,
                             const struct dps_outline_row *row);

struct dps_outline_row {
    dps_row_painter *paint;
    const void *object; /* What 'paint' shows: a flow, a string, a node and so on. */
    uint64_t detail;    /* A further argument for 'paint'. */
    uint8_t depth;      /* 0 for a title. */
    bool continues;     /* It belongs to the row above, and has no branch of its own. */
    uint32_t open;      /* Set for drawing: the depths at which a branch follows. */
};

/* Set 'view' and 'dump', and leave the rest zero. */
struct dps_outline {
    const struct dps_flow_view *view;
    const struct dps_dump *dump;
    const struct dps_heat *heat; /* May be NULL. */
    const void *context;         /* For the rows' painters. */
    DPS_ARRAY(struct dps_outline_row) rows;
    struct dps_intern texts;
    bool failed; /* Memory ran out. */
};

static inline void dps_outline_add(struct dps_outline *outline, struct dps_outline_row row)
{
    outline->failed |= !dps_array_push(&outline->rows, row);
}

/* The arguments after the first initialise the row. */
#define DPS_OUTLINE_ADD(outline, ...) \
    dps_outline_add(outline, (struct dps_outline_row){ __VA_ARGS__ })

void dps_outline_add_title(struct dps_outline *outline, const char *title);
/* Copies 'text', until dps_outline_free(). */
void dps_outline_add_text(struct dps_outline *outline, uint8_t depth, const char *text,
                          bool is_bold);
void dps_outline_add_flows(struct dps_outline *outline, uint8_t depth,
                           const struct dps_flow *const *flows, size_t n_flows);

/* Adds "OVN Info", and below it what ovn-detrace says of the owners of those flows.  It adds
 * nothing in a view without OVN's databases. */
void dps_outline_add_owners(struct dps_outline *outline, uint8_t depth,
                            const struct dps_flow *const *flows, size_t n_flows);

/* Paints a row whose object is a flow. */
dps_row_painter dps_paint_flow_row;

/* "### NAME (THREAD) ###"; 'thread' may be empty. */
void dps_outline_put_heading(const struct dps_outline *outline, struct dps_slice thread,
                             struct dps_output *out);

/* Writes such a heading with another name than the dump's. */
void dps_outline_put_title(const struct dps_outline *outline, struct dps_slice name,
                           struct dps_slice thread, struct dps_output *out);

/* Draws the rows for a terminal, and empties the outline. */
int dps_outline_write(struct dps_outline *outline, struct dps_output *out, struct dps_error *err);

/* Calls dps_outline_write() if many rows are waiting.  The next row that is added must be at depth
 * 1, unless all rows are at depth 0. */
int dps_outline_drain(struct dps_outline *outline, struct dps_output *out, struct dps_error *err);

void dps_outline_free(struct dps_outline *outline);

typedef int dps_outline_writer(struct dps_outline *outline, struct dps_output *out,
                               struct dps_error *err);

/* Calls 'write' with an empty outline for each dump of the view. */
int dps_outline_each(const struct dps_flow_view *view, dps_outline_writer *write,
                     struct dps_output *out, struct dps_error *err);
