#include "analysis/follow/tallies.h"

/* One run has far fewer paths, but a recording may have any number of runs. */
#define MAX_PATHS 4096
#define MAX_ROWS ((size_t)MAX_PATHS * DPS_FOLLOW_MAX_HOPS)

_Static_assert(DPS_N_FOLLOW_TOTALS <= 2 * DPS_WATCH_METRICS, "the totals need another watch");

struct tallied_row {
    struct dps_watched watched;
    size_t table, first_metric;
    size_t index; /* Of its tally, or SIZE_MAX if there was no room for one. */
};

static bool joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_follow_tallies *tallies = context;
    struct tallied_row *row = state;
    row->table = (size_t)(watch - tallies->watches);
    if (row->table == DPS_COUNT(tallies->tables)) {
        row->table = DPS_FOLLOW_TOTALS;
        row->first_metric = DPS_WATCH_METRICS;
    }
    const struct dps_table *table = &dps_follow_tables[row->table];
    struct dps_buf *key = &tallies->key;
    key->len = 0;
    for (size_t i = 0; i < table->n_labels; i++)
        dps_put_string(key, dps_watched_label(&row->watched, table->labels[i]));

    __typeof__(*tallies->tables) *map = &tallies->tables[row->table];
    struct dps_follow_tally *tally = dps_map_find(map, dps_buf_slice(key));
    if (!tally && !key->failed &&
        map->n < (row->table == DPS_FOLLOW_PATHS ? MAX_PATHS : MAX_ROWS)) {
        struct dps_follow_tally fresh = { dps_row_new(0, key->data, key->len) };
        tally = fresh.row ? dps_map_add(map, dps_buf_slice(key), fresh) : NULL;
        tallies->watcher.failed |= !tally;
        if (!tally)
            dps_row_unref(fresh.row);
    }
    tallies->watcher.failed |= key->failed;
    row->index = tally ? (size_t)(tally - map->at) : SIZE_MAX;
    return tally || row->table == DPS_FOLLOW_PATHS;
}

static uint64_t whole(double number)
{
    return number >= 0x1p64 ? UINT64_MAX : number > 0 ? (uint64_t)number : 0;
}

static void moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_follow_tallies *tallies = context;
    const struct tallied_row *row = state;
    if (row->index == SIZE_MAX) {
        dps_total_add(&tallies->n_unlisted_packets, whole(move->by[DPS_FOLLOW_PACKETS]));
        return;
    }
    struct dps_follow_tally *tally = &tallies->tables[row->table].at[row->index];
    DPS_EACH_BIT (slot, move->known) {
        size_t metric = row->first_metric + slot;
        tally->known |= DPS_BIT(metric);
        if (dps_follow_tables[row->table].metrics[metric].kind == DPS_COUNTER)
            dps_total_add(&tally->sums[metric], whole(move->by[slot]));
        else
            tally->sums[metric] = DPS_MAX(tally->sums[metric], whole(move->by[slot]));
    }
}

static void order_watches(struct dps_follow_tallies *tallies)
{
    for (size_t i = 0; i < DPS_COUNT(tallies->watches); i++) {
        bool is_extra = i == DPS_COUNT(tallies->tables);
        const struct dps_table *table = &dps_follow_tables[is_extra ? DPS_FOLLOW_TOTALS : i];
        size_t first = is_extra ? DPS_WATCH_METRICS : 0;
        struct dps_watch *watch = &tallies->watches[i];
        *watch = (struct dps_watch){ .size = sizeof(struct tallied_row),
                                     .joined = joined,
                                     .moved = moved,
                                     .skips_rest = table != &dps_follow_tables[DPS_FOLLOW_TOTALS] };
        for (size_t slot = 0; slot < DPS_WATCH_METRICS && first + slot < table->n_metrics; slot++)
            watch->metrics[slot] = table->metrics[first + slot].name;
        dps_watcher_order(&tallies->watcher, watch, tallies);
    }
}

void dps_follow_tallies_add(struct dps_follow_tallies *tallies, const struct dps_frame *frame,
                            int64_t start_ns)
{
    const struct dps_table *latency = &dps_follow_tables[DPS_FOLLOW_PATH_LATENCY];
    if (strcmp(frame->source, latency->source) != 0 || tallies->watcher.failed)
        return;
    if (!tallies->has_frames)
        order_watches(tallies);
    tallies->has_frames = true;
    tallies->watcher.start_ns = start_ns;
    dps_watcher_add(&tallies->watcher, frame);

    for (size_t i = 0; i < frame->n_blocks; i++) {
        const struct dps_table *table = frame->blocks[i]->table;
        if (!strcmp(table->name, latency->name) && dps_table_is_histogram(table))
            tallies->watcher.failed |=
                !dps_histogram_sets_add(&tallies->latencies, frame, frame->blocks[i], start_ns);
    }
}

void dps_follow_tallies_free(struct dps_follow_tallies *tallies)
{
    dps_watcher_finish(&tallies->watcher);
    for (size_t i = 0; i < DPS_COUNT(tallies->tables); i++) {
        DPS_EACH (tally, &tallies->tables[i])
            dps_row_unref(tally->row);
        dps_map_free(&tallies->tables[i]);
    }
    dps_histogram_sets_free(&tallies->latencies);
    dps_buf_free(&tallies->key);
}
