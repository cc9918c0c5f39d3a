/* Everything that a command knows of the flows that it was given.  Its steps, in this order:
 *
 *   add          parses one input; call it for each file, or for each member of a bundle
 *   divide       makes a dump of each bridge in the inputs
 *   find_drops   optional; it must precede a filter that has the key "drop"
 *   dps_filter_select() on each dump, also without a filter
 *   find_owners  optional; it ties OpenFlow flows to OVN's records */
#pragma once

#include "ovs/flow/analysis/owners.h"
#include "ovs/flow/drop/drop.h"

/* Set the first group of members and leave the rest zero.  Call dps_flow_session_free() even
 * after a failure. */
struct dps_flow_session {
    dps_warn_fn *warn;         /* It gets a NULL context. */
    dps_progress *progress;    /* May be NULL. */
    enum dps_flow_kind kind;   /* If DPS_NO_KIND, dividing sets it to the more frequent kind. */
    const struct dps_ovn *ovn; /* May be NULL, except for dps_flow_session_find_owners(). */
    bool keeps_datapaths;      /* With DPS_OPENFLOW as 'kind': fill 'datapaths' as well. */
    bool accepts_groups;       /* Inputs without flows may make dumps of their groups alone. */

    dps_dumps inputs;
    size_t n_hosts; /* The inputs that have flows; but 1 if others have only ports or groups. */
    dps_dumps datapaths; /* The dumps of datapath flows beside 'dumps', all flows selected. */
    dps_dumps dumps;     /* Of bridges.  They borrow the text of the inputs. */
    DPS_ARRAY(struct dps_drop_list) drops; /* One for each dump, or none. */
    DPS_ARRAY(struct dps_owners) owners;   /* One for each dump, or none. */
};

/* Takes '*text' over, even after a failure.  'path' is borrowed, and NULL for the standard input.
 * 'alias' may be empty.  Returns -EBADMSG for text that has neither a flow nor a dump's header,
 * and tells nothing of a bridge's ports, groups or statistics either. */
int dps_flow_session_add(struct dps_flow_session *session, struct dps_slice alias, const char *path,
                         struct dps_loaded *text, struct dps_error *err);

/* Starts an input that has the members which are added next.  It is named as by
 * dps_flow_session_add(). */
int dps_flow_session_add_bundle(struct dps_flow_session *session, struct dps_slice alias,
                                const char *path, struct dps_error *err);

/* Like dps_flow_session_add(), for a member of a bundle: a dump of flows, or anything else that
 * tells of a bridge, such as its ports, its groups or conf.db.  All members of a bundle count as
 * one input.  'path' is copied.  'bridge' is empty if the member is of no one bridge, or its name
 * does not tell.  A member that has nothing of use is no failure. */
int dps_flow_session_add_member(struct dps_flow_session *session, const char *path,
                                struct dps_slice bridge, struct dps_loaded *text,
                                struct dps_error *err);

/* If there is just one bundle, makes all other inputs its last members, so that their dumps replace
 * its own and get its ports and groups. */
int dps_flow_session_join_bundle(struct dps_flow_session *session, struct dps_error *err);

/* 'bridge' is the name or label of the only bridge to keep, or NULL.  'in_pairs' asks for the older
 * and then the newer dump of each bridge, from one input or from two; one input that has nothing to
 * compare then gives no dumps, and nor do more than two inputs. */
int dps_flow_session_divide(struct dps_flow_session *session, const char *bridge, bool in_pairs,
                            struct dps_error *err);

int dps_flow_session_find_drops(struct dps_flow_session *session, struct dps_error *err);

/* Unless 'regex' is NULL, only the flows whose records match it stay selected.  Returns -EINVAL if
 * it is at fault. */
int dps_flow_session_find_owners(struct dps_flow_session *session, const char *regex,
                                 struct dps_error *err);

void dps_flow_session_free(struct dps_flow_session *session);

/* divide.c.  The second half of dps_flow_session_divide(), for inputs with one kind of flows. */
int dps_divide_inputs(struct dps_flow_session *session, const char *bridge, bool in_pairs,
                      struct dps_error *err);

/* flaws.c.  Warns of damaged flows, of flows outside the dump, and once of each unknown or
 * misplaced key. False if memory ran out. */
bool dps_warn_of_flaws(const struct dps_dump *input, dps_warn_fn *warn);

/* Warns of the cookies of 'place' that OVN's Southbound database lacks, if there are any. */
void dps_warn_of_unknown_cookies(const char *place, size_t n_unknown, size_t n_cookies,
                                 dps_warn_fn *warn);
