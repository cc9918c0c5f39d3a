/* The ports of OpenFlow, as flows refer to them: by number, by a reserved word, or by name. */
#pragma once

#include "ovs/flow/scan.h"

/* Open vSwitch keeps a port's number in the 16 bits of OpenFlow 1.0. */
enum {
    DPS_FIRST_RESERVED_PORT = 0xff00,
    DPS_PORT_UNSET = 0xfff7,
    DPS_PORT_IN_PORT,
    DPS_PORT_TABLE,
    DPS_PORT_NORMAL,
    DPS_PORT_FLOOD,
    DPS_PORT_ALL,
    DPS_PORT_CONTROLLER,
    DPS_PORT_LOCAL,
    DPS_PORT_NONE,
};

/* With this bit, a hash of a port's name stands in for the number that is not known. */
#define DPS_NAMED_PORT_BIT (UINT64_C(1) << 63)

/* Translates ports.  'read' gets the text of each one that is not reserved, with what that would
 * stand for otherwise.  Any function that takes a reader also takes NULL. */
struct dps_port_reader {
    uint64_t (*read)(void *arg, struct dps_slice text, uint64_t port);
    void *arg;
};

/* Reads a port's number, or a reserved name such as LOCAL. */
bool dps_read_port_number(struct dps_slice text, uint64_t *port);

/* Reads a number or any name.  False for a number that is too large, and for a name that someone
 * has blanked out, which may stand for several ports. */
bool dps_read_port(const struct dps_port_reader *reader, struct dps_slice text, uint64_t *port);

/* "LOCAL" and the like, or NULL for a port that is not reserved. */
const char *dps_reserved_port_name(uint64_t port);

/* A hash of a name, which can stand in a term as its value or its slot. */
uint64_t dps_hash_name(struct dps_slice text);

/* The number in 16 bits for one that may be in the 32 bits of OpenFlow 1.1 and later. */
static inline uint64_t dps_narrow_port(uint64_t port)
{
    return port >> 8 == 0xffffff ? (uint16_t)port : port;
}
