/* A match in one form, whatever the order and spelling of its fields. */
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

/* Sets these bits, in place of what they were.  False if there is no room. */
bool dps_match_set(struct dps_match *match, const struct dps_bits *bits);
bool dps_match_set_term(struct dps_match *match, struct dps_match_term term);

/* The lower half of a field; its mask is 0 if it is not matched. */
struct dps_match_term dps_match_get(const struct dps_match *match, enum dps_flow_field field);

static inline struct dps_slice dps_match_bytes(const struct dps_match *match)
{
    return (struct dps_slice){ (const char *)match->terms, match->n * sizeof *match->terms };
}

/* NULL if memory ran out. */
const struct dps_match_term *dps_match_copy(const struct dps_match *match, struct dps_arena *arena);

/* Sees each OpenFlow port that is not a reserved one, and returns the text to use for it.  Where a
 * function takes one, it may be NULL. */
struct dps_port_reader {
    struct dps_slice (*read)(void *arg, struct dps_slice text);
    void *arg;
};

struct dps_slice dps_port_text(const struct dps_port_reader *reader, struct dps_slice text);

/* A number that stands for a name. */
uint64_t dps_hash_name(struct dps_slice text);

/* Reads the match of an OpenFlow flow.  A port's name is a value that equals no number. */
void dps_match_read(struct dps_match *match, struct dps_dissector *dissector);

/* Reads a number, an address or flags in the match of a datapath flow. */
bool dps_read_leaf(const struct dps_value *leaf, struct dps_masked *masked);

/* Appends bytes that are the same for flows, of either kind, that have the same match. */
void dps_put_match_key(struct dps_dissector *dissector, const struct dps_port_reader *ports,
                       struct dps_buf *key);
