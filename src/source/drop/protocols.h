/* The error counters of IP, TCP and UDP in one network namespace, IPv4 and IPv6 together. */
#pragma once

#include "source/source.h"

#define DPS_N_PROTOCOL_FILES 3
#define DPS_N_PROTOCOL_METRICS 16
#define DPS_N_PROTOCOL_COLUMNS 5

extern const struct dps_metric dps_protocol_metrics[DPS_N_PROTOCOL_METRICS];
extern const struct dps_column dps_protocol_columns[DPS_N_PROTOCOL_COLUMNS];

/* All zeros is closed. */
struct dps_protocols {
    struct dps_proc_file files[DPS_N_PROTOCOL_FILES];
    struct dps_row *row; /* NULL unless the files are open. */
};

/* Gives the namespace a row in 'block'.  'text' is scratch space. */
int dps_protocols_read(struct dps_protocols *protocols, const struct dps_netns *netns,
                       struct dps_block *block, struct dps_buf *text, struct dps_error *err);
void dps_protocols_close(struct dps_protocols *protocols);
