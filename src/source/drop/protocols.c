#include "source/drop/protocols.h"

#include "base/file.h"
#include "base/slice.h"

enum {
    IP_MALFORMED,
    IP_MISADDRESSED,
    IP_NO_ROUTE,
    IP_DISCARDS,
    IP_FRAGMENTS,
    TCP_SENT,
    TCP_RETRANSMITS,
    TCP_TIMEOUTS,
    TCP_ERRORS,
    TCP_OVERFLOWS,
    TCP_LISTEN_DROPS,
    TCP_BUFFER,
    UDP_NO_PORT,
    UDP_ERRORS,
    UDP_RECEIVE_BUFFER,
    UDP_SEND_BUFFER,
    IP_SEND_NO_ROUTE,
    IP6_SEND_NO_ROUTE,
    TCP_SYN_QUEUE,
    UDP_MEMORY,
    IP_REASSEMBLY,

    /* These two are no metrics. */
    TCP_STALLS,
    ACTIVITY, /* No counter of netstat moves without it. */
};

enum {
    SNMP,
    SNMP6,
    NETSTAT
};

#define PACKETS(name, ...)                                \
    {                                                     \
        "drop." name, DPS_COUNTER, "packets", __VA_ARGS__ \
    }

const struct dps_metric dps_protocol_metrics[] = {
    [IP_MALFORMED] = PACKETS("ip_header_errors", "Cut short, with a bad header, or out of hops",
                             DPS_LOSS("malformed")),
    [IP_MISADDRESSED] = PACKETS("ip_address_errors", "For another host, and not forwarded"),
    [IP_NO_ROUTE] =
        PACKETS("ip_no_routes", "Received or sent without a route", DPS_LOSS("no_route")),
    [IP_DISCARDS] = PACKETS("ip_discards", "Sound, but dropped for lack of room or by a rule",
                            DPS_LOSS("ip_discards")),
    [IP_FRAGMENTS] = PACKETS("ip_fragment_errors", "That could not be fragmented or reassembled",
                             DPS_LOSS("size")),
    [TCP_SENT] = PACKETS("tcp_sent_segments", "Segments sent, to set the retransmits against"),
    [TCP_RETRANSMITS] = PACKETS("tcp_retransmits", "Segments sent again"),
    [TCP_TIMEOUTS] = { "drop.tcp_timeouts", DPS_COUNTER, "timeouts",
                       "Expiries of the retransmission timer" },
    [TCP_ERRORS] =
        PACKETS("tcp_errors", "Segments received that were malformed", DPS_LOSS("malformed")),
    [TCP_OVERFLOWS] =
        PACKETS("tcp_listen_overflows", "Handshakes that found the accept queue full"),
    [TCP_LISTEN_DROPS] =
        PACKETS("tcp_listen_drops", "All that listeners dropped, overflows included",
                DPS_LOSS("listen_queue")),
    [TCP_BUFFER] = PACKETS("tcp_receive_buffer_errors", "Segments that a socket had no room for",
                           DPS_LOSS("receive_buffer")),
    [UDP_NO_PORT] =
        PACKETS("udp_no_ports", "Datagrams for a port without a socket", DPS_LOSS("no_socket")),
    [UDP_ERRORS] = PACKETS("udp_errors", "Others not delivered, those without room included"),
    [UDP_RECEIVE_BUFFER] =
        PACKETS("udp_receive_buffer_errors", "Datagrams that a socket had no room for",
                DPS_LOSS("receive_buffer")),
    [UDP_SEND_BUFFER] = PACKETS("udp_send_buffer_errors", "Datagrams without room on their way out",
                                DPS_LOSS("send_buffer")),
    [IP_SEND_NO_ROUTE] =
        PACKETS("ip_send_no_routes", "Of those without a route, IPv4 that was sent here"),
    [IP6_SEND_NO_ROUTE] =
        PACKETS("ip6_send_no_routes", "Of those without a route, IPv6 that was sent here"),
    [TCP_SYN_QUEUE] =
        PACKETS("tcp_syn_queue_drops", "SYNs that found the SYN queue full, with SYN cookies off"),
    [UDP_MEMORY] = PACKETS("udp_memory_errors", "Datagrams dropped at net.ipv4.udp_mem",
                           DPS_LOSS("receive_buffer")),
    [IP_REASSEMBLY] =
        PACKETS("ip_reassembly_errors", "Of the fragment errors, those of reassembly"),
};

const struct dps_column dps_protocol_columns[] = {
    { "RCVBUF", DPS_BIT(UDP_RECEIVE_BUFFER) | DPS_BIT(TCP_BUFFER), .flags = DPS_COLUMN_ALERT,
      .title = "full receive buffers" },
    { "LISTEN", DPS_BIT(TCP_LISTEN_DROPS), .flags = DPS_COLUMN_ALERT, .title = "listen drops" },
    { "RETRANS", DPS_BIT(TCP_RETRANSMITS), .title = "retransmits" },
    { "NO PORT", DPS_BIT(UDP_NO_PORT) },
    { "IP ERRORS",
      DPS_BIT(IP_MALFORMED) | DPS_BIT(IP_NO_ROUTE) | DPS_BIT(IP_DISCARDS) | DPS_BIT(IP_FRAGMENTS),
      .title = "IP errors" },
};

/* The kernel's names of what adds up to each.  IPv6 has the same, with a 6 after the group. */
static const struct part {
    const char *group, *name;
    int metric;
} parts[] = {
    { "Ip", "InHdrErrors", IP_MALFORMED },
    { "Ip", "InTruncatedPkts", IP_MALFORMED },
    { "IpExt", "InTruncatedPkts", IP_MALFORMED },
    { "Ip", "InAddrErrors", IP_MISADDRESSED },
    { "Ip", "OutNoRoutes", IP_NO_ROUTE },
    { "Ip", "InNoRoutes", IP_NO_ROUTE },
    { "IpExt", "InNoRoutes", IP_NO_ROUTE },
    { "Ip", "InDiscards", IP_DISCARDS },
    { "Ip", "OutDiscards", IP_DISCARDS },
    { "Ip", "ReasmFails", IP_FRAGMENTS },
    { "Ip", "ReasmFails", IP_REASSEMBLY },
    { "Ip", "FragFails", IP_FRAGMENTS },
    { "Tcp", "OutSegs", TCP_SENT },
    { "Tcp", "RetransSegs", TCP_RETRANSMITS },
    { "Tcp", "InErrs", TCP_ERRORS },
    { "TcpExt", "TCPTimeouts", TCP_TIMEOUTS },
    { "TcpExt", "ListenOverflows", TCP_OVERFLOWS },
    { "TcpExt", "ListenDrops", TCP_LISTEN_DROPS },
    { "TcpExt", "TCPRcvQDrop", TCP_BUFFER },
    { "TcpExt", "TCPBacklogDrop", TCP_BUFFER },
    { "TcpExt", "TCPOFODrop", TCP_BUFFER },
    { "Udp", "NoPorts", UDP_NO_PORT },
    { "Udp", "InErrors", UDP_ERRORS },
    { "Udp", "RcvbufErrors", UDP_RECEIVE_BUFFER },
    { "Udp", "SndbufErrors", UDP_SEND_BUFFER },
    { "Udp", "MemErrors", UDP_MEMORY },
    { "Ip", "OutNoRoutes", IP_SEND_NO_ROUTE },
    { "TcpExt", "TCPReqQFullDrop", TCP_SYN_QUEUE },
    { "TcpExt", "TCPToZeroWindowAdv", TCP_STALLS },
    { "TcpExt", "TCPWinProbe", TCP_STALLS },
    { "Ip", "InReceives", ACTIVITY },
    { "Tcp", "InSegs", ACTIVITY },
    { "Tcp", "OutSegs", ACTIVITY },
    { "Tcp", "RetransSegs", ACTIVITY },
};

struct protocol_reading {
    struct dps_protocols *protocols;
    const struct dps_netns *netns;
    struct dps_buf *text;
    struct dps_protocol_sums sums;
};

static void add(struct dps_protocol_sums *sums, struct dps_slice group, struct dps_slice name,
                const char *digits, bool is_ipv6)
{
    uint64_t count;
    for (const struct part *part = parts; part < parts + DPS_COUNT(parts); part++) {
        const char *at = digits;
        if (dps_slice_first(name) != *part->name || !dps_slice_is(name, part->name) ||
            !dps_slice_is(group, part->group) || !dps_scan_u64(&at, &count))
            continue;
        int metric = is_ipv6 && part->metric == IP_SEND_NO_ROUTE ? IP6_SEND_NO_ROUTE : part->metric;
        sums->present |= DPS_BIT(metric);
        sums->of[metric] += is_ipv6 && metric == ACTIVITY ? 0 : count;
    }
}

/* Most of the files is about ICMP, UDP-Lite and MPTCP. */
static bool is_wanted(struct dps_slice group)
{
    return dps_slice_index(group, "Ip Udp Tcp IpExt TcpExt") >= 0;
}

/* "Udp: NoPorts InErrors" and a line of their numbers; or "Udp6NoPorts 3". */
static void parse(struct dps_slice text, struct dps_protocol_sums *sums)
{
    while (text.len) {
        struct dps_slice names = dps_slice_cut(&text, '\n');
        if (!dps_slice_chr(names, ':')) {
            struct dps_slice group = dps_slice_cut(&names, '6');
            struct dps_slice name = dps_slice_trim(dps_slice_cut(&names, '\t'));
            if (is_wanted(group))
                add(sums, group, name, names.at, true);
            continue;
        }
        struct dps_slice group = dps_slice_cut(&names, ':'), numbers = dps_slice_cut(&text, '\n');
        if (!is_wanted(group))
            continue;
        while (names.len)
            add(sums, group, dps_slice_cut(&names, ' '), dps_slice_cut(&numbers, ' ').at, false);
    }
}

static int read_file(struct protocol_reading *reading, size_t index, struct dps_protocol_sums *sums,
                     struct dps_error *err)
{
    struct dps_proc_file *file = &reading->protocols->files[index];
    int rc = dps_proc_read(file, reading->text, err);
    if (!rc)
        parse(dps_buf_slice(reading->text), sums);
    /* Where descriptors are scarce only netstat stays open, whose first reading costs double. */
    if (reading->netns->door && reading->netns->door->is_narrow && index != NETSTAT)
        dps_close(&file->fd);
    /* snmp6 is absent without IPv6. */
    return rc == -ENOENT && index == SNMP6 ? 0 : rc;
}

/* netstat takes the kernel longer than the other two together, so an idle namespace is spared it.
 */
static int read_extended(struct protocol_reading *reading, struct dps_error *err)
{
    struct dps_protocols *protocols = reading->protocols;
    uint64_t activity = reading->sums.of[ACTIVITY];
    /* A packet moves the two files one after the other, so the reading after a change looks again.
     */
    bool has_moved = activity != protocols->activity;
    if (has_moved || protocols->has_moved || reading->netns->is_troubled) {
        struct dps_protocol_sums sums = { 0 };
        int rc = read_file(reading, NETSTAT, &sums, err);
        if (rc)
            return rc;
        protocols->extended = sums;
    } else if (!activity) {
        for (const struct part *part = parts; part < parts + DPS_COUNT(parts); part++)
            protocols->extended.present |= strstr(part->group, "Ext") ? DPS_BIT(part->metric) : 0;
    }
    protocols->activity = activity;
    protocols->has_moved = has_moved && protocols->row;
    protocols->has_been_active |= protocols->has_moved;
    reading->sums.present |= protocols->extended.present;
    DPS_EACH_BIT (metric, protocols->extended.present)
        reading->sums.of[metric] += protocols->extended.of[metric];
    return 0;
}

static int read_files(void *context, struct dps_error *err)
{
    struct protocol_reading *reading = context;
    struct dps_proc_file *files = reading->protocols->files;
    if (!files->path) {
        files[SNMP] = DPS_PROC_FILE("/proc/thread-self/net/snmp");
        files[SNMP6] = DPS_PROC_FILE("/proc/thread-self/net/snmp6");
        files[NETSTAT] = DPS_PROC_FILE("/proc/thread-self/net/netstat");
    }
    return read_file(reading, SNMP, &reading->sums, err)
               ?: read_file(reading, SNMP6, &reading->sums, err) ?: read_extended(reading, err);
}

void dps_protocols_close(struct dps_protocols *protocols)
{
    for (size_t i = 0; protocols->files->path && i < DPS_N_PROTOCOL_FILES; i++)
        dps_close(&protocols->files[i].fd);
    *protocols = (struct dps_protocols){ 0 };
}

static int take_reading(struct dps_protocols *protocols, const struct dps_netns *netns,
                        struct dps_block *block, struct dps_buf *text, struct dps_error *err)
{
    struct protocol_reading reading = { protocols, netns, text };
    bool is_open = protocols->files->path != NULL;
    for (size_t i = 0; i < DPS_N_PROTOCOL_FILES; i++)
        is_open &= protocols->files[i].fd >= 0;
    int rc =
        is_open ? read_files(&reading, err) : dps_netns_enter(netns, read_files, &reading, err);
    if (rc)
        return rc;
    bool has_baseline = protocols->row || netns->born_ns;
    if (!protocols->row) {
        if (!(protocols->row = dps_block_add(block, &netns->label)))
            return dps_no_memory(err);
        protocols->row->born_ns = netns->born_ns;
    }

    uint64_t alarms = 0;
    DPS_EACH_BIT (metric, reading.sums.present & ~DPS_BIT(ACTIVITY)) {
        if (metric != TCP_STALLS)
            dps_values_set(dps_block_values(block, protocols->row), metric,
                           reading.sums.of[metric]);
        alarms += metric == TCP_SENT ? 0 : reading.sums.of[metric];
    }
    if (has_baseline && alarms != protocols->alarms)
        dps_netns_post_trouble(netns);
    protocols->alarms = alarms;
    return 0;
}

int dps_protocols_read(struct dps_protocols *protocols, const struct dps_netns *netns,
                       struct dps_block *block, struct dps_buf *text, struct dps_error *err)
{
    int rc = 0;
    if (netns->has_changed) {
        if (netns->door && protocols->row)
            rc = take_reading(protocols, netns, block, text, err);
        dps_block_retire(block, protocols->row);
        dps_protocols_close(protocols);
    }
    if (!netns->is_due || (dps_netns_is_gone(netns) && !netns->is_named))
        return rc;
    return take_reading(protocols, netns, block, text, err);
}
