/* Packets that took a slow path: a DOCA pipe's misses, Open vSwitch's upcalls, TCP's retransmits.
 */
#pragma once

#include "series/watch.h"

/* Recordings from before ovs.datapath_rx_packets have something else for ovs.datapath_lost in a
 * datapath in userspace: all upcalls that installed no flow, whose packets mostly went on.  Those
 * are then missing from ovs.datapath_misses.  Only the kernel's datapath has a count of masks. */
bool dps_lost_means_failed_upcalls(const struct dps_watched *datapath, bool has_masks);
