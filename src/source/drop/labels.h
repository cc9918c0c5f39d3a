/* Puts what a slot of the kernel's table counts into words. */
#pragma once

#include <arpa/inet.h>

#include "source/common/trouble.h"
#include "source/drop/slots.h"

/* The labels of drop.flow_packets that the slot alone tells.  What is unknown is empty. */
struct dps_drop_labels {
    const char *interface, *in_interface, *out_interface; /* These point into the slot. */
    const char *stage, *message;
    char function[80];
    char protocol[DPS_PROTOCOL_NAME_BYTES];
    char source[INET6_ADDRSTRLEN], source_port[8];
    char destination[INET6_ADDRSTRLEN], destination_port[8];
};

void dps_drop_labels_make(const struct dps_drop_slot *slot, const char *reason,
                          struct dps_drop_labels *labels);

/* The same for the board of trouble, but without a cause. */
struct dps_dropped_flow dps_drop_slot_flow(const struct dps_drop_slot *slot);
