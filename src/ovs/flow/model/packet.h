/* A packet as a pipeline sees it: its headers, and the state that goes with it from table to table.
 * Some of its bits may be unknown, such as those under an MPLS label. */
#pragma once

#include "ovs/flow/model/field.h"

/* A switch has 252 bytes for all options of a tunnel, so no more slots than this can be in use. */
#define DPS_MAX_OPTION_SLOTS 64

struct dps_packet_slot {
    uint64_t value; /* It has 0 in the unknown bits. */
    uint64_t unknown;
};

/* All zeros is a packet of zeros.  Copy it with dps_packet_copy(). */
struct dps_packet {
    struct dps_packet_slot slots[DPS_SLOT_TUN_OPTIONS];
    bool has_unknown; /* False promises that all bits are known. */
    bool overflowed;  /* A write to a tunnel option was lost for lack of room. */
    size_t n_options;
    struct dps_option_slot {
        uint64_t slot;
        struct dps_packet_slot bits;
    } options[DPS_MAX_OPTION_SLOTS];
};

static inline void dps_packet_copy(struct dps_packet *to, const struct dps_packet *from)
{
    memcpy(to, from, offsetof(struct dps_packet, options) + from->n_options * sizeof *to->options);
}

static inline struct dps_packet_slot dps_packet_slot(const struct dps_packet *packet, uint64_t slot)
{
    if (slot < DPS_SLOT_TUN_OPTIONS)
        return packet->slots[slot];
    for (size_t i = 0; i < packet->n_options; i++) {
        if (packet->options[i].slot == slot)
            return packet->options[i].bits;
    }
    return (struct dps_packet_slot){ 0 };
}

static inline uint64_t dps_packet_get(const struct dps_packet *packet, enum dps_slot slot)
{
    return packet->slots[slot].value;
}

static inline void dps_packet_set(struct dps_packet *packet, enum dps_slot slot, uint64_t value)
{
    packet->slots[slot] = (struct dps_packet_slot){ value };
}

static inline uint32_t dps_packet_register(const struct dps_packet *packet, unsigned number)
{
    return (uint32_t)(packet->slots[DPS_REG_SLOT(number)].value >> DPS_REG_SHIFT(number));
}

void dps_packet_apply(struct dps_packet *packet, struct dps_terms terms);

/* The mask of 'bits' has those that are known. */
void dps_packet_read(const struct dps_packet *packet, struct dps_subfield field,
                     struct dps_masked *bits);

/* Writes all of 'field'.  Bits beyond those of 'bits' become 0, and those outside its mask unknown.
 */
void dps_packet_write(struct dps_packet *packet, struct dps_subfield field,
                      const struct dps_masked *bits);

/* For a field of up to 64 bits.  The first returns false unless all its bits are known. */
bool dps_packet_read_number(const struct dps_packet *packet, struct dps_subfield field,
                            uint64_t *number);
void dps_packet_write_number(struct dps_packet *packet, struct dps_subfield field, uint64_t number);

/* Sets the slots from 'first' on and before 'end' to 0, or makes them unknown. */
void dps_packet_clear(struct dps_packet *packet, enum dps_slot first, enum dps_slot end);
void dps_packet_forget(struct dps_packet *packet, enum dps_slot first, enum dps_slot end);

/* The Ethernet type of its payload, also in a packet without an Ethernet header. */
uint64_t dps_packet_ethertype(const struct dps_packet *packet);

bool dps_packet_has(const struct dps_packet *packet, enum dps_prerequisite needs);

/* What to add to a packet to satisfy a prerequisite, as in "tcp or tcp6". */
const char *dps_prerequisite_words(enum dps_prerequisite needs);
