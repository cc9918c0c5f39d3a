/* Books what the sockets of a namespace have done since their readings before, and tells of those
 * that have closed. */
#pragma once

#include "source/socket/tracker.h"

/* Follows a visit and the search for owners.  'n_events' is how many more events may be added. */
void dps_socket_rows_book(const struct dps_netns *netns, struct dps_sample *sample,
                          unsigned *n_events);
