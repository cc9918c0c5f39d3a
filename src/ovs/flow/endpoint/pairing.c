/* Chooses one address of each end, both of one family. */
#include "ovs/flow/endpoint/plan.h"

/* Of a port with more addresses, only so many are tried with each of the other port's. */
#define MOST_ADDRESSES 64

struct address_list {
    const struct dps_address *at;
    size_t n;
};

/* An address among the words chooses one of a port's own, or stands in if it has none of that
 * family.  Otherwise it only overrides the field, so that a port can be made to spoof. */
static struct address_list list_addresses(const struct dps_packet_end *end,
                                          const struct dps_address *in_words)
{
    if (!end->port)
        return (struct address_list){ &end->address, 1 };
    const dps_addresses *own = dps_port_addresses(end->port);
    const struct dps_address *wanted = end->address.bits ? &end->address : in_words;
    const struct dps_address *same = dps_find_address(own, wanted);
    bool has_family = false;
    DPS_EACH (address, own)
        has_family |= address->bits == wanted->bits;
    if (same || end->address.bits || (wanted->bits && !has_family))
        return (struct address_list){ same ?: wanted, 1 };
    return (struct address_list){ own->n ? own->at : NULL,
                                  DPS_MIN(own->n, (size_t)MOST_ADDRESSES) };
}

/* IPv4 comes first.  Within a family, a host takes the source that is most like the destination. */
static int rank_pair(const struct dps_address *from, const struct dps_address *to)
{
    uint64_t high = from->high ^ to->high, low = from->low ^ to->low;
    int n_alike = high ? __builtin_clzll(high) : low ? 64 + __builtin_clzll(low) : 128;
    return (from->bits == DPS_IPV4_BITS ? 512 : 0) +
           (dps_is_link_local(from) || dps_is_link_local(to) ? 0 : 256) + n_alike + 1;
}

static bool is_dynamic(const struct dps_known_port *port)
{
    DPS_EACH_ATOM (list, dps_ovsdb_get(port->binding, "mac")) {
        if (strstr(list->text, "dynamic"))
            return true;
    }
    return false;
}

static int reject_lack(struct dps_packet_plan *plan, const struct dps_known_port *port)
{
    if (is_dynamic(port) && !port->north)
        return dps_plan_reject(
            plan, "add --ovnnb-db",
            "the address of %.200s is dynamic, so only the Northbound database has it", port->name);
    return dps_plan_reject(plan,
                           port == plan->from.port ? "add nw_src=ADDRESS or ipv6_src=ADDRESS"
                                                   : "give --to an address, or add nw_dst=ADDRESS",
                           "the input has no IP address of %.200s", port->name);
}

static void note_choice(struct dps_packet_plan *plan, const struct dps_packet_end *end,
                        struct address_list list, const char *option)
{
    size_t n_others = 0;
    DPS_EACH (address, &list)
        n_others += address->bits == end->address.bits && !dps_is_link_local(address) &&
                    !dps_address_equal(address, &end->address);
    if (n_others)
        dps_plan_note(plan, "%.200s has several addresses; %s also takes one of them.",
                      end->port->name, option);
    if (end->port && end->port->is_told_by_flows)
        dps_plan_note(plan, "The address of %.200s is the one that the flows allow in its ARP.",
                      end->port->name);
}

int dps_choose_addresses(struct dps_packet_plan *plan)
{
    struct address_list sources = list_addresses(&plan->from, &plan->words.source);
    struct address_list targets = list_addresses(&plan->to, &plan->words.destination);
    if (!sources.at || !targets.at)
        return reject_lack(plan, sources.at ? plan->to.port : plan->from.port);
    const struct dps_address *source = NULL, *target = NULL;
    unsigned bits = plan->words.bits;
    DPS_EACH (from, &sources) {
        DPS_EACH (to, &targets) {
            if (from->bits == to->bits && (!bits || from->bits == bits) &&
                (!source || rank_pair(from, to) > rank_pair(source, target))) {
                source = from;
                target = to;
            }
        }
    }
    if (!source && bits)
        return dps_plan_reject(plan, NULL, "%.200s and %.200s do not both have an IPv%d address",
                               plan->query->from, plan->query->to, bits == DPS_IPV4_BITS ? 4 : 6);
    if (!source)
        return dps_plan_reject(plan, NULL, "%.200s has only IPv%d, and %.200s only IPv%d",
                               plan->query->from, sources.at->bits == DPS_IPV4_BITS ? 4 : 6,
                               plan->query->to, targets.at->bits == DPS_IPV4_BITS ? 4 : 6);
    plan->from.address = *source;
    plan->to.address = *target;
    note_choice(plan, &plan->from, sources, "--from");
    note_choice(plan, &plan->to, targets, "--to");
    return 0;
}
