/* Nothing of a snapshot is kept: it goes out as it is read, and so takes no memory for an entry. */
#include <string.h>

#include "preload/entries.h"
#include "preload/release.h"
#include "preload/service.h"
#include "preload/system.h"

/* Records are sent at least this often, so that slow queries do not make a client time out. */
#define FLUSH_NS 200000000

struct snapshot {
    spy_sender *send;
    void *arg;
    bool wanted;
    uint64_t number;
    enum dps_spy_type type; /* This and 'first_place' are of the current table. */
    uint32_t first_place;
    long now_ns, flush_ns; /* When the last record was added; when to flush. */
    size_t len;
    char bytes[64 * 1024];
};

static void flush(struct snapshot *snapshot)
{
    snapshot->wanted =
        snapshot->wanted && snapshot->send(snapshot->arg, snapshot->bytes, snapshot->len);
    snapshot->len = 0;
    snapshot->flush_ns = spy_coarse_ns() + FLUSH_NS;
}

static void put(struct snapshot *snapshot, const void *bytes, size_t len)
{
    snapshot->now_ns = spy_coarse_ns();
    if (snapshot->len + len > sizeof snapshot->bytes || snapshot->now_ns > snapshot->flush_ns)
        flush(snapshot);
    memcpy(snapshot->bytes + snapshot->len, bytes, len);
    snapshot->len += len;
}

static void put_owner(struct snapshot *snapshot, struct spy_owner *owner)
{
    const struct spy_owner_info *info = &owner->info;
    struct dps_spy_record record = { .type = info->kind == SPY_PORT ? DPS_SPY_PORT : DPS_SPY_PIPE,
                                     .flags = info->is_root ? DPS_SPY_ROOT : 0,
                                     .pipe_type = (uint16_t)info->type,
                                     .owner = 1 + owner->number,
                                     .id = info->port_id,
                                     .serial = owner->serial };
    owner->last_snapshot = snapshot->number;
    if (info->kind != SPY_PROGRAM)
        put(snapshot, &record, sizeof record);
    if (info->kind == SPY_PIPE)
        put(snapshot, info->name, sizeof info->name);
}

static void put_counter(struct snapshot *snapshot, struct dps_spy_record record,
                        const struct spy_owner *owner, const struct spy_counts *counts)
{
    record.owner = owner->info.kind == SPY_PROGRAM ? 0 : 1 + owner->number;
    if (counts) {
        record.flags = DPS_SPY_READ;
        record.packets = counts->packets;
        record.bytes = counts->bytes;
    }
    put(snapshot, &record, sizeof record);
}

static void put_misses(struct snapshot *snapshot, struct spy_owner *owner)
{
    int (*query)(spy_word, struct spy_counts *) =
        owner->info.kind == SPY_PIPE ? spy_release.query_miss : spy_release.query_port_miss;
    if (!query || !owner->info.handle || !owner->counts_misses ||
        owner->miss_outlook == SPY_UNCOUNTED)
        return;
    struct spy_counts counts = { 0 };
    struct spy_attempt attempt = { owner->miss_outlook, 0, snapshot->number, snapshot->now_ns };
    bool read = false;
    if (spy_backoff_allows(&owner->miss_backoff, &attempt)) {
        if (spy_query_begin(owner)) {
            read = !query(owner->info.handle, &counts);
            owner->miss_outlook = spy_backoff_note(&owner->miss_backoff, &attempt, read);
        }
        spy_query_end();
    }
    put_counter(
        snapshot,
        (struct dps_spy_record){ DPS_SPY_MISS, .place = owner->number, .serial = owner->serial },
        owner, read ? &counts : NULL);
}

static bool query_shared(spy_word key, struct spy_counts *counts)
{
    uint32_t id = (uint32_t)key, port = (uint32_t)(key >> 32);
    if (port)
        return spy_release.query_port_shared &&
               !spy_release.query_port_shared(spy_owner_at(port - 1)->info.handle,
                                              SPY_SHARED_COUNTER, &id, counts, 1);
    return spy_release.query_shared &&
           !spy_release.query_shared(SPY_SHARED_COUNTER, &id, counts, 1);
}

static bool query(enum dps_spy_type type, const struct spy_slot *slot, struct spy_counts *counts)
{
    if (type == DPS_SPY_SHARED)
        return query_shared(slot->handle, counts);
    if (type == DPS_SPY_ENTRY)
        return spy_release.query_entry && !spy_release.query_entry(slot->handle, counts);
    *counts = (struct spy_counts){ slot->extra[SPY_CT_BYTES], slot->extra[SPY_CT_PACKETS] };
    return true;
}

/* Queries a slot, unless it is being freed or has to wait after a failure. */
static bool read_slot(const struct snapshot *snapshot, struct spy_found found, uint32_t place,
                      struct spy_counts *counts)
{
    uint64_t state = found.state;
    struct spy_owner *owner = spy_owner_at(spy_state_owner(state));
    struct spy_backoff *backoff =
        snapshot->type == DPS_SPY_SHARED ? &owner->shared_backoff : &owner->entry_backoff;
    struct spy_attempt attempt = { spy_state_outlook(state), place, snapshot->number,
                                   snapshot->now_ns };
    if (state & SPY_RETIRED || !spy_backoff_allows(backoff, &attempt) ||
        !spy_slot_change(&found, state | SPY_IN_QUERY))
        return false;
    bool read = false;
    if (spy_query_begin(owner)) {
        read = query(snapshot->type, found.slot, counts);
        state = spy_state_with(state, spy_backoff_note(backoff, &attempt, read));
        if (!read && attempt.outlook == SPY_NEW)
            spy_track_completions();
    }
    spy_query_end();
    atomic_store_explicit(&found.slot->state, state, memory_order_release);
    return read;
}

/* A counter that cannot be read just now is still listed, so that it stays the same series. */
static void put_slot(void *arg, struct spy_found found, uint32_t place)
{
    struct snapshot *snapshot = arg;
    const struct spy_owner *owner = spy_owner_at(spy_state_owner(found.state));
    enum spy_outlook outlook = spy_state_outlook(found.state);
    if (!snapshot->wanted || outlook == SPY_UNCOUNTED || owner->last_snapshot != snapshot->number)
        return;
    /* A batch has until the next snapshot to complete.  After that its entries are retried like
     * those that have failed, because a program need never ask for its completions. */
    if (outlook == SPY_BATCHED) {
        if (!(found.state & SPY_RETIRED))
            spy_slot_change(&found, spy_state_with(found.state, SPY_FAILED));
        return;
    }
    struct dps_spy_record record = { snapshot->type, .place = snapshot->first_place + place,
                                     .serial = found.state >> SPY_SERIAL_SHIFT };
    record.id = snapshot->type == DPS_SPY_SHARED ? (uint32_t)found.slot->handle : 0;
    struct spy_counts counts = { 0 };
    bool read = read_slot(snapshot, found, record.place, &counts);
    put_counter(snapshot, record, owner, read ? &counts : NULL);
}

static void put_table(struct snapshot *snapshot, enum dps_spy_type type, struct spy_table *table,
                      uint32_t number)
{
    snapshot->type = type;
    snapshot->first_place = number << SPY_PLACE_BITS;
    spy_table_each(table, put_slot, snapshot);
}

void spy_take_snapshot(spy_sender *send, void *arg)
{
    static struct snapshot snapshot;
    snapshot.send = send;
    snapshot.arg = arg;
    snapshot.wanted = true;
    snapshot.number++;
    put(&snapshot, &(struct dps_spy_record){ DPS_SPY_BEGIN, .id = DPS_SPY_VERSION },
        sizeof(struct dps_spy_record));

    uint32_t n_owners = spy_count_owners();
    for (uint32_t i = 0; i < n_owners; i++) {
        if (spy_owner_at(i)->is_used && !spy_owner_at(i)->is_gone)
            put_owner(&snapshot, spy_owner_at(i));
    }
    for (uint32_t i = 0; i < n_owners && snapshot.wanted; i++) {
        if (spy_owner_at(i)->last_snapshot == snapshot.number)
            put_misses(&snapshot, spy_owner_at(i));
    }
    put_table(&snapshot, DPS_SPY_SHARED, &spy_shared, 0);
    for (uint32_t i = 0; i < SPY_ENTRY_TABLES; i++)
        put_table(&snapshot, DPS_SPY_ENTRY, &spy_entries[i], i);
    put_table(&snapshot, DPS_SPY_CONNECTION, &spy_connections, 0);
    put(&snapshot, &(struct dps_spy_record){ DPS_SPY_END }, sizeof(struct dps_spy_record));
    flush(&snapshot);
}
