/* Runs the user's filter on a packet.  Before the load, filter.c appends its instructions to the
 * program, and turns the placeholder here into a jump to them. */
#pragma once

#include "source/follow/filter_view.h"
#include "source/follow/frame.bpf.h"

#define ETH_P_QINQ1 0x9100

/* Whether a tag is in the data or beside it depends on the device and the place, and must not
 * matter to the filter. */
static __always_inline void take_vlan_tag(struct dps_filter_view *view, const struct sk_buff *skb)
{
    __u16 ethertype = bpf_ntohs(view->ethertype);
    view->has_vlan_tag = has_vlan_tag(skb);
    view->vlan_tci = skb->vlan_tci;
    if ((!is_vlan(ethertype) && ethertype != ETH_P_QINQ1) || view->has_vlan_tag)
        return;
    __be16 *tag = (__be16 *)&view->fetched;
    if (view->readable < 4 || bpf_probe_read_kernel(tag, 4, as_pointer(view->network)))
        return;
    view->has_vlan_tag = true;
    view->vlan_tci = bpf_ntohs(tag[0]);
    view->ethertype = tag[1];
    view->network += 4;
    view->readable -= 4;
    view->length -= 4;
}

/* It must be inlined into a tracepoint's own program, at most once in each. */
static __always_inline enum verdict run_filter(const struct sk_buff *skb, const struct frame *frame)
{
    struct dps_filter_view view;
    view.network = (__u64)frame->head + frame->network;
    view.mac = frame->mac == UNSET_OFFSET ? 0 : (__u64)frame->head + frame->mac;
    view.readable = (__s64)frame->tail - frame->network;
    view.length = (__s64)frame->end - frame->network;
    view.ifindex = skb->dev->ifindex; /* 0 for a dropped packet that has no device. */
    view.packet_type = frame->is_outgoing ? PACKET_OUTGOING : 0;
    view.ethertype = bpf_htons(frame->ethertype);
    /* An 802.3 frame has its length there, for which the kernel makes up a protocol. */
    if (frame->ethertype < ETH_P_802_3_MIN && view.mac)
        bpf_probe_read_kernel(&view.ethertype, sizeof view.ethertype, as_pointer(view.network - 2));
    take_vlan_tag(&view, skb);

    register struct dps_filter_view *argument asm("r6") = &view;
    register __u64 verdict asm("r0");
    asm volatile("r0 = %[marker]"
                 : "=r"(verdict)
                 : "r"(argument), [marker] "i"(DPS_FILTER_MARKER)
                 : "r1", "r2", "r3", "r4", "r5", "r7", "r8", "r9", "memory");
    return verdict;
}
