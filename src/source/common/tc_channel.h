/* The sockets on which a source asks about the traffic control of one namespace, and hears of its
 * changes.
 *
 * Most namespaces of a large host have no qdisc.  Such a one gets a single socket for both jobs.  A
 * notice that comes during a dump is then lost, which does no harm: the dump has that qdisc. */
#pragma once

#include <net/if.h>

#include "source/common/netlink.h"
#include "source/source.h"

/* The first member of what a source keeps for a namespace. */
struct dps_tc_channel {
    const struct dps_netns *netns;
    struct dps_sample *sample;
    struct dps_netlink notices, requests;
    bool is_listening;  /* False while the namespace is quiet: no notice comes then. */
    ino_t identity;     /* Of the namespace that the sockets are in. */
    int64_t read_ns;    /* The source sets the time of its last reading, or -1 if that failed. */
    unsigned n_changes; /* Since the last dps_tc_channel_end_changes(). */
};

typedef int dps_tc_reader_fn(void *netns_state, void *context, struct dps_error *err);

/* A source's read(): calls 'read' for each namespace that is due, with its channel open.  One that
 * has been deleted is read a last time, and then given to 'close', which must close the channel. */
int dps_tc_channels_read(struct dps_sample *sample, dps_tc_reader_fn *read,
                         void (*close)(void *netns_state), void *context, struct dps_error *err);

/* For a source's open(): fails if a namespace that the user has named cannot be entered. */
int dps_tc_channels_check(const struct dps_sample *sample, struct dps_error *err);

/* Once a name has changed, it leads to another namespace than that of the sockets. */
static inline bool dps_tc_channel_can_enter(const struct dps_tc_channel *channel)
{
    return channel->netns->door || channel->identity == channel->netns->identity;
}

/* For a namespace that has qdiscs: gives requests a socket of their own, unless they have one.
 * Only notices of the types from RTM_NEWQDISC to 'last_type' come from then on. */
int dps_tc_channel_split(struct dps_tc_channel *channel, uint16_t last_type, struct dps_error *err);

static inline struct dps_netlink *dps_tc_channel_asker(struct dps_tc_channel *channel)
{
    return channel->requests.socket ? &channel->requests : &channel->notices;
}

/* Dumps qdiscs, classes or filters, and returns what dps_netlink_ask() does. */
int dps_tc_channel_dump(struct dps_tc_channel *channel, uint16_t type, struct tcmsg which,
                        dps_netlink_fn *handle, void *context);

/* When the counters of something new were zero, if the reading before would have shown it. */
static inline int64_t dps_tc_channel_birth(const struct dps_tc_channel *channel)
{
    return channel->read_ns < 0 ? 0 : channel->read_ns ?: channel->netns->born_ns;
}

/* False, and 'name' stays as it is, if the interface has gone. */
bool dps_tc_channel_name(const struct dps_tc_channel *channel, int ifindex, char name[IF_NAMESIZE]);

/* Adds an event that is a change.  Beyond the first few of a reading they are only counted, and the
 * second function, which ends a reading, tells their number. */
void dps_tc_channel_change(struct dps_tc_channel *channel, const char *type, const char *interface,
                           const char *format, ...) DPS_PRINTF(4, 5);
void dps_tc_channel_end_changes(struct dps_tc_channel *channel, const char *type, const char *what);

/* Closes the sockets of a quiet namespace, which is then not read again until it has trouble. */
void dps_tc_channel_park(struct dps_tc_channel *channel);

void dps_tc_channel_close(struct dps_tc_channel *channel);
