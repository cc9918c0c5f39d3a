/* Writes frames out for other tools: as rows of values or of events, or as a trace. */
#pragma once

#include "base/names.h"
#include "metric/frame.h"
#include "render/output.h"
#include "series/zeros.h"

struct dps_export_format {
    const char *name;
    const char *endings; /* Of the file names that ask for it, separated by blanks. */
    bool binary;
    const struct dps_export_class *class;
};

extern const struct dps_export_format dps_export_jsonl, dps_export_csv, dps_export_parquet,
    dps_export_perfetto;

/* Where KernMLOps' tables go. */
enum dps_export_layout {
    DPS_LAYOUT_TABLES, /* TABLE/ID.BENCHMARK.parquet, as its readers expect. */
    DPS_LAYOUT_PARTS,  /* BENCHMARK/ID/TABLE.MINUTE.parquet, as its collector writes. */
};

/* Borrowed for the exporter's life. */
struct dps_export_opts {
    const struct dps_export_format *format;

    /* Patterns, as in select.h.  A trace leaves out a series that stays at zero, unless a pattern
     * is its metric's very name. */
    const dps_names *metrics;

    bool events; /* The events alone.  Without it, a trace has both and rows are of values. */
    void (*notice)(const char *message); /* Told what the user should know.  May be NULL. */

    /* For abd and kernmlops, whose output only says what they have written there. */
    const char *directory;

    /* For abd, whose names are known only at the end: may refuse one before any file gets its name.
     * May be NULL. */
    int (*check_path)(const char *path, struct dps_error *err);

    /* For kernmlops. */
    enum dps_export_layout layout;
    const char *benchmark; /* May be NULL. */
};

/* The first member of a format's state, of which the rest starts as zeros. */
struct dps_exporter {
    struct dps_export_opts opts;
    struct dps_output *out;

    /* For dps_export_rows(). */
    struct dps_zeros zeros;
    DPS_MAP(uint64_t) chosen; /* The mask of the metrics to export, by table. */
};

/* Starts the output.  Returns NULL if memory ran out. */
struct dps_exporter *dps_exporter_new(const struct dps_export_opts *opts, struct dps_output *out);
void dps_exporter_free(struct dps_exporter *exporter);

int dps_exporter_add(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
                     struct dps_error *err);

/* Shows the exporter a frame from before the range that is exported.  A thread's name, for one, is
 * recorded only once.  Such frames come in order, at any time before the finish. */
void dps_exporter_recall(struct dps_exporter *exporter, const struct dps_frame *frame);

/* After the last frame: whether it is worth reading those that a seek has passed over. */
bool dps_exporter_lacks_past(const struct dps_exporter *exporter);

/* Writes what was held back.  Call it once, after the last frame; then commit the output. */
int dps_exporter_finish(struct dps_exporter *exporter, struct dps_error *err);

/* The rest is for the formats themselves. */
struct dps_export_class {
    size_t size; /* Of the state. */

    void (*start)(struct dps_exporter *);
    int (*add)(struct dps_exporter *, const char *host, const struct dps_frame *,
               struct dps_error *);
    int (*finish)(struct dps_exporter *, struct dps_error *); /* May be NULL. */
    void (*release)(struct dps_exporter *);                   /* Frees all but the state itself. */

    /* As dps_exporter_recall() and dps_exporter_lacks_past().  Both may be NULL. */
    void (*recall)(struct dps_exporter *, const struct dps_frame *);
    bool (*lacks_past)(const struct dps_exporter *);

    /* For a format whose 'add' is dps_export_rows().  'chosen' is a mask of metrics, and not 0. */
    int (*put_block)(struct dps_exporter *, const char *host, int64_t unix_ns,
                     const struct dps_block *, uint64_t chosen, struct dps_error *);
    int (*put_event)(struct dps_exporter *, const char *host, int64_t unix_ns,
                     const struct dps_event *, struct dps_error *);
};

/* The 'add' of a format that has a row for each raw value, or for each event.  Each zero from which
 * one of the frame's rows has started comes first, as a block of its own without a generation. */
int dps_export_rows(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
                    struct dps_error *err);

void dps_export_notice(const struct dps_exporter *exporter, const char *format, ...)
    DPS_PRINTF(2, 3);

/* Appends 'text' with U+FFFD for each byte that is not UTF-8, as in JSON. */
void dps_export_put_utf8(struct dps_buf *buf, const char *text);
