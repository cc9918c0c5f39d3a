#include "analysis/ovs/match.h"

#include "analysis/route/addresses.h"

#define DIGITS "0123456789"

static enum dps_ovs_fit fit_if(bool holds)
{
    return holds ? DPS_OVS_FITS : DPS_OVS_CONTRADICTS;
}

static enum dps_ovs_fit both(enum dps_ovs_fit a, enum dps_ovs_fit b)
{
    return a == DPS_OVS_CONTRADICTS || b == DPS_OVS_CONTRADICTS ? DPS_OVS_CONTRADICTS
                                                                : DPS_MAX(a, b);
}

/* OpenFlow's "udp6" is the kernel's "udp", and OVN's "icmp" is ICMP of either version. */
static enum dps_ovs_fit fit_protocol(struct dps_slice name, const char *protocol)
{
    if (!*protocol || dps_slice_index(name, "tcp tcp6 udp udp6 icmp icmp4 icmp6 arp") < 0)
        return DPS_OVS_UNTESTED;
    return fit_if(dps_slice_starts(dps_slice_of(protocol),
                                   (char[]){ name.at[0], name.at[1], name.at[2], 0 }));
}

static enum dps_ovs_fit fit_port(struct dps_slice value, const char *port)
{
    return *port && value.len && dps_slice_only(value, DIGITS) ? fit_if(dps_slice_is(value, port))
                                                               : DPS_OVS_UNTESTED;
}

static enum dps_ovs_fit fit_address(struct dps_slice value, const char *address)
{
    int is_in = *address ? dps_address_in_prefix(address, value) : -1;
    return is_in < 0 ? DPS_OVS_UNTESTED : fit_if(is_in);
}

/* "FIELD=VALUE", "FIELD == VALUE" or "PROTOCOL". */
static enum dps_ovs_fit fit_term(struct dps_slice term, const struct dps_lost_flow *flow)
{
    struct dps_slice field = dps_slice_trim(dps_slice_cut(&term, '='));
    struct dps_slice value = dps_slice_trim(dps_slice_skip_any(term, "="));
    bool is_source = dps_slice_ends(field, "src");
    if (dps_slice_index(field, "nw_src nw_dst ipv6_src ipv6_dst ip4.src ip4.dst ip6.src ip6.dst") >=
        0)
        return fit_address(value, is_source ? flow->source : flow->destination);
    if (dps_slice_index(field, "tp_src tp_dst tcp.src tcp.dst udp.src udp.dst") >= 0)
        return both(fit_protocol(dps_slice_take(field, 3), flow->protocol),
                    fit_port(value, is_source ? flow->source_port : flow->destination_port));
    return fit_protocol(field, flow->protocol);
}

enum dps_ovs_fit dps_ovs_match_fit(const char *match, const struct dps_lost_flow *flow)
{
    if (strstr(match, "||") || strchr(match, '('))
        return DPS_OVS_UNTESTED;
    enum dps_ovs_fit fit = DPS_OVS_UNTESTED;
    char separator = strstr(match, "==") || strchr(match, '&') ? '&' : ',';
    for (struct dps_slice rest = dps_slice_of(match); rest.len;) {
        struct dps_slice term = dps_slice_cut(&rest, separator);
        if (!dps_slice_chr(term, ','))
            fit = both(fit, fit_term(term, flow));
    }
    return fit;
}
