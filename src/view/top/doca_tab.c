#include "view/top/doca_tab.h"

#include <limits.h>
#include <stdio.h>

#include "view/top/terminal.h"

static const struct dps_panel *find_panel(const struct dps_live *live, enum dps_doca_table table)
{
    DPS_EACH (panel, &live->panels) {
        if (dps_doca_identify((*panel)->row_map.table) == table)
            return *panel;
    }
    return NULL;
}

bool dps_ports_is_tab(const struct dps_live *live, const char *tab)
{
    return tab && !strcmp(tab, dps_doca_tables->source) && find_panel(live, DPS_DOCA_COUNTERS);
}

bool dps_ports_figure(const struct dps_ports *ports, const struct dps_track *track,
                      enum dps_ports_figure figure, uint64_t *value)
{
    size_t metric = figure % 2 ? DPS_DOCA_BYTES : DPS_DOCA_PACKETS;
    *value = track->last[metric].counter.last;
    if (figure >= DPS_TOTAL_PACKETS)
        return track->present & DPS_BIT(metric);
    return dps_panel_increase(ports->panel, track, metric, value);
}

static struct dps_contender contender_of(const struct dps_ports *ports, uint32_t index)
{
    const struct dps_track *track = dps_panel_track(ports->panel, index);
    struct dps_contender contender = { .index = index,
                                       .league = dps_doca_kind_of(track->member.row) };
    if (!dps_ports_figure(ports, track, ports->key, &contender.key))
        contender.key = 0;
    if (!dps_ports_figure(ports, track, DPS_TOTAL_PACKETS + ports->key % 2, &contender.tie))
        contender.tie = 0;
    contender.key = ports->reversed ? ~contender.key : contender.key;
    contender.tie = ports->reversed ? ~contender.tie : contender.tie;
    return contender;
}

/* A search is for the name of a pipe. */
static bool is_shown(const struct dps_pipe *pipe, const char *search)
{
    return (dps_pipe_is_real(pipe) || pipe->n_counters) &&
           strcasestr(dps_pipe_label(pipe, DPS_DOCA_PIPE), search);
}

static bool make_columns(struct dps_ports *ports, const char *search)
{
    const struct dps_pipes *pipes = &ports->pipes;
    ports->shown.n = ports->columns.n = 0;
    for (size_t i = 0; i < pipes->list.n;) {
        struct dps_port_column column = { ports->shown.n, .own = &pipes->list.at[i] };
        for (size_t end = dps_pipes_end_of_port(pipes, i); i < end; i++) {
            if (is_shown(&pipes->list.at[i], search) &&
                !dps_array_push(&ports->shown, &pipes->list.at[i]))
                return false;
        }
        column.end = ports->shown.n;
        if (!dps_array_push(&ports->columns, column))
            return false;
    }
    return true;
}

static bool rebuild(struct dps_ports *ports, const struct dps_live *live, const char *search)
{
    dps_pipes_free(&ports->pipes);
    for (int table = DPS_DOCA_PORTS; table >= DPS_DOCA_COUNTERS; table--) {
        const struct dps_panel *panel = find_panel(live, table);
        for (size_t i = 0; panel && i < panel->row_map.members.n; i++)
            dps_pipes_add(&ports->pipes, table, panel->row_map.members.at[i]->row);
    }
    size_t n_counters = ports->pipes.counters.n;
    if (!dps_pipes_finish(&ports->pipes) || !dps_array_reserve(&ports->contenders, n_counters))
        return false;
    for (size_t i = 0; i < n_counters; i++)
        ports->contenders.at[i] = contender_of(ports, ports->pipes.counters.at[i]);
    return make_columns(ports, search);
}

const struct dps_pipe *dps_ports_pipe(const struct dps_ports *ports)
{
    const struct dps_port_column *column =
        ports->columns.n ? &ports->columns.at[ports->column] : NULL;
    return column && column->first < column->end ? ports->shown.at[column->first + ports->pipe]
                                                 : NULL;
}

static size_t last_of(size_t count)
{
    return count ? count - 1 : 0;
}

static size_t count_pipes(const struct dps_ports *ports)
{
    return ports->columns.n
               ? ports->columns.at[ports->column].end - ports->columns.at[ports->column].first
               : 0;
}

static size_t last_row(const struct dps_ports *ports)
{
    return dps_ports_pipe(ports) ? last_of(dps_ports_pipe(ports)->n_counters) : 0;
}

static void settle_cursor(struct dps_ports *ports)
{
    ports->column = DPS_MIN(ports->column, last_of(ports->columns.n));
    ports->pipe = DPS_MIN(ports->pipe, last_of(count_pipes(ports)));
    ports->row = DPS_MIN(ports->row, last_row(ports));
}

bool dps_ports_follow(struct dps_ports *ports, const struct dps_live *live, const char *search)
{
    ports->panel = find_panel(live, DPS_DOCA_COUNTERS);
    struct dps_ports_stamp stamp = { ports->panel->time_ns, ports->panel->row_map.generation + 1,
                                     2 * ports->key + ports->reversed };
    snprintf(stamp.search, sizeof stamp.search, "%s", search);
    if (memcmp(&stamp, &ports->stamp, sizeof stamp) != 0 && !rebuild(ports, live, search)) {
        dps_ports_free(ports);
        return false;
    }
    ports->stamp = stamp;
    settle_cursor(ports);
    return true;
}

void dps_ports_free(struct dps_ports *ports)
{
    dps_pipes_free(&ports->pipes);
    dps_array_free(&ports->contenders);
    dps_array_free(&ports->shown);
    dps_array_free(&ports->columns);
    *ports = (struct dps_ports){ 0 };
}

static bool step_pipe(struct dps_ports *ports, bool forward, size_t row)
{
    if (forward ? ports->pipe + 1 >= count_pipes(ports) : !ports->pipe)
        return false;
    ports->pipe += forward ? 1 : SIZE_MAX;
    ports->row = row;
    ports->first_row = 0;
    return true;
}

/* A move stops at the end of its pipe, and the next one leaves it. */
static void move(struct dps_ports *ports, bool forward, size_t distance)
{
    size_t room = forward ? last_row(ports) - ports->row : ports->row;
    if (room)
        ports->row += forward ? DPS_MIN(distance, room) : -DPS_MIN(distance, room);
    else if (!ports->zoomed)
        step_pipe(ports, forward, forward == (distance == SIZE_MAX) ? SIZE_MAX : 0);
}

bool dps_ports_key(struct dps_ports *ports, int key)
{
    int distance = dps_key_distance(key, (int)DPS_MAX(ports->page_rows, 1));
    if (distance) {
        move(ports, distance > 0, abs(distance) == INT_MAX ? SIZE_MAX : (size_t)abs(distance));
    } else if (key == 'n' || key == 'N') {
        step_pipe(ports, key == 'n', 0);
    } else if (key == DPS_KEY_RIGHT || key == '>' || key == DPS_KEY_LEFT || key == '<') {
        ports->column += key == DPS_KEY_RIGHT || key == '>' ? 1 : -(size_t)(ports->column > 0);
    } else if (key == DPS_KEY_ENTER || (key == DPS_KEY_ESCAPE && ports->zoomed)) {
        ports->zoomed = !ports->zoomed;
    } else if (key == 's' || key == 'S' || key == 'r') {
        ports->key =
            (ports->key + DPS_N_PORTS_FIGURES + (key == 's') - (key == 'S')) % DPS_N_PORTS_FIGURES;
        ports->reversed = key == 'r' && !ports->reversed;
        ports->row = 0;
    } else {
        return false;
    }
    settle_cursor(ports);
    return true;
}
