/* What a server's client may be told of the host's processes, addresses and rules, and frames cut
 * down to that.  source/client.h finds a client's clearance, and docs/serve.md states the rules. */
#pragma once

#include "metric/frame.h"

enum dps_clearance {
    DPS_CLEARED_FOR_NONE,   /* No process, address or rule. */
    DPS_CLEARED_FOR_PUBLIC, /* What /proc shows of processes to every user. */
    DPS_CLEARED_FOR_ALL,
    DPS_N_CLEARANCES
};

struct dps_audience {
    enum dps_clearance clearance;
};

#define DPS_FULL_AUDIENCE ((struct dps_audience){ DPS_CLEARED_FOR_ALL })

/* Says who is at the other end of a server's connection. */
typedef struct dps_audience dps_identify_fn(void *context, int socket_fd);

/* Whether some clients may not see all of the table. */
static inline bool dps_table_is_guarded(const struct dps_table *table)
{
    return table->is_private || table->flags & DPS_TABLE_ADDRESSES;
}

/* The mask of the table's metrics that 'audience' may see.  With 0, the rows are hidden too. */
uint64_t dps_audience_metrics(struct dps_audience audience, const struct dps_table *table);

/* A sentence for people on what is left out; NULL if nothing is. */
const char *dps_audience_notice(struct dps_audience audience);

/* Set 'audience', and leave the rest zero. */
struct dps_redactor {
    struct dps_audience audience;
    bool owes_notice; /* Set this to have the notice in the next frame, as a warning. */

    struct dps_frame frame;
    DPS_ARRAY(struct dps_block) copies;
    DPS_ARRAY(struct dps_block *) blocks;
    DPS_ARRAY(uint64_t) words;
    struct dps_buf events;
};

/* What the audience may see of 'frame'.  It lasts as long as that, and until the next call.  NULL
 * if memory ran out. */
const struct dps_frame *dps_redact(struct dps_redactor *redactor, const struct dps_frame *frame);

void dps_redactor_free(struct dps_redactor *redactor);
