/* What the interposer and the doca source say to each other, in the host's byte order.  The source
 * sends a byte, and gets a snapshot: records from BEGIN to END, ports and pipes before counters. */
#pragma once

#include <stdint.h>

/* In the abstract namespace, and followed by "PID.RANDOM". */
#define DPS_SPY_SOCKET "dpscope-doca."

#define DPS_SPY_VERSION 1
#define DPS_SPY_NAME_BYTES 128
#define DPS_SPY_MAX_OWNERS (1U << 18)

/* Ports whose id the program has not told are numbered from here; DOCA's own have 16 bits. */
#define DPS_SPY_FIRST_UNKNOWN_PORT 65536

/* The server that the interposer starts finds the pid of its host here, and ends with its stdin. */
#define DPS_SPY_HOST_VARIABLE "DPSCOPE_DOCA_HOST"

enum dps_spy_type {
    DPS_SPY_BEGIN = 1, /* 'id' is the version. */
    DPS_SPY_END,
    DPS_SPY_PORT,
    DPS_SPY_PIPE, /* Followed by its name, in DPS_SPY_NAME_BYTES. */

    /* Counters come in this order, and within a type by 'place'. */
    DPS_SPY_MISS,
    DPS_SPY_SHARED,
    DPS_SPY_ENTRY,
    DPS_SPY_CONNECTION,
};

enum {
    DPS_SPY_READ = 1, /* The counter has values. */
    DPS_SPY_ROOT = 2,
};

struct dps_spy_record {
    uint8_t type, flags;
    uint16_t pipe_type;
    uint32_t owner; /* The number of this port or pipe, or of a counter's; 0 is the program. */
    uint32_t place; /* Where a counter is kept; it never moves. */
    uint32_t id;    /* DOCA's id of the port, of a pipe's port, or of a shared counter. */
    uint64_t serial;
    uint64_t packets, bytes;
};
