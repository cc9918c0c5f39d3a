/* Values for some of the bits of a packet: the conditions of a match, or what an action writes.
 * They are in one canonical form, whatever the order and the names of the fields. */
#pragma once

#include "ovs/flow/parse/layout.h"
#include "ovs/flow/scan.h"

#define DPS_MAX_TERMS 128

/* The bits of one slot.  'value' has none outside 'mask'.  It has no padding, so that its bytes can
 * be a key. */
struct dps_match_term {
    uint64_t slot;
    uint64_t value, mask;
};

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

static inline struct dps_match_term dps_match_get(const struct dps_match *match, enum dps_slot slot)
{
    return dps_terms_at(dps_match_terms(match), slot);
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
static inline bool dps_match_set_term(struct dps_match *match, struct dps_match_term term)
{
    if (!term.mask)
        return true;
    size_t i = match->n;
    while (i && match->terms[i - 1].slot >= term.slot)
        i--;
    struct dps_match_term *at = &match->terms[i];
    if (i < match->n && at->slot == term.slot) {
        at->value = (at->value & ~term.mask) | term.value;
        at->mask |= term.mask;
        return true;
    }
    if (match->n == DPS_MAX_TERMS)
        return false;
    for (size_t k = match->n++; k > i; k--)
        match->terms[k] = match->terms[k - 1];
    *at = term;
    return true;
}

static inline struct dps_slice dps_match_bytes(const struct dps_match *match)
{
    return (struct dps_slice){ (const char *)match->terms, match->n * sizeof *match->terms };
}

/* Copies the terms into 'arena'.  'at' is NULL if memory ran out. */
static inline struct dps_terms dps_terms_copy(struct dps_terms terms, struct dps_arena *arena)
{
    size_t size = terms.n * sizeof *terms.at;
    void *copy = dps_arena_alloc(arena, size);
    return (struct dps_terms){ copy && size ? memcpy(copy, terms.at, size) : copy, terms.n };
}
