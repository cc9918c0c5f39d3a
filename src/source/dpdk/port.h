/* Reads one port of a DPDK program: its name, its totals, and the packets of its queues.  dpdk.c
 * makes rows of them. */
#pragma once

#include "source/dpdk/telemetry.h"

#define DPS_DPDK_LONGEST_NAME 64 /* As in DPDK. */

/* The first two also stand for the directions of queues. */
enum {
    DPS_DPDK_RX_PACKETS,
    DPS_DPDK_TX_PACKETS,
    DPS_DPDK_RX_BYTES,
    DPS_DPDK_TX_BYTES,
    DPS_DPDK_RX_MISSED,
    DPS_DPDK_RX_NO_MBUF,
    DPS_DPDK_RX_ERRORS,
    DPS_DPDK_TX_ERRORS,
    DPS_DPDK_N_TOTALS,
};

#define DPS_DPDK_N_DIRECTIONS 2

struct dps_dpdk_counter {
    uint64_t value;  /* The last one that was valid, or 0. */
    bool is_current; /* It is from the latest reading. */
};

struct dps_dpdk_queues {
    struct dps_dpdk_counter *packets; /* Of the first 'n_counted' queues. */
    size_t n_counted, n_configured;
    bool was_incomplete;
    bool is_newly_incomplete; /* The latest reading is the first to show that some are missing. */
};

/* Set 'number', and keep the rest from one reading to the next. */
struct dps_dpdk_port {
    uint16_t number;
    char name[DPS_DPDK_LONGEST_NAME + 1];
    int64_t info_expires_ns; /* When the name and the numbers of queues are asked for again. */
    struct dps_dpdk_counter totals[DPS_DPDK_N_TOTALS];
    struct dps_dpdk_queues queues[DPS_DPDK_N_DIRECTIONS];
};

/* Takes no more than 'max_queues' counters of queues.  Fails as dps_telemetry_ask() does, and the
 * counters are then stale. */
int dps_dpdk_port_read(struct dps_dpdk_port *port, struct dps_telemetry *telemetry,
                       size_t max_queues, struct dps_error *err);

void dps_dpdk_port_free(struct dps_dpdk_port *port);
