/* An event as the kernel's numbers.  libpfm4 has a perf_event_attr of its own, which clashes with
 * the kernel's, so this is what the module and the rest have in common. */
#pragma once

#include <stdint.h>

#include "base/array.h"

#define DPS_PMU_NAME_SIZE 64

enum {
    DPS_SKIP_USER = 1,
    DPS_SKIP_KERNEL = 2,
    DPS_SKIP_HYPERVISOR = 4,
    DPS_SKIP_HOST = 8,
    DPS_SKIP_GUEST = 16,
    DPS_SKIP_IDLE = 32,
    DPS_PINNED = 64,
};

struct dps_code {
    uint32_t type;
    uint64_t config[3];
    char pmu[DPS_PMU_NAME_SIZE]; /* Its name in sysfs, if that may serve only some CPUs. */
};

/* What an event's name resolves to.  All zeros is an empty one. */
struct dps_encoding {
    /* Several are added up: one for each kind of core, or for each unit of an uncore PMU. */
    DPS_ARRAY(struct dps_code) codes;
    unsigned modes;
    bool has_levels;     /* The name says which of user and kernel count. */
    bool is_user_only;   /* The name did not say, and the kernel's share proved to be forbidden. */
    bool ignores_levels; /* The name did say, but this is a clock, which counts all time. */
    bool is_uncore;      /* Counts for a whole socket or device, on one CPU of that. */
    char unit[64];       /* What one count is, if not an event. */
    char name[64];       /* From the term name=. */
};
