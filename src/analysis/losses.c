#include "analysis/losses.h"

#include <math.h>
#include <stdio.h>

#include "analysis/loss_evidence.h"
#include "analysis/overlap.h"
#include "analysis/slow_path.h"
#include "metric/format.h"

struct loss_row {
    struct dps_watched watched;
    const struct dps_loss_counter *counter;
    uint32_t loss, evidence; /* From its first move on; a row need not have a witness. */
    enum dps_overlap part_of;
    double total;
};

static void note_netns(struct dps_losses *losses, const struct dps_watched *row)
{
    for (size_t i = 0; i < row->table->n_labels; i++) {
        if (strcmp(row->table->labels[i], "netns") != 0)
            continue;
        bool is_own = !*dps_row_label(row->member.row, i);
        losses->has_own_netns |= is_own;
        losses->has_other_netns |= !is_own;
    }
}

static bool row_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_losses *losses = context;
    struct loss_row *live = state;
    live->counter = ((const struct dps_loss_watch *)watch)->counter;
    live->loss = live->evidence = DPS_NO_ID;
    losses->has_protocols |= !strcmp(live->watched.table->source, "drop");
    note_netns(losses, &live->watched);
    return true;
}

static uint32_t find_loss(struct dps_losses *losses, const struct dps_cause *cause,
                          const char *reason)
{
    uint32_t id = dps_array_reserve(&losses->causes, losses->causes.n + 1)
                      ? dps_intern(&losses->subjects, dps_slice_of(cause->key ?: reason))
                      : DPS_NO_ID;
    if (id == losses->causes.n)
        losses->causes.at[losses->causes.n++] = (struct dps_loss){ cause };
    return id;
}

static uint32_t find_evidence(struct dps_losses *losses, uint32_t loss,
                              const struct dps_loss_role *role)
{
    dps_buf_clear(&losses->text);
    dps_buf_printf(&losses->text, "%u %s", loss, role->evidence);
    if (losses->text.failed || !dps_array_reserve(&losses->evidence, losses->evidence.n + 1))
        return DPS_NO_ID;
    uint32_t id = dps_intern(&losses->kinds, dps_slice_of(dps_buf_str(&losses->text)));
    bool is_unsure = role->doubt || role->counts_hits;
    if (id == losses->evidence.n)
        losses->evidence.at[losses->evidence.n++] =
            (struct dps_evidence){ loss, .includes = role->includes, .is_unsure = is_unsure,
                                   .doubt = role->doubt, .is_host_wide = role->is_host_wide };
    return id;
}

/* Most rows never move, so that is when they are given their role.  False if they have none. */
static bool assign_role(struct dps_losses *losses, struct loss_row *live)
{
    struct dps_loss_role role = dps_loss_role_of(live->counter, &live->watched, losses->links);
    live->watched.ignored = !role.cause;
    if (!role.cause)
        return false;
    live->part_of = role.part_of;
    live->loss = find_loss(losses, role.cause, dps_watched_label(&live->watched, "reason"));
    if (live->loss != DPS_NO_ID && role.evidence)
        live->evidence = find_evidence(losses, live->loss, &role);
    bool failed = live->loss == DPS_NO_ID || (role.evidence && live->evidence == DPS_NO_ID);
    losses->scene->watcher.failed |= failed;
    return !failed;
}

static void row_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_losses *losses = context;
    struct dps_timeline *timeline = &losses->scene->timeline;
    struct loss_row *live = state;
    if (live->loss == DPS_NO_ID && !assign_role(losses, live))
        return;
    live->total += move->by[0];
    if (live->evidence == DPS_NO_ID)
        return;
    struct dps_evidence *evidence = &losses->evidence.at[live->evidence];
    dps_burst_add(&evidence->burst, &dps_drop_burst, move, move->by[0], 0);
    dps_timeline_add(timeline, &evidence->line, move->from_ns, move->to_ns, move->by[0]);
    if (live->part_of)
        dps_timeline_add(timeline, &losses->overlaps[live->part_of], move->from_ns, move->to_ns,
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

static void row_left(void *context, void *state)
{
    struct dps_losses *losses = context;
    const struct loss_row *live = state;
    if (live->loss == DPS_NO_ID ||
        (live->counter->is_host_wide && dps_losses_set_host_aside(losses)))
        return;
    struct dps_loss *loss = &losses->causes.at[live->loss];
    struct dps_loss_series series = { live->total, live->counter->metric };
    if (dps_is_ovs_cause(series.metric)) {
        name_ovs_drop(&live->watched, &losses->text);
        snprintf(series.name, sizeof series.name, "%s", dps_buf_str(&losses->text));
    } else if (dps_table_is_host_wide(live->watched.table)) {
        snprintf(series.name, sizeof series.name, "%s, whole host",
                 dps_watched_label(&live->watched, "reason"));
    } else if (strcmp(series.metric, DPS_QDISC_DROPS) != 0) {
        snprintf(series.name, sizeof series.name, "%s",
                 dps_format_row(live->watched.table, live->watched.member.row, &losses->text));
    } else if (loss->cause == dps_cause_by_key("qdisc")) {
        dps_qdiscs_add(&losses->qdiscs, &live->watched, live->total);
        return;
    } else {
        dps_qdisc_name(&live->watched, series.name);
    }
    dps_best_offer(&loss->series, &series);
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

static const struct dps_watch conntrack_watch = {
    { "drop.conntrack_drops", "drop.conntrack_entries", "drop.conntrack_max_entries" },
    sizeof(struct dps_watched),
    .moved = conntrack_moved,
    .skips_rest = true,
};

static void offload_moved(void *context, void *state, const struct dps_move *move)
{
    ((struct dps_losses *)context)->has_offload |= move->by[0] > 0;
}

static const struct dps_watch offload_watch = { { "ovs.datapath_offloaded_flows" },
                                                sizeof(struct dps_watched),
                                                .moved = offload_moved };

void dps_losses_start(struct dps_losses *losses, struct dps_analysis_context *scene,
                      struct dps_link_catalog *links)
{
    losses->scene = scene;
    losses->links = links;
    for (size_t i = 0; i < DPS_N_LOSS_COUNTERS; i++) {
        const struct dps_loss_counter *counter = &dps_loss_counters[i];
        losses->watches[i] = (struct dps_loss_watch){
            { { counter->metric }, sizeof(struct loss_row), row_joined, row_moved, row_left, true },
            counter,
        };
        if (!strcmp(counter->metric, DPS_DATAPATH_LOST)) {
            losses->watches[i].watch.metrics[1] = "ovs.datapath_masks";
            losses->watches[i].watch.moved = datapath_moved;
        }
        dps_watcher_order(&scene->watcher, &losses->watches[i].watch, losses);
    }
    dps_watcher_order(&scene->watcher, &conntrack_watch, losses);
    dps_watcher_order(&scene->watcher, &offload_watch, losses);
}

static bool is_counted(const struct dps_loss *loss)
{
    return loss->best && !loss->is_echo && !loss->best->is_unsure;
}

double dps_losses_between(const struct dps_losses *losses, dps_line_measure *measure,
                          int64_t from_ns, int64_t to_ns)
{
    double drops = 0;
    DPS_EACH (loss, &losses->causes) {
        if (is_counted(loss))
            drops += measure(loss->best->line, from_ns, to_ns);
    }
    return drops > 0 || losses->has_protocols ? drops : NAN;
}

bool dps_losses_are_host_wide(const struct dps_losses *losses, int64_t from_ns, int64_t to_ns)
{
    DPS_EACH (loss, &losses->causes) {
        if (is_counted(loss) && loss->best->is_host_wide &&
            dps_line_most(loss->best->line, from_ns, to_ns) > 0)
            return true;
    }
    return false;
}

bool dps_losses_have(const struct dps_losses *losses, const char *cause)
{
    return dps_loss_by_key(losses, cause) != NULL;
}

void dps_losses_free(struct dps_losses *losses)
{
    dps_intern_free(&losses->subjects);
    dps_intern_free(&losses->kinds);
    dps_array_free(&losses->causes);
    dps_array_free(&losses->evidence);
    dps_buf_free(&losses->text);
}
