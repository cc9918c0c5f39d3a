#include "source/socket/proc_net.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* For each page of a file the kernel may walk the sockets of all namespaces from the start. */
#define MAX_CPU_NS (100 * DPS_MS)
#define LINES_A_CHECK 32

/* The columns of a line, with those that a colon joins counted apart. */
enum {
    LOCAL_ADDRESS = 1,
    LOCAL_PORT,
    PEER_ADDRESS,
    PEER_PORT,
    STATE,
    RECEIVE_QUEUE = 7,
    INODE = 13,
    UDP_DROPS = 16,
    N_COLUMNS,
};

static uint32_t hex(const char *digits)
{
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* An address is printed as the 32-bit words that it has in memory. */
static struct dps_socket_end parse_end(int family, const char *address, const char *port)
{
    uint32_t words[4] = { 0 };
    for (size_t i = 0; i < 4 && 8 * (i + 1) <= strlen(address); i++) {
        char digits[9] = "";
        memcpy(digits, address + 8 * i, 8);
        words[i] = hex(digits);
    }
    return dps_socket_end_of(family, words, (uint16_t)hex(port));
}

/* False for a line that is no socket of that kind. */
static bool parse_line(char *line, enum dps_socket_kind kind, int family,
                       struct dps_socket_reading *reading)
{
    char *columns[N_COLUMNS], *rest = NULL;
    for (size_t i = 0; i < N_COLUMNS; i++) {
        if (!(columns[i] = strtok_r(i ? NULL : line, " :\n", &rest)))
            return false;
    }
    uint32_t inode = (uint32_t)strtoul(columns[INODE], NULL, 10);
    *reading = (struct dps_socket_reading){
        .id = dps_socket_id(kind, inode, 0),
        .inode = inode,
        .kind = kind,
        .local = parse_end(family, columns[LOCAL_ADDRESS], columns[LOCAL_PORT]),
        .peer = parse_end(family, columns[PEER_ADDRESS], columns[PEER_PORT]),
        .queue = hex(columns[RECEIVE_QUEUE]),
        .has_drops = kind == DPS_SOCKET_UDP,
    };
    if (reading->has_drops)
        reading->drops = (uint32_t)strtoul(columns[UDP_DROPS], NULL, 10);
    return kind == DPS_SOCKET_UDP || hex(columns[STATE]) == TCP_LISTEN;
}

int dps_proc_net_dump(enum dps_socket_kind kind, int family, dps_socket_fn *take, void *context)
{
    char path[40], line[512];
    snprintf(path, sizeof path, "/proc/thread-self/net/%s%s",
             kind == DPS_SOCKET_UDP ? "udp" : "tcp", family == AF_INET6 ? "6" : "");
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;

    /* After the heading come the listeners, and then the connections, which are not wanted. */
    int rc = 0;
    struct dps_socket_reading reading;
    int64_t end_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) + MAX_CPU_NS;
    bool has_heading = fgets(line, sizeof line, file);
    for (size_t n = 1; has_heading && !rc && fgets(line, sizeof line, file) &&
                       parse_line(line, kind, family, &reading);
         n++) {
        if (!take(context, &reading) ||
            (n % LINES_A_CHECK == 0 && dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) > end_ns))
            rc = -ECANCELED;
    }
    fclose(file);
    return rc;
}
