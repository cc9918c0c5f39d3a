/* Paths in words.  All of these append plain text that is still to be escaped, and no newline.
 * metric/followed.h has the words for a place, a flow and an end. */
#pragma once

#include "analysis/follow/paths.h"

#define DPS_PATH_SHOWN_FLOWS 3

/* "router/b out" */
void dps_path_put_hop(struct dps_buf *out, const struct dps_path_hop *hop);

/* "source 10.0.1.1 -> 192.0.2.1", "put into VXLAN 42 (192.0.2.1 > 192.0.2.2)", "segmented" */
void dps_path_put_rewrite(struct dps_buf *out, const struct dps_path_rewrite *rewrite);

/* The one flow, or the first few with their packets. */
void dps_path_put_flows(struct dps_buf *out, const struct dps_path *path);

/* "client/eth0 -> router/a -> router/b", with a loop folded. */
void dps_path_put_stops(struct dps_buf *out, const struct dps_path *path);

/* As dps_follow_put_end(), but shorter if it comes 'after_stops'. */
void dps_path_put_end(struct dps_buf *out, const struct dps_path *path, bool after_stops);

/* A remark on a path, without a full stop.  False if there is nothing to say. */
typedef bool dps_path_remark(struct dps_buf *out, const struct dps_path *path);

dps_path_remark dps_path_put_rewrites; /* "router/b: source 10.0.1.1 -> 192.0.2.1; in VXLAN..." */
dps_path_remark dps_path_put_segments; /* What GSO packets amount to. */
dps_path_remark dps_path_put_latency;  /* The slow hops, and a bound for the others. */
dps_path_remark dps_path_put_reading;  /* A long wait in the socket, and what was not read. */

/* Those four, and then NULL. */
extern dps_path_remark *const dps_path_remarks[];

/* Whether dps_path_put_latency() names a hop. */
bool dps_path_has_slow_hop(const struct dps_path *path);

/* Sentences on what matched and what of it was not followed. */
void dps_paths_put_coverage(struct dps_buf *out, const struct dps_paths *paths);
