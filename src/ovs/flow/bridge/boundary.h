/* A boundary is a line at which the flows of another bridge, or of another dump, may begin.
 * boundary_scan.c finds them, and split.c decides what they mean. */
#pragma once

#include "ovs/flow/bridge/names.h"
#include "ovs/flow/flow.h"

/* The replies that tell of a bridge, apart from its flows. */
enum dps_bridge_reply {
    DPS_NO_REPLY,
    DPS_TABLE_STATISTICS,
    DPS_METER_STATISTICS,
    DPS_GROUP_STATISTICS,
    DPS_GROUP_REPLY,
    DPS_METER_REPLY,
    DPS_PORT_REPLY,
    DPS_FEATURES_REPLY,
    DPS_TLV_REPLY,
    DPS_FDB_REPLY,
    DPS_HOST_REPLY, /* It is of all bridges, and has no header that could be a boundary. */
};

enum dps_boundary_type {
    DPS_AT_FLOW,        /* A flow has another label than the line before it. */
    DPS_AT_COMMAND,     /* A line of a shell's session: see command.h. */
    DPS_AT_BRIDGE,      /* A heading that names a bridge: "*** s1 ---", "br-int:". */
    DPS_AT_HOST,        /* A heading that names a host. */
    DPS_AT_FILE,        /* "==> FILE <==" */
    DPS_AT_WORD,        /* A word alone on its line, which may be a name or anything else. */
    DPS_AT_TITLE,       /* A heading with such a word: "=== uplink ===", "Bridge uplink". */
    DPS_AT_FLOW_REPLY,  /* "NXST_FLOW reply" */
    DPS_AT_OTHER_REPLY, /* The header of another 'reply'. */
    DPS_AT_THREAD,      /* "flow-dump from ..."; 'name' is the thread's, or empty. */
    DPS_AT_MESSAGE,     /* A log has a message on the connection called 'name'. */
    DPS_AT_CONNECTION,  /* A log says "BRIDGE<->CONNECTION", which is in 'name'. */
};

struct dps_boundary {
    struct dps_slice text;  /* Without the label. */
    struct dps_slice name;  /* What a heading or a log names. */
    struct dps_slice host;  /* The host that a heading names beside a bridge. */
    struct dps_slice label; /* The file or host that grep, pdsh or kubectl put before the line. */
    uint32_t line;
    enum dps_boundary_type type : 16;
    enum dps_bridge_reply reply : 16;
};

typedef DPS_ARRAY(struct dps_boundary) dps_boundaries; /* In the order of the text. */

/* The kind of flows that follow, if the boundary is the header of a dump. */
static inline enum dps_flow_kind dps_boundary_kind(const struct dps_boundary *boundary)
{
    if (boundary->type == DPS_AT_THREAD)
        return DPS_DATAPATH;
    return boundary->type == DPS_AT_FLOW_REPLY ? DPS_OPENFLOW : DPS_NO_KIND;
}

/* All zeros is a fresh scanner. */
struct dps_boundary_scanner {
    dps_boundaries boundaries;
    bool follows_flow; /* A flow has come since the last boundary. */
};

/* Looks at 'text', which is no flow, and is trimmed.  'precedes_flow' if a flow follows on the same
 * line, which ends at 'line_end'.  False if memory ran out. */
bool dps_boundary_scan(struct dps_boundary_scanner *scanner, struct dps_slice text,
                       const char *line_end, uint32_t line, bool precedes_flow);

/* heading.c.  Sets the type, the name and the host of 'boundary'.  False if 'text' is no heading.
 */
bool dps_read_heading(struct dps_boundary *boundary, struct dps_slice text);
