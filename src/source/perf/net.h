/* The readings of net::: events. */
#pragma once

#include <stdint.h>

#include "source/common/net_event.h"

#define DPS_NET_DEV "/proc/self/net/dev"

/* Finds an event's count in the text of that file.  False if its interface is not there. */
bool dps_net_find(const char *text, const struct dps_net_event *event, uint64_t *count);
