#include "ovs/flow/analysis/groups.h"

#include "base/parallel.h"

#define LEAST_SHARE 4096

struct grouping_job {
    const struct dps_flow *const *flows;
    size_t n_flows;
    dps_key_maker *make_key;
    const void *arg;
    size_t n_workers;
    uint32_t *ids; /* The id of each flow's key: within its piece, until the pieces are merged. */

    struct DPS_PER_WORKER piece_keys {
        struct dps_intern keys;
        bool failed;
    } pieces[DPS_MAX_PIECES];
};

static void make_keys(void *arg, size_t piece)
{
    struct grouping_job *job = arg;
    struct piece_keys *own = &job->pieces[piece];
    struct dps_dissector dissector = { 0 };
    struct dps_buf key = { 0 };
    uint32_t id = DPS_NO_ID;
    size_t end = dps_piece_start(job->n_flows, piece + 1, job->n_workers);
    for (size_t i = dps_piece_start(job->n_flows, piece, job->n_workers); i < end; i++) {
        dps_dissector_start(&dissector, job->flows[i]);
        dps_buf_clear(&key);
        job->make_key(job->arg, &dissector, &key);
        /* Neighbours mostly have the same key, and a comparison is less work than a look-up. */
        if (id == DPS_NO_ID || !dps_slice_equal(own->keys.keys.at[id], dps_buf_slice(&key)))
            id = dps_intern(&own->keys, dps_buf_slice(&key));
        job->ids[i] = id;
        own->failed |= id == DPS_NO_ID || key.failed || dissector.failed;
    }
    dps_dissector_free(&dissector);
    dps_buf_free(&key);
}

/* Adds a piece's keys to those of the first piece, and renumbers them so. */
static bool merge_keys(struct grouping_job *job, size_t piece)
{
    struct dps_intern *own = &job->pieces[piece].keys;
    /* The first piece takes the copies of the keys over, rather than make its own. */
    dps_arena_adopt(&job->pieces[0].keys.copies, &own->copies);
    job->pieces[0].keys.borrows = true;
    uint32_t *common = calloc(own->keys.n + 1, sizeof *common);
    bool ok = common && !job->pieces[piece].failed;
    for (size_t i = 0; ok && i < own->keys.n; i++)
        ok = (common[i] = dps_intern(&job->pieces[0].keys, own->keys.at[i])) != DPS_NO_ID;
    size_t end = dps_piece_start(job->n_flows, piece + 1, job->n_workers);
    for (size_t i = dps_piece_start(job->n_flows, piece, job->n_workers); ok && i < end; i++)
        job->ids[i] = common[job->ids[i]];
    free(common);
    return ok;
}

static bool collect(struct dps_groups *groups, const struct grouping_job *job)
{
    size_t n_groups = groups->keys.keys.n;
    groups->flows = calloc(job->n_flows, sizeof(const struct dps_flow *));
    groups->list.at = calloc(n_groups + 1, sizeof *groups->list.at);
    if (!groups->flows || !groups->list.at)
        return false;
    groups->list.n = groups->list.cap = n_groups;

    struct dps_flow_group *list = groups->list.at;
    for (size_t i = 0; i < job->n_flows; i++)
        list[job->ids[i]].n_flows++;
    for (size_t i = 0, start = 0; i < n_groups; i++) {
        size_t n_flows = list[i].n_flows;
        list[i] = (struct dps_flow_group){ groups->keys.keys.at[i], groups->flows + start };
        start += n_flows;
    }
    for (size_t i = 0; i < job->n_flows; i++) {
        struct dps_flow_group *group = &list[job->ids[i]];
        group->flows[group->n_flows++] = job->flows[i];
    }
    return true;
}

int dps_groups_make(struct dps_groups *groups, const struct dps_flow *const *flows, size_t n_flows,
                    dps_key_maker *make_key, const void *arg, struct dps_error *err)
{
    *groups = (struct dps_groups){ 0 };
    if (!n_flows)
        return 0;
    struct grouping_job job = { flows,
                                n_flows,
                                make_key,
                                arg,
                                .n_workers = dps_count_workers(n_flows, LEAST_SHARE),
                                .ids = calloc(n_flows, sizeof *job.ids) };
    if (!job.ids)
        return dps_no_memory(err);
    size_t n_pieces = dps_count_pieces(job.n_workers);
    dps_parallel_pieces(job.n_workers, n_pieces, make_keys, &job);

    bool ok = !job.pieces[0].failed;
    for (size_t i = 1; i < n_pieces; i++) {
        ok = ok && merge_keys(&job, i);
        dps_intern_free(&job.pieces[i].keys);
    }
    groups->keys = job.pieces[0].keys;
    ok = ok && collect(groups, &job);
    free(job.ids);
    return ok ? 0 : dps_no_memory(err);
}

int dps_groups_of_dump(struct dps_groups *groups, const struct dps_dump *dump,
                       dps_key_maker *make_key, const void *arg, struct dps_error *err)
{
    *groups = (struct dps_groups){ 0 };
    dps_flow_list all = { 0 };
    int rc = dps_dump_list_all(dump, &all, err);
    rc = rc ?: dps_groups_make(groups, all.at, all.n, make_key, arg, err);
    dps_array_free(&all);
    return rc;
}

void dps_groups_free(struct dps_groups *groups)
{
    dps_array_free(&groups->list);
    free(groups->flows);
    dps_intern_free(&groups->keys);
    groups->flows = NULL;
}

void dps_key_table(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    dps_buf_put_slice(key, DPS_BYTES_OF(dissector->flow->table));
}

void dps_key_cookie(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    dps_buf_put_slice(key, DPS_BYTES_OF(dissector->flow->cookie));
}

struct dps_flow_totals dps_totals_of_dumps(const struct dps_dump *dumps, size_t n_dumps)
{
    struct dps_flow_totals totals = { 0 };
    for (size_t i = 0; i < n_dumps; i++) {
        DPS_EACH (flow, &dumps[i].selected)
            dps_flow_totals_add(&totals, *flow);
    }
    return totals;
}

struct dps_flow_totals dps_flow_totals_of(const struct dps_flow *const *flows, size_t n_flows)
{
    struct dps_flow_totals totals = { 0 };
    for (size_t i = 0; i < n_flows; i++)
        dps_flow_totals_add(&totals, flows[i]);
    return totals;
}
