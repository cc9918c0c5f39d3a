/* All labels of a row, each with its name. */
#pragma once

#include "base/buf.h"
#include "metric/block.h"

void dps_put_pair(struct dps_buf *out, const char *name, const char *text);

/* Breaks them into lines of 'width' columns, and returns how many.  The last has no end. */
unsigned dps_put_labels(struct dps_buf *out, const struct dps_table *table,
                        const struct dps_row *row, int width);
