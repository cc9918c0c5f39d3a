/* The analysis of dropped packets: gathers the counters of loss by cause and namespace, and the
 * flows.  See state.h. */
#include <stdio.h>

#include "analysis/losses/evidence.h"
#include "analysis/losses/flows.h"

/* Namespaces come and go for as long as a recording lasts. */
#define MAX_SCOPES 1024

/* The drop source's label for a packet that does not tell its namespace. */
#define UNKNOWN_NETNS "net:[?]"

struct loss_row {
    struct dps_watched watched;
    double total;

    /* Most rows never move, so a row gets its role at its first move.  Until then, and for a row
     * that is no loss or no evidence, the indexes are DPS_NO_ID. */
    uint32_t scope, loss, evidence;
    uint32_t part_of;
    bool is_host_wide, is_placed, is_superseded;
};

static bool row_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_losses *losses = context;
    struct loss_row *row = state;
    const struct dps_table *table = row->watched.table;
    const char *metric = dps_watched_metric(state)->name;
    row->scope = row->loss = row->evidence = DPS_NO_ID;
    losses->has_drop_source |= !strcmp(table->source, "drop");

    /* These have watches of their own, by name. */
    if (!strcmp(metric, DPS_PLACE_PACKETS)) {
        losses->has_places = true;
        return watch->metrics[0];
    }
    for (size_t i = 0; i < table->n_labels && !losses->has_own_netns; i++) {
        if (strcmp(table->labels[i], "netns") != 0)
            continue;
        struct dps_slice netns = dps_slice_of(dps_row_label(row->watched.state.row, i));
        losses->has_own_netns = !netns.len;
        losses->analyzer->watcher.failed |= dps_intern(&losses->chosen, netns) == DPS_NO_ID;
    }
    return watch->metrics[0] || strcmp(metric, DPS_DATAPATH_LOST) != 0;
}

/* Returns the index of the namespace's scope, or DPS_NO_ID if memory ran out. */
static uint32_t add_scope(struct dps_losses *losses, const char *netns)
{
    /* No label has the first two keys, since they lack the terminator. */
    bool ok =
        dps_map_add(&losses->scopes, dps_slice_of("host"), (struct dps_loss_scope){ 0 }) &&
        dps_map_add(&losses->scopes, dps_slice_of("others"), (struct dps_loss_scope){ 0 }) &&
        dps_map_add(&losses->scopes, dps_name_key(UNKNOWN_NETNS), (struct dps_loss_scope){ 0 });
    struct dps_loss_scope *scope = ok ? dps_map_find(&losses->scopes, dps_name_key(netns)) : NULL;
    if (ok && !scope) {
        if (losses->scopes.n >= MAX_SCOPES && *netns)
            return DPS_OTHER_NAMESPACES;
        scope = dps_map_add(&losses->scopes, dps_name_key(netns), (struct dps_loss_scope){ 0 });
    }
    losses->analyzer->watcher.failed |= !scope;
    if (!scope)
        return DPS_NO_ID;
    if (scope - losses->scopes.at != DPS_UNKNOWN_NAMESPACE)
        scope->netns = dps_name_of(&losses->scopes, scope);
    return (uint32_t)(scope - losses->scopes.at);
}

static uint32_t scope_of(struct dps_losses *losses, const struct dps_watched *row,
                         const struct dps_loss_role *role)
{
    bool is_ours = role->is_host_wide || (role->cause && dps_is_ovs_cause(role->cause));
    uint32_t scope = add_scope(losses, is_ours ? "" : dps_watched_label(row, "netns"));
    return scope != DPS_NO_ID && role->is_host_wide ? DPS_WHOLE_HOST : scope;
}

/* Returns the index of the loss, or DPS_NO_ID if memory ran out. */
static uint32_t add_loss(struct dps_losses *losses, const struct dps_watched *row,
                         const struct dps_loss_role *role, uint32_t scope)
{
    uint32_t key[] = { scope, dps_intern(&losses->subjects,
                                         dps_name_key(role->cause->key ?: role->subject)) };
    struct dps_loss *loss = NULL;
    if (key[0] != DPS_NO_ID && key[1] != DPS_NO_ID)
        loss = dps_map_add(&losses->causes, DPS_BYTES_OF(key),
                           (struct dps_loss){ losses->subjects.keys.at[key[1]].at, role->cause,
                                              scope, row->table->source });
    losses->analyzer->watcher.failed |= !loss;
    return loss ? (uint32_t)(loss - losses->causes.at) : DPS_NO_ID;
}

/* False if the row says nothing about losses, or memory ran out. */
static bool assign_role(struct dps_losses *losses, struct loss_row *row)
{
    struct dps_analyzer *analyzer = losses->analyzer;
    struct dps_loss_role role = dps_loss_role_of(&row->watched, dps_links_of(analyzer));
    row->watched.ignored = !role.cause && !role.is_placed;
    if (row->watched.ignored || (row->scope = scope_of(losses, &row->watched, &role)) == DPS_NO_ID)
        return false;
    row->part_of = (uint32_t)role.part_of;
    row->is_host_wide = role.is_host_wide;
    row->is_placed = role.is_placed;
    row->is_superseded = role.is_superseded;
    row->loss = role.cause ? add_loss(losses, &row->watched, &role, row->scope) : DPS_NO_ID;
    if (row->loss == DPS_NO_ID || !role.evidence)
        return true;

    dps_buf_printf(&analyzer->key, "%u %s", row->loss, role.evidence);
    struct dps_evidence *evidence =
        dps_map_add(&losses->evidence, dps_slice_of(dps_scratch_take(&analyzer->key)),
                    (struct dps_evidence){ .loss = row->loss, .role = role });
    analyzer->watcher.failed |= !evidence;
    if (!evidence)
        return false;
    evidence->role.includes_anywhere |= role.includes_anywhere;
    evidence->role.includes_placed |= role.includes_placed;
    evidence->role.is_placed |= role.is_placed;
    evidence->role.is_of_pair |= role.is_of_pair;
    row->evidence = (uint32_t)(evidence - losses->evidence.at);
    return true;
}

static void row_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_losses *losses = context;
    struct dps_timeline *timeline = &losses->analyzer->timeline;
    struct loss_row *row = state;
    if (row->scope == DPS_NO_ID && !assign_role(losses, row))
        return;
    row->total += move->by[0];
    DPS_EACH_BIT (overlap, row->part_of) {
        struct dps_line **anywhere = &losses->scopes.at[DPS_WHOLE_HOST].overlaps[overlap];
        struct dps_line **here = &losses->scopes.at[row->scope].overlaps[overlap];
        if (!(row->is_superseded && losses->has_places))
            dps_timeline_add(timeline, anywhere, move->from_ns, move->to_ns, move->by[0]);
        if (here != anywhere)
            dps_timeline_add(timeline, here, move->from_ns, move->to_ns, move->by[0]);
    }
    if (row->evidence == DPS_NO_ID)
        return;
    struct dps_evidence *evidence = &losses->evidence.at[row->evidence];
    dps_burst_add(&evidence->raw_burst, &dps_drop_burst, move, move->by[0], 0);
    dps_timeline_add(timeline, &evidence->raw_line, move->from_ns, move->to_ns, move->by[0]);
}

/* The second metric of this watch is the datapath's count of masks. */
static void datapath_moved(void *context, void *state, const struct dps_move *move)
{
    if (!dps_lost_means_failed_upcalls(state, move->known & DPS_BIT(1)))
        row_moved(context, state, move);
}

/* Offers a row to the top series of its loss. */
static void rank_row(struct dps_losses *losses, const struct loss_row *row, bool has_ended)
{
    if (row->evidence == DPS_NO_ID)
        return;
    const struct dps_watched *watched = &row->watched;
    struct dps_loss *loss = &losses->causes.at[row->loss];
    if (dps_losses_set_aside(losses, loss, &losses->evidence.at[row->evidence].role))
        return;
    struct dps_loss_series series = { row->total, dps_watched_metric(watched)->name,
                                      row->evidence };
    const char *function = dps_watched_label(watched, "function");
    const char *reason = dps_sound_reason(dps_watched_label(watched, "reason"), function);
    if (row->is_placed)
        snprintf(series.name, sizeof series.name, "%s%s%s", *reason ? reason : "segments",
                 *function ? " in " : "", function);
    else if (row->is_host_wide && *reason)
        snprintf(series.name, sizeof series.name, "%s, whole host", reason);
    else
        snprintf(series.name, sizeof series.name, "%s",
                 dps_format_row(watched->table, watched->state.row, &losses->text));
    snprintf(series.interface, sizeof series.interface, "%s",
             dps_watched_label(watched, "interface"));
    losses->analyzer->watcher.failed |= losses->text.failed;
    dps_best_offer(has_ended ? &loss->ended_series : &loss->series, &series);
}

static void row_left(void *context, void *state)
{
    rank_row(context, state, true);
}

static void visit_row(void *context, void *state)
{
    rank_row(context, state, false);
}

static bool flow_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_losses *losses = context;
    struct dps_ledger_row *row = state;
    struct dps_loss_role role = dps_loss_role_of(&row->watched, dps_links_of(losses->analyzer));
    if (!role.cause)
        return false;
    uint32_t loss = add_loss(losses, &row->watched, &role, scope_of(losses, &row->watched, &role));
    if (loss == DPS_NO_ID || !dps_ledger_joined(context, watch, state))
        return false;
    struct dps_lost_flow flow = dps_lost_flow_of(row->entry);
    row->entry->tag =
        (loss + 1) << 1 | (dps_flow_is_routine(&flow, role.cause) ? DPS_FLOW_ROUTINE : 0);
    return true;
}

static void flow_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_losses *losses = context;
    const struct dps_ledger_entry *entry = ((struct dps_ledger_row *)state)->entry;
    dps_ledger_moved(context, state, move);
    if (entry->tag & DPS_FLOW_ROUTINE)
        losses->causes.at[dps_flow_loss_index(entry)].n_routine += move->by[0];
}

static void unrouted_ipv4_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_losses *losses = context;
    const struct loss_row *row = state;
    row_moved(context, state, move);
    if (row->scope != DPS_NO_ID)
        losses->scopes.at[row->scope].n_unrouted_ipv4 += move->by[0];
}

static void offload_moved(void *context, void *state, const struct dps_move *move)
{
    ((struct dps_losses *)context)->has_offload |= move->by[0] > 0;
}

#define COUNTER_WATCH(moved, ...)                                                  \
    {                                                                              \
        __VA_ARGS__, .size = sizeof(struct loss_row), row_joined, moved, row_left, \
                     .skips_rest = true                                            \
    }

enum {
    FLOW_WATCH
};

static const struct dps_watch watches[] = {
    [FLOW_WATCH] = { { DPS_FLOW_METRICS },
                     sizeof(struct dps_ledger_row),
                     flow_joined,
                     flow_moved,
                     dps_ledger_left,
                     .skips_rest = true },
    COUNTER_WATCH(row_moved, .role = DPS_METRIC_LOSS),
    COUNTER_WATCH(row_moved, { DPS_PLACE_PACKETS }),
    COUNTER_WATCH(row_moved, { DPS_UNROUTED_IPV6 }),
    COUNTER_WATCH(unrouted_ipv4_moved, { DPS_UNROUTED_IPV4 }),
    COUNTER_WATCH(datapath_moved, { DPS_DATAPATH_LOST, "ovs.datapath_masks" }),
    { { "ovs.datapath_offloaded_flows" }, sizeof(struct dps_watched), .moved = offload_moved },
};

const dps_ledger_list *dps_losses_flows(const struct dps_losses *losses)
{
    return dps_ledger_entries(losses->analyzer, &dps_losses_analysis, &watches[FLOW_WATCH]);
}

/* The order in which rows are met differs between a stream that goes on and one that has ended. */
static int compare_series(const void *a, const void *b)
{
    const struct dps_loss_series *left = a, *right = b;
    return DPS_COMPARE(right->total, left->total)
               ?: strcmp(left->metric, right->metric) ?: strcmp(left->name, right->name);
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    struct dps_losses *losses = state;
    DPS_EACH (loss, &losses->causes)
        loss->series = loss->ended_series;
    for (size_t i = 0; i < DPS_COUNT(watches); i++) {
        if (watches[i].left == row_left)
            dps_watcher_visit(&analyzer->watcher, &watches[i], visit_row);
    }
    DPS_EACH (loss, &losses->causes)
        dps_array_sort(&loss->series, compare_series);
    dps_losses_reconcile(losses);
    dps_losses_add_findings(losses);
}

static void free_state(void *state)
{
    struct dps_losses *losses = state;
    DPS_EACH (evidence, &losses->evidence)
        dps_array_free(&evidence->rest.points);
    dps_intern_free(&losses->chosen);
    dps_intern_free(&losses->subjects);
    dps_map_free(&losses->scopes);
    dps_map_free(&losses->causes);
    dps_map_free(&losses->evidence);
    dps_buf_free(&losses->text);
    dps_ledger_free(&losses->ledger);
}

const struct dps_analysis_class dps_losses_analysis = { .state_size = sizeof(struct dps_losses),
                                                        DPS_WATCHES(watches),
                                                        .judge = judge,
                                                        .free = free_state };
