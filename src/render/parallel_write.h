/* Renders the items of a long output on several threads, and writes them in order. */
#pragma once

#include "base/parallel.h"
#include "render/output.h"

/* Appends item 'index' to 'buf', and marks 'buf' as failed if memory ran out. */
typedef void dps_renderer(void *job, size_t worker, size_t index, struct dps_buf *buf);

/* Writes items 0 to 'n_items' - 1 in order, after what is waiting in 'out'.  A worker takes
 * 'batch' of them at a time. */
int dps_parallel_write(struct dps_output *out, size_t n_items, size_t batch, dps_renderer *render,
                       void *job, struct dps_error *err);
