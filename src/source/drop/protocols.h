/* The error counters of IP, TCP and UDP in one network namespace, IPv4 and IPv6 together. */
#pragma once

#include "source/source.h"

#define DPS_N_PROTOCOL_FILES 3
#define DPS_N_PROTOCOL_METRICS 21
#define DPS_N_PROTOCOL_COLUMNS 5

extern const struct dps_metric dps_protocol_metrics[DPS_N_PROTOCOL_METRICS];
extern const struct dps_column dps_protocol_columns[DPS_N_PROTOCOL_COLUMNS];

/* All zeros is closed. */
struct dps_protocols {
    struct dps_row *row; /* NULL before the first reading. */
    struct dps_proc_file files[DPS_N_PROTOCOL_FILES];

    /* What netstat added to each metric, when 'activity' last changed. */
    struct dps_protocol_sums {
        uint64_t present, of[DPS_N_PROTOCOL_METRICS + 2];
    } extended;
    uint64_t activity;
    bool has_been_active; /* It has changed since the first reading. */
    bool has_moved;       /* It changed with the latest reading. */

    uint64_t alarms; /* The sum of the counters that tell of trouble, at the latest reading. */
};

/* Gives the namespace a row in 'block', with values if it is due, and posts it on the board of
 * trouble if a counter of loss has risen.  'text' is scratch space. */
int dps_protocols_read(struct dps_protocols *protocols, const struct dps_netns *netns,
                       struct dps_block *block, struct dps_buf *text, struct dps_error *err);
void dps_protocols_close(struct dps_protocols *protocols);
