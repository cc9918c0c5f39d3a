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
};

/* snmp6 is absent without IPv6. */
static const char *const paths[DPS_N_PROTOCOL_FILES] = { "/proc/thread-self/net/snmp",
                                                         "/proc/thread-self/net/netstat",
                                                         "/proc/thread-self/net/snmp6" };

static void add(struct dps_values *values, struct dps_slice group, struct dps_slice name,
                const char *digits)
{
    uint64_t count;
    for (const struct part *part = parts; part < parts + DPS_COUNT(parts); part++) {
        if (dps_slice_first(name) == *part->name && dps_slice_is(name, part->name) &&
            dps_slice_is(group, part->group) && dps_scan_u64(&digits, &count))
            dps_values_add(values, part->metric, count);
    }
}

/* "Udp: NoPorts InErrors" and a line of their numbers; or "Udp6NoPorts 3". */
static void parse(struct dps_slice text, struct dps_values *values)
{
    while (text.len) {
        struct dps_slice names = dps_slice_cut(&text, '\n');
        if (!dps_slice_chr(names, ':')) {
            struct dps_slice group = dps_slice_cut(&names, '6');
            struct dps_slice name = dps_slice_trim(dps_slice_cut(&names, '\t'));
            add(values, group, name, names.at);
            continue;
        }
        struct dps_slice group = dps_slice_cut(&names, ':'), numbers = dps_slice_cut(&text, '\n');
        while (names.len)
            add(values, group, dps_slice_cut(&names, ' '), dps_slice_cut(&numbers, ' ').at);
    }
}

void dps_protocols_close(struct dps_protocols *protocols)
{
    for (size_t i = 0; protocols->files->path && i < DPS_N_PROTOCOL_FILES; i++)
        dps_close(&protocols->files[i].fd);
    protocols->row = NULL;
}

static int start_series(struct dps_protocols *protocols, const struct dps_netns *netns,
                        struct dps_block *block, struct dps_error *err)
{
    struct dps_proc_file *files = protocols->files;
    for (size_t i = 0; i < DPS_N_PROTOCOL_FILES; i++)
        files[i] = DPS_PROC_FILE(paths[i]);
    dps_netns_open_file(netns, &files[2], &(struct dps_error){ 0 });
    int rc =
        dps_netns_open_file(netns, &files[0], err) ?: dps_netns_open_file(netns, &files[1], err);
    if (!rc && !(protocols->row = dps_block_add(block, &netns->label)))
        rc = dps_no_memory(err);
    if (rc)
        dps_protocols_close(protocols);
    return rc;
}

int dps_protocols_read(struct dps_protocols *protocols, const struct dps_netns *netns,
                       struct dps_block *block, struct dps_buf *text, struct dps_error *err)
{
    if (netns->has_changed) {
        dps_block_retire(block, protocols->row);
        dps_protocols_close(protocols);
    }
    int rc = protocols->row ? 0 : start_series(protocols, netns, block, err);
    if (rc)
        return rc;
    struct dps_values *values = dps_block_values(block, protocols->row);
    for (size_t i = 0; !rc && i < DPS_N_PROTOCOL_FILES && protocols->files[i].fd >= 0; i++) {
        if (!(rc = dps_proc_read(&protocols->files[i], text, err)))
            parse(dps_slice_of(text->data), values);
    }
    /* Half of a sum would look like a reset. */
    if (rc)
        values->present = 0;
    return rc;
}
