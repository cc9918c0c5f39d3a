/* The names by which people know the network namespaces of a stream. */
#pragma once

#include "analysis/analysis.h"

/* Adds the namespace with the label 'netns' to a finding's place: "namespace web (pod shop/web)",
 * and the keys "netns", "pod", "container" and "unit". */
void dps_netns_describe(const struct dps_analyzer *analyzer, const char *netns,
                        struct dps_facts *where);

/* How many namespaces the stream has had, or 0 if it does not tell. */
size_t dps_netns_count(const struct dps_analyzer *analyzer);
