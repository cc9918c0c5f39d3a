#include "source/socket/census.h"

#include "base/slice.h"
#include "source/common/procfs.h"

static int read_net(const char *name, struct dps_buf *text)
{
    return dps_proc_readf(text, "/proc/thread-self/net/%s", name);
}

int dps_socket_census(struct dps_socket_census *census, struct dps_buf *text)
{
    *census = (struct dps_socket_census){ 0 };
    int rc = read_net("sockstat", text);
    if (rc)
        return rc;
    dps_find_u64(text->data, "TCP: inuse", &census->tcp[0]);
    dps_find_u64(text->data, "UDP: inuse", &census->udp[0]);

    /* This counts the sockets that programs have of any family.  A file for IPv6 may be absent. */
    uint64_t n_used = 1;
    dps_find_u64(text->data, "sockets: used", &n_used);
    if (n_used && !read_net("sockstat6", text)) {
        dps_find_u64(text->data, "TCP6: inuse", &census->tcp[1]);
        dps_find_u64(text->data, "UDP6: inuse", &census->udp[1]);
    }
    return 0;
}

/* Whether the counters 'wanted' are all there and zero, in a file that has a line of names and a
 * line of numbers for each group. */
static bool are_zero(const char *text, const char *group, const char *wanted)
{
    const char *line = dps_find_line(text, group);
    struct dps_slice rest = dps_slice_of(line ?: "");
    struct dps_slice names = dps_slice_cut(&rest, '\n'), numbers = dps_slice_cut(&rest, '\n');
    bool has_any = false;
    while (names.len) {
        struct dps_slice name = dps_slice_cut(&names, ' '), number = dps_slice_cut(&numbers, ' ');
        if (!name.len || dps_slice_index(name, wanted) < 0)
            continue;
        if (!dps_slice_is(number, "0"))
            return false;
        has_any = true;
    }
    return has_any;
}

struct dps_socket_history dps_socket_history(const struct dps_socket_census *census,
                                             struct dps_buf *text)
{
    struct dps_socket_history history = { 0 };
    bool *is_clean = history.has_no_losses;
    if (read_net("snmp", text))
        return history;
    is_clean[DPS_SOCKET_UDP] = are_zero(text->data, "Udp:", "InErrors");
    bool has_no_retransmits = are_zero(text->data, "Tcp:", "RetransSegs");

    uint64_t n_errors = 1;
    if (census->udp[1] && is_clean[DPS_SOCKET_UDP])
        is_clean[DPS_SOCKET_UDP] = !read_net("snmp6", text) &&
                                   dps_find_u64(text->data, "Udp6InErrors", &n_errors) && !n_errors;
    if ((census->tcp[0] || census->tcp[1]) && !read_net("netstat", text)) {
        is_clean[DPS_SOCKET_LISTENER] = are_zero(text->data, "TcpExt:", "ListenDrops");
        is_clean[DPS_SOCKET_CONNECTION] =
            has_no_retransmits &&
            are_zero(text->data, "TcpExt:", "TCPRcvQDrop TCPBacklogDrop TCPOFODrop");
        history.has_no_zero_windows =
            are_zero(text->data, "TcpExt:", "TCPToZeroWindowAdv TCPWinProbe");
    }
    return history;
}

uint64_t dps_socket_core_setting(const char *name, struct dps_buf *text)
{
    uint64_t value = 0;
    if (!dps_proc_readf(text, "/proc/sys/net/core/%s", name))
        dps_find_u64(text->data, "", &value);
    return value;
}
