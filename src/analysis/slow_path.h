/* Packets that took a slow way: a DOCA pipe's misses, Open vSwitch's upcalls, TCP's retransmits. */
#pragma once

#include "analysis/context.h"

struct dps_slow_path;

struct dps_slow_paths {
    struct dps_analysis_context *scene;
    struct dps_intern keys;
    DPS_ARRAY(struct dps_slow_path) places; /* By those: pipes, datapaths and namespaces. */
    struct dps_buf text;
};

void dps_slow_paths_start(struct dps_slow_paths *slow_paths, struct dps_analysis_context *scene);
void dps_slow_paths_judge(struct dps_slow_paths *slow_paths);
void dps_slow_paths_free(struct dps_slow_paths *slow_paths);

/* Recordings from before ovs.datapath_rx_packets have something else for ovs.datapath_lost in a
 * datapath in userspace: all upcalls that installed no flow, whose packets mostly went on.  Those
 * are then missing from ovs.datapath_misses.  Only the kernel's datapath has a count of masks. */
bool dps_lost_means_failed_upcalls(const struct dps_watched *datapath, bool has_masks);
