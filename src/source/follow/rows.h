/* Gives paths and packets the shape of metric/follow.h. */
#pragma once

#include "source/follow/paths.h"
#include "source/source.h"

/* Sets the rows of all tables but the totals. */
int dps_follow_set_rows(struct dps_seen_paths *paths, struct dps_sample *sample,
                        struct dps_error *err);

/* Appends a DPS_EVENT_FOLLOW_PACKET for each packet that has ended with the journey.  'reader' may
 * be NULL. */
void dps_follow_put_events(struct dps_buf *events, const struct dps_journey *journey,
                           const struct dps_journey_end *end, const struct dps_seen_path *path,
                           const struct dps_socket_reader *reader);
