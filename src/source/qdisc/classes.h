/* The classes of an htb qdisc that have dropped packets, or whose own qdisc may have.
 *
 * An htb can have thousands of classes, so they are listed only when its drops have risen. */
#pragma once

#include "base/map.h"
#include "source/common/tc_channel.h"
#include "source/qdisc/message.h"
#include "source/qdisc/settings.h"

/* All zeros is that of a qdisc which has not been read. */
struct dps_qdisc_classes {
    DPS_MAP(struct dps_qdisc_class) map; /* By their handles. */
    uint64_t qdisc_drops;                /* When they were last listed. */
    int64_t complete_ns; /* When all that had dropped were last known to have rows, or 0. */
};

/* Gives them their rows and values in this frame.  False if memory ran out. */
bool dps_qdisc_classes_read(struct dps_qdisc_classes *classes, struct dps_tc_channel *channel,
                            const struct dps_qdisc_reading *qdisc, const struct dps_row *qdisc_row);

/* Ends their series.  'blocks' are those of the sample. */
void dps_qdisc_classes_end(struct dps_qdisc_classes *classes, struct dps_block *blocks);
