#include "source/follow/ends.h"

#include "metric/causes.h"

static const struct dps_follow_freeing unknown_freeing = { "", "" };

static bool has_left(const struct dps_journey *journey)
{
    return journey->hook == DPS_HOOK_TRANSMIT && dps_journey_last(journey)->device->is_exit;
}

static void deliver(struct dps_journey_end *end, bool has_socket)
{
    end->kind = DPS_FOLLOW_END_DELIVERED;
    end->has_socket = has_socket;
}

static void lose(struct dps_journey_end *end, const char *why)
{
    end->kind = DPS_FOLLOW_END_LOST;
    end->reason = why;
}

/* For a buffer that nothing more was heard of. */
static void judge_silence(const struct dps_journey *journey, struct dps_journey_end *end)
{
    if (dps_journey_is_at_socket(journey) || journey->is_waiting)
        deliver(end, true);
    else if (has_left(journey))
        end->kind = DPS_FOLLOW_END_SENT;
    else if (journey->marks & DPS_MARK_UPCALL)
        end->kind = DPS_FOLLOW_END_UPCALL;
    else if (dps_journey_layers(journey)->fragment == DPS_LATER_FRAGMENT &&
             journey->hook == DPS_HOOK_RECEIVE)
        lose(end, DPS_FOLLOW_LOST_FRAGMENT);
    else if (journey->hook == DPS_HOOK_QUEUE && journey->fate == DPS_HOOK_GONE)
        lose(end, DPS_FOLLOW_LOST_MISSED);
    else if (journey->hook == DPS_HOOK_QUEUE && *end->place->qdisc)
        lose(end, DPS_FOLLOW_LOST_QUEUED);
    else
        lose(end, DPS_FOLLOW_LOST_UNSEEN);
    end->is_unread = journey->is_waiting && !journey->fate;
    if (journey->has_copies && !strcmp(end->kind, DPS_FOLLOW_END_LOST))
        end->n_packets = 0;
}

static void judge_read(const struct dps_journey *journey, struct dps_journey_end *end)
{
    /* The process behind a tap device is outside, as a VM is. */
    if (has_left(journey))
        end->kind = DPS_FOLLOW_END_SENT;
    else
        deliver(end, true);
    end->is_read = *journey->reader.process;
}

/* The buffer was freed, but not as a drop. */
static void judge_consumed(const struct dps_journey *journey,
                           const struct dps_follow_freeing *freeing, struct dps_journey_end *end)
{
    const struct dps_layers *layers = dps_journey_layers(journey);
    bool is_upcall = journey->marks & DPS_MARK_UPCALL;
    if (journey->flags & DPS_SIGHTING_UDP_QUEUED) {
        judge_read(journey, end);
        return;
    }
    if (journey->n_heirs)
        end->n_packets = journey->n_heirs_left;
    if (journey->has_copies && !is_upcall && !has_left(journey))
        end->n_packets = 0;

    if (is_upcall || has_left(journey) || dps_journey_is_at_socket(journey) ||
        layers->fragment == DPS_LATER_FRAGMENT ||
        (journey->hook == DPS_HOOK_QUEUE && journey->n_heirs > 1)) {
        judge_silence(journey, end);
    } else if (journey->flags & DPS_SIGHTING_PAST_IP && journey->flags & DPS_SIGHTING_UNANSWERED) {
        end->kind = DPS_FOLLOW_END_DROPPED;
        end->reason = DPS_FOLLOW_SYN_DROP;
        end->has_socket = true;
    } else if (journey->flags & DPS_SIGHTING_PAST_IP && journey->hook == DPS_HOOK_RECEIVE &&
               layers->fragment == DPS_WHOLE) {
        /* UDP consumes a datagram itself only to segment it, or for a tunnel such as WireGuard. */
        deliver(end, layers->inner.protocol == IPPROTO_TCP || journey->n_heirs);
    } else if (end->place->is_ovs_port && layers->fragment == DPS_WHOLE &&
               (journey->hook == DPS_HOOK_RECEIVE || !strcmp(end->place->kind, "openvswitch"))) {
        end->kind = DPS_FOLLOW_END_DROPPED;
        end->reason = DPS_FOLLOW_OVS_DROP;
    } else if (layers->inner.ethertype == ETH_P_ARP && journey->hook == DPS_HOOK_RECEIVE &&
               (!*freeing->function || dps_matches_any("arp_*", freeing->function))) {
        deliver(end, false);
    } else {
        lose(end, DPS_FOLLOW_LOST_CONSUMED);
        end->function = freeing->function;
    }
}

/* The kernel frees some packets as drops when it is merely done with them.  Returns whether this is
 * one of those, and has then judged it. */
static bool judge_routine(const struct dps_journey *journey,
                          const struct dps_follow_freeing *freeing, struct dps_journey_end *end)
{
    const char *reason = freeing->reason, *function = freeing->function;
    const struct dps_layers *layers = dps_journey_layers(journey);
    bool is_unexplained = !strcmp(reason, "NOT_SPECIFIED");
    bool has_arrived = journey->flags & DPS_SIGHTING_PAST_IP && journey->hook >= DPS_HOOK_RECEIVE;
    if (has_arrived && (!strcmp(reason, "QUEUE_PURGE") ||
                        dps_matches_any("*_destruct* skb_queue_purge*", function))) {
        deliver(end, true);

        /* A process that has all the data need not read the FIN. */
        end->is_unread = layers->inner.protocol != IPPROTO_TCP || journey->data_bytes;
    } else if ((has_left(journey) && is_unexplained && !dps_matches_any("*xmit*", function)) ||
               (layers->fragment == DPS_LATER_FRAGMENT &&
                dps_matches_any("skb_release_data", function))) {
        judge_silence(journey, end);
    } else if (has_arrived && (is_unexplained || !strcmp(reason, "NO_SOCKET")) &&
               !dps_cause_of_drop(reason, function) &&
               (layers->inner.protocol != IPPROTO_UDP || journey->has_copies)) {
        deliver(end, layers->inner.protocol == IPPROTO_TCP);
        end->n_packets = !journey->has_copies;
    } else if (is_unexplained && dps_matches_any("arp_process", function)) {
        deliver(end, false);
    } else {
        return false;
    }
    return true;
}

static void judge_dropped(const struct dps_journey *journey,
                          const struct dps_follow_freeing *freeing, struct dps_journey_end *end)
{
    /* Each raw socket gets a clone of every packet, and a ping's filter drops those of others. */
    bool is_socket_clone = journey->is_copy && dps_matches_any("SOCKET_FILTER", freeing->reason);
    bool is_stray = !journey->steps.n && !dps_cause_of_drop(freeing->reason, freeing->function);
    if (is_socket_clone || is_stray) {
        end->n_packets = 0;
        return;
    }
    if (journey->steps.n && judge_routine(journey, freeing, end))
        return;
    end->kind = DPS_FOLLOW_END_DROPPED;
    end->reason = freeing->reason;
    end->function = freeing->function;

    /* UDP gives no reason for a broadcast or a multicast that no socket wants. */
    if (!strcmp(end->reason, "NOT_SPECIFIED") &&
        dps_matches_any("*udp*_mcast_deliver udp_rcv udpv6_rcv __udp[46]_lib_rcv", end->function))
        end->reason = "NO_SOCKET";
    end->has_socket = journey->flags & DPS_SIGHTING_PAST_IP &&
                      dps_matches_any("SOCKET_* PROTO_MEM TCP_*", end->reason);
    if (journey->steps.n && journey->hook == DPS_HOOK_QUEUE) {
        end->is_link_down = dps_matches_any("noop*", end->place->qdisc);
        end->is_by_qdisc = *end->place->qdisc && !end->is_link_down &&
                           !dps_matches_any("validate_xmit_*", end->function);
    } else if (journey->dropped_at) {
        end->place = journey->dropped_at;
        end->is_netns_only = journey->flags & DPS_SIGHTING_NETNS_ONLY;
    }
}

/* GRO may have merged a packet that has vanished into one that was not followed. */
static bool may_have_left_sample(const struct dps_journey *journey,
                                 const struct dps_journey_end *end)
{
    const struct dps_layers *layers = dps_journey_layers(journey);
    return journey->is_in_sample && layers->inner.protocol == IPPROTO_TCP && journey->data_bytes &&
           (journey->hook == DPS_HOOK_TRANSMIT ||
            (journey->hook == DPS_HOOK_RECEIVE && layers->tunnel)) &&
           (!strcmp(end->reason, DPS_FOLLOW_LOST_UNSEEN) ||
            (journey->n_heirs == 1 && !strcmp(end->reason, DPS_FOLLOW_LOST_CONSUMED)));
}

struct dps_journey_end dps_journey_judge(const struct dps_journey *journey)
{
    const struct dps_journey_step *last = dps_journey_last(journey);
    const struct dps_follow_freeing *freeing = journey->freeing ?: &unknown_freeing;
    struct dps_journey_end end = { .place = last ? last->device : journey->dropped_at,
                                   .reason = "",
                                   .function = "",
                                   .n_packets = 1 };
    if (!end.place || (!last && journey->fate != DPS_HOOK_DROP))
        end.n_packets = 0;
    else if (journey->has_gap)
        lose(&end, DPS_FOLLOW_LOST_MISSED);
    else if (journey->fate == DPS_HOOK_DROP)
        judge_dropped(journey, freeing, &end);
    else if (journey->fate == DPS_HOOK_READ)
        judge_read(journey, &end);
    else if (journey->fate == DPS_HOOK_CONSUME)
        judge_consumed(journey, freeing, &end);
    else
        judge_silence(journey, &end);
    end.is_sampled_out = may_have_left_sample(journey, &end);
    if (end.is_read || (end.n_packets && !strcmp(end.kind, DPS_FOLLOW_END_DROPPED)))
        end.time_ns = journey->seen_ns;
    return end;
}
