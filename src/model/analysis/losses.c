#include "model/analysis/losses.h"

#include <math.h>
#include <stdio.h>

#include "model/analysis/detours.h"
#include "model/analysis/overlap.h"
#include "model/format.h"

#define MIN_DROPS 10

/* From this share of its limit on, conntrack's table counts as full: entries expire all the time.
 */
#define CONNTRACK_FULL 0.9

static const struct dps_spell_rule burst = { MIN_DROPS };

struct series {
    double total;
    const char *metric;
    char name[DPS_NAME_BYTES];
};

struct dps_loss {
    const struct dps_cause *cause;
    DPS_BEST(struct series, 3) series;

    /* At the end. */
    const struct dps_witness *best;
    double n_host_wide; /* The most that a witness of the whole host saw, if that is set aside. */
    bool is_echo;       /* Of another cause's packets. */
};

struct dps_witness {
    uint32_t loss;
    struct dps_spell spell;
    struct dps_line *line;
    uint64_t includes;
    double n_explained; /* Taken out of 'line', since another cause has them. */
    bool is_unsure;     /* Its packets need not be lost. */
    const char *doubt;  /* As in its role. */
    bool is_host_wide;
};

struct live {
    struct dps_watched watched;
    const struct dps_loss_counter *counter;
    uint32_t loss, witness; /* From its first move on; a row need not have a witness. */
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

/* With --netns the recording is about those namespaces, and a count of the whole host says nothing
 * of them. */
static bool sets_host_aside(const struct dps_losses *losses)
{
    return losses->has_other_netns && !losses->has_own_netns;
}

static bool row_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_losses *losses = context;
    struct live *live = state;
    live->counter = ((const struct dps_loss_watch *)watch)->counter;
    live->loss = live->witness = DPS_NO_ID;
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

static uint32_t find_witness(struct dps_losses *losses, uint32_t loss,
                             const struct dps_loss_role *role)
{
    dps_buf_clear(&losses->text);
    dps_buf_printf(&losses->text, "%u %s", loss, role->witness);
    if (losses->text.failed || !dps_array_reserve(&losses->witnesses, losses->witnesses.n + 1))
        return DPS_NO_ID;
    uint32_t id = dps_intern(&losses->kinds, dps_slice_of(dps_buf_str(&losses->text)));
    bool is_unsure = role->doubt || role->counts_hits;
    if (id == losses->witnesses.n)
        losses->witnesses.at[losses->witnesses.n++] =
            (struct dps_witness){ loss, .includes = role->includes, .is_unsure = is_unsure,
                                  .doubt = role->doubt, .is_host_wide = role->is_host_wide };
    return id;
}

/* Most rows never move, so that is when they are given their role.  False if they have none. */
static bool assign_role(struct dps_losses *losses, struct live *live)
{
    struct dps_loss_role role = dps_loss_role_of(live->counter, &live->watched, losses->links);
    live->watched.ignored = !role.cause;
    if (!role.cause)
        return false;
    live->part_of = role.part_of;
    live->loss = find_loss(losses, role.cause, dps_watched_label(&live->watched, "reason"));
    if (live->loss != DPS_NO_ID && role.witness)
        live->witness = find_witness(losses, live->loss, &role);
    bool failed = live->loss == DPS_NO_ID || (role.witness && live->witness == DPS_NO_ID);
    losses->scene->watcher.failed |= failed;
    return !failed;
}

static void row_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_losses *losses = context;
    struct dps_timeline *timeline = &losses->scene->timeline;
    struct live *live = state;
    if (live->loss == DPS_NO_ID && !assign_role(losses, live))
        return;
    live->total += move->by[0];
    if (live->witness == DPS_NO_ID)
        return;
    struct dps_witness *witness = &losses->witnesses.at[live->witness];
    dps_spell_add(&witness->spell, &burst, move, move->by[0], 0);
    dps_timeline_add(timeline, &witness->line, move->from_ns, move->to_ns, move->by[0]);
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

static bool is_ovs_cause(const char *metric)
{
    return !strcmp(metric, DPS_OVS_DROPS) || !strcmp(metric, DPS_OVS_REJECTS);
}

static void row_left(void *context, void *state)
{
    struct dps_losses *losses = context;
    const struct live *live = state;
    if (live->loss == DPS_NO_ID || (live->counter->is_host_wide && sets_host_aside(losses)))
        return;
    struct dps_loss *loss = &losses->causes.at[live->loss];
    struct series series = { live->total, live->counter->metric };
    if (is_ovs_cause(series.metric)) {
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

void dps_losses_start(struct dps_losses *losses, struct dps_scene *scene,
                      struct dps_link_catalog *links)
{
    losses->scene = scene;
    losses->links = links;
    for (size_t i = 0; i < DPS_N_LOSS_COUNTERS; i++) {
        const struct dps_loss_counter *counter = &dps_loss_counters[i];
        losses->watches[i] = (struct dps_loss_watch){
            { { counter->metric }, sizeof(struct live), row_joined, row_moved, row_left, true },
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

static struct dps_loss *loss_by_key(const struct dps_losses *losses, const char *key)
{
    uint32_t id = dps_intern_find(&losses->subjects, dps_slice_of(key));
    return id == DPS_NO_ID ? NULL : &losses->causes.at[id];
}

/* How many of an overlap's packets the less precise counter does include. */
static double overlap_size(const struct dps_losses *losses, enum dps_overlap overlap)
{
    double size = dps_line_total(losses->overlaps[overlap]);
    if (overlap == DPS_OVERLAP_CONNTRACK)
        return size - dps_line_total(losses->overlaps[DPS_OVERLAP_OVS_CONNTRACK]);
    if (overlap == DPS_OVERLAP_FULL_RING)
        return size - dps_line_total(losses->overlaps[DPS_OVERLAP_RX_MISSED]);
    return size;
}

/* Leaves a witness only the packets that no more precise counter has. */
static void subtract_overlaps(const struct dps_losses *losses, struct dps_witness *witness)
{
    DPS_EACH_BIT (overlap, witness->includes)
        witness->n_explained += dps_line_subtract(witness->line, losses->overlaps[overlap],
                                                  overlap_size(losses, overlap));
    if (witness->n_explained == 0)
        return;
    witness->spell = (struct dps_spell){ 0 };
    for (size_t i = 1; i < witness->line->points.n; i++) {
        const struct dps_point *point = &witness->line->points.at[i];
        struct dps_move move = { point[-1].time_ns, point->time_ns };
        if (point->total > point[-1].total)
            dps_spell_add(&witness->spell, &burst, &move, point->total - point[-1].total, 0);
    }
}

static double total_of(const struct dps_loss *loss)
{
    return loss->best ? dps_line_total(loss->best->line) : 0;
}

/* A vague cause is taken for a precise one that lost about as many at the same time. */
static void fold_echo(struct dps_losses *losses, struct dps_loss *vague)
{
    const struct dps_bout *when = &vague->best->spell.all;
    DPS_EACH (loss, &losses->causes) {
        if (loss == vague || loss->is_echo || !loss->best || loss->best->is_unsure ||
            (loss->cause->flags & DPS_CAUSE_VAGUE && loss->cause > vague->cause))
            continue;
        double meanwhile = dps_line_between(loss->best->line, when->start_ns - DPS_SECOND,
                                            when->end_ns + DPS_SECOND);
        if (fabs(meanwhile - total_of(vague)) > total_of(vague) / 10)
            continue;
        vague->is_echo = true;
        for (size_t i = 0; i < vague->series.n; i++)
            dps_best_offer(&loss->series, &vague->series.at[i]);
        return;
    }
}

static void put_evidence(struct dps_buf *out, const struct dps_loss *loss,
                         struct dps_finding *finding)
{
    size_t n_metrics = 0;
    for (size_t i = 0; i < loss->series.n; i++) {
        const struct series *series = &loss->series.at[i];
        dps_buf_printf(out, "%s%s%s%s%s %s", i ? "; " : "", series->metric,
                       *series->name ? " (" : "", series->name, *series->name ? ")" : "",
                       dps_human_tally(series->total).text);
        size_t known = 0;
        while (known < n_metrics && finding->metrics[known] != series->metric)
            known++;
        if (known == n_metrics)
            finding->metrics[n_metrics++] = series->metric;
    }
    dps_buf_printf(out, ". Up to %s in a second.",
                   dps_human_count(loss->best->spell.peak_rate).text);
    if (loss->best->n_explained > 0)
        dps_buf_printf(out, " Another cause accounts for %s, which are left out.",
                       dps_human_tally(loss->best->n_explained).text);
}

static const struct dps_bout *span_of(const struct dps_loss *loss)
{
    const struct dps_spell *spell = &loss->best->spell;
    return spell->held.sums[DPS_PART] >= total_of(loss) / 2 ? &spell->held : &spell->all;
}

/* A witness that is unsure but has no words for its doubt has counted the hits on drop flows. */
static void find_hint(struct dps_losses *losses, const struct dps_loss *loss)
{
    struct dps_findings *out = losses->scene->findings;
    struct dps_finding finding = { "drops", DPS_HINT, .score = 49, .advice = loss->cause->advice };
    struct dps_human total = dps_human_tally(total_of(loss));
    dps_buf_puts(&out->subject, loss->cause->key);
    put_evidence(&out->evidence, loss, &finding);
    if (loss->best->doubt) {
        dps_buf_printf(&out->title, "%s packets %s", total.text, loss->best->doubt);
    } else {
        dps_buf_printf(&out->title, "Open vSwitch's drop flows were hit %s times", total.text);
        dps_buf_puts(&out->evidence,
                     " A packet that came to such a flow by resubmit may still have "
                     "been sent on, and may count more than once.");
    }
    dps_scene_find(losses->scene, span_of(loss), finding);
}

/* Ends the title.  It names a qdisc or a rule only if that one dropped all of the packets. */
static void put_cause(const struct dps_losses *losses, const struct dps_loss *loss)
{
    struct dps_findings *out = losses->scene->findings;
    if (!loss->cause->key) {
        dps_buf_printf(&out->title, "%s as %s", loss->cause->words, dps_buf_str(&out->subject));
        return;
    }
    for (size_t i = 0; i < loss->series.n; i++) {
        const struct series *series = &loss->series.at[i];
        const char *lead =
            is_ovs_cause(series->metric) ? "by Open vSwitch: "
            : loss == loss_by_key(losses, "qdisc") && !strcmp(series->metric, DPS_QDISC_DROPS)
                ? "by qdisc "
                : NULL;
        if (lead && series->total == total_of(loss)) {
            dps_buf_printf(&out->title, "%s%s", lead, series->name);
            return;
        }
    }
    bool is_full = loss == loss_by_key(losses, "conntrack") &&
                   dps_ratio(losses->conntrack.entries, losses->conntrack.limit) >= CONNTRACK_FULL;
    dps_buf_puts(&out->title, is_full ? "at a full conntrack table" : loss->cause->words);
}

static void find_drops(struct dps_losses *losses, const struct dps_loss *loss)
{
    struct dps_findings *out = losses->scene->findings;
    const struct dps_cost *cost = losses->scene->cost;
    struct dps_slice subject = losses->subjects.keys.at[loss - losses->causes.at];
    double share = dps_ratio(total_of(loss), cost->traffic.packets);
    struct dps_finding finding = { "drops", DPS_LOSS, .advice = loss->cause->advice };

    /* From a hundredth of the traffic on, a loss matters more than any limit. */
    double weight = isnan(share) ? total_of(loss) / 1e5 : share;
    finding.score = 50 + 50 * weight / (weight + 0.005) - (loss->cause->flags & DPS_CAUSE_VAGUE);

    dps_buf_add(&out->subject, subject.at, subject.len);
    dps_buf_printf(&out->title, "%s packets were dropped ", dps_human_tally(total_of(loss)).text);
    put_cause(losses, loss);
    if (loss->best->is_host_wide)
        dps_buf_puts(&out->title, " on the whole host");
    put_evidence(&out->evidence, loss, &finding);
    if (loss == loss_by_key(losses, "conntrack") && losses->conntrack.limit > 0)
        dps_buf_printf(&out->evidence, " The table then had up to %s of %s entries.",
                       dps_human_tally(losses->conntrack.entries).text,
                       dps_human_tally(losses->conntrack.limit).text);
    if (share <= 1 && !loss->best->is_host_wide)
        dps_buf_printf(&out->evidence, " That is %s of the packets of %s.",
                       dps_human_share(share).text, cost->where);
    dps_scene_find(losses->scene, span_of(loss), finding);
}

/* Of two witnesses that counted about as many packets, the one that is sure of their loss wins.  Of
 * two that counted the very same, the one that knows their namespace does. */
static double weight_of(const struct dps_witness *witness)
{
    if (!witness)
        return 0;
    return dps_line_total(witness->line) * (witness->is_unsure ? 0.9 : 1) -
           (witness->is_host_wide ? 0.5 : 0);
}

/* A witness in doubt speaks only if no other has a finding to give, however much it counted. */
static bool speaks_before(const struct dps_witness *witness, const struct dps_witness *other)
{
    if (other && !witness->doubt != !other->doubt) {
        const struct dps_witness *plain = witness->doubt ? other : witness;
        if (plain->spell.held.end_ns)
            return plain == witness;
    }
    return weight_of(witness) > weight_of(other);
}

/* Where only the hits on drop flows were recorded, OVS_DROP_LAST_ACTION is a loss if they were hit
 * about as often, or more. */
static void confirm_by_drop_flows(struct dps_losses *losses, struct dps_witness *doubtful)
{
    DPS_EACH (witness, &losses->witnesses) {
        if (witness->loss == doubtful->loss && witness->is_unsure && !witness->doubt &&
            dps_line_total(witness->line) >= 0.9 * dps_line_total(doubtful->line)) {
            doubtful->is_unsure = false;
            doubtful->doubt = NULL;
            return;
        }
    }
}

static void choose_witnesses(struct dps_losses *losses)
{
    DPS_EACH (witness, &losses->witnesses) {
        struct dps_loss *loss = &losses->causes.at[witness->loss];
        if (losses->has_offload && loss == loss_by_key(losses, "tc"))
            witness->includes |= DPS_OVERLAPS_OF_OFFLOAD;
        subtract_overlaps(losses, witness);
        dps_spell_finish(&witness->spell, &burst);
        if (witness->doubt)
            confirm_by_drop_flows(losses, witness);
        if (witness->is_host_wide && sets_host_aside(losses))
            loss->n_host_wide =
                DPS_MAX(loss->n_host_wide, witness->is_unsure ? 0 : dps_line_total(witness->line));
        else if (speaks_before(witness, loss->best))
            loss->best = witness;
    }
}

static void name_qdiscs(struct dps_losses *losses)
{
    struct dps_loss *loss = loss_by_key(losses, "qdisc");
    for (size_t i = 0; loss && i < losses->qdiscs.n; i++) {
        const struct dps_qdisc_drops *qdisc = &losses->qdiscs.at[i];
        struct series series = { dps_qdiscs_own_drops(&losses->qdiscs, qdisc), DPS_QDISC_DROPS };
        memcpy(series.name, qdisc->name, sizeof series.name);
        if (series.total > 0)
            dps_best_offer(&loss->series, &series);
    }
}

/* What the whole host has lost beyond the counts of the chosen namespaces may be theirs or not. */
static void remark_on_whole_host(const struct dps_losses *losses)
{
    struct dps_findings *out = losses->scene->findings;
    DPS_EACH (loss, &losses->causes) {
        double n_more = loss->n_host_wide - total_of(loss);
        if (n_more < MIN_DROPS)
            continue;
        dps_buf_printf(&out->evidence, "%s%s%s %s",
                       out->evidence.len ? "; "
                                         : "Dropped on the whole host, in the chosen namespaces or "
                                           "in others: ",
                       dps_human_tally(n_more).text, loss->best ? " more" : "", loss->cause->words);
        struct dps_slice reason = losses->subjects.keys.at[loss - losses->causes.at];
        if (!loss->cause->key)
            dps_buf_printf(&out->evidence, " as %.*s", (int)reason.len, reason.at);
    }
    if (out->evidence.len) {
        dps_buf_putc(&out->evidence, '.');
        dps_findings_remark(out);
    }
}

void dps_losses_judge(struct dps_losses *losses)
{
    choose_witnesses(losses);
    name_qdiscs(losses);
    DPS_EACH (loss, &losses->causes) {
        if (loss->best && loss->cause->flags & DPS_CAUSE_VAGUE)
            fold_echo(losses, loss);
    }

    double n_stray = 0;
    DPS_EACH (loss, &losses->causes) {
        if (!loss->best || loss->is_echo)
            continue;
        if (loss->best->is_unsure && loss->best->spell.held.end_ns)
            find_hint(losses, loss);
        else if (loss->best->spell.held.end_ns ||
                 (loss->cause->flags & DPS_CAUSE_OVERFLOW && total_of(loss) >= MIN_DROPS))
            find_drops(losses, loss);
        else if (!loss->best->is_unsure)
            n_stray += total_of(loss);
    }
    if (n_stray > 0) {
        dps_buf_printf(&losses->scene->findings->evidence,
                       "Stray drops, too few or too slow for a finding: %s.",
                       dps_human_tally(n_stray).text);
        dps_findings_remark(losses->scene->findings);
    }
    remark_on_whole_host(losses);
}

double dps_losses_between(const struct dps_losses *losses, dps_line_measure *measure,
                          int64_t from_ns, int64_t to_ns)
{
    double drops = 0;
    DPS_EACH (loss, &losses->causes) {
        if (loss->best && !loss->is_echo && !loss->best->is_unsure)
            drops += measure(loss->best->line, from_ns, to_ns);
    }
    return drops > 0 || losses->has_protocols ? drops : NAN;
}

bool dps_losses_have(const struct dps_losses *losses, const char *cause)
{
    return loss_by_key(losses, cause) != NULL;
}

void dps_losses_free(struct dps_losses *losses)
{
    dps_intern_free(&losses->subjects);
    dps_intern_free(&losses->kinds);
    dps_array_free(&losses->causes);
    dps_array_free(&losses->witnesses);
    dps_buf_free(&losses->text);
}
