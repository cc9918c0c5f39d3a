/* Descriptors: what a source measures.  They travel with the data, into recordings too, and every
 * view works from them alone.
 *
 * A table is a set of metrics that share their labels.  Each object that a source watches is a row
 * of a table, and a series is one metric of one row. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

/* A set of a table's metrics is a 64-bit mask. */
#define DPS_MAX_METRICS 64
#define DPS_MAX_LABELS 32
#define DPS_MAX_COLUMNS 32

/* How to read a value's 64 bits.  The numbers are stored in recordings. */
enum dps_kind {
    DPS_COUNTER = 0,     /* Unsigned and cumulative. */
    DPS_GAUGE = 1,       /* A signed integer. */
    DPS_FLOAT_GAUGE = 2, /* An IEEE double. */
};

/* What a metric means to the analyses and views.  The numbers are stored in recordings, and a
 * reader takes one that it does not know for DPS_METRIC_PLAIN. */
enum dps_metric_role {
    DPS_METRIC_PLAIN = 0,
    DPS_METRIC_PACKETS_IN = 1,  /* Packets that the row's interface or port received. */
    DPS_METRIC_PACKETS_OUT = 2, /* Packets that it sent. */
    DPS_METRIC_LOSS = 3,        /* Packets that were lost, for the metric's 'cause'. */
    DPS_METRIC_BACKGROUND = 4,  /* Describes the circumstances of a run rather than its work. */
};

struct dps_metric {
    const char *name; /* "SOURCE.what_unit".  Scripts depend on it: never renamed. */
    enum dps_kind kind;
    const char *unit; /* "bytes", "ns", or what is counted: "packets". */
    const char *help;
    int64_t window_ns; /* A counter that moves in coarse steps gives rates over no less. */

    enum dps_metric_role role;

    /* Why the packets of DPS_METRIC_LOSS were lost: a key of metric/causes.c, or a word of the
     * source's own.  It is NULL if only a row's labels can tell. */
    const char *cause;
};

/* For the initialiser of a metric. */
#define DPS_LOSS(why) .role = DPS_METRIC_LOSS, .cause = (why)
#define DPS_BACKGROUND .role = DPS_METRIC_BACKGROUND

enum {
    DPS_COLUMN_ALERT = 1,     /* Anything but zero is bad news. */
    DPS_COLUMN_RANK_ONLY = 2, /* Ranks rows and draws their history, but is not printed. */

    /* These two are for a table's 'charts'. */
    DPS_COLUMN_CUMULATIVE = 4, /* The total since the start, rather than a rate. */
    DPS_COLUMN_TREND = 8,      /* Also drawn behind the rates of scaled tables, for comparison. */
};

/* A figure that stands for a row in a summary or on a screen. */
struct dps_column {
    const char *heading;
    uint64_t sum; /* The metrics to add up, all of one kind and unit. */
    uint64_t per; /* If not 0, the metrics whose sum divides it. */
    uint64_t flags;
    const char *title; /* The heading in plain words, for charts.  NULL if the heading will do. */
};

enum {
    DPS_TABLE_MAIN = 1, /* The table that speaks for its source in an overview. */

    /* Its first metric counts only for a part of the time, which the next two tell. */
    DPS_TABLE_SCALED = 2,

    /* A row appears with its first count, and has stood at zero until then. */
    DPS_TABLE_SPARSE = 4,

    /* Its rows count for all network namespaces together, whichever ones were chosen. */
    DPS_TABLE_HOST_WIDE = 8,

    /* It describes dpscope itself, so views leave it out unless they are asked for it. */
    DPS_TABLE_OWN = 16,

    /* Each row is a bucket of a histogram: see series/histogram.h. */
    DPS_TABLE_HISTOGRAM = 32,
    /* It is recorded without being asked for, so an overview leaves it out while it has no rows. */
    DPS_TABLE_IMPLICIT = 64,

    /* Its labels hold the addresses of packets, peers or routes.  Those tell who talks to whom, and
     * have no bound, so a server shows the table only if it is asked to. */
    DPS_TABLE_ADDRESSES = 128,
};

/* The metrics of a table with DPS_TABLE_SCALED. */
enum {
    DPS_SCALED_COUNT,
    DPS_SCALED_ENABLED,
    DPS_SCALED_RUNNING,
};

struct dps_table {
    const char *source;
    const char *name; /* Unique among all sources' tables. */
    uint64_t flags;

    const char *const *labels;
    size_t n_labels;
    uint64_t minor_labels; /* Those that tell rows apart, but that a narrow screen can spare. */

    const struct dps_metric *metrics;
    size_t n_metrics;

    /* Most telling first.  Rows are ranked by the first. */
    const struct dps_column *columns;
    size_t n_columns;

    /* What can change during an object's life cannot be its label.  It goes into a table of notes:
     * one whose labels are those of the table named here, followed by the text. */
    const char *annotates;

    const char *title; /* What people call its rows, such as "Interfaces".  May be NULL. */

    /* Figures that are worth a chart, though no screen has a column for them.  Each has a title. */
    const struct dps_column *charts;
    size_t n_charts;

    /* For servers, and not stored in recordings.  A private table tells of processes, so a client
     * without privilege sees at most the metrics that /proc shows to every user. */
    bool is_private;
    uint64_t public_metrics;
};

/* Initialisers for the array members of a table. */
#define DPS_LABELS(array) .labels = (array), .n_labels = sizeof(array) / sizeof *(array)
#define DPS_METRICS(array) .metrics = (array), .n_metrics = sizeof(array) / sizeof *(array)
#define DPS_COLUMNS(array) .columns = (array), .n_columns = sizeof(array) / sizeof *(array)
#define DPS_CHARTS(array) .charts = (array), .n_charts = sizeof(array) / sizeof *(array)

/* Room for a table that is made at run time. */
struct dps_table_storage {
    struct dps_table table;
    const char *labels[DPS_MAX_LABELS];
    struct dps_metric metrics[DPS_MAX_METRICS];
    struct dps_column columns[DPS_MAX_COLUMNS], charts[DPS_MAX_COLUMNS];
};

/* Gives a metric a role from a recording, unless that is unknown or unfit for the metric's kind. */
void dps_metric_set_role(struct dps_metric *metric, uint64_t role, const char *cause);

/* "counter" or "gauge". */
const char *dps_metric_kind_name(const struct dps_metric *metric);

/* A raw value as a number, which rounds integers beyond 2^53. */
double dps_metric_number(const struct dps_metric *metric, uint64_t raw);

/* The mask of all of a table's metrics. */
uint64_t dps_table_all(const struct dps_table *table);

/* Whether its rows count for all network namespaces together, and could be taken for those of the
 * ones that were chosen.  Whatever shows them adds DPS_HOST_WIDE_NOTE. */
static inline bool dps_table_is_host_wide(const struct dps_table *table)
{
    return table->flags & DPS_TABLE_HOST_WIDE;
}

#define DPS_HOST_WIDE_NOTE "(whole host)"

/* The mask of a table's counters. */
uint64_t dps_table_counters(const struct dps_table *table);

/* The metric that gives the set 'mask' its kind and unit. */
const struct dps_metric *dps_table_first(const struct dps_table *table, uint64_t mask);
