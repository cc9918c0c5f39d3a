/* Writes frames out as rows for other tools: one for each value, or for each event. */
#pragma once

#include "base/names.h"
#include "base/output.h"
#include "metric/frame.h"

struct dps_export_format;

/* NULL for an unknown name. */
const struct dps_export_format *dps_export_find_format(const char *name);

/* Borrowed for the exporter's life. */
struct dps_export_opts {
    const struct dps_export_format *format;
    const dps_names *metrics; /* Patterns, as in select.h. */
    bool events;
};

struct dps_exporter;

/* Starts the output.  Returns NULL if memory ran out. */
struct dps_exporter *dps_exporter_new(const struct dps_export_opts *opts, struct dps_output *out);
void dps_exporter_free(struct dps_exporter *exporter);

int dps_exporter_add(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
                     struct dps_error *err);
