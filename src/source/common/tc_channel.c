#include "source/common/tc_channel.h"

#include <stdio.h>

#include "metric/event.h"

#define MAX_CHANGES 16

/* A quiet namespace gets no listener, which costs more than all the rest, until it has trouble. */
static int open_channel(struct dps_tc_channel *channel, struct dps_error *err)
{
    const struct dps_netns *netns = channel->netns;
    dps_tc_channel_park(channel);
    channel->identity = netns->identity;
    channel->is_listening = !netns->is_quiet;
    return dps_netlink_open_in(&channel->notices, netns, NETLINK_ROUTE,
                               channel->is_listening ? RTMGRP_TC : 0, err);
}

static int read_channel(struct dps_tc_channel *channel, dps_tc_reader_fn *read,
                        void (*close)(void *netns_state), void *context, struct dps_error *err)
{
    const struct dps_netns *netns = channel->netns;
    if (!channel->notices.socket && channel->read_ns && netns->is_quiet)
        return 0;
    if (channel->notices.socket) {
        bool wants_notices = !channel->is_listening && !netns->is_quiet && !netns->has_changed;
        int rc = (wants_notices ? open_channel(channel, err) : 0) ?: read(channel, context, err);
        if (!netns->has_changed)
            return rc;
        close(channel);
        if (dps_netns_is_gone(netns))
            return 0;
    }

    /* One that has come and gone since the read before can still be entered by its door. */
    if (dps_netns_is_gone(netns) && !netns->door)
        return 0;
    return open_channel(channel, err) ?: read(channel, context, err);
}

int dps_tc_channels_read(struct dps_sample *sample, dps_tc_reader_fn *read,
                         void (*close)(void *netns_state), void *context, struct dps_error *err)
{
    int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int rc = 0;
    DPS_EACH (netns, &sample->namespaces) {
        struct dps_tc_channel *channel = netns->state;
        channel->netns = netns;
        channel->sample = sample;
        if (netns->is_due)
            rc = read_channel(channel, read, close, context, err) ?: rc;
    }

    /* To wait for the kernel's lock on the network's configuration costs nothing. */
    sample->cost_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    return rc;
}

int dps_tc_channels_check(const struct dps_sample *sample, struct dps_error *err)
{
    int rc = 0;
    DPS_EACH (netns, &sample->namespaces) {
        struct dps_netlink trial = { 0 };
        if (!rc && netns->is_named)
            rc = dps_netlink_open_in(&trial, netns, NETLINK_ROUTE, 0, err);
        dps_netlink_close(&trial);
    }
    return rc;
}

int dps_tc_channel_split(struct dps_tc_channel *channel, uint16_t last_type, struct dps_error *err)
{
    if (channel->requests.socket || !dps_tc_channel_can_enter(channel))
        return 0;
    int rc = channel->is_listening
                 ? dps_netlink_keep_range(&channel->notices, RTM_NEWQDISC, last_type, err)
                 : 0;
    return rc ?: dps_netlink_open_in(&channel->requests, channel->netns, NETLINK_ROUTE, 0, err);
}

int dps_tc_channel_dump(struct dps_tc_channel *channel, uint16_t type, struct tcmsg which,
                        dps_netlink_fn *handle, void *context)
{
    union dps_netlink_request request;
    *(struct tcmsg *)dps_netlink_prepare(&request, type, true, sizeof which) = which;
    return dps_netlink_ask(dps_tc_channel_asker(channel), &request, handle, context);
}

bool dps_tc_channel_name(const struct dps_tc_channel *channel, int ifindex, char name[IF_NAMESIZE])
{
    return dps_netlink_link_name(&channel->notices, ifindex, name);
}

void dps_tc_channel_change(struct dps_tc_channel *channel, const char *type, const char *interface,
                           const char *format, ...)
{
    if (++channel->n_changes > MAX_CHANGES)
        return;
    struct dps_sample *sample = channel->sample;
    va_list arguments;
    va_start(arguments, format);
    dps_event_end(&sample->events,
                  dps_event_vbegin_change(&sample->events, type, sample->time_ns,
                                          channel->netns->label, interface, format, arguments));
    va_end(arguments);
}

void dps_tc_channel_end_changes(struct dps_tc_channel *channel, const char *type, const char *what)
{
    if (channel->n_changes > MAX_CHANGES) {
        char change[128];
        snprintf(change, sizeof change, "%s changed at least %u more times", what,
                 channel->n_changes - MAX_CHANGES);
        struct dps_sample *sample = channel->sample;
        dps_event_end(&sample->events,
                      dps_event_begin_change(&sample->events, type, sample->time_ns,
                                             channel->netns->label, "", change));
    }
    channel->n_changes = 0;
}

void dps_tc_channel_park(struct dps_tc_channel *channel)
{
    dps_netlink_close(&channel->requests);
    dps_netlink_close(&channel->notices);
}

void dps_tc_channel_close(struct dps_tc_channel *channel)
{
    dps_tc_channel_park(channel);
    channel->read_ns = 0;
}
