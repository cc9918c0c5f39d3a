/* The kernel's reasons for dropping a packet: their names, and the rows of drop.packets. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "metric/block.h"

struct dps_drop_reason {
    char name[64];
    uint64_t n_placed;   /* The drops that were counted by place. */
    uint64_t n_unplaced; /* The others. */

    struct dps_row *row;      /* From the first drop on. */
    struct dps_row *expected; /* Until the first drop. */
};

/* It starts as zeros. */
struct dps_drop_reasons {
    DPS_MAP(struct dps_drop_reason) known; /* By the kernel's number. */
    struct dps_block expected;             /* The named reasons that have not occurred yet. */
    uint64_t sought_subsystems; /* A bit for each whose names have been looked for on demand. */
    size_t n_listed;            /* How many of 'known' have been considered for 'expected'. */
};

/* Learns all names from the kernel's BTF, which takes about 20 ms.  Without this, there are no
 * expected rows until a reason turns up that the kernel has not named. */
void dps_drop_reasons_learn(struct dps_drop_reasons *reasons);
void dps_drop_reasons_free(struct dps_drop_reasons *reasons);

/* The reason with the kernel's 'number', valid until the next call.  'member' is its name in enum
 * skb_drop_reason, or any other text if that is unknown.  NULL if memory ran out. */
struct dps_drop_reason *dps_drop_reasons_find(struct dps_drop_reasons *reasons, uint32_t number,
                                              const char *member);

#define DPS_DROP_FUNCTION_BYTES 64

/* The name of the function that dropped a packet, from what "%ps" has printed; or "". */
void dps_drop_function_name(const char *printed, char name[DPS_DROP_FUNCTION_BYTES]);

/* Sets a row of 'block' for each reason that has occurred.  A new one is born at 'previous_ns'. */
int dps_drop_reasons_set_rows(struct dps_drop_reasons *reasons, struct dps_block *block,
                              int64_t previous_ns, struct dps_error *err);
