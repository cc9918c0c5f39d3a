#include "view/top/overview.h"

#include "metric/format.h"
#include "view/chart/measure.h"

/* A row keeps its place for this many samples after its news, so that the screen holds still.  In a
 * larger table than MAX_ROWS_WITH_PAST, only the present counts. */
#define RECENT_SAMPLES 10
#define MAX_ROWS_WITH_PAST 1000

enum row_news {
    ROW_IDLE,
    ROW_MOVES,
    ROW_ALERTS,
};

/* Tables get room in this order. */
enum urgency {
    HAS_ALERTS,
    PACKETS_MOVE,
    MOVES,
    HAS_MORE_ALERTS, /* It adds detail to the alerts of another table of its source. */
    IDLE,
    EMPTY,
    NOT_WANTED,
};

struct overview_claim {
    enum urgency urgency;
    size_t n_news; /* The rows with news, which come first. */
    size_t n_rows; /* The lines that it has been given for rows. */
};

static enum row_news news_of(const struct dps_panel *panel, const struct dps_track *track)
{
    const struct dps_table *table = panel->intervals.table;
    size_t n_ages = panel->intervals.states.n > MAX_ROWS_WITH_PAST ? 1 : RECENT_SAMPLES;
    enum row_news news = ROW_IDLE;
    for (size_t i = 0; i < table->n_columns; i++) {
        const struct dps_column *column = &table->columns[i];
        bool alerts = dps_column_alerts(column, track->state.row);
        bool moves = !news && dps_table_first(table, column->sum)->kind == DPS_COUNTER;
        for (size_t age = 0; (alerts || moves) && age < n_ages; age++) {
            if (!(dps_panel_value(panel, track, column, age) > 0))
                continue;
            if (alerts)
                return ROW_ALERTS;
            news = ROW_MOVES;
            break;
        }
    }
    return news;
}

/* A table of CPU time may count losses too, but its rows move without any packet. */
static bool counts_packets(const struct dps_table *table)
{
    for (size_t i = 0; i < table->n_metrics; i++) {
        if (table->metrics[i].role == DPS_METRIC_LOSS)
            return !(table->n_columns && dps_column_is_share(table, &table->columns[0]));
    }
    return false;
}

/* Puts a total first, then the rows with alerts, those that move, and the idle ones, each in the
 * order that they had.  A table that is not its source's main one keeps only its alerts. */
static struct overview_claim sort_rows(struct dps_overview *overview, struct dps_grid *grid)
{
    const struct dps_table *table = grid->panel->intervals.table;
    bool is_main = table->flags & DPS_TABLE_MAIN;
    dps_ranking sorted = { 0 }, groups[ROW_ALERTS + 1] = { 0 };
    enum row_news most = ROW_IDLE;
    size_t n_news = 0;
    DPS_EACH (row, &grid->rows) {
        enum row_news news = news_of(grid->panel, row->track);
        bool is_total = row->track->state.row->flags & DPS_ROW_TOTAL;
        if (!is_main && news != ROW_ALERTS)
            continue;
        most = DPS_MAX(most, news);
        n_news += news || is_total;
        overview->out_of_memory |= !dps_array_push(is_total ? &sorted : &groups[news], *row);
    }
    for (int news = ROW_ALERTS; news >= ROW_IDLE; news--) {
        DPS_EACH (row, &groups[news])
            overview->out_of_memory |= !dps_array_push(&sorted, *row);
        dps_array_free(&groups[news]);
    }
    dps_array_free(&grid->rows);
    grid->rows = sorted;

    struct overview_claim claim = { IDLE, n_news };
    if (most == ROW_ALERTS)
        claim.urgency = HAS_ALERTS;
    else if (most == ROW_MOVES)
        claim.urgency = counts_packets(table) ? PACKETS_MOVE : MOVES;
    else if (!sorted.n)
        claim.urgency = is_main && !(table->flags & DPS_TABLE_IMPLICIT) ? EMPTY : NOT_WANTED;
    return claim;
}

static bool repeats_alerts(const struct dps_overview *overview, const struct overview_claim *claims,
                           size_t index)
{
    const struct dps_table *table = overview->grids->at[index].panel->intervals.table;
    for (size_t i = 0; !(table->flags & DPS_TABLE_MAIN) && i < index; i++) {
        const struct dps_table *other = overview->grids->at[i].panel->intervals.table;
        if (claims[i].urgency == HAS_ALERTS && !strcmp(other->source, table->source))
            return true;
    }
    return false;
}

/* A table of packets is worth two rows, so that one in trouble does not hide the next. */
static size_t least_rows(const struct overview_claim *claim)
{
    return claim->urgency <= PACKETS_MOVE && claim->n_news > 1 ? 2 : 1;
}

/* Gives tables a heading and their first rows, by urgency.  Returns the lines that remain. */
static int admit(struct overview_claim *claims, size_t n, enum urgency last, int n_lines)
{
    bool is_first = true;
    for (enum urgency urgency = HAS_ALERTS; urgency <= last; urgency++) {
        for (struct overview_claim *claim = claims; claim < claims + n; claim++) {
            if (claim->urgency != urgency || (n_lines < 2 && !is_first))
                continue;
            claim->n_rows = n_lines > 2 ? least_rows(claim) : 1;
            n_lines -= 1 + (int)claim->n_rows;
            is_first = false;
        }
    }
    return n_lines;
}

/* Deals lines out to the tables in turn.  Returns those that remain. */
static int deal(const struct dps_overview *overview, struct overview_claim *claims, bool only_news,
                int n_lines)
{
    for (int before = 0; n_lines > 0 && n_lines != before;) {
        before = n_lines;
        for (size_t i = 0; i < overview->grids->n && n_lines > 0; i++) {
            size_t n_wanted = only_news ? claims[i].n_news : overview->grids->at[i].rows.n;
            bool wants = claims[i].n_rows && claims[i].n_rows < n_wanted;
            claims[i].n_rows += wants;
            n_lines -= wants;
        }
    }
    return n_lines;
}

static void apply(struct dps_overview *overview, const struct overview_claim *claims)
{
    size_t kept = 0;
    for (size_t i = 0; i < overview->grids->n; i++) {
        struct dps_grid *grid = &overview->grids->at[i];
        if (claims[i].n_rows) {
            grid->rows.n = DPS_MIN(grid->rows.n, claims[i].n_rows);
            overview->grids->at[kept++] = *grid;
            continue;
        }
        if (claims[i].urgency < EMPTY)
            dps_buf_printf(overview->left_out, "%s%s",
                           overview->left_out->len ? "; " : "No room for: ",
                           dps_table_title(grid->panel->intervals.table));
        dps_grid_free(grid);
    }
    overview->grids->n = kept;
    dps_buf_str(overview->left_out);
}

bool dps_overview_choose(struct dps_overview *overview)
{
    size_t n = overview->grids->n;
    struct overview_claim *claims = calloc(n + 1, sizeof *claims);
    overview->out_of_memory |= !claims;
    if (!claims)
        return false;

    int n_tables = 0, n_needed = 0;
    for (size_t i = 0; i < n; i++) {
        claims[i] = sort_rows(overview, &overview->grids->at[i]);
        if (claims[i].urgency == HAS_ALERTS && repeats_alerts(overview, claims, i))
            claims[i].urgency = HAS_MORE_ALERTS;
        n_tables += claims[i].urgency < EMPTY;
        n_needed += claims[i].urgency < EMPTY ? 1 + (int)least_rows(&claims[i]) : 0;
    }
    bool has_titles = n_needed + n_tables <= overview->height;
    int n_lines = overview->height - (has_titles ? n_tables : n_needed > overview->height);
    n_lines = admit(claims, n, n_tables ? IDLE : EMPTY, n_lines);
    deal(overview, claims, false, deal(overview, claims, true, n_lines));
    apply(overview, claims);
    free(claims);
    return has_titles;
}
