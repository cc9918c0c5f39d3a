/* What the user has chosen to look at. */
#pragma once

#include "series/live.h"

/* A row, named so that the name outlasts frames and seeks. */
struct dps_row_name {
    const struct dps_table *table; /* NULL for none. */
    uint64_t id;
};

struct dps_order {
    const struct dps_table *table;
    size_t key; /* A column, or the number of columns for the labels. */
    bool reversed;
};

/* All zeros is the view that `top` opens with. */
struct dps_view {
    const char *source;         /* Of the current tab; NULL for the overview. */
    struct dps_row_name detail; /* A row that is shown alone, with all its metrics. */
    char search[64];
    bool totals;  /* Counters show their values rather than their rates. */
    int notation; /* DPS_RATE_BITS or 0. */
    DPS_ARRAY(struct dps_order) orders;

    size_t cursor, scroll;      /* Lines of the page. */
    struct dps_row_name pinned; /* The cursor follows this row as the order changes. */
};

struct dps_order dps_view_order(const struct dps_view *view, const struct dps_table *table);

/* Moves on by 'step' among the keys that 'table' can be sorted by; 0 reverses the order. */
void dps_view_sort(struct dps_view *view, const struct dps_table *table, int step);

/* The tabs are the overview, if there is more than one source, then the sources as they first
 * appeared.  Stores up to 'max' of their names, NULL for the overview, and returns how many. */
size_t dps_view_tabs(const struct dps_live *live, const char **tabs, size_t max);

#define DPS_MAX_TABS 32

static inline bool dps_view_shows(const struct dps_view *view, const char *tab)
{
    return tab && view->source ? !strcmp(tab, view->source) : tab == view->source;
}

/* The keys 1 to 9 choose a tab each, and 0 goes through those after them. */
#define DPS_NUMBERED_TABS 9

/* The index of the tab that is shown; 'n_tabs' if it is none of these. */
size_t dps_view_current_tab(const struct dps_view *view, const char *const *tabs, size_t n_tabs);

void dps_view_open_tab(struct dps_view *view, const char *tab);
void dps_view_free(struct dps_view *view);
