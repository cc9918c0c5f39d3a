/* The fields of OpenFlow as bits of a packet, so that all names for the same bits compare equal.
 * The table in parse/openflow_keys.c says where each lies. */
#pragma once

#include "ovs/flow/model/port.h"
#include "ovs/flow/model/terms.h"
#include "ovs/flow/parse/keys.h"
#include "ovs/flow/parse/number.h"

enum dps_ct_state {
    DPS_CT_NEW = 1,
    DPS_CT_EST = 2,
    DPS_CT_REL = 4,
    DPS_CT_RPL = 8,
    DPS_CT_INV = 16,
    DPS_CT_TRK = 32,
    DPS_CT_SNAT = 64,
    DPS_CT_DNAT = 128,
};

enum {
    DPS_FRAGMENT = 1,
    DPS_LATER_FRAGMENT = 2,
};

/* The slot of the 32-bit register with that number, and where its bits start in the slot. */
#define DPS_REG_SLOT(number) (DPS_FIRST_CT_SLOT - 1 - (number) / 2)
#define DPS_REG_SHIFT(number) ((number) % 2 ? 0 : 32)

/* All bits of a field, or a stretch of them.  All zeros is none. */
struct dps_subfield {
    const struct dps_keyword *field; /* Its usual name. */
    uint32_t at;                     /* The position of its lowest bit in a packet. */
    uint32_t bits;
};

/* 'name' must be a field of a packet, and so have a position. */
static inline struct dps_subfield dps_whole_field(const struct dps_keyword *name)
{
    const struct dps_flow_key *key = name->key;
    return (struct dps_subfield){ name->usual,
                                  (uint32_t)((int)key->at + name->number * key->stride),
                                  key->bits };
}

/* For a name that the code itself gives. */
static inline struct dps_subfield dps_field_called(const char *name)
{
    return dps_whole_field(dps_keyword_find(DPS_OPENFLOW_FIELDS, dps_slice_of(name)));
}

static inline bool dps_slot_is_port(uint64_t slot)
{
    return slot == DPS_SLOT_IN_PORT || slot == DPS_SLOT_ACTSET_OUTPUT;
}

static inline uint64_t dps_low_bits(unsigned n)
{
    return n < 64 ? (UINT64_C(1) << n) - 1 : UINT64_MAX;
}

/* Reads FIELD, FIELD[], FIELD[BIT] or FIELD[FIRST..LAST]. */
bool dps_read_subfield(struct dps_slice text, struct dps_subfield *subfield);

/* Reads VALUE[/MASK] as it is written for that field, or a number for a part of one, and sets its
 * bits in 'terms'.  False if it is not understood in full. */
bool dps_read_field(struct dps_subfield field, struct dps_slice text,
                    const struct dps_port_reader *ports, struct dps_match *terms);

/* The same for a number that is to be taken as it is, as by load. */
bool dps_read_load(struct dps_subfield field, struct dps_slice text, struct dps_match *terms);

/* Sets the bits of 'field' that 'mask' has.  Both are limbs, lowest first, and need no more of them
 * than the field has.  False if there is no room. */
bool dps_set_field(struct dps_subfield field, const uint64_t *value, const uint64_t *mask,
                   struct dps_match *terms);

/* The reverse: which bits of 'field' the terms have, and their values. */
void dps_get_field(struct dps_subfield field, struct dps_terms terms, struct dps_masked *bits);

/* Appends a value as ovs-ofctl would for a field of that key, with the mask unless that is full. */
void dps_put_field_value(struct dps_buf *buf, const struct dps_flow_key *key,
                         const struct dps_masked *bits);
