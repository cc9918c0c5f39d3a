/* The processes behind the sockets that followed packets have reached. */
#pragma once

#include "source/common/socket_owners.h"
#include "source/follow/sighting.h"

#define DPS_KNOWN_READERS 4096

struct dps_sought_socket {
    uint32_t inode, netns;
    int64_t since_ns;
    struct dps_socket_owner *owner;
    int fd;
};

/* All zeros is empty. */
struct dps_follow_readers {
    /* By inode.  A newer socket takes the place of an older one. */
    struct dps_socket_reader known[DPS_KNOWN_READERS];

    DPS_ARRAY(struct dps_sought_socket) sought;
    struct dps_socket_owners owners;

    /* The process that was last named, before and after. */
    struct dps_socket_reader uncut, cut;
    struct dps_buf text;
};

/* Cuts what a process has put after its name, which may be its arguments. */
void dps_follow_readers_name(struct dps_follow_readers *readers, struct dps_socket_reader *reader);

void dps_follow_readers_add(struct dps_follow_readers *readers,
                            const struct dps_socket_reader *reader);

/* NULL if no process is known for the socket. */
const struct dps_socket_reader *dps_follow_readers_find(const struct dps_follow_readers *readers,
                                                        uint32_t inode);

/* Has the next searches look for a process that has the socket, which nobody was seen to read. */
void dps_follow_readers_seek(struct dps_follow_readers *readers, uint32_t inode, uint32_t netns);
void dps_follow_readers_search(struct dps_follow_readers *readers, bool is_last);

void dps_follow_readers_free(struct dps_follow_readers *readers);
