/* Which process has a socket, and the losses at sockets. */
#pragma once

#include "analysis/analysis.h"

/* The texts are labels, and are empty if unknown. */
struct dps_socket_holder {
    const char *process, *pid, *cgroup, *unit, *container, *pod;
};

/* Finds the process whose socket in 'netns' is bound to 'address' and 'port', or to any address. */
bool dps_socket_find_holder(const struct dps_analyzer *analyzer, const char *netns,
                            const char *protocol, const char *address, const char *port,
                            struct dps_socket_holder *holder);

/* The SYNs that the namespace's listeners dropped for lack of a route to answer by.  The kernel
 * counts each of them also as a send without a route. */
double dps_socket_count_unanswerable(const struct dps_analyzer *analyzer, const char *netns);
