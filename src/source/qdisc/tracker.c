#include "source/qdisc/tracker.h"

#include <linux/pkt_sched.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>

/* A dump can pass over a qdisc while links are deleted, and does not say so.  If we forgot it at
 * once, it would come back as a new one, with all its counts as news. */
#define DUMPS_UNTIL_GONE 2

/* A qdisc that does not exist at present is all zeros, but for its id. */
struct dps_qdisc {
    struct dps_qdisc_reading last; /* With its counters extended to 64 bits. */
    char interface[IF_NAMESIZE];
    struct dps_row *row; /* NULL if its interface was not chosen. */
    bool is_deleted;     /* In this reading. */
    unsigned n_missed;   /* Dumps since the last that had it. */
};

static void end_series(struct dps_qdisc_tracker *tracker, struct dps_qdisc *qdisc)
{
    dps_block_retire(tracker->sample->blocks, qdisc->row);
    *qdisc = (struct dps_qdisc){ .last.id = qdisc->last.id };
}

static void set_values(struct dps_qdisc_tracker *tracker, const struct dps_qdisc *qdisc)
{
    DPS_EACH_BIT (metric, qdisc->row ? qdisc->last.present : 0)
        dps_values_set(dps_block_values(tracker->sample->blocks, qdisc->row), metric,
                       qdisc->last.raw[metric]);
}

/* Labels hold for a row's life, so a new name ends the old row with the values that it has now. */
static void follow_name(struct dps_qdisc_tracker *tracker, struct dps_qdisc *qdisc, int64_t born_ns)
{
    const struct dps_qdisc_id *id = &qdisc->last.id;
    struct ifreq request = { .ifr_ifindex = id->ifindex };
    if (ioctl(mnl_socket_get_fd(tracker->requests.socket), SIOCGIFNAME, &request) ||
        !strcmp(request.ifr_name, qdisc->interface))
        return;
    memcpy(qdisc->interface, request.ifr_name, sizeof qdisc->interface);
    dps_block_retire(tracker->sample->blocks, qdisc->row);
    qdisc->row = NULL;
    if (!dps_names_match(tracker->patterns, qdisc->interface))
        return;

    char ifindex[16], handle[DPS_QDISC_HANDLE_BYTES], parent[DPS_QDISC_HANDLE_BYTES];
    snprintf(ifindex, sizeof ifindex, "%d", id->ifindex);
    dps_qdisc_format_handle(id->handle, handle);
    dps_qdisc_format_handle(id->parent, parent);
    const char *labels[] = { qdisc->interface, ifindex, tracker->netns->label,
                             id->kind,         handle,  parent };
    qdisc->row = dps_block_add(tracker->sample->blocks, labels);
    tracker->out_of_memory |= !qdisc->row;
    if (qdisc->row)
        qdisc->row->born_ns = born_ns;
    set_values(tracker, qdisc);
}

/* A notice has the parent as the user typed it, such as ffff: for ffff:fff1, or 1:1 for 1:.  A
 * handle other than 0 is unique on its link, so that tells which qdisc is meant.  If one that has
 * gone without a notice had it too, it is the one that was listed last. */
static void correct_parent(const struct dps_qdisc_tracker *tracker, struct dps_qdisc_id *id)
{
    const struct dps_qdisc *meant = NULL;
    DPS_EACH (qdisc, &tracker->qdiscs) {
        const struct dps_qdisc_id *known = &qdisc->last.id;
        if (qdisc->last.present && known->ifindex == id->ifindex && known->handle == id->handle &&
            !strcmp(known->kind, id->kind) && (!meant || qdisc->n_missed < meant->n_missed))
            meant = qdisc;
    }
    if (meant)
        id->parent = meant->last.id.parent;
}

/* Returns NULL if the message is of no qdisc that we follow. */
static struct dps_qdisc *take_reading(struct dps_qdisc_tracker *tracker,
                                      const struct nlmsghdr *message)
{
    struct dps_qdisc_reading now;
    if (!dps_qdisc_parse(message, &now))
        return NULL;
    if (message->nlmsg_type == RTM_DELQDISC && now.id.handle)
        correct_parent(tracker, &now.id);
    struct dps_qdisc *qdisc =
        dps_map_add(&tracker->qdiscs, DPS_BYTES_OF(now.id), (struct dps_qdisc){ 0 });
    tracker->out_of_memory |= !qdisc;
    if (!qdisc)
        return NULL;

    /* A successor with the same id waits a reading, or a scrape would have one series twice. */
    if (qdisc->is_deleted && message->nlmsg_type == RTM_NEWQDISC && !tracker->sample->is_last)
        return NULL;
    bool is_new = !qdisc->last.present;
    if (!is_new && !dps_qdisc_extend(&now, &qdisc->last))
        end_series(tracker, qdisc);
    qdisc->last = now;
    qdisc->n_missed = 0;
    qdisc->is_deleted = false;
    set_values(tracker, qdisc);
    follow_name(tracker, qdisc, is_new && tracker->is_listed ? tracker->sample->previous_ns : 0);
    return qdisc;
}

static void handle_listed(void *context, const struct nlmsghdr *message)
{
    take_reading(context, message);
}

/* Default qdiscs all have the handle 0, and only the root among them has children. */
static bool is_child(const struct dps_qdisc_id *child, const struct dps_qdisc_id *qdisc)
{
    return child->ifindex == qdisc->ifindex && child->parent != TC_H_ROOT &&
           TC_H_MAJ(child->parent) == qdisc->handle &&
           (qdisc->handle || qdisc->parent == TC_H_ROOT);
}

/* A deleted qdisc's children get no notice, and the next dump may show their handles reused. */
static void end_tree(struct dps_qdisc_tracker *tracker, struct dps_qdisc *qdisc)
{
    end_series(tracker, qdisc);
    DPS_EACH (child, &tracker->qdiscs) {
        if (child->last.present && is_child(&child->last.id, &qdisc->last.id))
            end_tree(tracker, child);
    }
}

/* The notice has the final counts, which a test that adds netem and removes it again would lose. */
static void handle_deleted(void *context, const struct nlmsghdr *message)
{
    struct dps_qdisc_tracker *tracker = context;
    /* When one qdisc replaces another, the notice of the new one follows in the same datagram. */
    struct dps_qdisc *qdisc =
        message->nlmsg_type == RTM_DELQDISC ? take_reading(tracker, message) : NULL;
    if (!qdisc)
        return;
    end_tree(tracker, qdisc);
    qdisc->is_deleted = true;
}

static void forget_the_gone(struct dps_qdisc_tracker *tracker)
{
    size_t n_kept = 0;
    DPS_EACH (qdisc, &tracker->qdiscs) {
        if (qdisc->n_missed++ == DUMPS_UNTIL_GONE)
            end_series(tracker, qdisc);
        if (qdisc->last.present)
            tracker->qdiscs.at[n_kept++] = *qdisc;
    }
    if (n_kept == tracker->qdiscs.n)
        return;
    dps_intern_free(&tracker->qdiscs.keys);
    tracker->qdiscs.n = n_kept;
    DPS_EACH (qdisc, &tracker->qdiscs)
        tracker->out_of_memory |=
            dps_intern(&tracker->qdiscs.keys, DPS_BYTES_OF(qdisc->last.id)) == DPS_NO_ID;
}

int dps_qdisc_tracker_read(struct dps_qdisc_tracker *tracker, struct dps_error *err)
{
    /* If notices were lost, those qdiscs end with the reading before. */
    dps_netlink_drain(&tracker->deletions, handle_deleted, tracker);

    union dps_netlink_request request;
    dps_netlink_prepare(&request, RTM_GETQDISC, true, sizeof(struct tcmsg));
    int rc = dps_netlink_ask(&tracker->requests, &request, handle_listed, tracker);
    tracker->is_listed = !rc;
    if (!rc)
        forget_the_gone(tracker);
    if (tracker->out_of_memory) {
        dps_qdisc_tracker_close(tracker);
        return dps_no_memory(err);
    }
    return rc && rc != -EINTR ? dps_fail(err, rc, "cannot list the qdiscs") : 0;
}

int dps_qdisc_tracker_open(struct dps_qdisc_tracker *tracker, struct dps_error *err)
{
    /* The group also tells of every filter, and Open vSwitch may add thousands in a second. */
    int rc = dps_netlink_open(&tracker->deletions, tracker->netns->name, RTMGRP_TC, err)
                 ?: dps_netlink_keep_only(&tracker->deletions, RTM_DELQDISC, err)
                 ?: dps_netlink_open(&tracker->requests, tracker->netns->name, 0, err);
    if (rc)
        dps_qdisc_tracker_close(tracker);
    return rc;
}

void dps_qdisc_tracker_close(void *state)
{
    struct dps_qdisc_tracker *tracker = state;
    DPS_EACH (qdisc, &tracker->qdiscs)
        end_series(tracker, qdisc);
    dps_map_free(&tracker->qdiscs);
    dps_netlink_close(&tracker->requests);
    dps_netlink_close(&tracker->deletions);
    tracker->is_listed = tracker->out_of_memory = false;
}
