/* A match in canonical form, whatever the order and the names of its fields. */
#pragma once

#include "ovs/flow/analysis/match_fields.h"
#include "ovs/flow/parse/dissect.h"

#define DPS_MAX_TERMS 64

/* A condition on one half of a field.  It has no padding, so that its bytes can be a key. */
struct dps_match_term {
    uint64_t slot; /* Twice the field, plus 1 for its upper 64 bits. */
    uint64_t value, mask;
};

#define DPS_SLOT_OF(field) (2 * (uint64_t)(field))

struct dps_match {
    size_t n;
    bool partial;                               /* The flow has conditions besides these. */
    struct dps_match_term terms[DPS_MAX_TERMS]; /* By slot. */
};

/* Someone else's terms, sorted by slot. */
struct dps_terms {
    const struct dps_match_term *at;
    size_t n;
};

static inline struct dps_terms dps_match_terms(const struct dps_match *match)
{
    return (struct dps_terms){ match->terms, match->n };
}

/* The term of 'slot'; its mask is 0 if the slot is not matched. */
static inline struct dps_match_term dps_terms_at(struct dps_terms terms, uint64_t slot)
{
    for (size_t i = 0; i < terms.n; i++) {
        if (terms.at[i].slot == slot)
            return terms.at[i];
    }
    return (struct dps_match_term){ 0 };
}

/* Whether some packet satisfies both. */
static inline bool dps_terms_overlap(struct dps_terms a, struct dps_terms b)
{
    for (size_t i = 0, k = 0; i < a.n && k < b.n;) {
        const struct dps_match_term *left = &a.at[i], *right = &b.at[k];
        if (left->slot == right->slot && (left->value ^ right->value) & left->mask & right->mask)
            return false;
        i += left->slot <= right->slot;
        k += right->slot <= left->slot;
    }
    return true;
}

/* Sets these bits, in place of what they were.  False if there is no room. */
bool dps_match_set(struct dps_match *match, const struct dps_bits *bits);
bool dps_match_set_term(struct dps_match *match, struct dps_match_term term);

/* The lower half of a field; its mask is 0 if it is not matched. */
static inline struct dps_match_term dps_match_get(const struct dps_match *match,
                                                  enum dps_flow_field field)
{
    return dps_terms_at(dps_match_terms(match), DPS_SLOT_OF(field));
}

static inline struct dps_slice dps_match_bytes(const struct dps_match *match)
{
    return (struct dps_slice){ (const char *)match->terms, match->n * sizeof *match->terms };
}

/* Copies the terms into 'arena'.  'at' is NULL if memory ran out. */
struct dps_terms dps_terms_copy(struct dps_terms terms, struct dps_arena *arena);

/* Translates OpenFlow ports: 'read' gets each one that is not reserved, and returns the text to use
 * for it.  Any function that takes a reader also takes NULL. */
struct dps_port_reader {
    struct dps_slice (*read)(void *arg, struct dps_slice text);
    void *arg;
};

struct dps_slice dps_port_text(const struct dps_port_reader *reader, struct dps_slice text);

/* A hash of a name, which can stand in a term as its value or its slot. */
uint64_t dps_hash_name(struct dps_slice text);

/* Reads the match of an OpenFlow flow.  A port's name is a value that equals no number. */
void dps_match_read(struct dps_match *match, struct dps_dissector *dissector);

/* Reads a number, an address or flags in the match of a datapath flow. */
bool dps_read_leaf(const struct dps_value *leaf, struct dps_masked *masked);

/* Appends bytes that are the same for flows, of either kind, that have the same match. */
void dps_put_match_key(struct dps_dissector *dissector, const struct dps_port_reader *ports,
                       struct dps_buf *key);
