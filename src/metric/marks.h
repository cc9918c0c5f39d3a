/* The events in which a program tells its own recording what it does.  Each has the text "name",
 * and "pid" and "tid" as DPS_FIELD_UINT. */
#pragma once

#include "metric/event.h"

/* An instant. */
#define DPS_EVENT_MARK "mark"

/* A stretch of time.  Both have the same number "id", which is one more than that of the region
 * that began before.  Regions may overlap and share a name, and one may lack its end. */
#define DPS_EVENT_REGION_BEGIN "region.begin"
#define DPS_EVENT_REGION_END "region.end"

/* The beginnings of "count" regions have found no room.  It has no "pid" or "tid", and no "name" if
 * they had too many names.  "last_id" is that of the last region begun by then, lost or not. */
#define DPS_EVENT_REGION_LOST "region.lost"

/* A region reads at most this many of a program's counters: those that were made first. */
#define DPS_REGION_COUNTERS 256

/* The counters that have risen in a region.  Its end has them as three lists. */
struct dps_increases {
    size_t n;
    const char *names[DPS_REGION_COUNTERS];
    uint64_t amounts[DPS_REGION_COUNTERS];
    uint64_t totals[DPS_REGION_COUNTERS]; /* Their values at the end. */
};

void dps_increases_put(struct dps_buf *events, const struct dps_increases *increases);

/* False if the event lacks them, as in a flood or an older recording.  The names point into the
 * event. */
bool dps_increases_get(const struct dps_event *event, struct dps_increases *increases);
