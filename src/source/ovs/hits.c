#include "source/ovs/hits.h"

#include <zlib.h>

/* A flow that needs labels: it is new, has changed, or may have got its names. */
struct pending_hit {
    uint32_t id;
    bool is_fresh; /* Its counters have started since the dump before. */
};

struct update {
    struct dps_ovs_hits *old, new;
    struct dps_ovs_rows *rows;
    const char *bridge;

    struct dps_buf key;
    struct dps_flow_texts texts;
    DPS_ARRAY(struct pending_hit) pending; /* In the order of 'texts.flows'. */
    bool failed;
};

static uint32_t sum_of(struct dps_slice actions)
{
    return crc32(0, (const Bytef *)actions.at, actions.len);
}

static void set_values(struct dps_block *block, struct dps_row *row, const struct dps_of_flow *flow)
{
    struct dps_values *values = dps_block_values(block, row);
    dps_values_set(values, DPS_OVS_PACKETS, flow->packets);
    dps_values_set(values, DPS_OVS_BYTES, flow->bytes);
}

static void count(struct dps_ovs_rows *rows, struct dps_ovs_hit *hit,
                  const struct dps_of_flow *flow)
{
    if (hit->row)
        set_values(rows->flows, hit->row, flow);
    hit->packets_before = hit->packets;
    hit->bytes_before = hit->bytes;
    hit->packets = flow->packets;
    hit->bytes = flow->bytes;
    hit->age = flow->age;
}

/* Takes what the previous dump knew of the flow, unless its counters have started again. */
static struct dps_ovs_hit inherit(struct update *update, const struct dps_of_flow *flow)
{
    struct dps_ovs_hit *old = dps_map_find(&update->old->all, dps_buf_slice(&update->key));
    struct dps_ovs_hit hit = { 0 };
    if (old && flow->packets >= old->packets && flow->bytes >= old->bytes &&
        !(flow->resets_counts && flow->age < old->age)) {
        hit = *old;
        *old = (struct dps_ovs_hit){ 0 };
    } else {
        hit.serial = ++update->old->last_serial;
    }
    return hit;
}

static bool take_flow(struct update *update, const struct dps_of_flow *flow)
{
    const uint16_t place[] = { flow->table, flow->priority };
    dps_buf_clear(&update->key);
    dps_buf_add(&update->key, place, sizeof place);
    dps_buf_put_slice(&update->key, flow->match);
    if (update->key.failed)
        return false;
    size_t id = update->new.all.n;
    struct dps_ovs_hit *hit =
        dps_map_add(&update->new.all, dps_buf_slice(&update->key), inherit(update, flow));
    if (update->new.all.n == id)
        return hit != NULL; /* The dump has this flow twice, or memory ran out. */
    if (hit->row && hit->cookie == flow->cookie && hit->actions_sum == sum_of(flow->actions) &&
        (!hit->lacking_in || hit->lacking_in == update->rows->names.generation)) {
        count(update->rows, hit, flow);
        return true;
    }
    return dps_array_push(&update->pending, (struct pending_hit){ id, !hit->packets }) &&
           dps_flow_texts_add(&update->texts, flow);
}

static bool has_labels(const struct dps_row *row, const struct dps_ovs_labels *labels)
{
    for (size_t i = 0; i < DPS_OVS_N_LABELS; i++) {
        if (strcmp(dps_row_label(row, i), labels->at[i]) != 0)
            return false;
    }
    return true;
}

/* Whether a flow drops depends on the others, so the text of all is kept. */
static bool keep_text(struct dps_ovs_hit *hit, const struct dps_flow *text)
{
    free(hit->text);
    hit->text = text ? malloc(sizeof *text + text->len) : NULL;
    if (hit->text) {
        *hit->text = *text;
        hit->text->text = memcpy(hit->text + 1, text->text, text->len);
    }
    return hit->text || !text;
}

/* Counters outlast a change of actions.  The old row then gets the interval of the change, and it
 * counts as dropped only if the flow dropped both before and after. */
static bool relabel(struct update *update, struct dps_ovs_hit *hit,
                    const struct dps_flow_text *formatted, const struct dps_ovs_labels *labels,
                    bool is_fresh)
{
    const struct dps_of_flow *flow = &formatted->bytes;
    struct dps_ovs_rows *rows = update->rows;
    int64_t complete_ns = update->old->complete_ns;
    if (hit->row)
        set_values(rows->flows, hit->row, flow);
    if (!hit->row || !has_labels(hit->row, labels)) {
        dps_block_retire(rows->flows, hit->row);
        hit->row = dps_block_add(rows->flows, labels->at);
        if (hit->row && is_fresh)
            hit->row->born_ns = complete_ns;
    }
    if (!is_fresh && hit->actions_sum != sum_of(flow->actions)) {
        hit->packets = flow->packets;
        hit->bytes = flow->bytes;
    }
    hit->cookie = flow->cookie;
    hit->actions_sum = sum_of(flow->actions);
    /* An outdated snapshot may name a port whose number has gone to another. */
    hit->lacking_in = labels->lacks_names || rows->names.is_outdated ? rows->names.generation : 0;
    count(rows, hit, flow);
    return keep_text(hit, formatted->text) && hit->row;
}

/* A flow that has lacked names before is no reason for a snapshot: it may not be OVN's at all.
 * Nor are those of the first dump, for which one has just been taken. */
static bool wants_snapshot(struct update *update)
{
    const struct dps_ovs_names *names = &update->rows->names;
    for (size_t i = 0; names->generation && update->old->complete_ns && i < update->pending.n;
         i++) {
        const struct dps_ovs_hit *hit = &update->new.all.at[update->pending.at[i].id];
        bool is_known = hit->row && hit->cookie == update->texts.flows.at[i].bytes.cookie;
        struct dps_ovs_labels labels;
        if (!is_known && dps_flow_texts_labels(&update->texts, i, "", names, &labels) &&
            labels.lacks_names)
            return true;
    }
    return false;
}

static int label_pending(struct update *update, struct dps_error *err)
{
    struct dps_ovs_names *names = &update->rows->names;
    int rc = dps_flow_texts_run(&update->texts, err);
    names->is_outdated |= wants_snapshot(update);
    rc = dps_ovs_names_refresh(names, err) ?: rc;
    for (size_t i = 0; i < update->texts.flows.n; i++) {
        const struct pending_hit *pending = &update->pending.at[i];
        const struct dps_flow_text *flow = &update->texts.flows.at[i];
        struct dps_ovs_hit *hit = &update->new.all.at[pending->id];
        struct dps_ovs_labels labels;
        update->failed |=
            !dps_flow_texts_labels(&update->texts, i, update->bridge, names, &labels) ||
            !relabel(update, hit, flow, &labels, pending->is_fresh);
        /* A checksum that does not match makes the next dump try again. */
        if (rc && !flow->text)
            hit->actions_sum = ~hit->actions_sum;
    }
    return rc;
}

int dps_ovs_hits_update(struct dps_ovs_hits *hits, struct dps_ovs_rows *rows, const char *bridge,
                        struct dps_slice entries, uint8_t version, struct dps_error *err)
{
    struct update update = { .old = hits, .rows = rows, .bridge = bridge };
    for (struct dps_of_flow flow; !update.failed && dps_of_flow_next(&entries, version, &flow);)
        update.failed = !take_flow(&update, &flow);
    int rc = update.pending.n ? label_pending(&update, err) : 0;

    dps_ovs_hits_clear(hits, rows);
    hits->all = update.new.all;
    dps_buf_free(&update.key);
    dps_flow_texts_free(&update.texts);
    dps_array_free(&update.pending);
    return update.failed ? dps_no_memory(err) : rc;
}

void dps_ovs_hits_clear(struct dps_ovs_hits *hits, struct dps_ovs_rows *rows)
{
    DPS_EACH (hit, &hits->all) {
        dps_block_retire(rows->flows, hit->row);
        free(hit->text);
    }
    dps_map_free(&hits->all);
}
