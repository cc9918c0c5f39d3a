#include "ovs/flow/model/port.h"

#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"

static const char *const reserved_names[] = { "UNSET", "IN_PORT",    "TABLE", "NORMAL", "FLOOD",
                                              "ALL",   "CONTROLLER", "LOCAL", "ANY" };

bool dps_read_port_number(struct dps_slice text, uint64_t *port)
{
    if (dps_read_u64(text, port)) {
        *port = dps_narrow_port(*port);
        return true;
    }
    for (*port = DPS_PORT_UNSET; *port <= DPS_PORT_NONE; ++*port) {
        if (dps_slice_equal_nocase(text, dps_slice_of(dps_reserved_port_name(*port))))
            return true;
    }
    *port = DPS_PORT_NONE;
    return dps_slice_equal_nocase(text, DPS_SLICE("none"));
}

bool dps_read_port(const struct dps_port_reader *reader, struct dps_slice text, uint64_t *port)
{
    struct dps_slice name = dps_unquote(text);
    if (dps_read_port_number(text, port)) {
        if (*port >= DPS_FIRST_RESERVED_PORT)
            return *port <= UINT16_MAX;
    } else if (!name.len || dps_slice_chr(name, '<') || dps_slice_chr(name, '*') ||
               dps_slice_only(name, "xX")) {
        return false;
    } else {
        *port = dps_hash_name(name) | DPS_NAMED_PORT_BIT;
    }
    if (reader)
        *port = reader->read(reader->arg, name, *port);
    return true;
}

const char *dps_reserved_port_name(uint64_t port)
{
    return port >= DPS_PORT_UNSET && port <= DPS_PORT_NONE ? reserved_names[port - DPS_PORT_UNSET]
                                                           : NULL;
}

uint64_t dps_hash_name(struct dps_slice text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (size_t i = 0; i < text.len; i++)
        hash = (hash ^ (unsigned char)text.at[i]) * UINT64_C(0x100000001b3);
    /* Mix once more, or the sums of the hashes of short names would often agree. */
    return (hash ^ hash >> 29) * (hash | 1);
}
