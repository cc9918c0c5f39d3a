#include "export/prometheus/newcomers.h"

struct dps_newcomer {
    struct dps_row *row;
    int64_t seen_ns; /* When it was last exposed. */

    /* The serials of the first snapshot that had it, and of the first whose counts were sure not to
     * be held back.  Each is 0 until then. */
    uint64_t first_serial, released_serial;

    uint64_t words[]; /* The first values of its counters, then the latest. */
};

static struct dps_values *first_values(struct dps_newcomer *newcomer)
{
    return (struct dps_values *)newcomer->words;
}

static struct dps_values *latest_values(struct dps_newcomer *newcomer,
                                        const struct dps_table *table)
{
    return (struct dps_values *)&newcomer->words[dps_table_stride(table)];
}

static void free_newcomer(struct dps_newcomer *newcomer)
{
    dps_row_unref(newcomer->row);
    free(newcomer);
}

/* The index of the row among the snapshot's live ones, or their number. */
static size_t find_live(const struct dps_snapshot *snapshot, const struct dps_row *row)
{
    struct dps_block live = snapshot->block;
    live.rows.n = snapshot->n_live;
    return dps_block_find(&live, row->id);
}

static bool was_expected(const struct dps_snapshot *before, const struct dps_row *row)
{
    for (size_t i = before->block.rows.n - before->n_expected; i < before->block.rows.n; i++) {
        if (!dps_row_compare_bytes(before->block.rows.at[i], row))
            return true;
    }
    return false;
}

/* A row that is first exposed later in life starts at what it shows then: the rest is in the count
 * of what was omitted. */
static bool add_newcomer(struct dps_newcomers *newcomers, const struct dps_snapshot *snapshot,
                         struct dps_row *row)
{
    const struct dps_table *table = snapshot->block.table;
    struct dps_newcomer *newcomer =
        calloc(1, sizeof *newcomer + 2 * dps_table_stride(table) * sizeof(uint64_t));
    if (!newcomer || !dps_array_push(&newcomers->all, newcomer)) {
        free(newcomer);
        return false;
    }
    newcomer->row = dps_row_ref(row);
    if (row->id >= newcomers->next_id && row->born_ns && row->born_ns < snapshot->time_ns)
        first_values(newcomer)->present = dps_table_counters(table);
    return true;
}

static bool add_newcomers(struct dps_newcomers *newcomers, const struct dps_admission *admission)
{
    const struct dps_snapshot *snapshot = admission->snapshot, *before = admission->before;
    size_t n_before = before ? before->n_live : 0, known = 0;
    DPS_EACH (row, &snapshot->block.rows) {
        while (known < n_before && before->block.rows.at[known]->id < (*row)->id)
            known++;
        bool was_served = (known < n_before && before->block.rows.at[known] == *row) ||
                          (before && was_expected(before, *row));
        if (!was_served && !add_newcomer(newcomers, snapshot, *row))
            return false;
    }
    return true;
}

static void note_values(struct dps_newcomer *newcomer, const struct dps_snapshot *snapshot,
                        size_t index, uint64_t counters)
{
    const struct dps_values *values = dps_block_at(&snapshot->block, index);
    newcomer->seen_ns = snapshot->time_ns;
    DPS_EACH_BIT (metric, values->present & counters) {
        newcomer->first_serial = newcomer->first_serial ?: snapshot->serial;
        dps_values_set(latest_values(newcomer, snapshot->block.table), metric, values->raw[metric]);
        if (!dps_values_has(first_values(newcomer), metric))
            dps_values_set(first_values(newcomer), metric, values->raw[metric]);
    }
}

/* Whether a newcomer has nothing more to tell any scraper. */
static bool is_done(const struct dps_newcomer *newcomer, const struct dps_admission *admission)
{
    return (newcomer->released_serial && newcomer->released_serial <= admission->settled) ||
           admission->snapshot->time_ns - newcomer->seen_ns > DPS_LONGEST_SCRAPE_INTERVAL_NS;
}

/* Accounts for a newcomer that the limit has pushed out before any scraper saw it count. */
static void omit(struct dps_newcomer *newcomer, struct dps_series_limit *limit)
{
    const struct dps_values *latest = latest_values(newcomer, limit->intervals.table);
    DPS_EACH_BIT (metric, latest->present) {
        uint64_t first = first_values(newcomer)->raw[metric];
        limit->omitted_increase[metric] += DPS_MAX(latest->raw[metric], first) - first;
    }
    limit->was_capped = true;
}

/* Returns 1 if it stays a newcomer, 0 if not, or -ENOMEM. */
static int follow(struct dps_newcomer *newcomer, const struct dps_admission *admission,
                  uint64_t counters)
{
    struct dps_snapshot *snapshot = admission->snapshot;
    size_t index = find_live(snapshot, newcomer->row);
    bool is_live = index < snapshot->n_live;
    if (is_live)
        note_values(newcomer, snapshot, index, counters);
    if (!newcomer->first_serial)
        return is_live;
    bool is_held = newcomer->first_serial > admission->settled;
    if (!is_held && !newcomer->released_serial)
        newcomer->released_serial = snapshot->serial;
    if (is_done(newcomer, admission))
        return 0;

    if (!is_live) {
        index = snapshot->block.rows.n;
        if (index == admission->limit->max_rows) {
            if (is_held)
                omit(newcomer, admission->limit);
            return 0;
        }
        if (!dps_snapshot_add(snapshot, newcomer->row,
                              latest_values(newcomer, snapshot->block.table)))
            return -ENOMEM;
    }
    bool ok = !is_held ||
              dps_snapshot_hold(snapshot, index, first_values(newcomer), newcomer->first_serial);
    return ok ? 1 : -ENOMEM;
}

static bool follow_all(struct dps_newcomers *newcomers, const struct dps_admission *admission,
                       uint64_t counters)
{
    bool ok = true;
    size_t n_kept = 0;
    DPS_EACH (newcomer, &newcomers->all) {
        int rc = follow(*newcomer, admission, counters);
        ok &= rc >= 0;
        if (rc)
            newcomers->all.at[n_kept++] = *newcomer;
        else
            free_newcomer(*newcomer);
    }
    newcomers->all.n = n_kept;
    return ok;
}

static bool add_expected(const struct dps_admission *admission)
{
    const struct dps_block *expected = admission->block->expected;
    struct dps_snapshot *snapshot = admission->snapshot;
    size_t n_free = admission->limit->max_rows - snapshot->block.rows.n;
    for (size_t i = 0; expected && i < DPS_MIN(expected->rows.n, n_free); i++) {
        if (!dps_snapshot_add(snapshot, expected->rows.at[i], dps_block_at(expected, i)))
            return false;
        snapshot->n_expected++;
    }
    return true;
}

bool dps_newcomers_admit(struct dps_newcomers *newcomers, const struct dps_admission *admission)
{
    const struct dps_block *block = admission->block;
    uint64_t counters = dps_table_counters(block->table);
    bool ok = !counters || !admission->settled || add_newcomers(newcomers, admission);
    if (block->rows.n)
        newcomers->next_id = DPS_MAX(newcomers->next_id, block->rows.at[block->rows.n - 1]->id + 1);
    return ok && follow_all(newcomers, admission, counters) && add_expected(admission);
}

void dps_newcomers_free(struct dps_newcomers *newcomers)
{
    DPS_EACH (newcomer, &newcomers->all)
        free_newcomer(*newcomer);
    dps_array_free(&newcomers->all);
}
