#include "source/socket/tables.h"

/* No metric here has the role of a loss: the drop source counts the same packets. */

static const struct dps_metric udp_metrics[] = {
    [DPS_SOCKET_DROPS] = { "socket.udp_drops", DPS_COUNTER, "packets",
                           "Datagrams dropped for lack of room, by its filter or for a checksum" },
    [DPS_SOCKET_QUEUE] = { "socket.udp_queue_bytes", DPS_GAUGE, "bytes",
                           "Memory of the datagrams that wait to be read" },
    [DPS_SOCKET_LIMIT] = { "socket.udp_buffer_bytes", DPS_GAUGE, "bytes",
                           "The limit of that: twice what SO_RCVBUF asked for" },
    [DPS_SOCKET_SETTING] = { "socket.udp_rmem_max_bytes", DPS_GAUGE, "bytes",
                             "net.core.rmem_max, the most that SO_RCVBUF may ask for" },
    [DPS_SOCKET_WAITING] = { "socket.udp_waiting_ns", DPS_COUNTER, "ns",
                             "Time between readings at whose end datagrams waited" },
    [DPS_SOCKET_STALLED] = { "socket.udp_stalled_ns", DPS_COUNTER, "ns",
                             "The part of that in which its process did not run at all" },
    [DPS_SOCKET_DRAINS] = { "socket.udp_drains", DPS_COUNTER, "readings",
                            "Readings at which the queue had become shorter" },
    [DPS_SOCKET_RUNNABLE] = { "socket.udp_runnable", DPS_COUNTER, "readings",
                              "Readings in trouble at which its process ran or waited for a CPU" },
};

static const struct dps_metric listener_metrics[] = {
    [DPS_SOCKET_DROPS] = { "socket.listen_drops", DPS_COUNTER, "packets",
                           "SYNs and ACKs of handshakes that it dropped" },
    [DPS_SOCKET_QUEUE] = { "socket.listen_queue", DPS_GAUGE, "connections",
                           "Connections that wait to be accepted" },
    [DPS_SOCKET_LIMIT] = { "socket.listen_backlog", DPS_GAUGE, "connections",
                           "Its backlog; the queue is full with one more than that" },
    [DPS_SOCKET_SETTING] = { "socket.listen_somaxconn", DPS_GAUGE, "connections",
                             "net.core.somaxconn, which caps a backlog" },
    [DPS_SOCKET_WAITING] = { "socket.listen_waiting_ns", DPS_COUNTER, "ns",
                             "Time between readings at whose end connections waited" },
    [DPS_SOCKET_STALLED] = { "socket.listen_stalled_ns", DPS_COUNTER, "ns",
                             "The part of that in which its process did not run at all" },
    [DPS_SOCKET_DRAINS] = { "socket.listen_drains", DPS_COUNTER, "readings",
                            "Readings at which the queue had become shorter" },
    [DPS_SOCKET_RUNNABLE] = { "socket.listen_runnable", DPS_COUNTER, "readings",
                              "Readings in trouble at which its process ran or waited for a CPU" },
};

static const struct dps_metric connection_metrics[] = {
    [DPS_SOCKET_DROPS] = { "socket.tcp_drops", DPS_COUNTER, "packets",
                           "Segments that it dropped, for lack of room or as duplicates" },
    [DPS_SOCKET_QUEUE] = { "socket.tcp_queue_bytes", DPS_GAUGE, "bytes",
                           "Memory of the segments that wait to be read" },
    [DPS_SOCKET_LIMIT] = { "socket.tcp_buffer_bytes", DPS_GAUGE, "bytes", "The limit of that" },
    [DPS_CONNECTION_READ] = { "socket.tcp_read_bytes", DPS_COUNTER, "bytes",
                              "Data that its process has read" },
    [DPS_CONNECTION_UNREAD] = { "socket.tcp_unread_bytes", DPS_GAUGE, "bytes",
                                "Data that waits to be read" },
    [DPS_CONNECTION_UNSENT] = { "socket.tcp_unsent_bytes", DPS_GAUGE, "bytes",
                                "Data that waits to be sent" },
    [DPS_CONNECTION_OWN_CLOSED] = { "socket.tcp_own_zero_window_ns", DPS_COUNTER, "ns",
                                    "Time for which it held its receive window at zero" },
    [DPS_CONNECTION_OWN_AGE] = { "socket.tcp_own_zero_window_age_ns", DPS_GAUGE, "ns",
                                 "How long no data has passed that zero window" },
    [DPS_CONNECTION_PEER_CLOSED] = { "socket.tcp_peer_zero_window_ns", DPS_COUNTER, "ns",
                                     "Time for which its peer's zero window held data back" },
    [DPS_CONNECTION_PEER_AGE] = { "socket.tcp_peer_zero_window_age_ns", DPS_GAUGE, "ns",
                                  "How long no data has passed that zero window" },
};

#define TCP_SUMS(prefix)                                                                    \
    {                                                                                       \
        [DPS_TCP_RETRANSMITS] = { prefix "retransmits", DPS_COUNTER, "packets",             \
                                  "Segments sent again" },                                  \
        [DPS_TCP_NEEDLESS] = { prefix "needless_retransmits", DPS_COUNTER, "packets",       \
                               "Those that the peer said it had already (D-SACK)" },        \
        [DPS_TCP_SENT] = { prefix "sent_segments", DPS_COUNTER, "packets",                  \
                           "Segments sent, those sent again included" },                    \
        [DPS_TCP_ZERO_WINDOW] = { prefix "zero_window_ns", DPS_COUNTER, "ns",               \
                                  "Time for which either end held a zero window, summed" }, \
        [DPS_TCP_CONNECTIONS] = { prefix "connections", DPS_GAUGE, "connections",           \
                                  "Connections that are open" },                            \
        [DPS_TCP_UNACCEPTED] = { prefix "unaccepted", DPS_GAUGE, "connections",             \
                                 "Those that wait in an accept queue" },                    \
        [DPS_TCP_RTT] = { prefix "rtt_ns", DPS_GAUGE, "ns",                                 \
                          "The mean of their smoothed round-trip times" },                  \
    }

static const struct dps_metric listener_sums[] = TCP_SUMS("socket.listener_");
static const struct dps_metric peer_sums[] = TCP_SUMS("socket.peer_");
static const struct dps_metric process_sums[] = TCP_SUMS("socket.process_");

static const struct dps_metric namespace_metrics[] = {
    [DPS_SOCKETS_UDP] = { "socket.udp_sockets", DPS_GAUGE, "sockets", "UDP sockets with a port" },
    [DPS_SOCKETS_TCP] = { "socket.tcp_sockets", DPS_GAUGE, "sockets",
                          "TCP listeners and connections" },
    [DPS_SOCKETS_LEFT_OUT] = { "socket.left_out", DPS_GAUGE, "sockets",
                               "Those that were not read, as they were too many" },
};

static const struct dps_column queue_columns[] = {
    { "DROPS", DPS_BIT(DPS_SOCKET_DROPS), .flags = DPS_COLUMN_ALERT },
    { "QUEUE", DPS_BIT(DPS_SOCKET_QUEUE) },
    { "LIMIT", DPS_BIT(DPS_SOCKET_LIMIT) },
};

static const struct dps_column connection_columns[] = {
    { "ZERO WINDOW", DPS_BIT(DPS_CONNECTION_OWN_CLOSED) | DPS_BIT(DPS_CONNECTION_PEER_CLOSED) },
    { "DROPS", DPS_BIT(DPS_SOCKET_DROPS) },
    { "UNREAD", DPS_BIT(DPS_CONNECTION_UNREAD) },
    { "UNSENT", DPS_BIT(DPS_CONNECTION_UNSENT) },
};

static const struct dps_column sum_columns[] = {
    { "SENT", DPS_BIT(DPS_TCP_SENT) },
    { "RETRANS", DPS_BIT(DPS_TCP_RETRANSMITS), .title = "retransmits" },
    { "RTT", DPS_BIT(DPS_TCP_RTT) },
    { "OPEN", DPS_BIT(DPS_TCP_CONNECTIONS), .title = "connections" },
    { "ZERO WINDOW", DPS_BIT(DPS_TCP_ZERO_WINDOW) },
};

static const struct dps_column namespace_columns[] = {
    { "TCP", DPS_BIT(DPS_SOCKETS_TCP) },
    { "UDP", DPS_BIT(DPS_SOCKETS_UDP) },
    { "LEFT OUT", DPS_BIT(DPS_SOCKETS_LEFT_OUT) },
};

#define OWNER_LABELS "process", "pid", "cgroup", "unit", "container", "pod"

/* The labels from the cgroup on, in a table that has 'n' before those of the process. */
#define WORKLOAD_LABELS(n) (UINT64_C(0xf) << ((n) + 2))

static const char *const socket_labels[] = { "netns",     "address", "port",      "peer",
                                             "peer_port", "inode",   OWNER_LABELS };
static const char *const listener_labels[] = { "netns", "port", OWNER_LABELS };
static const char *const peer_labels[] = { "netns", "port", "peer", "peer_port", OWNER_LABELS };
static const char *const process_labels[] = { "netns", OWNER_LABELS };
static const char *const namespace_labels[] = { "netns" };

#define OF_SOCKETS \
    DPS_LABELS(socket_labels), .minor_labels = DPS_BIT(5) | WORKLOAD_LABELS(6), .is_private = true

const struct dps_table dps_socket_tables[] = {
    [DPS_SOCKET_UDP] = { "socket", "socket.udp", DPS_TABLE_MAIN | DPS_TABLE_ADDRESSES, OF_SOCKETS,
                         DPS_METRICS(udp_metrics), DPS_COLUMNS(queue_columns),
                         .title = "UDP sockets" },
    [DPS_SOCKET_LISTENER] = { "socket", "socket.listeners", DPS_TABLE_ADDRESSES, OF_SOCKETS,
                              DPS_METRICS(listener_metrics), DPS_COLUMNS(queue_columns),
                              .title = "TCP listeners" },
    [DPS_SOCKET_CONNECTION] = { "socket", "socket.connections", DPS_TABLE_ADDRESSES, OF_SOCKETS,
                                DPS_METRICS(connection_metrics), DPS_COLUMNS(connection_columns),
                                .title = "TCP connections in trouble" },
    [DPS_SOCKETS_BY_LISTENER] = { "socket", "socket.tcp_by_listener", DPS_LABELS(listener_labels),
                                  .minor_labels = WORKLOAD_LABELS(2), DPS_METRICS(listener_sums),
                                  DPS_COLUMNS(sum_columns), .title = "TCP by listener",
                                  .is_private = true },
    [DPS_SOCKETS_BY_PEER] = { "socket", "socket.tcp_by_peer", DPS_TABLE_ADDRESSES,
                              DPS_LABELS(peer_labels), .minor_labels = WORKLOAD_LABELS(4),
                              DPS_METRICS(peer_sums), DPS_COLUMNS(sum_columns),
                              .title = "TCP by peer", .is_private = true },
    [DPS_SOCKETS_BY_PROCESS] = { "socket", "socket.tcp_by_process", DPS_LABELS(process_labels),
                                 .minor_labels = WORKLOAD_LABELS(1), DPS_METRICS(process_sums),
                                 DPS_COLUMNS(sum_columns), .title = "TCP by process",
                                 .is_private = true },
    [DPS_SOCKET_NAMESPACES] = { "socket", "socket.namespaces", DPS_LABELS(namespace_labels),
                                DPS_METRICS(namespace_metrics), DPS_COLUMNS(namespace_columns),
                                .title = "Sockets in use" },
};
