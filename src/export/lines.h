/* A line-oriented export format.  A value's line is put together from pieces, so that only the
 * number is formatted for each:  start, metric, labels, the value, end.  The first three end with
 * their separator. */
#pragma once

#include "export/export.h"
#include "metric/json.h"

struct dps_line_format {
    const char *values_heading, *events_heading;

    void (*start)(struct dps_buf *out, int64_t unix_ns, const char *host);
    void (*metric)(struct dps_buf *out, const struct dps_metric *metric);
    void (*labels)(struct dps_buf *out, const struct dps_table *table, const struct dps_row *row);
    const char *end;

    /* Follows 'start', and ends the line. */
    void (*event)(struct dps_buf *out, const struct dps_event *event);
};

extern const struct dps_line_format dps_jsonl_lines, dps_csv_lines;
