/* The names by which people know the network namespaces of a stream. */
#pragma once

#include "analysis/analysis.h"

/* Adds the namespace with the label 'netns' to a finding's place: "namespace web (pod shop/web)",
 * and the keys "netns", "netns_inode", "pod", "container" and "unit".  "netns" is always there: the
 * name of `ip netns` if there is one, else "host" for that of pid 1, else the label. */
void dps_netns_describe(const struct dps_analyzer *analyzer, const char *netns,
                        struct dps_facts *where);

/* The same, followed by an interface of that namespace. */
void dps_netns_describe_link(const struct dps_analyzer *analyzer, const char *netns,
                             const char *interface, struct dps_facts *where);

/* How many namespaces the stream has had, or 0 if it does not tell. */
size_t dps_netns_count(const struct dps_analyzer *analyzer);

/* How many more --netns all did not read: at least so many for lack of privilege, and so many for
 * lack of file descriptors. */
size_t dps_netns_count_unreadable(const struct dps_analyzer *analyzer);
size_t dps_netns_count_left_out(const struct dps_analyzer *analyzer);

/* The value that dps_netns_describe() gives the key "netns".  It lasts until the next frame. */
const char *dps_netns_name(const struct dps_analyzer *analyzer, const char *netns);
