/* Finds where on a line a flow may start, and judges by what precedes it whether it is one. */
#pragma once

#include "ovs/flow/parse/parse.h"

struct dps_flow_start {
    const char *at;
    enum dps_flow_kind kind;
    bool cut; /* What precedes it is the remnant of the flow's real start. */
};

/* The first place at or after 'from' where a key that we know begins.  False if there is none.
 * 'line' lies in cleaned text, of which this may look at the next few bytes. */
bool dps_locate(struct dps_slice line, const char *from, struct dps_flow_start *start);

/* Parses the first flow on 'line'.  False unless there is one, and it is valid and uncut. */
bool dps_parse_line(struct dps_slice line, struct dps_dissector *dissector,
                    struct dps_parsed *parsed);

/* Whether 'text' starts with a key that a program prints first in a flow. */
bool dps_starts_with_first_key(struct dps_slice text);

enum dps_flow_context {
    DPS_LISTED,    /* After nothing, or after decoration: a number, a time, a file's name. */
    DPS_MENTIONED, /* In a sentence, a comment, or a command that adds it. */
    DPS_FOREIGN,   /* In a group, a pattern for grep or the like, which is no flow at all. */
};

/* Tells from the text before a flow on its line what the flow is.  It is asked only of flows
 * without counters: one with counters is a flow wherever it stands. */
enum dps_flow_context dps_classify_prefix(struct dps_slice prefix);

enum dps_log {
    DPS_NO_LOG,
    DPS_FLOW_MOD_LOG,
    DPS_OVN_LOG, /* That of ovn-controller. */
};

/* The log that a flow is in, by the last line of the text before it. */
enum dps_log dps_log_before(struct dps_slice prefix);
