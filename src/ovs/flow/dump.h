/* A dump holds the flows of one input, read from whatever form people have them in; or those of one
 * bridge, which bridge/bridges.h makes from an input and the views show. */
#pragma once

#include "base/intern.h"
#include "input/load.h"
#include "ovs/client/statistics.h"
#include "ovs/flow/bridge/boundary.h"
#include "ovs/flow/bridge/config.h"
#include "ovs/flow/flow.h"

#define DPS_MAX_INPUT_BYTES ((size_t)2 << 30)
#define DPS_LONGEST_PLACE 300

/* Precedes the path in the name of an input that has no alias. */
#define DPS_FILE_LABEL "Filename: "

/* All zeros is an empty dump. */
struct dps_dump {
    char *name;       /* What views call it; owned. */
    const char *path; /* NULL for the standard input. */

    /* Only in the dump of a bridge. */
    char *bridge;           /* Its plain name, such as "br-int"; owned.  NULL if that is unknown. */
    char *label;            /* Its name among the input's other bridges; owned.  NULL if alone. */
    const char *input_name; /* The 'name' of its input. */
    size_t n_flows_before;  /* In the earlier dumps of the view. */
    bool is_absent;         /* It is the empty side of a diff, whose input lacks the bridge. */
    bool is_excerpt;        /* Its command had a filter, so the bridge has other flows too. */
    bool lacks_flows;       /* The input has only its groups, and no dump of its flows. */
    struct dps_bridge_config config;

    /* Only in the dump of an input. */
    struct dps_loaded loaded;
    dps_boundaries boundaries;
    size_t wrap_width;                 /* The longest first line of a wrapped flow, or 0. */
    struct dps_interfaces *interfaces; /* In place of text, if it is conf.db; the session's. */
    bool has_dump;  /* It dumps flows of the session's kind, and not only ports or groups. */
    bool is_bundle; /* It has no text, and its members are the inputs that follow it. */
    bool is_member; /* Its 'path' is then its 'name', and 'bridge' is as its name tells. */
    bool is_joined; /* It was given beside the bundle, and counts as a member that beats all. */
    bool has_guessed_bridge; /* That name counts only where no list of ports tells better. */

    dps_flows flows;        /* In the order of the input. */
    dps_flow_list selected; /* Those that the filter has let through. */
    dps_damages damages;    /* By line. */

    struct dps_switch_statistics statistics; /* Read from the text between a bridge's flows. */

    struct dps_intern tables;  /* The names of the tables from DPS_FIRST_NAMED_TABLE on. */
    struct dps_intern threads; /* The names of the datapath's threads. */

    size_t n_of_kind[3]; /* By kind, before dps_dump_keep_kind(). */
    size_t n_mentioned;  /* Flows in commands and sentences beside a dump, which are left out. */
    enum dps_flow_kind header; /* The kind of the first dump header, if there is one. */
    bool has_text;
};

typedef DPS_ARRAY(struct dps_dump) dps_dumps;

/* Is told now and then which share of an input has been read, and 1 at the end. */
typedef void dps_progress(double share);

/* Finds the flows in 'dump->loaded', whose text it changes.  Fails only for lack of memory.
 * 'progress' may be NULL. */
int dps_dump_parse(struct dps_dump *dump, dps_progress *progress, struct dps_error *err);

/* Drops the flows of the other kind. */
void dps_dump_keep_kind(struct dps_dump *dump, enum dps_flow_kind kind);

void dps_dump_free(struct dps_dump *dump);

/* What messages call the dump's input.  A message is cut at the size of struct dps_error, so of a
 * very long path this is only the last directories, which leaves room for what is said of it. */
static inline const char *dps_dump_place(const struct dps_dump *dump)
{
    const char *place = dump->path ?: "stdin";
    while (strlen(place) > DPS_LONGEST_PLACE && strchr(place, '/'))
        place = strchr(place, '/') + 1;
    return place;
}

/* The dump's name without DPS_FILE_LABEL. */
static inline const char *dps_dump_short_name(const struct dps_dump *dump)
{
    struct dps_slice name = dps_slice_of(dump->name);
    dps_slice_eat(&name, DPS_FILE_LABEL);
    return name.at;
}

static inline bool dps_dump_holds(const struct dps_dump *dump, const struct dps_flow *flow)
{
    return (uintptr_t)flow - (uintptr_t)dump->flows.at < dump->flows.n * sizeof *flow;
}

/* Whether 'flow' is selected.  NULL, as in a drop without a flow, is if all flows are. */
static inline bool dps_dump_selects(const struct dps_dump *dump, const struct dps_flow *flow)
{
    return dump->selected.n == dump->flows.n || dps_flow_list_has(&dump->selected, flow);
}

/* The age of an OpenFlow flow in seconds; NaN if it has none. */
double dps_flow_duration(const struct dps_flow *flow);

/* Fills 'list', which is empty, with all flows, selected or not. */
int dps_dump_list_all(const struct dps_dump *dump, dps_flow_list *list, struct dps_error *err);

/* Room for the digits of a table that has no name. */
struct dps_table_digits {
    char text[12];
};

struct dps_slice dps_dump_table_name(const struct dps_dump *dump, uint32_t table,
                                     struct dps_table_digits *digits);

/* The table that an action calls by this name or number; DPS_NO_ID if the name is not known. */
uint32_t dps_dump_find_table(const struct dps_dump *dump, struct dps_slice name);

/* Empty for the flows before the first thread's header. */
static inline struct dps_slice dps_dump_thread_name(const struct dps_dump *dump, uint32_t thread)
{
    return thread ? dump->threads.keys.at[thread - 1] : DPS_SLICE("");
}
