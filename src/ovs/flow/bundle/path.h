/* What the path of a bundle's member tells: whose it is, and of which bridge.  This knows the
 * layouts of sos report, must-gather and ovs-bugtool, and the names that people give to pastes. */
#pragma once

#include "ovs/flow/scan.h"

/* The parts are slices of the path, and empty if it does not tell them. */
struct dps_member_path {
    struct dps_slice root;      /* The directory that one report or one host's files are in. */
    struct dps_slice root_host; /* The host that this directory is named after. */
    struct dps_slice name;      /* The last component, without extensions such as ".txt.gz". */
    struct dps_slice host, pod; /* Those in the name. */
    struct dps_slice bridge;
    struct dps_slice title; /* Other words of the name, which tell it from its neighbours. */

    bool has_guessed_bridge; /* The name may as well be a title, as in "monday-flows". */
    bool has_mangled_bridge; /* The bridge's dashes are spelled as underscores. */
    bool is_system_file; /* It is from /etc or the like, or JSON, so at most it is a database. */
    bool is_tail;        /* sos has kept only the end of a file that was too large. */
};

void dps_member_path_read(struct dps_member_path *parts, struct dps_slice path);

/* False for what cannot be of use, such as logs, scripts and /proc.  A directory's path ends with a
 * slash. */
bool dps_member_path_is_wanted(struct dps_slice path);

/* The host that a report's directory or archive is named after; empty if there is none. */
struct dps_slice dps_host_in_directory(struct dps_slice name);
