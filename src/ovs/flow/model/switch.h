/* A model of a switch: the bridges of one host, joined by their patch ports.  A table's matches and
 * a flow's actions are decoded when a packet first needs them, so only one thread may use it. */
#pragma once

#include "ovs/flow/model/classifier.h"
#include "ovs/flow/model/group.h"

struct dps_switch_table {
    dps_flow_list flows;
    struct dps_classifier classifier; /* Empty until 'is_indexed'. */
    bool is_indexed;
};

struct dps_bridge {
    const struct dps_dump *dump;
    const char *name;    /* NULL if the input does not tell. */
    uint32_t entry;      /* Table 0, under its name if it has one. */
    uint32_t last_table; /* The highest that has flows. */

    /* The ports of the dump's configuration, and then those that only flows and packets name. */
    DPS_MAP(const struct dps_bridge_port *) ports_by_name, ports_by_number;
    uint32_t n_guessed_ports;
    uint32_t port_table; /* See dps_bridge_port_table(); DPS_NO_ID until that has looked. */

    DPS_MAP(struct dps_switch_table) tables;
    DPS_MAP(struct dps_group) groups;
    struct dps_actions *actions; /* By flow; 'at' is NULL until they are decoded. */
    struct dps_port_reader port_reader;
    struct dps_action_decoder decoder; /* Its 'failed' stands for the whole bridge. */
};

/* All zeros is empty. */
struct dps_switch {
    DPS_ARRAY(struct dps_bridge) bridges;
};

/* The dumps are of OpenFlow flows, and are borrowed.  Call dps_switch_free() even after a failure.
 */
int dps_switch_make(struct dps_switch *model, const struct dps_dump *dumps, size_t n_dumps,
                    struct dps_error *err);
void dps_switch_free(struct dps_switch *model);

/* Whether memory has run out in any call so far, so that its result was incomplete. */
bool dps_switch_failed(const struct dps_switch *model);

/* The same as an error, which tells a limit from a lack of memory. */
int dps_switch_check(const struct dps_switch *model, struct dps_error *err);

/* These return NULL for a port that the input does not describe.  The first sets '*bridgep'. */
const struct dps_bridge_port *dps_switch_find_port(const struct dps_switch *model,
                                                   struct dps_slice name,
                                                   struct dps_bridge **bridgep);
const struct dps_bridge_port *dps_bridge_port_named(const struct dps_bridge *bridge,
                                                    struct dps_slice name);
const struct dps_bridge_port *dps_bridge_port_at(const struct dps_bridge *bridge, uint64_t number);

/* Whether the number is one that the model has made up for a port of which only the name is known.
 */
bool dps_bridge_guesses_port(const struct dps_bridge *bridge, uint64_t number);

/* Appends the name of a port, or else its number. */
void dps_put_port_name(struct dps_buf *out, const struct dps_bridge *bridge, uint64_t number);

/* NULL for a table without flows. */
const struct dps_switch_table *dps_bridge_table(struct dps_bridge *bridge, uint32_t table);

/* The first table in which a flow matches in_port, or else table 0.  Antrea's is not the first. */
const struct dps_switch_table *dps_bridge_port_table(struct dps_bridge *bridge);

struct dps_lookup dps_bridge_lookup(struct dps_bridge *bridge, uint32_t table,
                                    struct dps_packet *packet);

/* The line of a damaged flow that may have been in that table, or 0. */
uint32_t dps_bridge_damage_in(const struct dps_bridge *bridge, uint32_t table);

/* These live as long as the model.  The second returns false if the input lacks the group. */
struct dps_actions dps_bridge_actions(struct dps_bridge *bridge, const struct dps_flow *flow);
bool dps_bridge_group(struct dps_bridge *bridge, uint64_t id, struct dps_group *group);
