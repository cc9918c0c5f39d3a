/* Turns the drops of one bridge, which ovs/flow/drop/drop.h finds in each dump, into increases of
 * their causes.  An account follows one counter, or one part of a counter, from dump to dump. */
#pragma once

#include "ovs/client/statistics.h"
#include "source/ovs/hits.h"

struct dps_ovs_account;

/* All zeros knows nothing. */
struct dps_ovs_accounts {
    DPS_MAP(struct dps_ovs_account) all;     /* By the key of their counter. */
    struct dps_switch_statistics statistics; /* Those of the dump before. */
};

/* What a bridge has told beside its flows. */
struct dps_ovs_reading {
    struct dps_switch_statistics statistics;

    /* The most packets that a table has counted while the dump went on.  The difference between two
     * counters of the dump is uncertain by so much. */
    uint64_t skew;
};

/* Call it after dps_ovs_hits_update(), before 'hits->complete_ns' moves on.  It takes the
 * statistics of 'reading' over. */
int dps_ovs_accounts_update(struct dps_ovs_accounts *accounts, struct dps_ovs_rows *rows,
                            const char *bridge, const struct dps_ovs_hits *hits,
                            struct dps_ovs_reading *reading, struct dps_error *err);

/* Ends the causes that have no other account. */
void dps_ovs_accounts_clear(struct dps_ovs_accounts *accounts, struct dps_ovs_rows *rows);
