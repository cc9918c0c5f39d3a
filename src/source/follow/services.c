#include "source/follow/services.h"

#define FIRST_UNPRIVILEGED_PORT 1024

/* Linux gives clients their ports from here on. */
#define FIRST_CLIENT_PORT 32768

/* The lower it is, the likelier is the port a service's. */
static int range_of(uint16_t port)
{
    return (port >= FIRST_UNPRIVILEGED_PORT) + (port >= FIRST_CLIENT_PORT);
}

static bool is_service(const struct dps_services *services, uint16_t port)
{
    return services->ports[port / 64] & DPS_BIT(port % 64);
}

/* A SYN goes to a service.  Without one, the first packet between ports of one range is taken for a
 * request. */
void dps_services_learn(struct dps_services *services, const struct dps_packet_flow *flow)
{
    uint16_t from = flow->source_port, to = flow->destination_port;
    if (dps_packet_has_ports(flow) &&
        (flow->message == DPS_PACKET_SYN || range_of(to) < range_of(from) ||
         (range_of(to) == range_of(from) && !is_service(services, from))))
        services->ports[to / 64] |= DPS_BIT(to % 64);
}

bool dps_services_is_reply(const struct dps_services *services, const struct dps_packet_flow *flow)
{
    uint16_t from = flow->source_port, to = flow->destination_port;
    if (!dps_packet_has_ports(flow) || dps_packet_filter_names_port(services->filter, to))
        return false;
    if (dps_packet_filter_names_port(services->filter, from))
        return to >= FIRST_CLIENT_PORT || from < to;
    if (is_service(services, from) != is_service(services, to))
        return is_service(services, from);
    return from < DPS_MIN(to, FIRST_CLIENT_PORT);
}
