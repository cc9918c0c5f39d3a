#include "base/intern.h"

#include <sys/auxv.h>

struct dps_intern_slot {
    uint32_t hash;
    uint32_t number; /* The id plus 1; 0 in a free slot. */
};

/* Random, so that no input can be made to collide.  Ids do not depend on it. */
static uint64_t seeds[2];

__attribute__((constructor)) static void choose_seeds(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    memcpy(seeds, (const void *)getauxval(AT_RANDOM), sizeof seeds);
}

static uint64_t fold(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint32_t hash_of(struct dps_slice key)
{
    uint64_t hash = seeds[0] + key.len, words[2];
    for (; key.len >= sizeof words; key = dps_slice_skip(key, sizeof words)) {
        memcpy(words, key.at, sizeof words);
        hash = fold(words[0] ^ hash, words[1] ^ seeds[1]);
    }
    /* Copies of a fixed length need no call, and reading them back does not stall the CPU. */
    words[0] = words[1] = 0;
    if (key.len >= sizeof *words) {
        memcpy(&words[0], key.at, sizeof *words);
        memcpy(&words[1], dps_slice_end(key) - sizeof *words, sizeof *words);
    } else {
        for (size_t i = 0; i < key.len; i++)
            words[0] = words[0] << 8 | (unsigned char)key.at[i];
    }
    return (uint32_t)fold(fold(words[0] ^ hash, words[1] ^ seeds[1]), 0x9e3779b97f4a7c15);
}

/* The slot of 'key', or the free one where it would go. */
static struct dps_intern_slot *probe(const struct dps_intern *table, struct dps_slice key,
                                     uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct dps_intern_slot *slot = &table->slots[i & (table->n_slots - 1)];
        if (!slot->number ||
            (slot->hash == hash && dps_slice_equal(table->keys.at[slot->number - 1], key)))
            return slot;
    }
}

static bool grow(struct dps_intern *table)
{
    size_t n_slots = table->n_slots ? 2 * table->n_slots : 64;
    struct dps_intern_slot *slots = calloc(n_slots, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < table->n_slots; i++) {
        if (!table->slots[i].number)
            continue;
        size_t place = table->slots[i].hash;
        while (slots[place & (n_slots - 1)].number)
            place++;
        slots[place & (n_slots - 1)] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->n_slots = n_slots;
    return true;
}

uint32_t dps_intern(struct dps_intern *table, struct dps_slice key)
{
    if (table->keys.n >= table->n_slots / 4 * 3 && !grow(table))
        return DPS_NO_ID;
    uint32_t hash = hash_of(key);
    struct dps_intern_slot *slot = probe(table, key, hash);
    if (slot->number)
        return slot->number - 1;

    if (!table->borrows && key.len) {
        char *copy = dps_arena_alloc(&table->copies, key.len);
        if (!copy)
            return DPS_NO_ID;
        key.at = memcpy(copy, key.at, key.len);
    }
    if (!dps_array_push(&table->keys, key))
        return DPS_NO_ID;
    *slot = (struct dps_intern_slot){ hash, (uint32_t)table->keys.n };
    return slot->number - 1;
}

uint32_t dps_intern_find(const struct dps_intern *table, struct dps_slice key)
{
    return table->n_slots ? probe(table, key, hash_of(key))->number - 1 : DPS_NO_ID;
}

void dps_intern_free(struct dps_intern *table)
{
    dps_array_free(&table->keys);
    free(table->slots);
    dps_arena_free(&table->copies);
    *table = (struct dps_intern){ .borrows = table->borrows };
}
