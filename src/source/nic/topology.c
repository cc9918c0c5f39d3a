#include "source/nic/topology.h"

#include <stdio.h>
#include <string.h>

static uint32_t number(const struct nlmsghdr *message, uint16_t type)
{
    return dps_netlink_number(dps_netlink_link_attr(message, type), 0);
}

void dps_topology_learn(struct dps_topology *topology, const struct nlmsghdr *message)
{
    const struct nlattr *kind =
        dps_netlink_nested(dps_netlink_link_attr(message, IFLA_LINKINFO), IFLA_INFO_KIND);
    snprintf(topology->kind, sizeof topology->kind, "%s", dps_netlink_text(kind));
    topology->now.master = number(message, IFLA_MASTER);
    topology->now.peer =
        dps_netlink_link_attr(message, IFLA_LINK_NETNSID) ? 0 : number(message, IFLA_LINK);
    topology->lately.master = topology->now.master ?: topology->lately.master;
    topology->lately.peer = topology->now.peer ?: topology->lately.peer;
}

bool dps_topology_note(struct dps_topology *topology, const struct dps_row *link,
                       struct dps_block *notes)
{
    struct dps_link_relations had = topology->lately;
    topology->lately = topology->now;
    if (had.master != topology->noted.master || had.peer != topology->noted.peer) {
        dps_note_set(&topology->note, notes, NULL, NULL);
        topology->noted = had;
        /* With no precision, a zero has no digit. */
        snprintf(topology->master, sizeof topology->master, "%.0u", had.master);
        snprintf(topology->peer, sizeof topology->peer, "%.0u", had.peer);
    }
    const char *labels[] = { topology->kind, topology->master, topology->peer };
    bool is_plain = !*topology->kind && !had.master && !had.peer;
    return dps_note_set(&topology->note, notes, is_plain ? NULL : link, labels);
}
