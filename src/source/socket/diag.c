#include "source/socket/diag.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <stddef.h>

/* The kernel's numbers.  <netinet/tcp.h> has them, but clashes with <linux/tcp.h>. */
enum {
    STATE_ESTABLISHED = 1,
    STATE_SYN_SENT = 2,
    STATE_FIN_WAIT1 = 4,
    STATE_FIN_WAIT2 = 5,
    STATE_CLOSE_WAIT = 8,
    STATE_LAST_ACK = 9,
    STATE_LISTEN = 10,
    STATE_CLOSING = 11,
};

/* Handshakes under way and sockets in TIME_WAIT have no counters, and can be very many. */
#define CONNECTION_STATES                                                              \
    (DPS_BIT(STATE_ESTABLISHED) | DPS_BIT(STATE_SYN_SENT) | DPS_BIT(STATE_FIN_WAIT1) | \
     DPS_BIT(STATE_FIN_WAIT2) | DPS_BIT(STATE_CLOSE_WAIT) | DPS_BIT(STATE_LAST_ACK) |  \
     DPS_BIT(STATE_CLOSING))

/* Linux 6.2 added tcpi_rcv_wnd after tcpi_snd_wnd, and our headers may be older. */
#define RCV_WND_OFFSET (offsetof(struct tcp_info, tcpi_snd_wnd) + sizeof(uint32_t))

struct diag_question {
    struct dps_netlink *netlink;
    uint8_t protocol;
    dps_socket_fn *take;
    void *context;
};

/* Copies as much of an attribute as both sides know of, and returns its length. */
static size_t copy_attr(const struct nlmsghdr *message, uint16_t type, void *out, size_t size)
{
    const struct nlattr *attr = dps_netlink_attr(message, sizeof(struct inet_diag_msg), type);
    return dps_netlink_copy_bytes(out, size, attr) ? mnl_attr_get_payload_len(attr) : 0;
}

/* Where the kernel does not tell our window, this applies the rule by which it closes that. */
static bool is_buffer_spent(const struct dps_socket_reading *reading, const struct tcp_info *info)
{
    uint64_t reserve = DPS_MAX(reading->limit / 8, 2 * info->tcpi_rcv_mss);
    return reading->queue + DPS_MIN(reserve, reading->limit / 2) >= reading->limit;
}

static void parse_connection(const struct nlmsghdr *message, struct dps_socket_reading *reading)
{
    const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
    union {
        struct tcp_info info;
        uint32_t words[RCV_WND_OFFSET / sizeof(uint32_t) + 1];
    } copy;
    size_t len = copy_attr(message, INET_DIAG_INFO, &copy, sizeof copy);
    const struct tcp_info *info = &copy.info;

    reading->is_unaccepted = !socket->idiag_inode && (socket->idiag_state == STATE_ESTABLISHED ||
                                                      socket->idiag_state == STATE_CLOSE_WAIT);
    reading->sent_segments = info->tcpi_segs_out;
    reading->retransmits = info->tcpi_total_retrans;
    reading->needless_retransmits = info->tcpi_dsack_dups;
    reading->rtt_us = info->tcpi_rtt;
    reading->unread_bytes = socket->idiag_rqueue;
    reading->unsent_bytes = info->tcpi_notsent_bytes;
    reading->read_bytes =
        info->tcpi_bytes_received - DPS_MIN(info->tcpi_bytes_received, socket->idiag_rqueue);

    if (len >= RCV_WND_OFFSET && socket->idiag_state != STATE_SYN_SENT && !info->tcpi_snd_wnd &&
        info->tcpi_notsent_bytes)
        reading->peer_closed_ms = info->tcpi_last_data_sent;
    bool is_closed = len > RCV_WND_OFFSET ? !copy.words[RCV_WND_OFFSET / sizeof(uint32_t)]
                                          : is_buffer_spent(reading, info);
    bool expects_data = socket->idiag_state == STATE_ESTABLISHED ||
                        socket->idiag_state == STATE_FIN_WAIT1 ||
                        socket->idiag_state == STATE_FIN_WAIT2;
    if (is_closed && expects_data && socket->idiag_rqueue)
        reading->own_closed_ms = info->tcpi_last_data_recv;
}

static void take_message(void *context, const struct nlmsghdr *message)
{
    struct diag_question *question = context;
    const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
    uint32_t memory[SK_MEMINFO_VARS] = { 0 };

    /* What is left of a closed connection has no memory to tell of. */
    if (mnl_nlmsg_get_payload_len(message) < sizeof *socket ||
        !copy_attr(message, INET_DIAG_SKMEMINFO, memory, sizeof memory))
        return;
    const struct inet_diag_sockid *id = &socket->id;
    struct dps_socket_reading reading = {
        .inode = socket->idiag_inode,
        .local = dps_socket_end_of(socket->idiag_family, id->idiag_src, ntohs(id->idiag_sport)),
        .peer = dps_socket_end_of(socket->idiag_family, id->idiag_dst, ntohs(id->idiag_dport)),
        .has_drops = true,
        .has_limit = true,
        .queue = memory[SK_MEMINFO_RMEM_ALLOC],
        .limit = memory[SK_MEMINFO_RCVBUF],
        .drops = memory[SK_MEMINFO_DROPS],
    };
    uint8_t is_v6_only = 0;
    copy_attr(message, INET_DIAG_SKV6ONLY, &is_v6_only, sizeof is_v6_only);
    reading.is_v6_only = is_v6_only;
    if (question->protocol == IPPROTO_UDP) {
        reading.kind = DPS_SOCKET_UDP;
    } else if (socket->idiag_state == STATE_LISTEN) {
        reading.kind = DPS_SOCKET_LISTENER;
        reading.queue = socket->idiag_rqueue;
        reading.limit = socket->idiag_wqueue;
    } else {
        reading.kind = DPS_SOCKET_CONNECTION;
        parse_connection(message, &reading);
    }

    reading.id = dps_socket_id(reading.kind, reading.inode,
                               (uint64_t)id->idiag_cookie[1] << 32 | id->idiag_cookie[0]);
    question->netlink->is_abandoned = !question->take(question->context, &reading);
}

/* The socket is not bound, since the first request does that for less. */
static int ask(union dps_netlink_request *request, struct diag_question *question)
{
    struct dps_netlink *netlink = question->netlink;
    if (!netlink->socket)
        *netlink = (struct dps_netlink){ mnl_socket_open2(NETLINK_SOCK_DIAG, SOCK_CLOEXEC) };
    int rc = netlink->socket ? dps_netlink_ask(netlink, request, take_message, question) : -errno;
    if (rc == -ECANCELED)
        dps_netlink_close(netlink);
    return rc;
}

static struct inet_diag_req_v2 *prepare(union dps_netlink_request *request, bool is_dump,
                                        int family, uint8_t protocol)
{
    struct inet_diag_req_v2 *query =
        dps_netlink_prepare(request, SOCK_DIAG_BY_FAMILY, is_dump, sizeof *query);
    query->sdiag_family = (uint8_t)family;
    query->sdiag_protocol = protocol;
    query->idiag_states = UINT32_MAX;
    query->idiag_ext = DPS_BIT(INET_DIAG_SKMEMINFO - 1) | DPS_BIT(INET_DIAG_INFO - 1);
    return query;
}

int dps_diag_dump(struct dps_netlink *netlink, enum dps_socket_kind kind, int family,
                  dps_socket_fn *take, void *context)
{
    struct diag_question question = { netlink, kind == DPS_SOCKET_UDP ? IPPROTO_UDP : IPPROTO_TCP,
                                      take, context };
    union dps_netlink_request request;
    struct inet_diag_req_v2 *query = prepare(&request, true, family, question.protocol);
    if (kind != DPS_SOCKET_UDP)
        query->idiag_states =
            kind == DPS_SOCKET_LISTENER ? DPS_BIT(STATE_LISTEN) : CONNECTION_STATES;
    return ask(&request, &question);
}

void dps_diag_find(struct dps_netlink *netlink, const struct dps_dropped_flow *flow, bool is_sender,
                   dps_socket_fn *take, void *context)
{
    union dps_netlink_request request;
    struct inet_diag_sockid *id = &prepare(&request, false, flow->family, flow->protocol)->id;

    /* For TCP the source of a request is the socket's own end, but for UDP it is the peer. */
    bool is_as_sent = is_sender == (flow->protocol == IPPROTO_TCP);
    memcpy(id->idiag_src, is_as_sent ? &flow->source : &flow->destination, sizeof id->idiag_src);
    memcpy(id->idiag_dst, is_as_sent ? &flow->destination : &flow->source, sizeof id->idiag_dst);
    id->idiag_sport = htons(is_as_sent ? flow->source_port : flow->destination_port);
    id->idiag_dport = htons(is_as_sent ? flow->destination_port : flow->source_port);
    id->idiag_if = (uint32_t)(is_sender ? flow->out_ifindex : flow->ifindex);
    id->idiag_cookie[0] = id->idiag_cookie[1] = INET_DIAG_NOCOOKIE;
    ask(&request, &(struct diag_question){ netlink, flow->protocol, take, context });
}
