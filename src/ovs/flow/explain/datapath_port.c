#include "ovs/flow/explain/datapath_port.h"

#define OPENFLOW_NAME_BYTES 15 /* OpenFlow cuts a longer name. */
#define TUNNEL_STEMS "genev vxlan gre ip6gre erspan ip6erspan stt lisp gtpu srv6 bareudp"

/* "genev" of genev_sys_6081, which is the start of the tunnels' type.  Empty for other ports. */
static struct dps_slice tunnel_stem(struct dps_slice text)
{
    struct dps_slice rest = text, stem = dps_slice_cut_at(&rest, "_sys");
    return stem.len < text.len && dps_word_in(stem, TUNNEL_STEMS) ? stem : (struct dps_slice){ 0 };
}

static enum dps_sameness same_if(bool condition)
{
    return condition ? DPS_SAME : DPS_NOT_SAME;
}

static enum dps_sameness compare_known_port(struct dps_slice text,
                                            const struct dps_bridge_port *port)
{
    uint64_t number;
    if (dps_read_u64(text, &number))
        return port->datapath_number == DPS_NO_ID ? DPS_MAYBE_SAME
                                                  : same_if(port->datapath_number == number);
    if (dps_slice_is(text, port->name))
        return DPS_SAME;
    struct dps_slice stem = tunnel_stem(text);
    if (!stem.len)
        return same_if(strlen(port->name) == OPENFLOW_NAME_BYTES && !port->type &&
                       dps_slice_starts(text, port->name));
    return port->type ? same_if(!strncmp(port->type, stem.at, stem.len)) : DPS_MAYBE_SAME;
}

enum dps_sameness dps_compare_port(struct dps_slice text, const struct dps_bridge *bridge,
                                   uint64_t number)
{
    const struct dps_bridge_port *port = dps_bridge_port_at(bridge, number);
    if (port)
        return compare_known_port(text, port);
    return number == DPS_PORT_LOCAL && bridge->name && !dps_slice_is_digits(text)
               ? same_if(dps_slice_is(text, bridge->name))
               : DPS_MAYBE_SAME;
}

/* How well a setting of a tunnel fits a packet: 2 for its very value, 1 for any, 0 if it does not.
 */
static int rate_address(const char *setting, const struct dps_match *bits, enum dps_slot ipv4,
                        enum dps_slot ipv6)
{
    struct dps_masked address;
    if (!setting || !dps_read_ip(dps_slice_of(setting), &address))
        return 1;
    const uint64_t *limbs = address.value.limbs;
    return 2 * (address.bits == DPS_IPV4_BITS
                    ? dps_match_get(bits, ipv4).value == limbs[0]
                    : dps_match_get(bits, ipv6).value == limbs[0] &&
                          dps_match_get(bits, ipv6 + 1).value == limbs[1]);
}

/* A switch takes the most specific tunnel: by its key first, then its remote and its local end. */
static int rate_tunnel(const struct dps_bridge_port *port, const struct dps_match *bits)
{
    uint64_t key, id = dps_match_get(bits, DPS_SLOT_TUN_ID).value;
    int by_key = !port->key                                    ? 1 + !id
                 : dps_read_u64(dps_slice_of(port->key), &key) ? 2 * (key == id)
                                                               : 1;
    int by_remote = rate_address(port->remote_ip, bits, DPS_SLOT_TUN_SRC, DPS_SLOT_TUN_IPV6_SRC);
    int by_local = rate_address(port->local_ip, bits, DPS_SLOT_TUN_DST, DPS_SLOT_TUN_IPV6_DST);
    return by_key && by_remote && by_local ? 4 * by_key + 2 * by_remote + by_local : 0;
}

/* 'bits' is NULL if any tunnel will do. */
static const struct dps_bridge_port *find_port(const struct dps_switch *model,
                                               struct dps_slice text, const struct dps_match *bits,
                                               struct dps_bridge **bridgep)
{
    if (!dps_slice_is_digits(text) && !tunnel_stem(text).len)
        return dps_switch_find_port(model, text, bridgep);
    const struct dps_bridge_port *best = NULL;
    int best_rate = 0;
    DPS_EACH (bridge, &model->bridges) {
        DPS_EACH (port, &bridge->ports_by_name) {
            if (compare_known_port(text, *port) != DPS_SAME)
                continue;
            int rate = bits && (*port)->remote_ip ? rate_tunnel(*port, bits) : 1;
            if (rate > best_rate) {
                best_rate = rate;
                best = *port;
                *bridgep = bridge;
            }
        }
    }
    return best;
}

const struct dps_bridge_port *dps_find_datapath_port(const struct dps_switch *model,
                                                     struct dps_slice text,
                                                     struct dps_bridge **bridgep)
{
    return find_port(model, text, NULL, bridgep);
}

const struct dps_bridge_port *dps_find_entry_port(struct dps_switch *model,
                                                  const struct dps_datapath_match *match,
                                                  struct dps_bridge **bridgep)
{
    static const struct dps_bridge_port local = { "LOCAL", DPS_PORT_LOCAL, DPS_NO_ID };
    /* The flows of a first table may name ports that the input does not list. */
    DPS_EACH (bridge, &model->bridges)
        dps_bridge_table(bridge, bridge->entry);
    const struct dps_bridge_port *port = find_port(model, match->in_port, &match->example, bridgep);
    DPS_EACH (bridge, &model->bridges) {
        if (!port && bridge->name && dps_slice_is(match->in_port, bridge->name)) {
            *bridgep = bridge;
            port = &local;
        }
    }
    return port;
}

bool dps_is_tunnel_port(const struct dps_switch *model, struct dps_slice text)
{
    struct dps_bridge *bridge;
    const struct dps_bridge_port *port = dps_find_datapath_port(model, text, &bridge);
    return tunnel_stem(text).len || (port && port->remote_ip);
}

bool dps_is_bridge_tunnel(const struct dps_bridge_port *port)
{
    return !tunnel_stem(dps_slice_of(port->name)).len && port->type &&
           dps_word_in(dps_slice_of(port->type), "geneve " TUNNEL_STEMS);
}

void dps_put_datapath_port(struct dps_buf *out, const struct dps_switch *model,
                           struct dps_slice text)
{
    struct dps_bridge *bridge;
    const struct dps_bridge_port *port = dps_find_datapath_port(model, text, &bridge);
    if (port && !port->remote_ip)
        dps_buf_puts(out, port->name);
    else
        dps_buf_printf(out, "%s%.*s", dps_slice_is_digits(text) ? "datapath port " : "",
                       DPS_SLICE_ARGS(text));
}
