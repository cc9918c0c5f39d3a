/* Where packets are being lost right now.  The drop source posts what it sees, and the sources that
 * can say more look there first.  On a host with hundreds of namespaces or a million sockets, that
 * spares them reading the rest.  A sampler has one board, which any of its threads may use. */
#pragma once

#include <netinet/in.h>
#include <pthread.h>
#include <sys/types.h>

#include "base/intern.h"

struct dps_trouble_board {
    pthread_mutex_t lock; /* It also guards the readers' news. */
    struct dps_trouble_reader *readers;
};

/* Packets that the kernel has dropped.  What is unknown, or was merged with others, is zero. */
struct dps_dropped_flow {
    ino_t netns;       /* As in the 'identity' of a struct dps_netns. */
    const char *cause; /* A static key of metric/causes.c, or NULL. */
    int ifindex, out_ifindex;
    uint8_t family, protocol;
    uint16_t source_port, destination_port; /* In host order. */
    struct in6_addr source, destination;    /* An IPv4 address is in the first four bytes. */
};

typedef DPS_ARRAY(struct dps_dropped_flow) dps_dropped_flows;

/* Says that the flow has lost more packets.  With only 'netns' set, it says that a counter of loss
 * has risen in that namespace.  'board' may be NULL. */
void dps_trouble_post(struct dps_trouble_board *board, const struct dps_dropped_flow *flow);

/* The rest is for those who run the sources.  A reader starts as zeros, but for 'wants_flows', and
 * has no news unless it joins a board. */
struct dps_trouble_reader {
    bool wants_flows;
    struct dps_trouble_board *board;
    struct dps_trouble_reader *next;
    struct dps_trouble_news {
        struct dps_intern namespaces, flows;
    } news;
};

void dps_trouble_join(struct dps_trouble_board *board, struct dps_trouble_reader *reader);
void dps_trouble_leave(struct dps_trouble_reader *reader);

bool dps_trouble_is_waiting(struct dps_trouble_reader *reader);

/* Takes what has been posted since the call before, each item once.  The keys of 'namespaces' are
 * inode numbers, and the caller frees it.  The contents of 'flows' are replaced. */
void dps_trouble_take(struct dps_trouble_reader *reader, struct dps_intern *namespaces,
                      dps_dropped_flows *flows);
