/* The sampler's threads make a snapshot of each block, and the server's thread renders the latest.
 * They meet only to exchange pointers. */
#include "export/prometheus/prometheus.h"

#include <pthread.h>

#include "export/prometheus/cumulative.h"
#include "export/prometheus/names.h"
#include "export/prometheus/newcomers.h"
#include "export/prometheus/page.h"

struct served_table {
    struct dps_cumulative *cumulative; /* Of a histogram, whose blocks pass through it first. */
    struct dps_series_limit limit;
    struct dps_newcomers newcomers;
    uint64_t capped_serial;
};

struct dps_prometheus {
    size_t max_series;
    bool shows_addresses;
    DPS_MAP(struct served_table) tables; /* For the sampler's threads alone. */
    _Atomic uint64_t serial;             /* Of the latest snapshot that is published. */
    _Atomic uint64_t settled;

    /* The sampler's threads hold the lock to change 'latest', and others to read it. */
    pthread_mutex_t lock;
    dps_snapshots latest;
};

int dps_prometheus_new(size_t max_series, struct dps_prometheus **prometheusp,
                       struct dps_error *err)
{
    struct dps_prometheus *prometheus = calloc(1, sizeof *prometheus);
    if (!prometheus)
        return dps_no_memory(err);
    prometheus->max_series = max_series;
    prometheus->serial = 1;
    pthread_mutex_init(&prometheus->lock, NULL);
    *prometheusp = prometheus;
    return 0;
}

void dps_prometheus_show_addresses(struct dps_prometheus *prometheus)
{
    prometheus->shows_addresses = true;
}

static void free_snapshots(dps_snapshots *snapshots)
{
    DPS_EACH (snapshot, snapshots)
        dps_snapshot_unref(*snapshot);
    dps_array_free(snapshots);
}

void dps_prometheus_free(struct dps_prometheus *prometheus)
{
    if (!prometheus)
        return;
    DPS_EACH (served, &prometheus->tables) {
        dps_series_limit_free(&served->limit);
        dps_newcomers_free(&served->newcomers);
        dps_cumulative_free(served->cumulative);
    }
    dps_map_free(&prometheus->tables);
    free_snapshots(&prometheus->latest);
    pthread_mutex_destroy(&prometheus->lock);
    free(prometheus);
}

static struct dps_snapshot **find_latest(struct dps_prometheus *prometheus, const char *table)
{
    DPS_EACH (snapshot, &prometheus->latest) {
        if (table && !strcmp((*snapshot)->block.table->name, table))
            return snapshot;
    }
    return NULL;
}

static void publish(struct dps_prometheus *prometheus, struct dps_snapshot *snapshot)
{
    struct dps_snapshot **place = find_latest(prometheus, snapshot->block.table->name);
    struct dps_snapshot *spare = place ? *place : NULL;
    pthread_mutex_lock(&prometheus->lock);
    prometheus->serial = snapshot->serial;
    if (place)
        *place = snapshot;
    else if (!dps_array_push(&prometheus->latest, snapshot))
        spare = snapshot;
    pthread_mutex_unlock(&prometheus->lock);
    dps_snapshot_unref(spare);
}

static void add_block(struct dps_prometheus *prometheus, const struct dps_frame *frame,
                      const struct dps_block *block)
{
    struct served_table *served =
        dps_map_add(&prometheus->tables, dps_table_key(block), (struct served_table){ 0 });
    if (served && dps_table_is_histogram(block->table))
        block = dps_cumulative_add(&served->cumulative, frame, block);
    if (!served || !block)
        return;
    if (!served->limit.max_rows) {
        size_t series_per_row = served->cumulative ? DPS_N_CUMULATIVE_BOUNDS + 1 : 1;
        dps_series_limit_init(&served->limit, block->table,
                              DPS_MAX(prometheus->max_series / series_per_row, 1));
    }

    struct dps_snapshot **annotated = find_latest(prometheus, block->table->annotates);
    struct dps_snapshot *snapshot =
        dps_series_limit_take(&served->limit, frame, block, annotated ? *annotated : NULL);
    if (!snapshot)
        return;
    snapshot->serial = prometheus->serial + 1;
    struct dps_snapshot **before = find_latest(prometheus, block->table->name);
    if (before && frame->flags & DPS_FRAME_PARTIAL)
        dps_snapshot_carry_over(snapshot, *before);
    struct dps_admission admission = { block, &served->limit, snapshot, before ? *before : NULL,
                                       prometheus->settled };
    if (!dps_newcomers_admit(&served->newcomers, &admission)) {
        dps_snapshot_unref(snapshot);
        return;
    }
    if (served->limit.was_capped && !served->capped_serial)
        served->capped_serial = snapshot->serial;
    snapshot->capped_serial = served->capped_serial;
    memcpy(snapshot->omitted_increase, served->limit.omitted_increase,
           sizeof snapshot->omitted_increase);
    publish(prometheus, snapshot);
}

void dps_prometheus_add(void *context, const struct dps_frame *frame)
{
    struct dps_prometheus *prometheus = context;
    for (size_t i = 0; i < frame->n_blocks; i++) {
        const struct dps_table *table = frame->blocks[i]->table;
        if (dps_prometheus_exposes(table) &&
            (prometheus->shows_addresses || !(table->flags & DPS_TABLE_ADDRESSES)))
            add_block(prometheus, frame, frame->blocks[i]);
    }
}

uint64_t dps_prometheus_serial(struct dps_prometheus *prometheus)
{
    return prometheus->serial;
}

bool dps_prometheus_settle(struct dps_prometheus *prometheus, uint64_t serial)
{
    serial = DPS_MIN(serial, dps_prometheus_serial(prometheus));
    if (serial <= prometheus->settled)
        return false;
    prometheus->settled = serial;
    return true;
}

int dps_prometheus_render(struct dps_prometheus *prometheus, struct dps_audience audience,
                          int64_t now_ns, struct dps_buf *out, struct dps_error *err)
{
    dps_snapshots held = { 0 };
    pthread_mutex_lock(&prometheus->lock);
    bool has_room = dps_array_reserve(&held, prometheus->latest.n);
    for (; has_room && held.n < prometheus->latest.n; held.n++) {
        held.at[held.n] = prometheus->latest.at[held.n];
        held.at[held.n]->refs++;
    }
    pthread_mutex_unlock(&prometheus->lock);

    dps_prometheus_put_page(out, &held, now_ns, prometheus->settled ?: UINT64_MAX, audience);
    free_snapshots(&held);
    return has_room && !out->failed ? 0 : dps_no_memory(err);
}
