#include "source/qdisc/tracker.h"

#include <linux/pkt_sched.h>
#include <stdio.h>

#include "source/common/tc_message.h"
#include "source/qdisc/classes.h"

#define CHANGE_EVENT "qdisc.change"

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

    struct dps_qdisc_note settings;
    uint32_t settled_drops; /* Its drops when it was last seen to have those settings. */
    struct dps_qdisc_classes classes;
};

static void end_rows(struct dps_qdisc_tracker *tracker, struct dps_qdisc *qdisc)
{
    struct dps_block *blocks = tracker->channel.sample->blocks;
    dps_qdisc_classes_end(&qdisc->classes, blocks);
    dps_qdisc_note_set(&qdisc->settings, &blocks[DPS_QDISC_SETTINGS], NULL);
    dps_block_retire(blocks, qdisc->row);
    qdisc->row = NULL;
}

static void end_series(struct dps_qdisc_tracker *tracker, struct dps_qdisc *qdisc)
{
    end_rows(tracker, qdisc);
    *qdisc = (struct dps_qdisc){ .last.id = qdisc->last.id, .settings = qdisc->settings };
}

static void set_values(struct dps_qdisc_tracker *tracker, const struct dps_qdisc *qdisc)
{
    DPS_EACH_BIT (metric, qdisc->row ? qdisc->last.present : 0)
        dps_values_set(dps_block_values(tracker->channel.sample->blocks, qdisc->row), metric,
                       qdisc->last.raw[metric]);
}

/* Labels hold for a row's life, so a new name ends the old row with the values that it has now. */
static void follow_name(struct dps_qdisc_tracker *tracker, struct dps_qdisc *qdisc, int64_t born_ns)
{
    const struct dps_qdisc_id *id = &qdisc->last.id;
    char name[IF_NAMESIZE];
    if (!dps_tc_channel_name(&tracker->channel, id->ifindex, name) ||
        !strcmp(name, qdisc->interface))
        return;
    memcpy(qdisc->interface, name, sizeof name);
    end_rows(tracker, qdisc);
    if (!dps_names_match(tracker->patterns, qdisc->interface))
        return;

    char ifindex[16], handle[DPS_TC_HANDLE_BYTES], parent[DPS_TC_HANDLE_BYTES];
    snprintf(ifindex, sizeof ifindex, "%d", id->ifindex);
    dps_tc_format_handle(id->handle, handle);
    dps_tc_format_handle(id->parent, parent);
    const char *labels[] = { qdisc->interface, ifindex, tracker->channel.netns->label,
                             id->kind,         handle,  parent };
    qdisc->row = dps_block_add(tracker->channel.sample->blocks, labels);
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

/* The kernel's default qdiscs come and go with their links, and are no news. */
static void tell(struct dps_qdisc_tracker *tracker, const struct dps_qdisc *qdisc, const char *how)
{
    char handle[DPS_TC_HANDLE_BYTES];
    dps_tc_format_handle(qdisc->last.id.handle, handle);
    const char *settings = qdisc->is_deleted ? "" : qdisc->settings.text;
    if (qdisc->row && (qdisc->last.id.handle || !strcmp(how, "changed on")))
        dps_tc_channel_change(&tracker->channel, CHANGE_EVENT, qdisc->interface,
                              "qdisc %s %s was %s %s%s%s", qdisc->last.id.kind, handle, how,
                              qdisc->interface, *settings ? ": " : "", settings);
}

static void show_settings(struct dps_qdisc_tracker *tracker, struct dps_qdisc *qdisc)
{
    struct dps_block *notes = &tracker->channel.sample->blocks[DPS_QDISC_SETTINGS];
    tracker->out_of_memory |= !dps_qdisc_note_set(&qdisc->settings, notes, qdisc->row);
}

/* Settings that have been replaced are in this frame once more if packets were dropped under them,
 * so that a test which turns netem's loss on and off again between two readings is understood. */
static bool take_settings(struct dps_qdisc_tracker *tracker, struct dps_qdisc *qdisc,
                          const struct nlmsghdr *message, uint32_t drops)
{
    char text[DPS_QDISC_SETTINGS_BYTES];
    dps_qdisc_settings(message, text);
    bool has_changed = strcmp(text, qdisc->settings.text) != 0;
    if (has_changed && drops != qdisc->settled_drops)
        show_settings(tracker, qdisc);
    qdisc->settled_drops = drops;
    dps_qdisc_note_change(&qdisc->settings, &tracker->channel.sample->blocks[DPS_QDISC_SETTINGS],
                          text);
    return has_changed;
}

/* Returns NULL if the message is of no qdisc that we follow, or has given no counts. */
static struct dps_qdisc *take_reading(struct dps_qdisc_tracker *tracker,
                                      const struct nlmsghdr *message, bool is_notice)
{
    struct dps_qdisc_reading now;
    if (!dps_qdisc_parse(message, &now))
        return NULL;
    if (is_notice && now.id.handle)
        correct_parent(tracker, &now.id);
    struct dps_qdisc *qdisc =
        dps_map_add(&tracker->qdiscs, DPS_BYTES_OF(now.id), (struct dps_qdisc){ 0 });
    tracker->out_of_memory |= !qdisc;
    if (!qdisc)
        return NULL;

    /* A successor with the same id waits a reading, or a scrape would have one series twice. */
    bool is_there = message->nlmsg_type == RTM_NEWQDISC;
    if (qdisc->is_deleted && is_there && !tracker->channel.sample->is_last)
        return NULL;
    bool is_new = !qdisc->last.present;
    if (take_settings(tracker, qdisc, message, (uint32_t)now.raw[DPS_QDISC_DROPS]) && !is_new)
        tell(tracker, qdisc, "changed on");

    /* The counts in the notice of a change may be older than those of the last dump. */
    if (is_notice && is_there && !is_new)
        return NULL;
    if (!is_new && !dps_qdisc_extend(&now, &qdisc->last))
        end_series(tracker, qdisc);
    qdisc->last = now;
    qdisc->n_missed = 0;
    qdisc->is_deleted = false;
    set_values(tracker, qdisc);
    int64_t born_ns = is_new ? dps_tc_channel_birth(&tracker->channel) : 0;
    follow_name(tracker, qdisc, born_ns);
    if (born_ns)
        tell(tracker, qdisc, "added to");
    if (!is_notice || !is_there)
        show_settings(tracker, qdisc);
    return qdisc;
}

static void handle_listed(void *context, const struct nlmsghdr *message)
{
    take_reading(context, message, false);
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

static void tell_of_class(struct dps_qdisc_tracker *tracker, const struct nlmsghdr *message)
{
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    char interface[IF_NAMESIZE], class[DPS_TC_HANDLE_BYTES], text[DPS_QDISC_SETTINGS_BYTES];
    if (!dps_tc_channel_name(&tracker->channel, header->tcm_ifindex, interface) ||
        !dps_names_match(tracker->patterns, interface))
        return;
    dps_tc_format_handle(header->tcm_handle, class);
    dps_qdisc_settings(message, text);
    bool is_there = message->nlmsg_type == RTM_NEWTCLASS;
    dps_tc_channel_change(&tracker->channel, CHANGE_EVENT, interface, "class %s %s was %s %s%s%s",
                          dps_netlink_text(dps_tc_attr(message, TCA_KIND)), class,
                          is_there ? "set on" : "removed from", interface,
                          is_there && *text ? ": " : "", is_there ? text : "");
}

/* A deletion has the final counts, which a test that adds netem and removes it again would lose.
 * When one qdisc replaces another, the notice of the new one follows in the same datagram. */
static void handle_notice(void *context, const struct nlmsghdr *message)
{
    struct dps_qdisc_tracker *tracker = context;
    uint16_t type = message->nlmsg_type;
    if (type == RTM_NEWTCLASS || type == RTM_DELTCLASS)
        tell_of_class(tracker, message);
    struct dps_qdisc *qdisc =
        type == RTM_NEWQDISC || type == RTM_DELQDISC ? take_reading(tracker, message, true) : NULL;
    if (!qdisc || type != RTM_DELQDISC)
        return;
    qdisc->is_deleted = true;
    tell(tracker, qdisc, "removed from");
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

static void read_classes(struct dps_qdisc_tracker *tracker)
{
    DPS_EACH (qdisc, &tracker->qdiscs) {
        if (qdisc->row && !qdisc->n_missed && !strcmp(qdisc->last.id.kind, "htb"))
            tracker->out_of_memory |= !dps_qdisc_classes_read(&qdisc->classes, &tracker->channel,
                                                              &qdisc->last, qdisc->row);
    }
}

int dps_qdisc_tracker_read(struct dps_qdisc_tracker *tracker, struct dps_error *err)
{
    /* If notices were lost, those qdiscs end with the reading before. */
    struct dps_tc_channel *channel = &tracker->channel;
    if (channel->is_listening)
        dps_netlink_drain(&channel->notices, handle_notice, tracker);

    int rc =
        dps_tc_channel_dump(channel, RTM_GETQDISC, (struct tcmsg){ 0 }, handle_listed, tracker);
    if (!rc) {
        read_classes(tracker);
        forget_the_gone(tracker);
    }
    dps_tc_channel_end_changes(channel, CHANGE_EVENT, "qdiscs and classes");
    channel->read_ns = rc ? -1 : channel->sample->time_ns;
    if (tracker->out_of_memory) {
        dps_qdisc_tracker_close(tracker);
        return dps_no_memory(err);
    }
    if (rc && rc != -EINTR)
        return dps_fail(err, rc, "cannot list the qdiscs");

    /* The group also tells of every filter, and Open vSwitch may add thousands in a second. */
    return tracker->qdiscs.n && channel->is_listening
               ? dps_tc_channel_split(channel, RTM_DELTCLASS, err)
               : 0;
}

void dps_qdisc_tracker_close(void *state)
{
    struct dps_qdisc_tracker *tracker = state;
    DPS_EACH (qdisc, &tracker->qdiscs)
        end_series(tracker, qdisc);
    dps_map_free(&tracker->qdiscs);
    dps_tc_channel_close(&tracker->channel);
    tracker->out_of_memory = false;
}
