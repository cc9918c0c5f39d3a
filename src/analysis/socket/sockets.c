#include "analysis/socket/sockets.h"

#include "analysis/socket/endpoints.h"
#include "analysis/socket/socket_drops.h"
#include "analysis/socket/zero_windows.h"

enum {
    UDP,
    LISTENERS,
    CONNECTIONS,
    WAITING_PEERS,
    COUNTERS,
    READERS,
    WRITERS,
};

static const struct dps_watch watches[] = {
    [UDP] =
        DPS_LEDGER_WATCH("socket.udp_drops", "socket.udp_queue_bytes", "socket.udp_buffer_bytes",
                         "socket.udp_rmem_max_bytes", "socket.udp_waiting_ns",
                         "socket.udp_stalled_ns", "socket.udp_drains", "socket.udp_runnable"),
    [LISTENERS] = DPS_LEDGER_WATCH("socket.listen_drops", "socket.listen_queue",
                                   "socket.listen_backlog", "socket.listen_somaxconn",
                                   "socket.listen_waiting_ns", "socket.listen_stalled_ns",
                                   "socket.listen_drains", "socket.listen_runnable"),
    [CONNECTIONS] = DPS_LEDGER_WATCH("socket.tcp_drops", "socket.tcp_queue_bytes",
                                     "socket.tcp_buffer_bytes", "socket.tcp_read_bytes"),
    [WAITING_PEERS] = DPS_LEDGER_WATCH("socket.peer_unaccepted"),
    [COUNTERS] = DPS_LEDGER_WATCH("drop.tcp_listen_overflows", "drop.tcp_syn_queue_drops",
                                  "drop.udp_memory_errors", "drop.tcp_listen_drops",
                                  "drop.ip_send_no_routes", "drop.ip6_send_no_routes"),
    [READERS] = DPS_LEDGER_WATCH("socket.tcp_own_zero_window_ns",
                                 "socket.tcp_own_zero_window_age_ns", "socket.tcp_unread_bytes",
                                 "socket.tcp_queue_bytes", "socket.tcp_buffer_bytes"),
    [WRITERS] = DPS_LEDGER_WATCH("socket.tcp_peer_zero_window_ns",
                                 "socket.tcp_peer_zero_window_age_ns", "socket.tcp_unsent_bytes"),
};

static const dps_ledger_list *entries_of(const struct dps_analyzer *analyzer, size_t watch)
{
    return dps_ledger_entries(analyzer, &dps_sockets_analysis, &watches[watch]);
}

/* Keeps the closest match, and of equals the latest. */
static void seek_holder(const dps_ledger_list *entries, const char *netns, const char *address,
                        const char *port, const struct dps_ledger_entry **best, int *best_rank)
{
    DPS_EACH (entry, entries) {
        if (!dps_ledger_is(*entry, "port", port) || !dps_ledger_is(*entry, "netns", netns))
            continue;
        struct dps_socket_view socket = dps_socket_view_of(*entry);
        int rank = *socket.pid ? dps_socket_binds(&socket, address, port) : 0;
        if (rank && rank >= *best_rank) {
            *best = *entry;
            *best_rank = rank;
        }
    }
}

bool dps_socket_find_holder(const struct dps_analyzer *analyzer, const char *netns,
                            const char *protocol, const char *address, const char *port,
                            struct dps_socket_holder *holder)
{
    const struct dps_ledger_entry *entry = NULL;
    int rank = 0;
    if (netns && !strcmp(protocol, "udp"))
        seek_holder(entries_of(analyzer, UDP), netns, address, port, &entry, &rank);
    if (netns && !strcmp(protocol, "tcp")) {
        seek_holder(entries_of(analyzer, LISTENERS), netns, address, port, &entry, &rank);
        if (!entry)
            seek_holder(entries_of(analyzer, CONNECTIONS), netns, address, port, &entry, &rank);
    }
    if (entry)
        *holder = (struct dps_socket_holder){
            dps_ledger_label(entry, "process"),   dps_ledger_label(entry, "pid"),
            dps_ledger_label(entry, "cgroup"),    dps_ledger_label(entry, "unit"),
            dps_ledger_label(entry, "container"), dps_ledger_label(entry, "pod"),
        };
    return entry != NULL;
}

static struct dps_socket_ledgers ledgers_of(const struct dps_analyzer *analyzer)
{
    return (struct dps_socket_ledgers){
        entries_of(analyzer, UDP),         entries_of(analyzer, LISTENERS),
        entries_of(analyzer, CONNECTIONS), entries_of(analyzer, WAITING_PEERS),
        entries_of(analyzer, COUNTERS),
    };
}

double dps_socket_count_unanswerable(const struct dps_analyzer *analyzer, const char *netns)
{
    struct dps_socket_ledgers ledgers = ledgers_of(analyzer);
    return dps_listeners_count_unanswerable(&ledgers, netns);
}

static void explain(struct dps_loss_case *loss, void *state)
{
    struct dps_socket_ledgers ledgers = ledgers_of(loss->analyzer);
    dps_socket_explain_drops(loss, &ledgers);
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    dps_socket_find_zero_windows(analyzer, entries_of(analyzer, READERS),
                                 entries_of(analyzer, WRITERS));
}

const struct dps_analysis_class dps_sockets_analysis =
    DPS_LEDGER_CLASS(watches, .judge = judge, .explain = explain);
