/* Where a switch decides by something that a dump or a packet's headers do not tell: a hash, the
 * state of a link, or the packet's length. */
#include <inttypes.h>

#include "ovs/flow/trace/walk.h"

/* Open vSwitch gives up on a longer chain of groups that watch each other. */
#define DEEPEST_WATCH 128

#define FEWEST_HASH_VALUES 16
#define MOST_HASH_VALUES 256

enum subject_kind {
    LINK_STATE = 1,
    GROUP_HASH,
    LENGTH,
};

static uint64_t subject_of(const struct dps_walk *walk, enum subject_kind kind, uint64_t id)
{
    return dps_mix_position((uintptr_t)walk->state.bridge + kind, id);
}

bool dps_walk_port_is_live(struct dps_walk *walk, uint64_t number)
{
    const struct dps_bridge *bridge = walk->state.bridge;
    const struct dps_bridge_port *port = dps_bridge_port_at(bridge, number);
    if (number >= DPS_FIRST_RESERVED_PORT && number != DPS_PORT_LOCAL &&
        number != DPS_PORT_CONTROLLER)
        return true;
    if (port ? port->liveness != DPS_LIVENESS_UNKNOWN
             : bridge->dump->config.has_all_ports && number != DPS_PORT_CONTROLLER)
        return port && port->liveness == DPS_PORT_IS_LIVE;
    bool is_live = !dps_walk_choose(walk, subject_of(walk, LINK_STATE, number), 2);
    dps_buf_puts(&walk->words, "if port ");
    dps_put_port_name(&walk->words, bridge, number);
    dps_walk_say(walk, DPS_STEP_CHOICE, " is %s", is_live ? "up" : "down");
    return is_live;
}

static const struct dps_bucket *first_live_bucket(struct dps_walk *walk,
                                                  const struct dps_group *group, unsigned depth,
                                                  size_t *budget);

/* 'budget' bounds the work for groups that watch each other in circles. */
static bool is_live(struct dps_walk *walk, const struct dps_group *group,
                    const struct dps_bucket *bucket, unsigned depth, size_t *budget)
{
    if (depth >= DEEPEST_WATCH || !*budget || (group->type == DPS_GROUP_SELECT && !bucket->weight))
        return false;
    if (bucket->watch_port == DPS_PORT_NONE && bucket->watch_group == UINT32_MAX)
        return true;
    if (bucket->watch_port != DPS_PORT_NONE && dps_walk_port_is_live(walk, bucket->watch_port))
        return true;
    struct dps_group watched;
    *budget -= depth > 0;
    return bucket->watch_group != UINT32_MAX &&
           dps_bridge_group(walk->state.bridge, bucket->watch_group, &watched) &&
           first_live_bucket(walk, &watched, depth + 1, budget);
}

static const struct dps_bucket *first_live_bucket(struct dps_walk *walk,
                                                  const struct dps_group *group, unsigned depth,
                                                  size_t *budget)
{
    DPS_EACH (bucket, &group->buckets) {
        if (is_live(walk, group, bucket, depth, budget))
            return bucket;
    }
    return NULL;
}

/* A switch shares its hash values out among the buckets by Webster's method.  This is the bucket
 * that gets the value 'index'. */
static size_t bucket_of_hash(const struct dps_group *group, uint64_t index)
{
    const struct dps_bucket *buckets = group->buckets.at;
    uint16_t n_won[MOST_HASH_VALUES] = { 0 };
    size_t best = 0;
    for (uint64_t round = 0; round <= index; round++) {
        best = 0;
        for (size_t i = 1; i < group->buckets.n; i++) {
            if (buckets[i].weight * (2U * n_won[best] + 1) >
                buckets[best].weight * (2U * n_won[i] + 1))
                best = i;
        }
        n_won[best]++;
    }
    return best;
}

static uint64_t count_hash_values(uint64_t needed)
{
    uint64_t n = FEWEST_HASH_VALUES;
    while (n < needed && n <= MOST_HASH_VALUES)
        n *= 2;
    return n;
}

/* The bucket that the packet's own dp_hash selects.  NULL if it has none, or if releases of Open
 * vSwitch differ: from 3.5 on there are at least four hash values for each bucket. */
static const struct dps_bucket *bucket_by_dp_hash(const struct dps_walk *walk,
                                                  const struct dps_group *group)
{
    uint64_t hash = dps_packet_get(&walk->state.packet, DPS_SLOT_DP_HASH);
    uint64_t sum = 0, least = UINT16_MAX;
    DPS_EACH (bucket, &group->buckets) {
        sum += DPS_MIN(bucket->weight, UINT16_MAX);
        least = DPS_MIN(least, bucket->weight ?: least);
    }
    uint64_t needed = (sum + least - 1) / least, n_old = count_hash_values(needed);
    if (!hash || group->hashes_fields || DPS_MAX(n_old, group->buckets.n) > MOST_HASH_VALUES)
        return NULL;
    uint64_t n_new =
        count_hash_values(DPS_MAX(needed, DPS_MIN(4 * group->buckets.n, MOST_HASH_VALUES)));
    size_t index = bucket_of_hash(group, hash % n_old);
    return index == bucket_of_hash(group, hash % n_new) ? &group->buckets.at[index] : NULL;
}

const struct dps_bucket *dps_walk_pick_bucket(struct dps_walk *walk, uint64_t id,
                                              const struct dps_group *group)
{
    size_t budget = DPS_MAX_PATHS;
    if (group->type == DPS_GROUP_FAILOVER)
        return first_live_bucket(walk, group, 0, &budget);

    DPS_ARRAY(const struct dps_bucket *) live = { 0 };
    const struct dps_bucket *hashed = bucket_by_dp_hash(walk, group), *picked = NULL;
    DPS_EACH (bucket, &group->buckets) {
        if (!is_live(walk, group, bucket, 0, &budget))
            continue;
        walk->failed |= !dps_array_push(&live, bucket);
        picked = bucket == hashed ? hashed : picked;
    }
    if (!picked && live.n > 1) {
        picked = live.at[dps_walk_choose(walk, subject_of(walk, GROUP_HASH, id), (uint32_t)live.n)];
        dps_walk_say(walk, DPS_STEP_CHOICE, "if group %" PRIu64 " selects bucket %" PRIu64, id,
                     picked->id);
    } else if (!picked && live.n) {
        picked = live.at[0];
    }
    dps_array_free(&live);
    return picked;
}

uint64_t dps_walk_pick_member(struct dps_walk *walk, const struct dps_action *bundle)
{
    DPS_ARRAY(uint64_t) live = { 0 };
    DPS_EACH (member, &bundle->bundle->members) {
        if (!(bundle->bundle->is_active_backup && live.n) &&
            member->number != DPS_PORT_CONTROLLER && dps_walk_port_is_live(walk, member->number))
            walk->failed |= !dps_array_push(&live, member->number);
    }
    uint64_t port = live.n ? live.at[0] : DPS_PORT_NONE;
    if (live.n > 1) {
        port = live.at[dps_walk_choose(walk, dps_hash_name(bundle->text), (uint32_t)live.n)];
        dps_buf_puts(&walk->words, "if the bundle selects port ");
        dps_put_port_name(&walk->words, walk->state.bridge, port);
        dps_walk_add_words(walk, DPS_STEP_CHOICE);
    }
    dps_array_free(&live);
    return port;
}

bool dps_walk_is_longer(struct dps_walk *walk, uint64_t limit)
{
    if (limit < walk->shortest || limit >= walk->longest)
        return limit < walk->shortest;
    bool is_longer = dps_walk_choose(walk, dps_mix_position(LENGTH, limit), 2);
    if (is_longer)
        walk->shortest = (uint32_t)limit + 1;
    else
        walk->longest = (uint32_t)limit;
    dps_walk_say(walk, DPS_STEP_CHOICE, "if it has %s %" PRIu64 " bytes",
                 is_longer ? "more than" : "up to", limit)
        ->is_by_length = is_longer;
    return is_longer;
}
