/* Finds names in the tables of keys, through an index that is built on first use. */
#include "ovs/flow/parse/keys.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define MAX_NAMES 640
#define SLOT_BITS 12
#define N_SLOTS (1 << SLOT_BITS)

static struct key_index {
    struct dps_keyword names[MAX_NAMES];
    size_t n_names;
    uint16_t slots[N_SLOTS]; /* 1 + an index of 'names'. */
} indexes[DPS_N_VOCABULARIES];

static atomic_bool built;

/* A hash that ignores case.  Names differ mostly at their ends, so it looks at only four bytes. */
static inline size_t slot_of(struct dps_slice word)
{
    const unsigned char *at = (const unsigned char *)word.at;
    uint32_t sample =
        at[0] | at[word.len / 2] << 8 | at[word.len - 2] << 16 | (uint32_t)at[word.len - 1] << 24;
    return (((sample | 0x20202020) + (uint32_t)word.len * 0x3d4d51) * 0x9e3779b1) >>
           (32 - SLOT_BITS);
}

static struct dps_keyword *add_name(struct key_index *index, const struct dps_flow_key *key,
                                    struct dps_slice pattern, unsigned number)
{
    assert(index->n_names + 1 < MAX_NAMES);
    struct dps_keyword *name = &index->names[index->n_names++];
    struct dps_slice stem = dps_slice_cut(&pattern, '#');
    name->key = key;
    name->number = (uint8_t)number;
    name->len = (uint8_t)snprintf(name->text, sizeof name->text, key->count ? "%.*s%u" : "%.*s",
                                  DPS_SLICE_ARGS(stem), number);

    size_t slot = slot_of(dps_slice_of(name->text));
    while (index->slots[slot])
        slot = (slot + 1) % N_SLOTS;
    index->slots[slot] = (uint16_t)index->n_names;
    return name;
}

static void add_key(struct key_index *index, const struct dps_flow_key *key)
{
    for (unsigned number = 0; number < (key->count ?: 1); number++) {
        const struct dps_keyword *usual = &index->names[index->n_names];
        for (struct dps_slice rest = dps_slice_of(key->names); rest.len;)
            add_name(index, key, dps_slice_cut(&rest, ' '), number)->usual = usual;
    }
}

static void build(void)
{
    static const struct dps_flow_key *const tables[] = { dps_openflow_fields, dps_openflow_actions,
                                                         dps_datapath_fields,
                                                         dps_datapath_actions };
    for (size_t i = 0; i < DPS_N_VOCABULARIES; i++) {
        for (const struct dps_flow_key *key = tables[i]; key->names; key++)
            add_key(&indexes[i], key);
    }
    atomic_store(&built, true);
}

static const struct key_index *index_of(enum dps_vocabulary vocabulary)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!atomic_load_explicit(&built, memory_order_acquire))
        pthread_once(&once, build);
    return &indexes[vocabulary];
}

static inline bool agree(const char *a, const char *b, size_t len, size_t stride)
{
    return !memcmp(a, b, stride) && !memcmp(a + len - stride, b + len - stride, stride);
}

/* Compares words of up to 16 bytes, by fixed lengths that need no call to the library.  It is false
 * for longer ones. */
static inline bool is_exactly(const struct dps_keyword *name, struct dps_slice word)
{
    if (name->len != word.len || word.len > 16)
        return false;
    return word.len >= 8   ? agree(name->text, word.at, word.len, 8)
           : word.len >= 4 ? agree(name->text, word.at, word.len, 4)
                           : agree(name->text, word.at, word.len, 2);
}

/* The slow path, kept apart so that the fast path in dps_keyword_find() need not save registers. */
static __attribute__((noinline)) const struct dps_keyword *
search(enum dps_vocabulary vocabulary, struct dps_slice word, bool any_case)
{
    const struct key_index *index = index_of(vocabulary);
    for (size_t slot = slot_of(word); index->slots[slot]; slot = (slot + 1) % N_SLOTS) {
        const struct dps_keyword *name = &index->names[index->slots[slot] - 1];
        struct dps_slice text = { name->text, name->len };
        if (dps_slice_equal(text, word) || (any_case && dps_slice_equal_nocase(text, word)))
            return name;
    }
    return NULL;
}

const struct dps_keyword *dps_keyword_find(enum dps_vocabulary vocabulary, struct dps_slice word)
{
    if (word.len < 2)
        return NULL;
    const struct key_index *index = &indexes[vocabulary];
    size_t number =
        atomic_load_explicit(&built, memory_order_acquire) ? index->slots[slot_of(word)] : 0;
    if (number && is_exactly(&index->names[number - 1], word))
        return &index->names[number - 1];
    return search(vocabulary, word, vocabulary == DPS_OPENFLOW_ACTIONS);
}

const struct dps_keyword *dps_keyword_find_any_case(enum dps_vocabulary vocabulary,
                                                    struct dps_slice word)
{
    return word.len < 2 ? NULL : search(vocabulary, word, true);
}

const struct dps_keyword *dps_keywords_of(enum dps_vocabulary vocabulary)
{
    return index_of(vocabulary)->names;
}

bool dps_keyword_starts_with(enum dps_vocabulary vocabulary, struct dps_slice word)
{
    for (const struct dps_keyword *name = dps_keywords_of(vocabulary); name->key; name++) {
        if (name->len > word.len && !strncasecmp(name->text, word.at, word.len))
            return true;
    }
    return false;
}

const struct dps_flow_key *dps_member_find(const struct dps_flow_key *members,
                                           struct dps_slice word)
{
    for (; members && members->names; members++) {
        if (dps_word_in(word, members->names))
            return members;
    }
    return NULL;
}
