/* Finds the lines at which the flows of another bridge, or of another dump, may begin.  The reader
 * collects them as it goes; sections.h then decides what they mean. */
#pragma once

#include "ovs/flow/bridge/names.h"
#include "ovs/flow/flow.h"

/* What follows "OFPST_" in the replies that read/statistics.h reads. */
#define DPS_STATISTICS_REPLIES "TABLE METER GROUP GROUP_DESC"

enum dps_boundary_type {
    DPS_AT_FLOW,        /* A flow has another label than the line before it. */
    DPS_AT_COMMAND,     /* See command.h. */
    DPS_AT_BRIDGE,      /* A heading that names a bridge: "*** s1 ---", "br-int:". */
    DPS_AT_HOST,        /* One that names a host. */
    DPS_AT_FILE,        /* "==> FILE <==" */
    DPS_AT_WORD,        /* A word alone on its line, which may be a name or anything else. */
    DPS_AT_TITLE,       /* The same in a heading: "=== uplink ===", "Bridge uplink". */
    DPS_AT_FLOW_REPLY,  /* "NXST_FLOW reply" */
    DPS_AT_OTHER_REPLY, /* One with tables, meters or groups; its name is its type. */
    DPS_AT_THREAD,      /* "flow-dump from ..." */
    DPS_AT_MESSAGE,     /* A log has a message on the connection of this name. */
    DPS_AT_CONNECTION,  /* A log says "BRIDGE<->CONNECTION", which is its name. */
};

struct dps_boundary {
    struct dps_slice text;  /* Without the label. */
    struct dps_slice name;  /* What a heading or a log names. */
    struct dps_slice host;  /* That which a heading names beside a bridge. */
    struct dps_slice label; /* The file or host that grep, pdsh or kubectl put before the line. */
    uint32_t line;
    enum dps_boundary_type type;
};

/* All zeros is empty. */
struct dps_boundaries {
    DPS_ARRAY(struct dps_boundary) list; /* In the order of the text. */
    bool follows_flow;                   /* A flow has come since the last of them. */
};

/* Looks at 'text', which is no flow, and is trimmed.  'precedes_flow' if one follows on the same
 * line, which ends at 'line_end'.  False if memory ran out. */
bool dps_boundaries_scan(struct dps_boundaries *boundaries, struct dps_slice text,
                         const char *line_end, uint32_t line, bool precedes_flow);
