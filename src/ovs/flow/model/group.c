#include "ovs/flow/model/group.h"

#include "ovs/flow/parse/pair.h"

#define BUCKET "bucket="

static bool read_property(struct dps_action_decoder *decoder, const struct dps_kv *pair,
                          struct dps_bucket *bucket, bool *is_garbled)
{
    if (dps_slice_is(pair->key, "bucket_id"))
        *is_garbled |= !dps_read_u64(pair->value, &bucket->id);
    else if (dps_slice_is(pair->key, "weight"))
        *is_garbled |= !dps_read_u64(pair->value, &bucket->weight);
    else if (dps_slice_is(pair->key, "watch_port"))
        *is_garbled |= !dps_read_port(decoder->ports, pair->value, &bucket->watch_port);
    else if (dps_slice_is(pair->key, "watch_group"))
        *is_garbled |= !dps_read_u64(pair->value, &bucket->watch_group);
    else
        return false;
    return true;
}

static void read_bucket(struct dps_action_decoder *decoder, struct dps_slice text,
                        struct dps_bucket *bucket, bool *is_garbled)
{
    struct dps_slice rest = text;
    for (struct dps_kv pair;
         dps_kv_next(&rest, &pair) && read_property(decoder, &pair, bucket, is_garbled);)
        text = rest;
    dps_skip_separators(&text);
    dps_slice_eat(&text, "actions=");
    struct dps_flow actions = dps_flow_of_actions(text);
    bucket->actions = dps_decode_actions(decoder, &actions);
}

struct dps_group dps_decode_group(struct dps_action_decoder *decoder,
                                  const struct dps_numbered_text *text)
{
    size_t n_buckets = 0;
    for (struct dps_slice rest = text->text; dps_slice_eat_through(&rest, BUCKET);)
        n_buckets++;
    struct dps_slice rest = text->text, head = dps_slice_cut_at(&rest, BUCKET);
    struct dps_slice type = dps_kv_find(head, "type");
    struct dps_group group = {
        .type = dps_slice_is(type, "select")            ? DPS_GROUP_SELECT
                : dps_word_in(type, "ff fast_failover") ? DPS_GROUP_FAILOVER
                                                        : DPS_GROUP_ALL,
        .hashes_fields = dps_slice_is(dps_kv_find(head, "selection_method"), "hash"),
        .is_garbled = text->is_cut || !dps_word_in(type, "all indirect select ff fast_failover"),
    };
    struct dps_bucket *buckets = dps_arena_alloc(&decoder->arena, n_buckets * sizeof *buckets);
    decoder->failed |= !buckets;
    group.buckets.at = buckets;
    for (size_t i = 0; buckets && i < n_buckets; i++) {
        buckets[i] = (struct dps_bucket){ i, 1, DPS_PORT_NONE, UINT32_MAX };
        read_bucket(decoder, dps_slice_cut_at(&rest, BUCKET), &buckets[i], &group.is_garbled);
        group.buckets.n++;
    }
    return group;
}
