/* Says how a journey has ended, from the last that was seen of it. */
#pragma once

#include "source/follow/journey.h"

struct dps_journey_end {
    const char *kind; /* A DPS_FOLLOW_END_*. */
    const struct dps_follow_device *place;
    const char *reason, *function; /* Never NULL. */
    bool is_netns_only;            /* 'place' stands only for its namespace. */
    bool is_by_qdisc, is_link_down;
    bool has_socket, is_unread;
    bool is_sampled_out; /* It belongs to no path after all. */
    bool is_read;        /* 'time_ns' is when a process read it. */
    int64_t time_ns;     /* 0 if it was not measured. */

    /* How many packets have ended so.  It is 0 for a buffer that lives on in others, or that is no
     * packet of its own, and more than 1 for segments that have not been seen. */
    unsigned n_packets;
};

struct dps_journey_end dps_journey_judge(const struct dps_journey *journey);
