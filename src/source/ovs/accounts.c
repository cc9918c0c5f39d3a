#include "source/ovs/accounts.h"

#include <stdio.h>

#include "ovs/flow/drop/words.h"

struct dps_ovs_account {
    struct dps_ovs_cause *cause; /* NULL until it has a packet. */
    enum dps_fate fate;
    int64_t packets, bytes; /* What its counter showed when it was last charged. */
    uint64_t split_key;

    /* The cause's labels are made again when one of these changes. */
    uint64_t row_id;
    unsigned generation;
    enum dps_drop_kind kind;
};

/* The state of an account's counter in this dump. */
struct account_entry {
    const struct dps_drop *drop;
    const struct dps_port_violation *violation; /* If it is one port's part of the drop. */
    const struct dps_ovs_hit *hit;              /* NULL if the drop has no flow. */
    uint64_t key[4];
    int64_t packets, bytes;
    int64_t packets_before, bytes_before; /* For a new account: what is no news. */

    /* 'packets' may be a difference of counters that were read one after the other.  It can then be
     * too high, or too low, by so much. */
    int64_t too_high, too_low;
};

struct accounts_update {
    struct dps_ovs_accounts *old, new;
    struct dps_ovs_rows *rows;
    const char *bridge;
    const struct dps_ovs_hits *hits;
    int64_t skew;

    struct dps_dump dump;
    DPS_ARRAY(const struct dps_ovs_hit *) hit_of; /* By flow of the dump. */
    struct dps_drop_list list;
    struct dps_drop_context context;
    struct dps_buf name, port;
};

/* A peer may send any number, and differences of these must not overflow. */
static int64_t bounded(uint64_t count)
{
    return (int64_t)DPS_MIN(count, (uint64_t)INT64_MAX / 4);
}

static bool make_dump(struct accounts_update *update)
{
    const struct dps_ovs_hits *hits = update->hits;
    if (!dps_array_reserve(&update->dump.flows, hits->all.n) ||
        !dps_array_reserve(&update->hit_of, hits->all.n))
        return false;
    DPS_EACH (hit, &hits->all) {
        if (!hit->text || !hit->row)
            continue;
        struct dps_flow *flow = &update->dump.flows.at[update->dump.flows.n++];
        *flow = *hit->text;
        flow->packets = hit->packets;
        flow->bytes = hit->bytes;
        update->hit_of.at[update->hit_of.n++] = hit;
    }
    return true;
}

static struct dps_ovs_cause *join_cause(struct accounts_update *update,
                                        const struct account_entry *entry)
{
    const struct dps_drop *drop = entry->drop;
    const char *labels[DPS_OVS_ACTIONS];
    for (size_t i = 0; i < DPS_COUNT(labels); i++)
        labels[i] = entry->hit ? dps_row_label(entry->hit->row, i) : "";
    char table[12];
    snprintf(table, sizeof table, "%u", drop->table);
    labels[DPS_OVS_BRIDGE] = update->bridge;
    if (!entry->hit && drop->kind != DPS_BY_METER)
        labels[DPS_OVS_TABLE] = table;

    dps_buf_clear(&update->name);
    if (entry->violation) {
        dps_buf_clear(&update->port);
        dps_put_violating_port(&update->port, update->context.ovn, entry->violation);
        labels[entry->violation->is_egress ? DPS_OVS_OUT_PORT : DPS_OVS_IN_PORT] =
            dps_buf_str(&update->port);
        dps_put_port_security(&update->name, update->context.ovn, entry->violation);
    } else {
        dps_put_drop_cause(&update->name, &update->context, drop);
    }
    if (update->name.len)
        labels[DPS_OVS_MATCH] = dps_buf_str(&update->name);
    /* An ACL has a logical flow for each state of a connection. */
    if (dps_drop_acl(&update->context, drop))
        labels[DPS_OVS_COOKIE] = "";
    if (update->name.failed || update->port.failed)
        return NULL;
    return dps_ovs_drops_join(&update->rows->fates[drop->fate], labels, update->hits->complete_ns);
}

/* Takes the counter's account out of those of the dump before, or else opens one. */
static struct dps_ovs_account take_account(struct dps_ovs_accounts *old,
                                           const struct account_entry *entry)
{
    struct dps_ovs_account *known = dps_map_find(&old->all, DPS_BYTES_OF(entry->key));
    if (!known)
        return (struct dps_ovs_account){ NULL, entry->drop->fate, entry->packets_before,
                                         entry->bytes_before, entry->drop->split_key };
    struct dps_ovs_account account = *known;
    known->cause = NULL;
    return account;
}

/* Only an increase that the skew cannot explain is charged, so no packet is ever made up. */
static bool charge(struct accounts_update *update, const struct account_entry *entry)
{
    struct dps_ovs_account *account =
        dps_map_add(&update->new.all, DPS_BYTES_OF(entry->key), take_account(update->old, entry));
    if (!account)
        return false;
    int64_t least = entry->packets - entry->too_high, most = entry->packets + entry->too_low;
    int64_t packets = DPS_MAX(least - account->packets, 0);
    int64_t bytes = DPS_MAX(entry->bytes - account->bytes, 0);
    account->packets = DPS_CLAMP(account->packets, least, most);
    if (!update->hits->complete_ns) {
        /* In a first dump, the drop itself has left out all that is in doubt. */
        if (!entry->violation)
            packets = DPS_MIN(packets, bounded(entry->drop->packets));
        account->packets = most;
    } else if (account->split_key != entry->drop->split_key) {
        packets = 0;
        account->packets = most;
    }
    account->split_key = entry->drop->split_key;
    account->bytes = entry->bytes;

    struct dps_ovs_drops *causes = &update->rows->fates[account->fate];
    uint64_t row_id = entry->hit ? entry->hit->row->id : 0;
    if (!account->cause && !packets &&
        (entry->drop->kind == DPS_BY_UNBOUND_PORT || entry->packets <= 0))
        return true;
    if (!account->cause || account->row_id != row_id || account->kind != entry->drop->kind ||
        account->generation != update->rows->names.generation) {
        struct dps_ovs_cause *before = account->cause;
        account->cause = join_cause(update, entry);
        dps_ovs_drops_leave(causes, before);
        account->row_id = row_id;
        account->kind = entry->drop->kind;
        account->generation = update->rows->names.generation;
    }
    if (!account->cause)
        return false;
    bool has_bytes = entry->drop->has_bytes && entry->drop->kind != DPS_BY_UNBOUND_PORT &&
                     entry->drop->kind != DPS_BY_TUNNEL;
    dps_ovs_drops_count(causes, account->cause, (uint64_t)packets, (uint64_t)bytes, has_bytes);
    return true;
}

/* A table or a meter may have counted long before it came to matter. */
static void recall_statistics(const struct dps_switch_statistics *before,
                              struct account_entry *entry)
{
    const struct dps_drop *drop = entry->drop;
    DPS_EACH (misses, &before->misses) {
        if (drop->kind == DPS_BY_TABLE_MISS && misses->table == drop->table)
            entry->packets_before = bounded(misses->packets);
    }
    DPS_EACH (meter, &before->meters) {
        if (drop->kind == DPS_BY_METER && meter->id == drop->id) {
            entry->packets_before = bounded(meter->packets);
            entry->bytes_before = bounded(meter->bytes);
        }
    }
}

static bool charge_violations(struct accounts_update *update, struct account_entry entry,
                              struct dps_port_violations ports)
{
    for (entry.violation = ports.at; entry.violation < ports.at + ports.n; entry.violation++) {
        const struct dps_port_violation *violation = entry.violation;
        const uint64_t key[] = { 0, DPS_N_FATES + violation->is_egress, violation->datapath,
                                 violation->port };
        memcpy(entry.key, key, sizeof key);
        entry.packets = bounded(violation->packets);
        entry.bytes = bounded(violation->bytes);
        if (!charge(update, &entry))
            return false;
    }
    return true;
}

static bool charge_drop(struct accounts_update *update, const struct dps_drop *drop)
{
    const struct dps_ovs_hit *hit =
        drop->flow ? update->hit_of.at[drop->flow - update->dump.flows.at] : NULL;
    bool is_meter = drop->kind == DPS_BY_METER;
    struct account_entry entry = {
        drop,
        .hit = hit,
        .key = { hit ? hit->serial : 0, drop->fate, is_meter,
                 hit        ? 0
                 : is_meter ? drop->id
                            : drop->table },
        .packets = bounded(drop->packets),
        .bytes = bounded(drop->bytes),
    };
    struct dps_port_violations ports = dps_drop_violations(&update->list, drop);
    if (ports.n)
        return charge_violations(update, entry, ports);

    if (drop->kind == DPS_BY_UNBOUND_PORT) {
        entry.packets = bounded(drop->n_ended) - bounded(drop->n_explained);
        entry.too_high = drop->n_explained ? update->skew : 0;
    } else if (!hit) {
        recall_statistics(&update->old->statistics, &entry);
        entry.too_low = update->dump.statistics.misses_to_controller ? update->skew : 0;
    } else if (drop->kind != DPS_BY_TUNNEL) {
        entry.packets_before = bounded(hit->packets_before);
        entry.bytes_before = bounded(hit->bytes_before);
    }
    return charge(update, &entry);
}

int dps_ovs_accounts_update(struct dps_ovs_accounts *accounts, struct dps_ovs_rows *rows,
                            const char *bridge, const struct dps_ovs_hits *hits,
                            struct dps_ovs_reading *reading, struct dps_error *err)
{
    struct accounts_update update = { accounts,
                                      .rows = rows,
                                      .bridge = bridge,
                                      .hits = hits,
                                      .skew = bounded(reading->skew),
                                      .dump.statistics = reading->statistics };
    *reading = (struct dps_ovs_reading){ 0 };
    const struct dps_drop_opts opts = { rows->names.generation ? &rows->names.ovn : NULL,
                                        .is_live = true };
    update.context = (struct dps_drop_context){ &update.dump, &update.list, opts.ovn };
    int rc = make_dump(&update) ? dps_find_drops(&update.list, &update.dump, &opts, err)
                                : dps_no_memory(err);
    DPS_EACH (drop, &update.list.all) {
        if (!rc && drop->fate < DPS_COUNT(rows->fates) && !charge_drop(&update, drop))
            rc = dps_no_memory(err);
    }
    dps_ovs_accounts_clear(accounts, rows);
    *accounts = update.new;
    accounts->statistics = update.dump.statistics;
    dps_array_free(&update.dump.flows);
    dps_array_free(&update.hit_of);
    dps_drop_list_free(&update.list);
    dps_buf_free(&update.name);
    dps_buf_free(&update.port);
    return rc;
}

void dps_ovs_accounts_clear(struct dps_ovs_accounts *accounts, struct dps_ovs_rows *rows)
{
    DPS_EACH (account, &accounts->all)
        dps_ovs_drops_leave(&rows->fates[account->fate], account->cause);
    dps_map_free(&accounts->all);
    dps_switch_statistics_free(&accounts->statistics);
}
