/* Finds where on a line a flow may start, and judges by what precedes it whether it is one. */
#pragma once

#include "ovs/flow/flow.h"

struct dps_start {
    const char *at;
    enum dps_flow_kind kind;
    bool cut; /* It is preceded by a remnant of itself. */
};

/* The first place at or after 'from' where a key that we know begins.  False if there is none.
 * 'line' lies in cleaned text, of which this may look at the next few bytes. */
bool dps_locate(struct dps_slice line, const char *from, struct dps_start *start);

/* Whether 'text' starts with what a program prints first in a flow. */
bool dps_is_opening(struct dps_slice text);

enum dps_flow_setting {
    DPS_LISTED,    /* After nothing, or after decoration: a number, a time, a file's name. */
    DPS_MENTIONED, /* In a sentence, a comment, or a command that adds it. */
    DPS_FOREIGN,   /* In a group, a pattern for grep or the like, which is no flow at all. */
};

/* For a flow without counters; one with counters is a flow wherever it stands. */
enum dps_flow_setting dps_judge_prefix(struct dps_slice prefix);

enum dps_log {
    DPS_NO_LOG,
    DPS_FLOW_MOD_LOG,
    DPS_OVN_LOG, /* That of ovn-controller. */
};

/* The log that a flow is in, by the last line of the text before it. */
enum dps_log dps_log_before(struct dps_slice prefix);
