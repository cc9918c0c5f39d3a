/* PAPI's names for the columns of /proc/net/dev, such as net:::eth0:rx:bytes. */
#pragma once

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define DPS_NET_PREFIX "net:::"
#define DPS_NET_N_FIELDS 16

struct dps_net_field {
    const char *name; /* "rx:bytes" */
    const char *help;
    const char *metric; /* For bytes and packets, the same count in the nic source; else NULL. */
};

/* In the order of the file's columns. */
extern const struct dps_net_field dps_net_fields[DPS_NET_N_FIELDS];

struct dps_net_event {
    char interface[IF_NAMESIZE];
    const struct dps_net_field *field;
};

/* Whether 'name' is meant as one, well formed or not. */
bool dps_is_net_event(const char *name);

/* Also takes a field without its last letter, as some releases of PAPI spell them all. */
int dps_net_event_parse(const char *name, struct dps_net_event *event, struct dps_error *err);

/* dps_net_event_parse(), which also fails if our namespace lacks the interface. */
int dps_net_event_resolve(const char *name, struct dps_net_event *event, struct dps_error *err);

#define DPS_NET_DEV "/proc/self/net/dev"

/* Finds the event's count in the text of that file.  False if the interface is not there. */
bool dps_net_find(const char *text, const struct dps_net_event *event, uint64_t *count);
