#include "ovs/flow/analysis/diff.h"

#include <math.h>

#include "ovs/flow/analysis/canonical_actions.h"
#include "ovs/flow/analysis/diff_ports.h"
#include "ovs/flow/analysis/groups.h"

struct diff_job {
    const struct dps_dump *old, *new;
    bool ignore_cookie;
    const struct dps_flow **partners; /* Of the old flows, then of the new; NULL for none. */
    struct dps_port_numbers ports;
    struct dps_dissector dissector;
    struct dps_buf keys[2];
    double interval; /* Seconds between the dumps; 0 if unknown. */
};

static const struct dps_dump *dump_of(const struct diff_job *job, const struct dps_flow *flow)
{
    return dps_dump_holds(job->old, flow) ? job->old : job->new;
}

static const struct dps_flow **partner_of(const struct diff_job *job, const struct dps_flow *flow)
{
    size_t first = dps_dump_holds(job->old, flow) ? 0 : job->old->flows.n;
    return &job->partners[first + (size_t)(flow - dump_of(job, flow)->flows.at)];
}

static void key_identity(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    const struct diff_job *job = arg;
    const struct dps_flow *flow = dissector->flow;
    if (flow->kind == DPS_OPENFLOW) {
        struct dps_table_digits digits;
        dps_buf_put_slice(key, dps_dump_table_name(dump_of(job, flow), flow->table, &digits));
        dps_buf_putc(key, '\n');
        dps_buf_put_slice(key, DPS_BYTES_OF(flow->priority));
    }
    dps_put_match_key(dissector, &job->ports.reader, key);
}

static void key_everything(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    const struct diff_job *job = arg;
    const struct dps_flow *flow = dissector->flow;
    key_identity(job, dissector, key);
    if (flow->kind == DPS_DATAPATH)
        dps_buf_put_slice(key, dps_dump_thread_name(dump_of(job, flow), flow->thread));
    else if (!job->ignore_cookie)
        dps_buf_put_slice(key, DPS_BYTES_OF(flow->cookie));
    dps_put_actions_key(dissector, &job->ports.reader, key);
}

/* Pairs old flows with new ones that have the same key, and leaves the others in 'flows'. */
static int pair_by(struct diff_job *job, dps_flow_list *flows, dps_key_maker *make_key,
                   bool only_unique, struct dps_error *err)
{
    struct dps_groups groups;
    int rc = dps_groups_make(&groups, flows->at, flows->n, make_key, job, err);
    for (size_t i = 0; !rc && i < groups.list.n; i++) {
        const struct dps_flow_group *group = &groups.list.at[i];
        if (only_unique && group->n_flows > 2)
            continue;
        size_t n_old = 0;
        while (n_old < group->n_flows && dps_dump_holds(job->old, group->flows[n_old]))
            n_old++;
        for (size_t k = 0; k < DPS_MIN(n_old, group->n_flows - n_old); k++) {
            *partner_of(job, group->flows[k]) = group->flows[n_old + k];
            *partner_of(job, group->flows[n_old + k]) = group->flows[k];
        }
    }
    dps_groups_free(&groups);

    dps_array_keep(flow, flows, !*partner_of(job, *flow));
    return rc;
}

/* A flow's identity is its table, priority and match.  One can occur several times: in each thread
 * of a datapath, or where values are blanked out.  The flows that are alike in all else are then
 * paired first. */
static int pair_all(struct diff_job *job, struct dps_error *err)
{
    dps_flow_list flows = { 0 };
    bool ok = true;
    DPS_EACH (flow, &job->old->flows)
        ok &= dps_array_push(&flows, flow);
    DPS_EACH (flow, &job->new->flows)
        ok &= dps_array_push(&flows, flow);
    int rc = ok ? pair_by(job, &flows, key_identity, true, err) : dps_no_memory(err);
    rc = rc ?: pair_by(job, &flows, key_everything, false, err);
    rc = rc ?: pair_by(job, &flows, key_identity, false, err);
    dps_array_free(&flows);
    return rc;
}

/* The seconds between the dumps.  A flow that was added anew has aged less than the others, so the
 * greatest gain in age counts. */
static double find_interval(const struct diff_job *job)
{
    double interval = 0;
    DPS_EACH (flow, &job->new->flows) {
        const struct dps_flow *old = *partner_of(job, flow);
        double gain = old ? dps_flow_duration(flow) - dps_flow_duration(old) : 0;
        if (gain > interval)
            interval = gain;
    }
    return interval;
}

/* bridge/dump-flows shows counters but no cookies; --no-stats leaves out only cookie 0. */
static bool has_cookie(const struct dps_flow *flow)
{
    return flow->cookie || !flow->has_packets || dps_slice_find(dps_flow_head(flow), "cookie=");
}

/* The timeout that one of 'keys' gives the flow; 0, as in OpenFlow, if it has none. */
static uint64_t timeout_of(const struct dps_flow *flow, const char *keys)
{
    struct dps_slice rest = dps_flow_head(flow);
    uint64_t seconds;
    /* Few flows have one, and to take the others apart would be slow. */
    if (!dps_slice_find(rest, "_timeout") && !dps_slice_find(rest, "idle:") &&
        !dps_slice_find(rest, "hard:"))
        return 0;
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        if (dps_word_in(pair.key, keys) && dps_read_u64(pair.value, &seconds))
            return seconds;
    }
    return 0;
}

static bool timeout_differs(struct dps_flow_change pair, const char *keys)
{
    return timeout_of(pair.old, keys) != timeout_of(pair.new, keys);
}

static bool is_changed(struct diff_job *job, struct dps_flow_change pair)
{
    /* The dumps that lack cookies lack timeouts too. */
    if (pair.old->kind == DPS_OPENFLOW && has_cookie(pair.old) && has_cookie(pair.new) &&
        (timeout_differs(pair, "idle_timeout idle") || timeout_differs(pair, "hard_timeout hard") ||
         (!job->ignore_cookie && pair.old->cookie != pair.new->cookie)))
        return true;
    if (!pair.old->has_odd_keys && !pair.new->has_odd_keys &&
        dps_slice_equal(dps_flow_actions(pair.old), dps_flow_actions(pair.new)))
        return false;
    for (size_t i = 0; i < DPS_COUNT(job->keys); i++) {
        job->keys[i].len = 0;
        dps_dissector_start(&job->dissector, i ? pair.new : pair.old);
        dps_put_actions_key(&job->dissector, &job->ports.reader, &job->keys[i]);
    }
    return !dps_slice_equal(dps_buf_slice(&job->keys[0]), dps_buf_slice(&job->keys[1]));
}

/* Fills in the increase of the pair's counters.  False if they have not moved. */
static bool find_increase(const struct diff_job *job, struct dps_flow_change *pair)
{
    const struct dps_flow *old = pair->old, *new = pair->new;
    bool has_packets = old->has_packets & new->has_packets;
    bool has_bytes = old->has_bytes & new->has_bytes;
    if (!(has_packets && old->packets != new->packets) && !(has_bytes && old->bytes != new->bytes))
        return false;

    double age = dps_flow_duration(new), gain = age - dps_flow_duration(old);
    if (gain < 0 || age < job->interval || (has_packets && new->packets < old->packets) ||
        (has_bytes && new->bytes < old->bytes))
        return true;
    pair->has_packets = has_packets;
    pair->has_bytes = has_bytes;
    pair->packets = has_packets ? new->packets - old->packets : 0;
    pair->bytes = has_bytes ? new->bytes - old->bytes : 0;
    pair->seconds = gain > 0 ? gain : NAN;
    return true;
}

static int compare_increases(const void *left, const void *right)
{
    const struct dps_flow_change *a = left, *b = right;
    return DPS_COMPARE(b->packets, a->packets) ?: DPS_COMPARE(a->new, b->new);
}

static bool collect(struct diff_job *job, struct dps_diff *diff)
{
    bool ok = true;
    DPS_EACH (flow, &job->old->selected) {
        if (!*partner_of(job, *flow))
            ok &= dps_array_push(&diff->lists[DPS_DIFF_REMOVED],
                                 (struct dps_flow_change){ .old = *flow });
    }
    DPS_EACH (flow, &job->new->flows) {
        struct dps_flow_change pair = { *partner_of(job, flow), flow, .seconds = NAN };
        if (!dps_dump_selects(job->new, flow) &&
            !(pair.old && dps_dump_selects(job->old, pair.old)))
            continue;
        if (!pair.old)
            ok &= dps_array_push(&diff->lists[DPS_DIFF_ADDED], pair);
        if (pair.old && is_changed(job, pair))
            ok &= dps_array_push(&diff->lists[DPS_DIFF_CHANGED], pair);
        if (pair.old && find_increase(job, &pair))
            ok &= dps_array_push(&diff->lists[DPS_DIFF_MOVED], pair);
    }
    dps_array_sort(&diff->lists[DPS_DIFF_MOVED], compare_increases);
    return ok && !job->dissector.failed && !job->keys[0].failed && !job->keys[1].failed;
}

static bool names_ports(struct diff_job *job, const struct dps_dump *dump)
{
    dps_dissector_start(&job->dissector, dump->flows.at);
    struct dps_slice port = dps_dissect_text(&job->dissector, "in_port");
    return port.len && !dps_is_digit(*port.at);
}

int dps_diff_make(struct dps_diff *diff, const struct dps_dump *old, const struct dps_dump *new,
                  bool ignore_cookie, struct dps_error *err)
{
    *diff = (struct dps_diff){ 0 };
    struct diff_job job = { old, new, ignore_cookie,
                            calloc(old->flows.n + new->flows.n + 1, sizeof(void *)) };
    if (!job.partners)
        return dps_no_memory(err);
    int rc = dps_port_numbers_find(&job.ports, old, new, err) ?: pair_all(&job, err);
    diff->n_inferred_ports = job.ports.n_found;
    if (old->flows.n && new->flows.n && old->flows.at->kind == DPS_DATAPATH)
        diff->ports_differ = names_ports(&job, old) != names_ports(&job, new);
    if (!rc) {
        job.interval = find_interval(&job);
        rc = collect(&job, diff) ? 0 : dps_no_memory(err);
    }
    free(job.partners);
    dps_map_free(&job.ports.numbers);
    dps_dissector_free(&job.dissector);
    dps_buf_free(&job.keys[0]);
    dps_buf_free(&job.keys[1]);
    return rc;
}

void dps_diff_free(struct dps_diff *diff)
{
    for (size_t i = 0; i < DPS_N_DIFF_LISTS; i++)
        dps_array_free(&diff->lists[i]);
}
