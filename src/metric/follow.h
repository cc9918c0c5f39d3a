/* The tables and events of the follow source, whose shape its analysis and exports know. */
#pragma once

#include "metric/table.h"

enum dps_follow_table {
    DPS_FOLLOW_TOTALS, /* One row, whose label is the filter. */
    DPS_FOLLOW_PATHS,
    DPS_FOLLOW_HOPS,
    DPS_FOLLOW_FLOWS,
    DPS_FOLLOW_REWRITES,
    DPS_FOLLOW_READERS,
    DPS_FOLLOW_PATH_LATENCY, /* A histogram for each hop of each path. */
    DPS_FOLLOW_HOP_LATENCY,  /* The same times by interface, whatever the path. */
    DPS_N_FOLLOW_TABLES,
};

extern const struct dps_table dps_follow_tables[DPS_N_FOLLOW_TABLES];

/* The metrics of the totals.  Their help says what each counts. */
enum {
    DPS_FOLLOW_FOLLOWED,
    DPS_FOLLOW_SAMPLED_OUT,
    DPS_FOLLOW_NO_ROOM,
    DPS_FOLLOW_UNDER_WAY,
    DPS_FOLLOW_UNLISTED,
    DPS_FOLLOW_UNJUDGED,
    DPS_FOLLOW_MISSED,
    DPS_FOLLOW_UNTOLD,
    DPS_FOLLOW_RATE_LIMIT,
};

/* The first label of the tables of a path: a hash of what sets it apart, so that it is the same in
 * every run.  The second of those of a hop counts from 0.  There, the number of the path's hops
 * stands for its end: the rewrites before that, and the wait until a process read the packet. */
enum {
    DPS_FOLLOW_PATH,
    DPS_FOLLOW_HOP,
};

/* The other labels of a path.  The place is that of its end. */
enum {
    DPS_FOLLOW_PATH_PROTOCOL = 1, /* Where its packets first matched. */
    DPS_FOLLOW_PATH_END,          /* A DPS_FOLLOW_END_*. */
    DPS_FOLLOW_PATH_NETNS,
    DPS_FOLLOW_PATH_INTERFACE,

    /* For a drop, the kernel's reason and function as the drop source gives them, or the reason
     * DPS_FOLLOW_OVS_DROP.  For a packet that was lost sight of, a DPS_FOLLOW_LOST_*. */
    DPS_FOLLOW_PATH_REASON,
    DPS_FOLLOW_PATH_FUNCTION,

    /* For a drop by the last hop's qdisc, that qdisc: "tbf 1:". */
    DPS_FOLLOW_PATH_QDISC,

    /* "udp 10.0.2.2:9000", "tcp [fd00::2]:80", "icmp 10.0.2.2", or "udp 10.0.1.1:*" for the ports
     * of clients.  A delivery without a socket is one to the kernel, such as that of a ping. */
    DPS_FOLLOW_PATH_SOCKET,
};

/* The metrics of a path.  Those of flows and rewrites are the first alone. */
enum {
    DPS_FOLLOW_PACKETS,
    DPS_FOLLOW_SEGMENTS,
    DPS_FOLLOW_BYTES,
    DPS_FOLLOW_UNREAD,
};

#define DPS_FOLLOW_END_DELIVERED "delivered"
#define DPS_FOLLOW_END_SENT "sent"
#define DPS_FOLLOW_END_UPCALL "upcall" /* Handed to ovs-vswitchd, which did not hand it back. */
#define DPS_FOLLOW_END_DROPPED "dropped"
#define DPS_FOLLOW_END_LOST "lost" /* Lost sight of. */

/* The datapath of Open vSwitch freed the packet without output, on a kernel that gives no reason.
 */
#define DPS_FOLLOW_OVS_DROP "OVS_DROP"

/* A listener took a SYN and sent no answer, for which no kernel gives a reason. */
#define DPS_FOLLOW_SYN_DROP "SYN_UNANSWERED"

#define DPS_FOLLOW_LOST_QUEUED "queued" /* It was still in the last hop's qdisc. */
#define DPS_FOLLOW_LOST_CONSUMED                                     \
    "consumed" /* It was freed, but not as a drop; see the function. \
                */
#define DPS_FOLLOW_LOST_FRAGMENT \
    "fragment"                          /* It went into reassembly, which the first one leaves. */
#define DPS_FOLLOW_LOST_MISSED "missed" /* It has passed a tracepoint unseen. */
#define DPS_FOLLOW_LOST_UNSEEN "unseen" /* No tracepoint saw it again. */

/* The other labels of a hop. */
enum {
    DPS_FOLLOW_HOP_NETNS = 2,
    DPS_FOLLOW_HOP_INTERFACE,
    DPS_FOLLOW_HOP_DIRECTION, /* "in" or "out". */
    DPS_FOLLOW_HOP_KIND,      /* "veth", "vxlan", "bridge"; empty for hardware and loopback. */
    DPS_FOLLOW_HOP_PORT_OF,   /* "bridge", "openvswitch" or empty. */
    DPS_FOLLOW_HOP_QDISC,     /* "tbf 1:", or empty if the interface has no queue. */
    DPS_FOLLOW_HOP_VIA,       /* What lay between the hop before and this: a DPS_FOLLOW_VIA_*. */
};

#define DPS_FOLLOW_VIA_UPCALL "ovs-vswitchd"
#define DPS_FOLLOW_VIA_MORE_HOPS "more hops" /* The path is too long to list, as a loop is. */

/* The one metric of a hop: how much of its latency was spent in its qdisc. */
enum {
    DPS_FOLLOW_QUEUED_NS,
};

/* The other labels of a flow, which is that of the packets where they first matched.  Of the ports,
 * only the service's is kept.  A row without addresses stands for all other flows. */
enum {
    DPS_FOLLOW_FLOW_SOURCE = 1,
    DPS_FOLLOW_FLOW_SOURCE_PORT,
    DPS_FOLLOW_FLOW_DESTINATION,
    DPS_FOLLOW_FLOW_DESTINATION_PORT,
};

/* The other labels of a rewrite, which was made between the hop before and its own.
 *
 *   what           from            to
 *   source         10.0.1.1        192.0.2.1           With the port only if it is the service's,
 *   destination    10.96.0.1:80    10.0.2.2:8080       and "*" for a client's that has changed.
 *   dscp, vlan     10              20                  An empty VLAN is none.
 *   encapsulated                   vxlan 42 192.0.2.1 > 192.0.2.2
 *   decapsulated   the same
 *   segmented, merged, fragmented, reassembled, copied
 *
 * Beyond a limit, the rows of the first six have DPS_FOLLOW_OTHERS for both. */
enum {
    DPS_FOLLOW_REWRITE_WHAT = 2,
    DPS_FOLLOW_REWRITE_FROM,
    DPS_FOLLOW_REWRITE_TO,
};

#define DPS_FOLLOW_OTHERS "others"

/* The other labels of a reader: a process that read the path's packets, or has their socket. */
enum {
    DPS_FOLLOW_READER_PROCESS = 1,
    DPS_FOLLOW_READER_PID,
};

/* A packet has ended.  The event's time is that of its first sighting.  Its fields:
 *
 *   TEXT    path, protocol, source, destination
 *   UINT    source_port, destination_port      if it has ports
 *   UINT    bytes, segments                    from the IP header on; more than 1 for GSO
 *   TEXTS   hop_netns, hop_interfaces
 *   UINTS   hop_ns                             for each hop, the time since the first sighting
 *   UINT    timed_hops                         a bit for each hop whose time was measured
 *   TEXT    end, netns, interface, reason, function, qdisc, socket      those of its path
 *   UINT    end_ns                             since the first sighting, if it was measured
 *   TEXT    process, and INT pid               if they are known */
#define DPS_EVENT_FOLLOW_PACKET "follow.packet"

#define DPS_FOLLOW_MAX_HOPS 32
