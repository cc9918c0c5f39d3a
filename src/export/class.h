/* What a format implements, and what all of them share. */
#pragma once

#include "export/export.h"
#include "series/zeros.h"

/* The first member of a format's state, of which the rest starts as zeros. */
struct dps_exporter {
    struct dps_export_opts opts;
    struct dps_output *out;
    struct dps_zeros zeros;
};

typedef int dps_export_add_fn(struct dps_exporter *, const char *host, const struct dps_frame *,
                              struct dps_error *);

struct dps_export_class {
    size_t size; /* Of the state. */

    /* False if memory ran out. */
    bool (*start)(struct dps_exporter *);
    dps_export_add_fn *add;
    int (*finish)(struct dps_exporter *, struct dps_error *); /* May be NULL. */
    void (*release)(struct dps_exporter *);                   /* All but the state itself. */

    /* As dps_exporter_recall() and dps_exporter_lacks_past().  Both may be NULL. */
    void (*recall)(struct dps_exporter *, const struct dps_frame *);
    bool (*lacks_past)(const struct dps_exporter *);
};

void dps_export_notice(const struct dps_exporter *exporter, const char *format, ...)
    DPS_PRINTF(2, 3);

/* For the 'add' of a format that has a row for each raw value.  It calls 'add_values' with the
 * frame, and before that with a frame for each zero from which one of its rows has started. */
int dps_export_raw_values(struct dps_exporter *exporter, const char *host,
                          const struct dps_frame *frame, dps_export_add_fn *add_values,
                          struct dps_error *err);

/* Appends 'text' with U+FFFD for each byte that is not UTF-8, as in JSON. */
void dps_export_put_utf8(struct dps_buf *buf, const char *text);
