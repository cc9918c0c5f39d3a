/* Keeps what each row of some tables did in the whole stream, also after the row has ended.  The
 * analyses that explain a loss look up sockets, rules and links in it when they are judged:
 *
 *     static const struct dps_watch watches[] = { DPS_LEDGER_WATCH("a.drops", "a.limit") };
 *     const struct dps_analysis_class dps_a_analysis = DPS_LEDGER_CLASS(watches);
 *     DPS_EACH (entry, dps_ledger_entries(analyzer, &dps_a_analysis, &watches[0]))
 *         ... (*entry)->total[0] ...
 */
#pragma once

#include "analysis/analysis.h"

/* One row.  The arrays are indexed like the metrics of its watch. */
struct dps_ledger_entry {
    const struct dps_table *table;
    struct dps_row *row;
    uint64_t known;                  /* The metrics that have had an increase or a level. */
    double total[DPS_WATCH_METRICS]; /* The sum of a counter's increases. */
    double last[DPS_WATCH_METRICS];  /* A gauge's latest level. */
    double peak[DPS_WATCH_METRICS];  /* A gauge's highest level. */
    int64_t first_ns, last_ns;       /* When it was first and last read with something known. */
    struct dps_interval_sums rose;   /* When its first metric, if a counter, rose. */
    bool has_ended;
    uint32_t tag; /* For an analysis that wraps the ledger's callbacks.  It starts as 0. */
};

typedef DPS_ARRAY(struct dps_ledger_entry *) dps_ledger_list;

/* The state of an analysis, or the first member of that. */
struct dps_ledger {
    struct dps_analyzer *analyzer;
    DPS_ARRAY(struct dps_ledger_book {
        const struct dps_watch *watch;
        dps_ledger_list entries;
        size_t n_ended;
    })
    books;
};

struct dps_ledger_row {
    struct dps_watched watched;
    struct dps_ledger_entry *entry;
    size_t book;
};

bool dps_ledger_joined(void *context, const struct dps_watch *watch, void *state);
void dps_ledger_moved(void *context, void *state, const struct dps_move *move);
void dps_ledger_left(void *context, void *state);
void dps_ledger_free(void *state);

#define DPS_LEDGER_WATCH(...)                                                                \
    {                                                                                        \
        { __VA_ARGS__ }, sizeof(struct dps_ledger_row), dps_ledger_joined, dps_ledger_moved, \
            dps_ledger_left                                                                  \
    }

/* More members of the class may follow the watches. */
#define DPS_LEDGER_CLASS(watches, ...)                                                          \
    {                                                                                           \
        .state_size = sizeof(struct dps_ledger), DPS_WATCHES(watches), .free = dps_ledger_free, \
        __VA_ARGS__                                                                             \
    }

/* The entries of a watch, oldest first.  Of those that have ended, a few thousand are kept: those
 * whose first metric rose the most, and then the latest. */
const dps_ledger_list *dps_ledger_entries(const struct dps_analyzer *analyzer,
                                          const struct dps_analysis_class *class,
                                          const struct dps_watch *watch);

/* Empty if the table has no such label. */
static inline const char *dps_ledger_label(const struct dps_ledger_entry *entry, const char *name)
{
    return dps_label_of(entry->table, entry->row, name);
}

static inline bool dps_ledger_is(const struct dps_ledger_entry *entry, const char *label,
                                 const char *value)
{
    return !strcmp(dps_ledger_label(entry, label), value);
}

/* Returns 'figures[metric]', or NaN if the metric has never been known. */
static inline double dps_ledger_known(const struct dps_ledger_entry *entry, const double *figures,
                                      size_t metric)
{
    return entry->known & DPS_BIT(metric) ? figures[metric] : __builtin_nan("");
}
