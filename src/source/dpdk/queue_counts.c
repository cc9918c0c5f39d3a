#include "source/dpdk/queue_counts.h"

#include <stdio.h>

#include "source/dpdk/telemetry.h"

/* DPDK's limits: on the entries of a reply; on its bytes, less room for one more entry; on a port's
 * queues; and on those that it counts by itself. */
#define MAX_XSTATS 256
#define NEARLY_FULL_BYTES (16384 - 256)
#define MAX_QUEUES 1024
#define N_COMMON_QUEUES 16

#define KEY_BYTES 64

/* How the name of a queue's packets ends in /ethdev/xstats.  The first is DPDK's own.  The others
 * are of virtio and vhost, and of ena, which count all their queues. */
static const char *const suffixes[] = { "packets", "good_packets", "cnt" };

static void name_count(const struct dps_queue_counts *counts, size_t queue, char key[KEY_BYTES])
{
    snprintf(key, KEY_BYTES, "%s_q%zu_%s", counts->direction ? "tx" : "rx", queue, counts->suffix);
}

json_t *dps_queue_counts_get(const struct dps_queue_counts *counts, size_t queue)
{
    if (!counts->suffix)
        return json_array_get(counts->json, queue);
    char key[KEY_BYTES];
    name_count(counts, queue, key);
    return json_object_get(counts->json, key);
}

/* Sets 'counts->n'.  A driver that does not count by queue gives zeros, and an array is padded with
 * them. */
static void measure(struct dps_queue_counts *counts, size_t n_configured)
{
    size_t n_given = 0, n_used = 0;
    for (uint64_t value; dps_telemetry_u64(dps_queue_counts_get(counts, n_given), &value);
         n_given++)
        n_used = value ? n_given + 1 : n_used;
    if (!counts->suffix)
        n_given = DPS_CLAMP(n_configured, n_used, n_given);
    counts->n = n_used ? n_given : 0;
}

struct dps_queue_counts dps_queue_counts_find(size_t direction, size_t n_configured,
                                              const json_t *stats, const json_t *xstats)
{
    /* Before DPDK 25.11 there are these arrays, which are all that some drivers give. */
    struct dps_queue_counts best = { json_object_get(stats,
                                                     direction ? "q_opackets" : "q_ipackets") };
    measure(&best, n_configured);
    for (size_t i = 0; i < DPS_COUNT(suffixes); i++) {
        struct dps_queue_counts named = { xstats, direction, suffixes[i] };
        measure(&named, n_configured);
        if (named.n > best.n)
            best = named;
    }
    return best;
}

static bool is_out_of_bytes(const json_t *xstats)
{
    return json_dumpb(xstats, NULL, 0, JSON_COMPACT) > NEARLY_FULL_BYTES;
}

bool dps_xstats_are_cut_short(const json_t *xstats)
{
    return json_is_object(xstats) &&
           (json_object_size(xstats) >= MAX_XSTATS || is_out_of_bytes(xstats));
}

/* The queues of which it is known that a missing name means zero.  Names come in order, so that
 * holds up to the last one that is there.  It holds for all if nothing was cut off, and if this
 * name is not one that ends with the queues that DPDK counts by itself. */
static size_t count_known(const struct dps_queue_counts *nonzero, size_t n_configured)
{
    size_t n_queues = DPS_MIN(n_configured, MAX_QUEUES), n_used = n_queues;
    while (n_used && !dps_queue_counts_get(nonzero, n_used - 1))
        n_used--;
    bool covers_all = n_used > (nonzero->suffix == suffixes[0] ? N_COMMON_QUEUES : 0);
    return covers_all && json_object_size(nonzero->json) < MAX_XSTATS ? n_queues : n_used;
}

bool dps_xstats_add_queues(json_t *xstats, const json_t *nonzero, size_t direction,
                           size_t n_configured)
{
    /* DPDK then skips a long entry and still takes a shorter one, so a gap may be no zero. */
    if (is_out_of_bytes(nonzero))
        return true;
    for (size_t i = 0; i < DPS_COUNT(suffixes); i++) {
        const struct dps_queue_counts counts = { nonzero, direction, suffixes[i] };
        size_t n_known = count_known(&counts, n_configured);
        for (size_t queue = 0; queue < n_known; queue++) {
            char key[KEY_BYTES];
            name_count(&counts, queue, key);
            json_t *count = json_incref(json_object_get(nonzero, key)) ?: json_integer(0);
            if (json_object_set_new(xstats, key, count))
                return false;
        }
    }
    return true;
}
