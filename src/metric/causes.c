#include "metric/causes.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/slice.h"

static const struct dps_cause causes[] = {
    { "receive_buffer", "at a full socket receive buffer", DPS_CAUSE_OVERFLOW,
      "SOCKET_RCVBUFF SOCKET_BACKLOG PROTO_MEM TCP_OFO_DROP TCP_OFO_QUEUE_PRUNE TCP_ZEROWINDOW",
      "The receiver reads too slowly, or not at all: 'ss -uampn' or 'ss -tmpn' shows which. For "
      "bursts, raise SO_RCVBUF and net.core.rmem_max." },
    { "listen_queue", "by a listening TCP socket", DPS_CAUSE_OVERFLOW, "TCP_LISTEN_OVERFLOW",
      "The server accepts too slowly: see 'ss -ltn', and raise its backlog and "
      "net.core.somaxconn." },
    { "backlog", "at a CPU's full backlog queue", DPS_CAUSE_OVERFLOW, "CPU_BACKLOG",
      "Spread the flows over more cores with RSS or RPS. For bursts, raise "
      "net.core.netdev_max_backlog." },
    { "ring", "at a full ring of a device", DPS_CAUSE_OVERFLOW, "FULL_RING",
      "Its reader did not keep up. Use more queues and cores, or for bursts a larger ring "
      "(ethtool -G, or the descriptors of a DPDK port)." },
    { "nic_buffer", "at the full buffer of a NIC's port", DPS_CAUSE_OVERFLOW, "",
      "The NIC could not hand packets to the host as fast as they came. Check the width and speed "
      "of its PCIe link (lspci -vv), its NUMA node, and flow control (ethtool -a)." },
    { "allowance", "at an allowance of the cloud instance", 0, "",
      "The counter names the limit. Smooth the bursts, or use a larger instance." },
    { "qdisc", "by a queueing discipline", DPS_CAUSE_OVERFLOW, "QDISC_* FQ_* CAKE_*",
      "More was sent than the link or its shaper takes, or netem is set to lose packets: "
      "'tc qdisc show' has the settings." },
    { "conntrack", "by connection tracking", DPS_CAUSE_OVERFLOW, "OVS_DROP_CONNTRACK",
      "If the table is full, raise net.netfilter.nf_conntrack_max or shorten its timeouts. If not, "
      "suspect clashes in NAT, or the limit of a zone in Open vSwitch." },
    { "send_buffer", "on their way out of a UDP socket", DPS_CAUSE_OVERFLOW | DPS_CAUSE_VAGUE, "",
      "Pace the sender, or raise SO_SNDBUF; 'tc -s qdisc' shows whether a queue was full." },
    { "memory", "for lack of buffers", DPS_CAUSE_OVERFLOW, "NOMEM PFMEMALLOC",
      "Free some memory; in a DPDK program, enlarge the mbuf pool or look for a leak." },
    { "upcall_queue", "on their way to ovs-vswitchd", DPS_CAUSE_OVERFLOW, "",
      "New flows come faster than its handlers take them: see 'ovs-appctl upcall/show'." },
    { "no_socket", "for a port without a socket", 0, "NO_SOCKET",
      "Check that the receiver was running, and its address and port, with 'ss -tulpn'." },
    { "no_route", "for lack of a route", 0, "IP_OUTNOROUTES IP_INNOROUTES",
      "Ask 'ip route get' for the destination, and check that forwarding is on." },
    { "reverse_path", "by the reverse-path filter", 0, "IP_RPFILTER",
      "The route back to the sender leaves by another interface: mend that, or see rp_filter." },
    { "neighbour", "for lack of a neighbour's address", 0, "NEIGH_*",
      "The next hop did not answer ARP or ND in time: see 'ip neigh'." },
    { "firewall", "by netfilter", 0, "NETFILTER_DROP",
      "If that is not meant, see the counters of 'nft list ruleset', and conntrack in the "
      "namespaces that were not recorded." },
    { "tc", "by a tc filter", 0, "TC_*",
      "If that is not meant, 'tc -s filter show' tells which filter or program it is." },
    { "xdp", "by an XDP program", 0, "XDP",
      "If that is not meant, 'bpftool net' names the program that returns XDP_DROP or "
      "XDP_ABORTED." },
    { "ovs_flow", "by Open vSwitch's flows", 0, "OVS_DROP_LAST_ACTION OVS_DROP_EXPLICIT",
      "If that is not meant, follow one with 'ovs-appctl ofproto/trace' or ovn-trace." },
    { "ovs_table_miss", "as they matched no flow of Open vSwitch", 0, "",
      "If that is not meant, the table lacks a flow for them, or the bridge has lost its "
      "controller." },
    { "ovs_reject", "with an answer to their sender", 0, "",
      "If that is not meant, change the ACL, or give the load balancer a backend." },
    { "ovs_meter", "by a meter of Open vSwitch", 0, "OVS_DROP_METER",
      "More was sent than the meter's rate allows: 'ovs-ofctl -O OpenFlow13 meter-stats' tells "
      "which meter it is." },
    { "ovs_error", "as Open vSwitch could not carry out their actions", 0,
      "OVS_DROP_ACTION_ERROR OVS_DROP_EXPLICIT_WITH_ERROR OVS_DROP_RECURSION_LIMIT "
      "OVS_DROP_DEFERRED_LIMIT",
      "See the logs of ovs-vswitchd and of the kernel, and look for a loop among the flows." },
    { "size", "as too big, or as fragments", 0, "PKT_TOO_BIG FRAG_* DUP_FRAG OVS_DROP_FRAG_*",
      "Compare the MTUs along the path, and allow for the headers of tunnels." },
    { "malformed", "as malformed or out of hops", 0,
      "*_CSUM IP_INHDR PKT_TOO_SMALL *HDR_TRUNC OVS_DROP_IP_TTL",
      "Capture some. Suspect checksum offload, a program that rewrites headers, or a loop." },
    { "link_errors", "as errors of a link", DPS_CAUSE_OVERFLOW | DPS_CAUSE_VAGUE, "",
      "See 'ethtool -S' for their kind, and check the cable, the optics and the MTU." },
    { "ring_or_protocol", "at a full ring, or as frames of an unknown protocol", DPS_CAUSE_VAGUE,
      "",
      "This driver may count both in rx_dropped. Under load it is the ring: use more queues and "
      "cores, or a larger ring (ethtool -G). With --interface, the counters of mlx5, ice and iavf "
      "tell the two apart." },
    { "interface", "at an interface", DPS_CAUSE_VAGUE, "DEV_READY",
      "Record with '-s +drop' and --interface for the reason. Frames of an unknown protocol or "
      "VLAN count here, and so do those for a link that is down." },
    { "ip_discards", "by IP", DPS_CAUSE_VAGUE, "",
      "Record as root with '-s +drop' for the reason; a full queue or a rule is likely." },
    { NULL, "by the kernel", 0, "*",
      "Search the kernel's source for the reason: most are in include/net/dropreason*.h, and a "
      "module's are in its own directory. 'perf record -g -e skb:kfree_skb' shows the place." },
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

const struct dps_cause *dps_cause_of_reason(const char *reason)
{
    const struct dps_cause *cause = causes;
    for (; cause->key; cause++) {
        for (struct dps_slice rest = dps_slice_of(cause->reasons); rest.len;) {
            struct dps_slice word = dps_slice_cut(&rest, ' ');
            char pattern[32];
            snprintf(pattern, sizeof pattern, "%.*s", (int)word.len, word.at);
            if (!fnmatch(pattern, reason, 0))
                return cause;
        }
    }
    return cause;
}

const struct dps_cause *dps_cause_of_drop(const char *reason, const char *function)
{
    return strcmp(reason, "NOT_SPECIFIED") != 0 ? dps_cause_of_reason(reason) : NULL;
}
