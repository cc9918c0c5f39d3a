#include "view/top/doca_tab.h"

#include <limits.h>
#include <stdio.h>

#include "view/top/terminal.h"

static const struct dps_panel *find_panel(const struct dps_live *live, enum dps_doca_table table)
{
    DPS_EACH (panel, &live->panels) {
        if (dps_doca_identify((*panel)->intervals.table) == table)
            return *panel;
    }
    return NULL;
}

bool dps_doca_tab_fits(struct dps_tab *tab)
{
    const struct dps_panel *counters = find_panel(tab->live, DPS_DOCA_COUNTERS);
    tab->panel =
        counters && !strcmp(tab->name, counters->intervals.table->source) ? counters : NULL;
    return tab->panel;
}

bool dps_doca_tab_figure(const struct dps_doca_tab *doca, const struct dps_track *track,
                         enum dps_doca_figure figure, uint64_t *value)
{
    size_t metric = figure % 2 ? DPS_DOCA_BYTES : DPS_DOCA_PACKETS;
    *value = track->last[metric].raw;
    bool is_known = figure >= DPS_TOTAL_PACKETS
                        ? track->present & DPS_BIT(metric)
                        : dps_panel_increase(doca->panel, track, metric, value);
    *value = is_known ? *value : 0;
    return is_known;
}

static struct dps_contender contender_of(const struct dps_doca_tab *doca, uint32_t index)
{
    const struct dps_track *track = dps_panel_track(doca->panel, index);
    struct dps_contender contender = { .index = index,
                                       .league = dps_doca_kind_of(track->state.row) };
    dps_doca_tab_figure(doca, track, doca->key, &contender.key);
    dps_doca_tab_figure(doca, track, DPS_TOTAL_PACKETS + doca->key % 2, &contender.tie);
    contender.key = doca->reversed ? ~contender.key : contender.key;
    contender.tie = doca->reversed ? ~contender.tie : contender.tie;
    return contender;
}

/* A search is for the name of a pipe. */
static bool is_shown(const struct dps_pipe *pipe, const char *search)
{
    return (dps_pipe_is_real(pipe) || pipe->n_counters) &&
           strcasestr(dps_pipe_label(pipe, DPS_DOCA_PIPE), search);
}

static bool make_columns(struct dps_doca_tab *doca, const char *search)
{
    const struct dps_pipes *pipes = &doca->pipes;
    doca->shown.n = doca->columns.n = 0;
    if (!dps_array_reserve(&doca->shown, pipes->list.n))
        return false;
    for (size_t i = 0; i < pipes->list.n;) {
        struct dps_doca_column column = { &doca->shown.at[doca->shown.n],
                                          .own = &pipes->list.at[i] };
        for (size_t end = dps_pipes_end_of_port(pipes, i); i < end; i++) {
            if (is_shown(&pipes->list.at[i], search))
                column.pipes[column.n_pipes++] = &pipes->list.at[i];
        }
        doca->shown.n += column.n_pipes;
        if (!dps_array_push(&doca->columns, column))
            return false;
    }
    return true;
}

static bool rebuild(struct dps_doca_tab *doca, const struct dps_live *live, const char *search)
{
    dps_pipes_free(&doca->pipes);
    for (int table = DPS_DOCA_PORTS; table >= DPS_DOCA_COUNTERS; table--) {
        const struct dps_panel *panel = find_panel(live, table);
        for (size_t i = 0; panel && i < panel->intervals.states.n; i++)
            dps_pipes_add(&doca->pipes, table, panel->intervals.states.at[i]->row);
    }
    size_t n_counters = doca->pipes.counters.n;
    if (!dps_pipes_finish(&doca->pipes) || !dps_array_reserve(&doca->contenders, n_counters))
        return false;
    for (size_t i = 0; i < n_counters; i++)
        doca->contenders.at[i] = contender_of(doca, doca->pipes.counters.at[i]);
    return make_columns(doca, search);
}

static size_t count_pipes(const struct dps_doca_tab *doca)
{
    return doca->columns.n ? doca->columns.at[doca->column].n_pipes : 0;
}

const struct dps_pipe *dps_doca_tab_pipe(const struct dps_doca_tab *doca)
{
    return count_pipes(doca) ? doca->columns.at[doca->column].pipes[doca->pipe] : NULL;
}

static size_t last_of(size_t count)
{
    return count ? count - 1 : 0;
}

static size_t last_row(const struct dps_doca_tab *doca)
{
    return dps_doca_tab_pipe(doca) ? last_of(dps_doca_tab_pipe(doca)->n_counters) : 0;
}

static void settle_cursor(struct dps_doca_tab *doca)
{
    doca->column = DPS_MIN(doca->column, last_of(doca->columns.n));
    doca->pipe = DPS_MIN(doca->pipe, last_of(count_pipes(doca)));
    doca->row = DPS_MIN(doca->row, last_row(doca));
}

bool dps_doca_tab_follow(const struct dps_tab *tab)
{
    struct dps_doca_tab *doca = tab->state;
    doca->panel = tab->panel;
    struct dps_doca_stamp stamp = { doca->panel->time_ns, doca->panel->intervals.generation + 1,
                                    2 * doca->key + doca->reversed };
    snprintf(stamp.search, sizeof stamp.search, "%s", tab->search);
    if (memcmp(&stamp, &doca->stamp, sizeof stamp) != 0 && !rebuild(doca, tab->live, tab->search)) {
        dps_doca_tab_free(doca);
        return false;
    }
    doca->stamp = stamp;
    settle_cursor(doca);
    return true;
}

void dps_doca_tab_free(struct dps_doca_tab *doca)
{
    dps_pipes_free(&doca->pipes);
    dps_array_free(&doca->contenders);
    dps_array_free(&doca->shown);
    dps_array_free(&doca->columns);
    *doca = (struct dps_doca_tab){ 0 };
}

static void step_pipe(struct dps_doca_tab *doca, bool forward, size_t row)
{
    if (forward ? doca->pipe + 1 >= count_pipes(doca) : !doca->pipe)
        return;
    doca->pipe += forward ? 1 : SIZE_MAX;
    doca->row = row;
    doca->first_row = 0;
}

/* A move stops at the end of its pipe, and the next one leaves it. */
static void move(struct dps_doca_tab *doca, bool forward, size_t distance)
{
    size_t room = forward ? last_row(doca) - doca->row : doca->row;
    if (room)
        doca->row += forward ? DPS_MIN(distance, room) : -DPS_MIN(distance, room);
    else if (!doca->zoomed)
        step_pipe(doca, forward, forward == (distance == SIZE_MAX) ? SIZE_MAX : 0);
}

bool dps_doca_tab_take_key(const struct dps_tab *tab, int key)
{
    struct dps_doca_tab *doca = tab->state;
    if (!dps_doca_tab_follow(tab))
        return false;
    int distance = dps_key_distance(key, (int)DPS_MAX(doca->page_rows, 1));
    if (distance) {
        move(doca, distance > 0, abs(distance) == INT_MAX ? SIZE_MAX : (size_t)abs(distance));
    } else if (key == 'n' || key == 'N') {
        step_pipe(doca, key == 'n', 0);
    } else if (key == DPS_KEY_RIGHT || key == '>' || key == DPS_KEY_LEFT || key == '<') {
        doca->column += key == DPS_KEY_RIGHT || key == '>' ? 1 : -(size_t)(doca->column > 0);
    } else if (key == DPS_KEY_ENTER || (key == DPS_KEY_ESCAPE && doca->zoomed)) {
        doca->zoomed = !doca->zoomed;
    } else if (key == 's' || key == 'S' || key == 'r') {
        doca->key =
            (doca->key + DPS_N_DOCA_FIGURES + (key == 's') - (key == 'S')) % DPS_N_DOCA_FIGURES;
        doca->reversed = key == 'r' && !doca->reversed;
        doca->row = 0;
    } else {
        return false;
    }
    settle_cursor(doca);
    return true;
}
