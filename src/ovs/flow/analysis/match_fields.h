/* Where the bits of an OpenFlow field lie, so that all names for the same bits compare equal. */
#pragma once

#include "ovs/flow/parse/keys.h"

typedef unsigned __int128 dps_u128;

/* A stretch of a field.  reg1 is bits 64 to 95 of xxreg0, and tcp_dst is tp_dst. */
struct dps_field_bits {
    uint16_t field;
    uint8_t offset, bits;
};

/* A value for some of the bits of a field.  It has none outside the mask. */
struct dps_bits {
    dps_u128 value, mask;
    uint16_t field;
};

/* The fields that code has to tell from the others, which have higher numbers. */
enum dps_flow_field {
    DPS_FIELD_IN_PORT,
    DPS_FIELD_PACKET_TYPE,
    DPS_FIELD_ETH_TYPE,
    DPS_FIELD_VLAN_TCI,
    DPS_FIELD_IP_PROTO,
    DPS_FIELD_IP_TOS,
    DPS_FIELD_IP_FRAG,
    DPS_FIELD_TP_SRC,
    DPS_FIELD_TP_DST,
    DPS_FIELD_TCP_FLAGS,
    DPS_FIELD_CONJ_ID,
    DPS_FIELD_CT_STATE,
    DPS_N_SPECIAL_FIELDS,
};

enum dps_ct_state {
    DPS_CT_NEW = 1,
    DPS_CT_EST = 2,
    DPS_CT_RPL = 8,
    DPS_CT_INV = 16,
    DPS_CT_TRK = 32,
};

/* Reads FIELD, FIELD[], FIELD[BIT] or FIELD[FIRST..LAST]. */
bool dps_read_place(struct dps_slice text, struct dps_field_bits *place);

/* Reads VALUE[/MASK] for the field of that name.  False if it is not understood in full. */
bool dps_read_field(const struct dps_keyword *name, struct dps_slice text, struct dps_bits *bits);

/* Reads the number that a load puts in a place. */
bool dps_read_load(struct dps_field_bits place, struct dps_slice text, struct dps_bits *bits);

/* Reads a port's number, or a reserved name such as LOCAL. */
bool dps_read_port(struct dps_slice text, uint64_t *port);

static inline bool dps_field_is_port(struct dps_slice name)
{
    return dps_slice_starts(name, "in_port") || dps_slice_is(name, "actset_output");
}

/* The usual name of a field that was read; empty for those of enum dps_flow_field. */
struct dps_slice dps_field_name(uint16_t field);
