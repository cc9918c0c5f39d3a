/* What the kernel says of one filter over netlink, and the rows that we make of it. */
#pragma once

#include "source/tc/rows.h"

/* Gives a row to each of the filter's actions that can drop.  Without one, the filter itself gets a
 * row if its program can drop, or if it chooses a class.  The counts are set only if 'has_counts'.
 */
void dps_tc_filter_take(struct dps_tc_namespace *netns, const struct dps_tc_place *place,
                        const struct nlmsghdr *message, bool has_counts);

/* Adds the change that a notice tells of. */
void dps_tc_filter_tell(struct dps_tc_namespace *netns, const struct dps_tc_place *place,
                        const struct nlmsghdr *message);
