/* The analysis of dropped packets: gathers the counters of loss by cause.  See state.h. */
#include <stdio.h>

#include "analysis/losses/evidence.h"

struct loss_row {
    struct dps_watched watched;
    double total;

    /* Most rows never move, so a row gets its role at its first move.  Until then, and for a row
     * that is no evidence, the indexes are DPS_NO_ID. */
    uint32_t loss, evidence;
    enum dps_overlap part_of;
    bool is_host_wide;
};

static bool row_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_losses *losses = context;
    struct loss_row *row = state;
    const struct dps_table *table = row->watched.table;
    row->loss = row->evidence = DPS_NO_ID;
    losses->has_drop_source |= !strcmp(table->source, "drop");
    for (size_t i = 0; i < table->n_labels; i++) {
        if (strcmp(table->labels[i], "netns") != 0)
            continue;
        bool is_own = !*dps_row_label(row->watched.state.row, i);
        losses->has_own_netns |= is_own;
        losses->has_other_netns |= !is_own;
    }
    /* A datapath's lost packets have a watch of their own, by name. */
    return watch->metrics[0] || strcmp(dps_watched_metric(state)->name, DPS_DATAPATH_LOST) != 0;
}

/* False if the row's packets are no losses, or memory ran out. */
static bool assign_role(struct dps_losses *losses, struct loss_row *row)
{
    struct dps_analyzer *analyzer = losses->analyzer;
    struct dps_loss_role role = dps_loss_role_of(&row->watched, dps_links_of(analyzer));
    row->watched.ignored = !role.cause;
    if (!role.cause)
        return false;
    struct dps_loss fresh = { .cause = role.cause, .source = row->watched.table->source };
    struct dps_loss *loss =
        dps_map_add(&losses->causes, dps_name_key(role.cause->key ?: role.subject), fresh);
    analyzer->watcher.failed |= !loss;
    if (!loss)
        return false;
    loss->subject = dps_name_of(&losses->causes, loss);
    row->loss = (uint32_t)(loss - losses->causes.at);
    row->part_of = role.part_of;
    row->is_host_wide = role.is_host_wide;
    if (!role.evidence)
        return true;

    dps_buf_printf(&analyzer->key, "%u %s", row->loss, role.evidence);
    struct dps_evidence *evidence =
        dps_map_add(&losses->evidence, dps_slice_of(dps_scratch_take(&analyzer->key)),
                    (struct dps_evidence){ .loss = row->loss, .role = role });
    analyzer->watcher.failed |= !evidence;
    row->evidence = evidence ? (uint32_t)(evidence - losses->evidence.at) : DPS_NO_ID;
    return true;
}

static void row_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_losses *losses = context;
    struct dps_timeline *timeline = &losses->analyzer->timeline;
    struct loss_row *row = state;
    if (row->loss == DPS_NO_ID && !assign_role(losses, row))
        return;
    row->total += move->by[0];
    if (row->evidence == DPS_NO_ID)
        return;
    struct dps_evidence *evidence = &losses->evidence.at[row->evidence];
    dps_burst_add(&evidence->raw_burst, &dps_drop_burst, move, move->by[0], 0);
    dps_timeline_add(timeline, &evidence->raw_line, move->from_ns, move->to_ns, move->by[0]);
    if (row->part_of)
        dps_timeline_add(timeline, &losses->overlaps[row->part_of], move->from_ns, move->to_ns,
                         move->by[0]);
}

/* The second metric of this watch is the datapath's count of masks. */
static void datapath_moved(void *context, void *state, const struct dps_move *move)
{
    if (!dps_lost_means_failed_upcalls(state, move->known & DPS_BIT(1)))
        row_moved(context, state, move);
}

/* The cause comes first, since it is in the user's words. */
static void name_ovs_drop(const struct dps_watched *row, struct dps_buf *name)
{
    static const char *const parts[][2] = {
        { "cause", "" },       { "in_port", ", from " },  { "out_port", ", to " },
        { "bridge", ", on " }, { "table", " in table " },
    };
    const char *cause = dps_watched_label(row, "cause");
    dps_buf_clear(name);
    for (size_t i = 0; i < DPS_COUNT(parts); i++) {
        const char *value = dps_watched_label(row, parts[i][0]);
        bool is_named = dps_slice_ends(dps_slice_of(parts[i][0]), "_port") &&
                        dps_slice_starts(dps_slice_of(cause), "port security");
        if (*value && !is_named)
            dps_buf_printf(name, "%s%s", name->len ? parts[i][1] : "", value);
    }
}

/* Offers a row to the top series of its cause, or to the qdiscs, which are ranked later. */
static void rank_row(struct dps_losses *losses, const struct loss_row *row, bool has_ended)
{
    if (row->loss == DPS_NO_ID || (row->is_host_wide && dps_losses_set_host_aside(losses)))
        return;
    struct dps_loss *loss = &losses->causes.at[row->loss];
    struct dps_loss_series series = { row->total, dps_watched_metric(&row->watched)->name };
    const char *reason = dps_watched_label(&row->watched, "reason");
    if (dps_is_ovs_cause(series.metric)) {
        name_ovs_drop(&row->watched, &losses->text);
        snprintf(series.name, sizeof series.name, "%s", dps_buf_str(&losses->text));
    } else if (row->is_host_wide && *reason) {
        snprintf(series.name, sizeof series.name, "%s, whole host", reason);
    } else if (strcmp(series.metric, DPS_QDISC_DROPS) != 0) {
        snprintf(series.name, sizeof series.name, "%s",
                 dps_format_row(row->watched.table, row->watched.state.row, &losses->text));
    } else if (dps_loss_is(loss, "qdisc")) {
        dps_qdiscs_add(has_ended ? &losses->ended_qdiscs : &losses->qdiscs, &row->watched,
                       row->total);
        return;
    } else {
        dps_qdisc_name(&row->watched, series.name);
    }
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

static void conntrack_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_losses *losses = context;
    double entries = move->by[1], limit = move->by[2];
    if (limit > 0 && entries * losses->conntrack.limit >= losses->conntrack.entries * limit) {
        losses->conntrack.entries = entries;
        losses->conntrack.limit = limit;
    }
}

static void offload_moved(void *context, void *state, const struct dps_move *move)
{
    ((struct dps_losses *)context)->has_offload |= move->by[0] > 0;
}

static const struct dps_watch watches[] = {
    { .role = DPS_METRIC_LOSS,
      .size = sizeof(struct loss_row),
      row_joined,
      row_moved,
      row_left,
      .skips_rest = true },
    { { DPS_DATAPATH_LOST, "ovs.datapath_masks" },
      sizeof(struct loss_row),
      row_joined,
      datapath_moved,
      row_left,
      .skips_rest = true },
    { { "drop.conntrack_drops", "drop.conntrack_entries", "drop.conntrack_max_entries" },
      sizeof(struct dps_watched),
      .moved = conntrack_moved,
      .skips_rest = true },
    { { "ovs.datapath_offloaded_flows" }, sizeof(struct dps_watched), .moved = offload_moved },
};

static void judge(struct dps_analyzer *analyzer, void *state)
{
    struct dps_losses *losses = state;
    losses->qdiscs = losses->ended_qdiscs;
    DPS_EACH (loss, &losses->causes)
        loss->series = loss->ended_series;
    dps_analysis_visit(analyzer, &dps_losses_analysis, visit_row);
    dps_losses_reconcile(losses);
    dps_losses_add_findings(losses);
}

static void free_state(void *state)
{
    struct dps_losses *losses = state;
    DPS_EACH (evidence, &losses->evidence)
        dps_array_free(&evidence->rest.points);
    dps_map_free(&losses->causes);
    dps_map_free(&losses->evidence);
    dps_buf_free(&losses->text);
}

const struct dps_analysis_class dps_losses_analysis = { .state_size = sizeof(struct dps_losses),
                                                        DPS_WATCHES(watches),
                                                        .judge = judge,
                                                        .free = free_state };
