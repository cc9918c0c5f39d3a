#include "view/top/rows.h"

#include <math.h>

#include "metric/format.h"
#include "view/top/cell.h"

/* Beyond this many rows, comparing the labels of all the idle ones would take seconds. */
#define MAX_TIES_BY_LABEL 10000

struct sorting {
    bool reversed;
    bool by_label;
    bool ties_by_label;
};

static bool row_matches(const struct dps_live *live, const struct dps_table *table,
                        const struct dps_row *row, const char *search, struct dps_buf *scratch)
{
    for (size_t i = 0; i < table->n_labels; i++) {
        if (!(table->minor_labels & DPS_BIT(i)) && strcasestr(dps_row_label(row, i), search))
            return true;
    }
    for (size_t i = 0; i < live->panels.n; i++) {
        const struct dps_panel *notes = live->panels.at[i];
        if (dps_panel_annotates(notes, table) &&
            strcasestr(dps_cell_notes(notes, table, row, scratch), search))
            return true;
    }
    return false;
}

static double key_of(const struct dps_panel *panel, const struct dps_track *track, size_t index,
                     bool totals)
{
    const struct dps_table *table = panel->intervals.table;
    if (index == table->n_columns)
        return 0;
    const struct dps_column *column = &table->columns[index];
    return totals && dps_column_counts(table, column) ? dps_panel_total(panel, track, column)
                                                      : dps_cell_value(panel, track, column);
}

/* Whatever the direction, a total comes first and what is unknown last. */
static int compare_ranked(const void *a, const void *b, void *context)
{
    const struct sorting *sorting = context;
    const struct dps_ranked *left = a;
    const struct dps_ranked *right = b;
    const struct dps_row *left_row = left->track->state.row;
    const struct dps_row *right_row = right->track->state.row;
    int order =
        dps_row_compare_totals(left_row, right_row) ?: !isnan(right->key) - !isnan(left->key);
    if (order)
        return order;

    order = sorting->by_label ? dps_row_compare(left_row, right_row)
                              : DPS_COMPARE(right->key, left->key);
    if (order)
        return sorting->reversed ? -order : order;
    return sorting->ties_by_label ? dps_row_compare(left_row, right_row)
                                  : DPS_COMPARE(left_row->id, right_row->id);
}

bool dps_rows_rank(dps_ranking *ranking, const struct dps_live *live, const struct dps_panel *panel,
                   const struct dps_view *view)
{
    const struct dps_table *table = panel->intervals.table;
    if (!dps_array_reserve(ranking, panel->intervals.states.n))
        return false;

    struct dps_order order = dps_view_order(view, table);
    struct dps_buf scratch = { 0 };
    for (size_t i = 0; i < panel->intervals.states.n; i++) {
        const struct dps_track *track = dps_panel_track(panel, i);
        if (!*view->search || row_matches(live, table, track->state.row, view->search, &scratch))
            ranking->at[ranking->n++] =
                (struct dps_ranked){ track, key_of(panel, track, order.key, view->totals) };
    }
    dps_buf_free(&scratch);

    struct sorting sorting = { order.reversed, order.key == table->n_columns,
                               ranking->n <= MAX_TIES_BY_LABEL };
    if (ranking->n)
        qsort_r(ranking->at, ranking->n, sizeof *ranking->at, compare_ranked, &sorting);
    return true;
}
