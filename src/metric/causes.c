#include "metric/causes.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/slice.h"

/* What a healthy host drops all the time: duplicates, leftovers of closed sockets, and frames that
 * were never meant for it. */
static const char routine_reasons[] =
    "SOCKET_CLOSE QUEUE_PURGE UNIX_DISCONNECT UNIX_SKIP_OOB OTHERHOST UNHANDLED_PROTO LOCAL_MAC "
    "IPV6DISABLED IPV6_NDISC_NS_OTHERHOST TCP_OLD_DATA TCP_OLD_ACK TCP_OLD_SEQUENCE "
    "TCP_INVALID_SEQUENCE TCP_OFOMERGE TCP_RESET TCP_CLOSE TCP_ABORT_ON_DATA TCP_FLAGS "
    "TCP_RFC7323_PAWS_ACK TCP_RFC7323_TW_PAWS MAC_IEEE_MAC_CONTROL ARP_PVLAN_DISABLE";

static const struct dps_cause causes[] = {
    { "receive_buffer", "at a full socket receive buffer", DPS_CAUSE_OVERFLOW,
      "SOCKET_RCVBUFF SOCKET_BACKLOG PROTO_MEM TCP_OFO_DROP TCP_OFO_QUEUE_PRUNE TCP_ZEROWINDOW",
      "The receiver reads too slowly, or not at all. For bursts, raise SO_RCVBUF and "
      "net.core.rmem_max.",
      "*udp_queue_rcv_*skb *udpv6_queue_rcv_*skb" },
    { "listen_queue", "by a listening TCP socket", DPS_CAUSE_OVERFLOW, "TCP_LISTEN_OVERFLOW",
      "The server accepts too slowly. For bursts, raise its backlog and net.core.somaxconn." },
    { "backlog", "at a CPU's full backlog queue", DPS_CAUSE_OVERFLOW, "CPU_BACKLOG",
      "Spread the flows over more cores with RSS or RPS. For bursts, raise "
      "net.core.netdev_max_backlog." },
    { "broadcast_queue", "at the full broadcast queue of a macvlan or ipvlan", DPS_CAUSE_OVERFLOW,
      "MACVLAN_BROADCAST_BACKLOG IPVLAN_MULTICAST_BACKLOG",
      "Send less broadcast and multicast, or raise a macvlan's bcqueuelen.",
      "macvlan_broadcast_enqueue" },
    { "ring", "at a full ring of a device", DPS_CAUSE_OVERFLOW, "FULL_RING",
      "Its reader did not keep up. Use more queues and cores, or for bursts a larger ring "
      "(ethtool -G, a tun's txqueuelen, or the descriptors of a DPDK port)." },
    { "nic_buffer", "at the full buffer of a NIC's port", DPS_CAUSE_OVERFLOW, "",
      "The NIC could not hand packets to the host as fast as they came. Give it a PCIe slot of its "
      "full width and speed and cores of its own NUMA node, or turn flow control on." },
    { "allowance", "at an allowance of the cloud instance", 0, "",
      "The counter names the limit. Smooth the bursts, or use a larger instance." },
    { "qdisc", "by a queueing discipline", DPS_CAUSE_OVERFLOW, "QDISC_* FQ_* CAKE_*",
      "More was sent than the link or its shaper takes, or netem is set to lose packets. Pace the "
      "sender, or raise the qdisc's rate or limit.",
      "*codel* drop_func netem_* cake_* fq_* sfq_* pie_* htb_* taprio_* etf_* "
      "timesortedlist_* __dev_xmit_skb" },
    { "conntrack", "by connection tracking", DPS_CAUSE_OVERFLOW, "OVS_DROP_CONNTRACK",
      "If the table is full, raise net.netfilter.nf_conntrack_max or shorten its timeouts. If not, "
      "suspect clashes in NAT, or the limit of a zone in Open vSwitch." },
    { "send_buffer", "on their way out of a UDP socket", DPS_CAUSE_OVERFLOW | DPS_CAUSE_VAGUE, "",
      "Pace the sender, or raise SO_SNDBUF or the limit of the interface's qdisc." },
    { "memory", "for lack of buffers", DPS_CAUSE_OVERFLOW, "NOMEM PFMEMALLOC",
      "Free some memory; in a DPDK program, enlarge the mbuf pool or look for a leak." },
    { "upcall_queue", "on their way to ovs-vswitchd", DPS_CAUSE_OVERFLOW, "",
      "New flows come faster than its handlers take them. Give it more CPU, or match on fewer "
      "fields, so that each datapath flow covers more packets." },
    { "no_socket", "for a port without a socket", 0, "NO_SOCKET",
      "Start the receiver, or correct the address and port that it binds or that the sender "
      "uses." },
    { "no_route", "for lack of a route", 0, "IP_OUTNOROUTES IP_INNOROUTES",
      "Add a route to the destination, or remove the blackhole or unreachable route that covers "
      "it.",
      "ip_error dst_discard* ip6_pkt_*" },
    { "forwarding", "as they were for another host, and were not forwarded", 0, "IP_INADDRERRORS",
      "If this host is to route them, set net.ipv4.ip_forward or net.ipv6.conf.all.forwarding. If "
      "not, correct the sender's route, or add the address here." },
    { "reverse_path", "by the reverse-path filter", 0, "IP_RPFILTER",
      "The route back to the sender leaves by another interface. Mend that route, or set the "
      "interface's rp_filter to 2." },
    { "martian", "for an address that cannot come from that interface", 0,
      "IP_LOCAL_SOURCE IP_INVALID_SOURCE IP_LOCALNET IP_INVALID_DEST",
      "The source is an address of this host, or an address is loopback, zero or multicast. "
      "Correct the sender or its NAT, or set accept_local or route_localnet.",
      "ip_rcv_finish_core" },
    { "neighbour", "for lack of a neighbour's address", 0, "NEIGH_*",
      "The next hop did not answer ARP or ND in time. Bring it up on that link, or correct the "
      "route's gateway.",
      "arp_error_report ndisc_error_report neigh_invalidate __neigh_event_send" },
    { "firewall", "by netfilter", 0, "NETFILTER_DROP",
      "If that is not meant, accept them before the rule or policy that drops them. A full "
      "conntrack table drops packets here too.",
      "nf_hook_slow* nft_do_chain* nf_queue __nf_queue nf_reinject nfqnl_*" },
    { "tc", "by a tc filter", 0, "TC_*",
      "If that is not meant, change or remove the filter or its program.",
      "sch_handle_ingress sch_handle_egress netkit_xmit" },
    { "xdp", "by an XDP program", 0, "XDP",
      "If that is not meant, change or detach the program, which returns XDP_DROP or XDP_ABORTED.",
      "veth_xdp_rcv* veth_poll do_xdp_generic netif_receive_generic_xdp generic_xdp_tx" },
    { "socket_filter", "by a BPF filter of their socket or its cgroup", 0, "SOCKET_FILTER",
      "If that is not meant, change the socket's filter or the cgroup's ingress program, which "
      "systemd attaches for IPAddressDeny=. A security module can refuse packets here too." },
    { "cgroup_bpf", "by a BPF program of their sender's cgroup", 0, "BPF_CGROUP_EGRESS",
      "If that is not meant, change the cgroup's egress program, which systemd attaches for "
      "IPAddressDeny=." },
    { "security", "by a security module", 0, "SECURITY_HOOK",
      "If that is not meant, allow them in the policy of SELinux, Smack or AppArmor." },
    { "xfrm", "by IPsec", 0, "XFRM_POLICY",
      "A policy blocks them or wants them protected, or no security association fits. Make the "
      "policies, keys and SPIs of both ends agree.",
      "xfrm_input xfrm_output* xfrm[46]_rcv* xfrm[46]_esp_rcv" },
    { "tcp_auth", "for a missing or wrong TCP signature", 0, "TCP_MD5* TCP_AO* TCP_AUTH_HDR",
      "Give both ends the same MD5 or TCP-AO key for each other's address." },
    { "no_protocol", "for an IP protocol that nothing here handles", 0, "IP_NOPROTO",
      "Set up the tunnel or load the module for that protocol, or correct the sender." },
    { "link_down", "as their link was down", 0, "",
      "Bring the interface and its peer up, or route around it." },
    { "tunnel", "by a tunnel", 0,
      "VXLAN_INVALID_HDR VXLAN_VNI_NOT_FOUND IP_TUNNEL_ECN TUNNEL_TXINFO",
      "Make the VNI or key, the port and the addresses of both ends agree, and give each a route "
      "to the other.",
      "vxlan_rcv vxlan_xmit_one geneve_udp_encap_recv geneve_xmit ip_tunnel_rcv ip_tunnel_xmit "
      "ip_md_tunnel_xmit gre_rcv tunnel4_rcv wg_xmit" },
    { "no_target", "as a bridge or a tunnel had nowhere to send them", 0, "NO_TX_TARGET",
      "No port or remote end has their MAC address or their VLAN, and they may not be flooded. "
      "Add the FDB entry, the VLAN or a default remote, or let a port flood.",
      "vxlan_xmit br_flood br_handle_frame_finish br_allowed_ingress __allowed_ingress" },
    { "bridge_port", "as they came in by a bridge's port", 0, "BRIDGE_INGRESS_STP_STATE",
      "Spanning tree has blocked the port or is still learning: remove the loop, or shorten the "
      "bridge's forward_delay. Older kernels also count a bridge's prerouting rules here.",
      "br_handle_frame" },
    { "capture", "as copies for a packet socket whose buffer was full", 0, "PACKET_SOCK_ERROR",
      "Only the capture or the daemon that has the socket misses them. Give it a narrower filter "
      "or a larger buffer." },
    { "ovs_flow", "by Open vSwitch's flows", 0, "OVS_DROP_LAST_ACTION OVS_DROP_EXPLICIT",
      "If that is not meant, change the flow or the ACL that drops them. As root, with OVS_RUNDIR "
      "at the switch's sockets, 'dpscope diagnose' names it." },
    { "ovs_table_miss", "as they matched no flow of Open vSwitch", 0, "",
      "If that is not meant, the table lacks a flow for them, or the bridge has lost its "
      "controller." },
    { "ovs_reject", "with an answer to their sender", 0, "",
      "If that is not meant, change the ACL, or give the load balancer a backend." },
    { "ovs_meter", "by a meter of Open vSwitch", 0, "OVS_DROP_METER",
      "More was sent than the meter allows. Pace the sender, or raise the meter's rate or burst." },
    { "ovs_error", "as Open vSwitch could not carry out their actions", 0,
      "OVS_DROP_ACTION_ERROR OVS_DROP_EXPLICIT_WITH_ERROR OVS_DROP_RECURSION_LIMIT "
      "OVS_DROP_DEFERRED_LIMIT",
      "The flows form a loop, nest too deeply, or have an action that does not fit the packet." },
    { "size", "as too big, or as fragments", 0, "PKT_TOO_BIG FRAG_* DUP_FRAG OVS_DROP_FRAG_*",
      "Make the MTUs along the path agree, and allow for the headers of tunnels.",
      "*dev_forward_skb* br_dev_queue_push_xmit br_nf_dev_queue_xmit ip_fragment ip_do_fragment "
      "ip6_fragment "
      "ovs_vport_send ip_expire ip6frag_expire_frag_queue ip6_frag_expire" },
    { "malformed", "as malformed or out of hops", 0,
      "*_CSUM IP_INHDR PKT_TOO_SMALL *HDR_TRUNC OVS_DROP_IP_TTL IPV6_BAD_EXTHDR",
      "Suspect checksum offload, a program that rewrites headers, or a routing loop.",
      "*first_packet_length udp_recvmsg udpv6_recvmsg" },
    { "ttl", "as they were out of hops", 0, "TCP_MINTTL",
      "Mend the routes if they form a loop, or else raise the sender's TTL." },
    { "link_errors", "as errors of a link", DPS_CAUSE_OVERFLOW | DPS_CAUSE_VAGUE, "",
      "Replace the cable or the optics, or make the MTU and the speed of both ends agree." },
    { "ring_or_protocol", "at a full ring, or as frames of an unknown protocol", DPS_CAUSE_VAGUE,
      "",
      "This driver may count both in rx_dropped. Under load it is the ring: use more queues and "
      "cores, or a larger ring (ethtool -G). With --interface, the counters of mlx5, ice and iavf "
      "tell the two apart." },
    { "interface", "at an interface", DPS_CAUSE_VAGUE, "DEV_READY",
      "Frames of an unknown protocol or VLAN count here, and so do those for a link that is down. "
      "As root, 'dpscope diagnose' finds the reason." },
    { "ip_discards", "by IP", DPS_CAUSE_VAGUE, "",
      "A full queue or a rule is likely. As root, 'dpscope diagnose' finds the reason." },
    { NULL, "by the kernel", 0, "*",
      "dpscope has no advice for this reason. The kernel describes most in "
      "include/net/dropreason-core.h, and a module's in its own directory." },
};

static const struct dps_cause unknown_cause = {
    .advice =
        "dpscope has no advice for this cause. The counter's description says what it counts: "
        "select it in 'dpscope top'.",
};

const struct dps_cause *dps_cause_by_key(const char *key)
{
    const struct dps_cause *cause = causes;
    while (cause->key && strcmp(cause->key, key) != 0)
        cause++;
    return cause->key ? cause : &unknown_cause;
}

bool dps_matches_any(const char *patterns, const char *name)
{
    for (struct dps_slice rest = dps_slice_of(patterns); rest.len;) {
        struct dps_slice word = dps_slice_cut(&rest, ' ');
        if (!dps_is_one_of(*word.at, "*?[") && *word.at != *name)
            continue;
        char pattern[64];
        snprintf(pattern, sizeof pattern, "%.*s", DPS_SLICE_ARGS(word));
        if (!fnmatch(pattern, name, 0))
            return true;
    }
    return false;
}

const struct dps_cause *dps_cause_of_reason(const char *reason)
{
    const struct dps_cause *cause = causes;
    while (cause->key && !dps_matches_any(cause->reasons, reason))
        cause++;
    return cause;
}

const char *dps_sound_reason(const char *reason, const char *function)
{
    bool is_junk = dps_matches_any("*tcf_kfree_skb_list", function) &&
                   dps_cause_of_reason(reason) != dps_cause_by_key("qdisc");
    return is_junk ? "" : reason;
}

/* Old kernels and many drivers free even sent packets as NOT_SPECIFIED, so a function that is not
 * listed is taken to be routine. */
const struct dps_cause *dps_cause_of_drop(const char *reason, const char *function)
{
    if (dps_slice_ends(dps_slice_of(function), DPS_LINK_DOWN_NOTE))
        return dps_cause_by_key("link_down");
    if (dps_slice_ends(dps_slice_of(function), DPS_MULTICAST_NOTE))
        return NULL;

    /* Only qdiscs free packets here.  The reason that the segments of a GSO packet have is junk. */
    if (dps_matches_any("*tcf_kfree_skb_list", function) ||
        (dps_matches_any("__dev_queue_xmit __dev_xmit_skb", function) &&
         !dps_matches_any("TC_* DEV_READY NOT_SPECIFIED RECURSION* NETFILTER_DROP NOMEM SKB_CSUM "
                          "SKB_GSO_SEG SKB_BAD_GSO",
                          reason)))
        return dps_cause_by_key("qdisc");

    /* These are the later fragments of a datagram that has expired.  They no longer tell their
     * namespace, which counts the datagram as lost. */
    if (!strcmp(reason, "FRAG_REASM_TIMEOUT") && dps_matches_any("inet_frag_*", function))
        return NULL;

    /* The raw socket of a ping has had its copy of the reply, and the original finds no socket. */
    if (!strcmp(reason, "NO_SOCKET") && dps_matches_any("ping_rcv icmp_rcv icmpv6_rcv", function))
        return NULL;
    if (strcmp(reason, "NOT_SPECIFIED") != 0)
        return dps_matches_any(routine_reasons, reason) ? NULL : dps_cause_of_reason(reason);
    for (const struct dps_cause *cause = causes; cause->key; cause++) {
        if (cause->functions && dps_matches_any(cause->functions, function))
            return cause;
    }
    return NULL;
}
