/* What the user has chosen to look at. */
#pragma once

#include "base/map.h"
#include "series/live.h"

/* A row, named so that the name outlasts frames and seeks. */
struct dps_row_name {
    const struct dps_table *table; /* NULL for none. */
    uint64_t id;
};

struct dps_order {
    size_t key; /* A column, or the number of columns for the labels. */
    bool reversed;
};

/* All zeros is the view that `top` opens with. */
struct dps_view {
    const char *source;         /* The name of the current tab; NULL for the overview. */
    struct dps_row_name detail; /* A row that is shown alone, with all its metrics. */
    char search[64];
    bool totals;                      /* Counters show their values rather than their rates. */
    int notation;                     /* DPS_RATE_BITS or 0. */
    DPS_MAP(struct dps_order) orders; /* By the name of the table.  The view's owner frees it. */

    size_t cursor, scroll;      /* Lines of the page. */
    struct dps_row_name pinned; /* The cursor follows this row as the order changes. */
};

struct dps_order dps_view_order(const struct dps_view *view, const struct dps_table *table);

/* Moves on by 'step' among the keys that 'table' can be sorted by; 0 reverses the order. */
void dps_view_sort(struct dps_view *view, const struct dps_table *table, int step);

#define DPS_MAX_TABS 32
#define DPS_FINDINGS_TAB "findings"

struct dps_tabs {
    const char *names[DPS_MAX_TABS]; /* NULL for the overview. */
    size_t n;
    size_t current; /* The one that the view shows; 'n' if that is none of these. */
};

/* The tabs are the overview, if there is more than one source, then the sources as they first
 * appeared.  The findings come last, if there are any or if the view shows their tab. */
struct dps_tabs dps_view_tabs(const struct dps_view *view, const struct dps_live *live,
                              bool has_findings);

static inline bool dps_view_shows(const struct dps_view *view, const char *tab)
{
    return tab && view->source ? !strcmp(tab, view->source) : tab == view->source;
}

/* The keys 1 to 9 choose a tab each, and 0 goes through those after them. */
#define DPS_NUMBERED_TABS 9

void dps_view_open_tab(struct dps_view *view, const char *tab);
