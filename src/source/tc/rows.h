/* The rows of the tc source, and what it keeps for one namespace. */
#pragma once

#include "base/map.h"
#include "source/common/bpf_query.h"
#include "source/common/tc_channel.h"
#include "source/common/tc_message.h"

#define DPS_TC_CHANGE_EVENT "tc.change"

/* The blocks of the sample. */
enum {
    DPS_TC_FILTERS,
    DPS_TC_MATCHES,
    DPS_TC_HOOKS,
    DPS_TC_N_TABLES
};

/* The metrics of tc.filters. */
enum {
    DPS_TC_DROPS,
    DPS_TC_PACKETS,
    DPS_TC_ATTACHED,
    DPS_TC_TARGET_DOWN
};

/* The metrics of tc.hooks. */
enum {
    DPS_TC_HOOK_FILTERS,
    DPS_TC_HOOK_CROWDED
};

/* What all namespaces share. */
struct dps_tc_source {
    const dps_names *patterns;
    DPS_MAP(struct dps_tc_name { char text[DPS_BPF_NAME_BYTES]; }) names; /* By the program's id. */
    struct dps_buf action, match;                                         /* Scratch. */
    bool is_refused; /* We may not ask for tcx programs. */
};

/* A place where filters or programs run.  A shared block has no interface and no direction. */
struct dps_tc_place {
    char interface[IF_NAMESIZE], qdisc[DPS_TC_HANDLE_BYTES], block[12];
    const char *direction;
};

/* One action of a filter, a filter without such an action, or a program. */
struct dps_tc_row {
    const struct dps_tc_place *place;
    const char *kind;
    char chain[12], pref[8], handle[24], class[DPS_TC_HANDLE_BYTES], order[12];
    const char *action, *match; /* May be NULL. */
    uint32_t program_id;
    const char *program; /* Its name if the id gives none.  May be NULL. */
};

struct dps_tc_namespace {
    struct dps_tc_channel channel;
    struct dps_tc_source *source;
    struct dps_keyed keyed[DPS_TC_N_TABLES];

    DPS_ARRAY(struct dps_tc_hook) hooks;
    struct dps_intern crowded; /* The hooks that had too many filters, and are not listed again. */

    /* As of the last search, if there has been one. */
    DPS_ARRAY(struct dps_tc_program) programs;
    bool has_searched;

    int64_t rest_ns; /* Until then it is not listed again, but for the last time. */
    bool out_of_memory;
};

/* The name of a program, or "".  It is valid until the next call. */
const char *dps_tc_program_name(struct dps_tc_source *source, uint32_t id);

/* Says that the row is there in this frame, and returns its values; NULL if memory ran out. */
struct dps_values *dps_tc_row_values(struct dps_tc_namespace *netns, const struct dps_tc_row *row);
