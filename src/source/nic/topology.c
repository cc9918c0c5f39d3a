#include "source/nic/topology.h"

#include <stdio.h>
#include <string.h>

static const struct nlattr *attribute(const struct nlmsghdr *message, uint16_t type)
{
    return dps_netlink_attr(message, sizeof(struct ifinfomsg), type);
}

static uint32_t number(const struct nlmsghdr *message, uint16_t type)
{
    const struct nlattr *attr = attribute(message, type);
    return attr ? mnl_attr_get_u32(attr) : 0;
}

void dps_topology_learn(struct dps_topology *topology, const struct nlmsghdr *message)
{
    const struct nlattr *kind =
        dps_netlink_nested(attribute(message, IFLA_LINKINFO), IFLA_INFO_KIND);
    snprintf(topology->kind, sizeof topology->kind, "%s", kind ? mnl_attr_get_str(kind) : "");
    topology->now.master = number(message, IFLA_MASTER);
    topology->now.peer = attribute(message, IFLA_LINK_NETNSID) ? 0 : number(message, IFLA_LINK);
    topology->lately.master = topology->now.master ?: topology->lately.master;
    topology->lately.peer = topology->now.peer ?: topology->lately.peer;
    topology->changed = true;
}

static struct dps_row *add_note(const struct dps_topology *topology, const struct dps_row *link,
                                struct dps_block *notes)
{
    /* With no precision, a zero has no digit. */
    char master[16], peer[16];
    snprintf(master, sizeof master, "%.0u", topology->lately.master);
    snprintf(peer, sizeof peer, "%.0u", topology->lately.peer);
    return dps_block_add_under(notes, link, (const char *[]){ topology->kind, master, peer });
}

static bool differ(struct dps_link_relations a, struct dps_link_relations b)
{
    return a.master != b.master || a.peer != b.peer;
}

static bool renew(struct dps_topology *topology, const struct dps_row *link,
                  struct dps_block *notes)
{
    bool wanted = link && (*topology->kind || topology->lately.master || topology->lately.peer);
    if (!wanted || !topology->note || link->id != topology->link_id ||
        differ(topology->noted, topology->lately)) {
        dps_block_retire(notes, topology->note);
        topology->note = wanted ? add_note(topology, link, notes) : NULL;
    }
    topology->link_id = link ? link->id : 0;
    topology->noted = topology->lately;
    topology->changed = differ(topology->lately, topology->now);
    topology->lately = topology->now;
    return !wanted || topology->note;
}

bool dps_topology_note(struct dps_topology *topology, const struct dps_row *link,
                       struct dps_block *notes)
{
    bool ok = !topology->changed || renew(topology, link, notes);
    if (topology->note)
        dps_values_set(dps_block_values(notes, topology->note), 0, 1);
    return ok;
}
