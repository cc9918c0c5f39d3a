/* Where marks and regions wait, on their way from the program's threads to each recorder. */
#pragma once

#include <semaphore.h>

#include "api/api.h"
#include "base/buf.h"

#define DPS_LOST_NAMES 16

/* All zeros, but for 'filling', is ready to be opened. */
struct dps_inbox {
    sem_t *filling; /* Is posted when it should be emptied soon. */

    struct dps_inbox *next;
    uint64_t first_region;
    struct dps_buf events;
    uint64_t n_lost;

    /* The regions whose beginnings are among those, by name and beyond that many names. */
    struct {
        char name[DPSCOPE_MAX_NAME + 1];
        uint64_t count;
    } lost_regions[DPS_LOST_NAMES];
    size_t n_lost_names;
    uint64_t n_other_lost_regions;
};

void dps_inbox_open(struct dps_inbox *inbox);

/* Nothing arrives after this.  What has can still be taken. */
void dps_inbox_close(struct dps_inbox *inbox);

/* Replaces 'events' with those that have arrived, and a warning if some found no room. */
void dps_inbox_take(struct dps_inbox *inbox, struct dps_buf *events);
