/* Tells from its text what a member of a bundle holds, and how good a copy of that it is. */
#pragma once

#include "ovs/flow/bundle/path.h"

/* In the order in which members go into a session. */
enum dps_subject {
    DPS_SUBJECT_FLOWS,
    DPS_SUBJECT_DATAPATH_FLOWS,

    /* These are of one bridge. */
    DPS_SUBJECT_GROUPS,
    DPS_SUBJECT_GROUP_STATS,
    DPS_SUBJECT_METERS,
    DPS_SUBJECT_METER_STATS,
    DPS_SUBJECT_TABLE_STATS,
    DPS_SUBJECT_TLV_MAP,
    DPS_SUBJECT_FEATURES,
    DPS_SUBJECT_PORT_DESC,
    DPS_SUBJECT_FDB,

    /* These are of the whole switch. */
    DPS_SUBJECT_CONF_DB,
    DPS_SUBJECT_VSCTL_SHOW,
    DPS_SUBJECT_INTERFACES,
    DPS_SUBJECT_DPIF_SHOW,
    DPS_SUBJECT_DPCTL_SHOW,

    DPS_SUBJECT_CONNTRACK,
    DPS_SUBJECT_SOUTHBOUND,
    DPS_SUBJECT_NORTHBOUND,
    DPS_SUBJECT_FAILED_DUMP, /* The error message of a dump-flows. */
    DPS_SUBJECT_LINK,        /* A symbolic link that is named as a dump or a database would be. */
    DPS_N_SUBJECTS,
};

/* Sets of subjects. */
#define DPS_SUBJECTS(first, last) (DPS_BIT(DPS_SUBJECT_##last + 1) - DPS_BIT(DPS_SUBJECT_##first))
#define DPS_SUBJECT(name) DPS_BIT(DPS_SUBJECT_##name)
#define DPS_ANY_FLOWS DPS_SUBJECTS(FLOWS, DATAPATH_FLOWS)
#define DPS_SWITCH_CONFIG DPS_SUBJECTS(GROUPS, DPCTL_SHOW)
#define DPS_OVN_DATABASES DPS_SUBJECTS(SOUTHBOUND, NORTHBOUND)

/* Of two members with one subject, that with the higher rank is used. */
enum dps_rank {
    DPS_RANK_HIDDEN,    /* Only the switch's hidden flows. */
    DPS_RANK_EMPTY,     /* A header, and nothing after it. */
    DPS_RANK_PART,      /* The end of a dump, the flows of one kind, or a database's old backup. */
    DPS_RANK_UNCOUNTED, /* Flows without counters. */
    DPS_RANK_PLAIN,     /* It does not tell how it was made. */
    DPS_RANK_OF10,      /* This and the next two cannot show meters, nor 1.0 push_vlan. */
    DPS_RANK_OF11,
    DPS_RANK_OF12,
    DPS_RANK_VERBOSE, /* bridge/dump-flows, which adds hidden flows; or dpctl/dump-flows -m. */
    DPS_RANK_OF13,
    DPS_RANK_OF14,
    DPS_RANK_OF15,
};

#define DPS_LONGEST_BUNDLE_NAME 255

struct dps_contents {
    uint64_t subjects; /* None for a member that is of no use. */
    enum dps_rank rank;
    bool has_cookies;
    bool has_commands; /* Prompts, commands or headings name its parts. */

    /* A hash of what all versions of OpenFlow print alike of the first flows, groups or meters; or
     * 0 if there are none. */
    uint64_t fingerprint;

    /* What a prompt, a command or a database names; empty if there is nothing. */
    char host[DPS_LONGEST_BUNDLE_NAME + 1], bridge[DPS_LONGEST_BUNDLE_NAME + 1];
};

/* Looks at the first bytes of a member.  False if memory ran out. */
bool dps_contents_read_head(struct dps_contents *contents, const struct dps_member_path *path,
                            struct dps_slice head);

/* The output of bridge/dump-flows ends with the switch's own table, which ovs-ofctl leaves out. */
struct dps_slice dps_without_hidden_table(struct dps_slice text);

void dps_contents_read_link(struct dps_contents *contents, const struct dps_member_path *path);

/* Adds what only the whole text can tell: all that a paste with commands holds, and the node that a
 * database of OVN is of.  'has_commands' is cleared for a paste with just one. */
void dps_contents_read_rest(struct dps_contents *contents, struct dps_slice text);
