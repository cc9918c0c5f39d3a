#include "view/top/grid.h"

#include <ctype.h>
#include <stdio.h>

#include "metric/format.h"
#include "view/top/cell.h"

#define GAP 1
#define FIGURE_WIDTH 8
#define BYTES_WIDTH 9
#define MAX_LABEL_WIDTH 32
#define AMPLE_LABEL_WIDTH 26 /* It holds most IPv6 addresses. */
#define MIN_LABEL_WIDTH 6
#define MIN_TREND_WIDTH 8
#define MIN_NOTES_WIDTH 10

/* How many columns of values matter more than the trend, and than the notes. */
#define VALUES_BEFORE_TREND 4
#define VALUES_BEFORE_NOTES 6

/* How many of them matter more than whole labels. */
#define VALUES_BEFORE_LABELS 2

enum priority {
    LABELS,
    FIRST_VALUES,
    TREND,
    MORE_VALUES,
    NOTES,
    LAST_VALUES,
    TOTALS,
};

/* The name of a row that has no label, and of our own network namespace. */
#define WHOLE_HOST "host"

void dps_grid_free(struct dps_grid *grid)
{
    dps_array_free(&grid->rows);
    dps_array_free(&grid->fields);
}

const char *dps_grid_label(const struct dps_grid *grid, const struct dps_track *track, size_t index)
{
    const struct dps_table *table = grid->panel->intervals.table;
    const char *label = table->n_labels ? dps_row_label(track->state.row, index) : "";
    return *label || (table->n_labels > 1 && strcmp(table->labels[index], "netns") != 0)
               ? label
               : WHOLE_HOST;
}

static const char *sort_mark(bool descending)
{
    if (dps_text_unicode())
        return descending ? "▾" : "▴";
    return descending ? "v" : "^";
}

/* Room for every field has been reserved. */
static struct dps_grid_field *add_field(struct dps_grid *grid, struct dps_grid_field field,
                                        const char *name, const char *suffix, const char *mark)
{
    char upper[28];
    size_t len = 0;
    for (; name[len] && len < sizeof upper - 1; len++)
        upper[len] = (char)toupper((unsigned char)name[len]);
    snprintf(field.heading, sizeof field.heading, "%.*s%s%s", (int)len, upper, suffix, mark);

    /* Some headings have a blank in them, so two must stand between. */
    bool figure = field.role == DPS_ROLE_VALUE || field.role == DPS_ROLE_TOTAL;
    field.width = DPS_MAX(field.width, dps_text_width(field.heading) + figure);
    field.ideal_width = DPS_MAX(field.ideal_width, field.width);
    grid->fields.at[grid->fields.n] = field;
    return &grid->fields.at[grid->fields.n++];
}

static struct dps_grid_field *widest_label(const struct dps_grid *grid)
{
    struct dps_grid_field *widest = grid->fields.at;
    DPS_EACH (field, &grid->fields)
        widest = field->priority == LABELS && field->width > widest->width ? field : widest;
    return widest;
}

/* Adds a slow source's age to the heading of the widest label. */
static void add_age(struct dps_grid *grid)
{
    struct dps_grid_field *widest = widest_label(grid);
    struct dps_buf text = { 0 };
    dps_buf_puts(&text, widest->heading);
    dps_put_age(&text, grid->live, grid->panel);
    snprintf(widest->heading, sizeof widest->heading, "%s", dps_buf_str(&text));
    widest->width = DPS_MAX(widest->width, dps_text_width(widest->heading));
    widest->ideal_width = DPS_MAX(widest->ideal_width, widest->width);
    dps_buf_free(&text);
}

/* Long names of labels would take room from the values below them, or be cut to look alike. */
static const char *short_heading(const char *label)
{
    static const char *const names[][2] = {
        { "interface", "iface" },   { "out_interface", "out" }, { "protocol", "proto" },
        { "source_port", "sport" }, { "destination", "dest" },  { "destination_port", "dport" },
        { "peer_port", "port" },    { "direction", "dir" },     { "prefix_length", "len" },
    };
    for (size_t i = 0; i < DPS_COUNT(names); i++) {
        if (!strcmp(label, names[i][0]))
            return names[i][1];
    }
    return label;
}

/* The width of a label's widest value; 0 if it is minor, or if no row has it. */
static int label_width(const struct dps_grid *grid, size_t index)
{
    const struct dps_table *table = grid->panel->intervals.table;
    bool is_used = table->n_labels <= 1;
    int width = 0;
    for (size_t i = 0; !(table->minor_labels & DPS_BIT(index)) && i < grid->rows.n; i++) {
        const struct dps_track *track = grid->rows.at[i].track;
        is_used = is_used || *dps_row_label(track->state.row, index);
        width = DPS_MAX(width, dps_text_width(dps_grid_label(grid, track, index)));
    }
    return is_used || !index ? width : 0;
}

static void add_labels(struct dps_grid *grid, const char *mark, int name_width, bool is_narrow)
{
    const struct dps_table *table = grid->panel->intervals.table;
    struct dps_grid_field *last = NULL;
    for (size_t index = 0; index < DPS_MAX(table->n_labels, 1); index++) {
        int width = label_width(grid, index);
        const char *name = table->n_labels ? table->labels[index] : table->source;
        struct dps_grid_field field = { DPS_ROLE_LABEL, index,
                                        .width = DPS_MIN(width, MAX_LABEL_WIDTH),
                                        .ideal_width = width, .priority = LABELS };
        if (width || !index ||
            (!grid->rows.n && index == 1 && !(table->minor_labels & DPS_BIT(index))))
            last = add_field(grid, field, is_narrow ? short_heading(name) : name,
                             dps_table_is_host_wide(table) ? " " DPS_HOST_WIDE_NOTE : "",
                             index ? "" : mark);
    }
    int missing = name_width - dps_grid_name_width(grid);
    if (last && missing > 0) {
        last->width += missing;
        last->ideal_width = DPS_MAX(last->ideal_width, last->width);
    }
}

static void add_column(struct dps_grid *grid, size_t index, bool total, int priority,
                       const char *mark)
{
    const struct dps_table *table = grid->panel->intervals.table;
    const struct dps_column *column = &table->columns[index];
    bool share = !total && dps_column_is_share(table, column);
    bool rate = !total && !share && dps_column_counts(table, column);
    struct dps_grid_field field = { total ? DPS_ROLE_TOTAL : DPS_ROLE_VALUE, index,
                                    .width = FIGURE_WIDTH, .priority = priority };
    if (dps_metric_is_bytes(dps_table_first(table, column->sum)))
        field.width = BYTES_WIDTH;
    const char *suffix = rate ? "/s" : "";
    if (priority == TOTALS)
        suffix = " TOTAL";
    add_field(grid, field, column->heading, suffix, mark);
}

static void add_columns(struct dps_grid *grid, bool totals, size_t sort_key, const char *mark)
{
    const struct dps_table *table = grid->panel->intervals.table;
    int n_values = 0;
    for (size_t i = 0; i < table->n_columns; i++) {
        const struct dps_column *column = &table->columns[i];
        if (column->flags & DPS_COLUMN_RANK_ONLY)
            continue;
        int priority = n_values < VALUES_BEFORE_NOTES ? MORE_VALUES : LAST_VALUES;
        if (n_values++ < VALUES_BEFORE_TREND || i == sort_key)
            priority = FIRST_VALUES;

        bool counts = dps_column_counts(table, column);
        add_column(grid, i, counts && totals, priority, i == sort_key ? mark : "");
        if (counts && !totals)
            add_column(grid, i, true, TOTALS, "");
    }
}

static void add_notes(struct dps_grid *grid, size_t index)
{
    const struct dps_table *table = grid->panel->intervals.table;
    const struct dps_panel *notes = grid->live->panels.at[index];
    struct dps_buf text = { 0 };
    int width = 0;
    for (size_t i = 0; i < grid->rows.n; i++) {
        int own =
            dps_text_width(dps_cell_notes(notes, table, grid->rows.at[i].track->state.row, &text));
        width = DPS_MAX(width, own);
    }

    dps_buf_clear(&text);
    dps_put_age(&text, grid->live, notes);
    struct dps_grid_field field = { DPS_ROLE_NOTES, index, .width = DPS_MIN(width, MIN_NOTES_WIDTH),
                                    .ideal_width = width, .priority = NOTES };
    if (width)
        add_field(grid, field, dps_notes_name(notes, table), dps_buf_str(&text), "");
    dps_buf_free(&text);
}

static int used_width(const struct dps_grid *grid, int max_priority)
{
    int width = 0;
    DPS_EACH (field, &grid->fields)
        width += field->priority <= max_priority ? field->width + GAP : 0;
    return width;
}

int dps_grid_name_width(const struct dps_grid *grid)
{
    return used_width(grid, LABELS);
}

static void squeeze_labels(struct dps_grid *grid, int max_priority, int width, int least)
{
    while (used_width(grid, max_priority) > width && dps_grid_name_width(grid) > width / 3 &&
           widest_label(grid)->width > least)
        widest_label(grid)->width--;
}

static int n_first_values(const struct dps_grid *grid)
{
    int n = 0;
    DPS_EACH (field, &grid->fields)
        n += field->priority == FIRST_VALUES;
    return n;
}

/* A row that cannot be told from the next is of no use.  So only very long labels give way to the
 * trend, and the others only to the first values, to alerts and to the sort key. */
static void make_room(struct dps_grid *grid, int width, size_t sort_key)
{
    const struct dps_table *table = grid->panel->intervals.table;
    squeeze_labels(grid, TREND, width, AMPLE_LABEL_WIDTH);
    for (size_t i = grid->fields.n; i-- && used_width(grid, FIRST_VALUES) > width;) {
        struct dps_grid_field *field = &grid->fields.at[i];
        if (field->priority == FIRST_VALUES && field->index != sort_key &&
            !(table->columns[field->index].flags & DPS_COLUMN_ALERT) &&
            n_first_values(grid) > VALUES_BEFORE_LABELS)
            field->priority = LAST_VALUES;
    }
    squeeze_labels(grid, FIRST_VALUES, width, MIN_LABEL_WIDTH);
}

static int compare_priority(const void *a, const void *b)
{
    const struct dps_grid_field *left = a;
    const struct dps_grid_field *right = b;
    return DPS_COMPARE(left->priority, right->priority) ?: DPS_COMPARE(left->index, right->index);
}

/* Totals that replace rates keep the rates' places. */
static int place_of(const struct dps_grid_field *field)
{
    return field->role == DPS_ROLE_TOTAL && field->priority != TOTALS ? DPS_ROLE_VALUE
                                                                      : (int)field->role;
}

static int compare_place(const void *a, const void *b)
{
    const struct dps_grid_field *left = a;
    const struct dps_grid_field *right = b;
    return DPS_COMPARE(place_of(left), place_of(right)) ?: DPS_COMPARE(left->index, right->index);
}

/* Keeps the fields that fit, by priority, and shares out the rest among those that can use it. */
static void allot(struct dps_grid *grid, int width)
{
    dps_array_sort(&grid->fields, compare_priority);
    size_t kept = 0;
    for (; kept < grid->fields.n && grid->fields.at[kept].width + GAP <= width; kept++)
        width -= grid->fields.at[kept].width + GAP;
    grid->fields.n = kept;

    for (int before = 0; width > 0 && width != before;) {
        before = width;
        for (size_t i = 0; i < grid->fields.n && width > 0; i++) {
            bool wants = grid->fields.at[i].width < grid->fields.at[i].ideal_width;
            grid->fields.at[i].width += wants;
            width -= wants;
        }
    }
    dps_array_sort(&grid->fields, compare_place);
}

bool dps_grid_fit(struct dps_grid *grid, const struct dps_view *view,
                  const struct dps_grid_opts *opts)
{
    const struct dps_table *table = grid->panel->intervals.table;
    if (!dps_array_reserve(&grid->fields,
                           table->n_labels + 2 * table->n_columns + grid->live->panels.n + 2))
        return false;

    struct dps_order order = dps_view_order(view, table);
    bool by_label = order.key == table->n_columns;
    const char *mark =
        opts->interactive && table->n_labels ? sort_mark(by_label == order.reversed) : "";
    for (int is_narrow = 0; is_narrow < 2; is_narrow++) {
        grid->fields.n = 0;
        add_labels(grid, by_label ? mark : "", opts->name_width, is_narrow);
        add_age(grid);
        add_columns(grid, view->totals, order.key, mark);
        if (used_width(grid, FIRST_VALUES) <= opts->width + GAP)
            break;
    }
    if (opts->interactive && table->n_columns) {
        size_t index = by_label ? 0 : order.key;
        const struct dps_column *column = &table->columns[index];
        bool stands_in = column->flags & DPS_COLUMN_RANK_ONLY && !by_label;
        struct dps_grid_field field = { DPS_ROLE_TREND, index,
                                        .width = DPS_CLAMP(opts->width / 7, MIN_TREND_WIDTH,
                                                           DPS_HISTORY),
                                        .ideal_width = DPS_HISTORY, .priority = TREND };
        add_field(grid, field, stands_in ? column->heading : "trend", "", stands_in ? mark : "");
    }
    for (size_t i = 0; i < grid->live->panels.n; i++) {
        if (dps_panel_annotates(grid->live->panels.at[i], table))
            add_notes(grid, i);
    }
    make_room(grid, opts->width + GAP, order.key);
    allot(grid, opts->width + GAP);
    return true;
}
