/* Finds the numbers of the ports that one OpenFlow dump names and the other does not, from the
 * flows that are alike in all else.  ovs-ofctl uses names whenever it writes to a terminal. */
#pragma once

#include "base/map.h"
#include "ovs/flow/dump.h"
#include "ovs/flow/model/port.h"

struct dps_port_numbers {
    struct dps_port_reader reader; /* Gives the number for a name that has one. */
    size_t n_found;

    DPS_MAP(uint32_t) numbers; /* By the name of a port; DPS_NO_ID if unknown. */
};

/* Call dps_map_free() on 'ports->numbers' even after a failure.  '*ports' must not move. */
int dps_port_numbers_find(struct dps_port_numbers *ports, const struct dps_dump *one,
                          const struct dps_dump *other, struct dps_error *err);
