/* Runs the user's filter on a packet.  filter.c puts its instructions in before the load. */
#pragma once

#include "source/follow/frame.bpf.h"

enum verdict {
    NO_MATCH,
    MATCH,
    UNJUDGED, /* The filter needs bytes that the packet has, but not in its linear part. */
};

/* It must be inlined into a tracepoint's own program, at most once in each. */
static __always_inline enum verdict run_filter(const struct sk_buff *skb, const struct frame *frame)
{
    return frame->ethertype == ETH_P_IP || frame->ethertype == ETH_P_IPV6;
}
