#include "analysis/losses/follow_command.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <math.h>
#include <stdio.h>

/* More flows than this are described field by field, and more values of a field as a range. */
#define MAX_LISTED 4

/* Among more flows than this, the search for those that another one covers is not worth its time.
 */
#define MAX_COMPARED 64

/* A shorter prefix says nothing about whose packets they are. */
#define MIN_PREFIX_BITS 8

enum filter_field {
    PROTOCOL,
    SOURCE,
    DESTINATION,
    SOURCE_PORT,
    DESTINATION_PORT,
    N_FIELDS,
};

/* All zeros is unknown.  memcmp() puts addresses and ports in their order. */
struct filter_value {
    uint8_t family;    /* Of an address. */
    uint8_t bytes[16]; /* An address or a port, in network order. */
    char text[INET6_ADDRSTRLEN];
};

struct filter_flow {
    struct filter_value values[N_FIELDS];
};

typedef DPS_ARRAY(struct filter_flow) filter_flows;

/* The values that one field has in all flows. */
struct filter_values {
    const struct filter_value *listed[MAX_LISTED], *least, *greatest;
    size_t n; /* It stops at one more than are listed. */
    bool has_unknown;
};

static int compare_values(const struct filter_value *a, const struct filter_value *b)
{
    return memcmp(a, b, sizeof *a);
}

/* Returns -1 unless 'text' is a number of at most five digits. */
static long parse_number(const char *text, int base)
{
    struct dps_slice digits = dps_slice_of(text);
    bool is_number = digits.len && digits.len <= 5 &&
                     dps_slice_only(digits, base == 16 ? "0123456789abcdef" : "0123456789");
    return is_number ? strtol(text, NULL, base) : -1;
}

static struct filter_value parse_address(const char *label)
{
    struct filter_value value = { .family = strchr(label, ':') ? AF_INET6 : AF_INET };
    if (inet_pton(value.family, label, value.bytes) != 1 ||
        !inet_ntop(value.family, value.bytes, value.text, sizeof value.text))
        return (struct filter_value){ 0 };
    return value;
}

static struct filter_value parse_port(const char *label)
{
    long port = parse_number(label, 10);
    if (port < 0 || port > UINT16_MAX)
        return (struct filter_value){ 0 };
    struct filter_value value = { .bytes = { (uint8_t)(port >> 8), (uint8_t)port } };
    snprintf(value.text, sizeof value.text, "%ld", port);
    return value;
}

/* 'family' is that of the flow's addresses.  libpcap refuses a filter that can match nothing, such
 * as "icmp" with an address of IPv6. */
static struct filter_value parse_protocol(const char *label, int family)
{
    struct filter_value value = { 0 };
    long number = parse_number(label, 10);
    long ethertype = !strncmp(label, "0x", 2) ? parse_number(label + 2, 16) : -1;
    const char *name = family == AF_INET ? "ip" : ""; /* "host" alone matches ARP too. */
    if (!strcmp(label, "tcp"))
        name = "tcp";
    else if (!strcmp(label, "udp"))
        name = "udp";
    else if (!strcmp(label, "icmp"))
        name = family == AF_INET6 ? "proto 1" : "icmp";
    else if (!strcmp(label, "icmp6"))
        name = family == AF_INET ? "proto 58" : "icmp6";
    else if (!strcmp(label, "arp") && family != AF_INET6)
        name = "arp";
    else if (number == IPPROTO_SCTP)
        name = "sctp";

    if (number >= 0 && number <= UINT8_MAX && number != IPPROTO_SCTP)
        snprintf(value.text, sizeof value.text, "proto %ld", number);
    else if (ethertype >= ETH_P_802_3_MIN && ethertype <= UINT16_MAX && !family)
        snprintf(value.text, sizeof value.text, "ether proto 0x%04lx", ethertype);
    else
        snprintf(value.text, sizeof value.text, "%s", name);
    return value;
}

/* libpcap finds no port behind IPv6's fragment header.  All fragments but the last are a multiple
 * of 8 bytes long. */
static bool may_be_ipv6_fragment(const struct dps_lost_flow *flow, int family)
{
    return family == AF_INET6 && strcmp(flow->protocol, "tcp") != 0 &&
           (strstr(flow->reason, "FRAG") ||
            (!strcmp(flow->reason, "PKT_TOO_BIG") && fmod(flow->largest_bytes, 8) == 0));
}

/* Nor does it find ICMPv6 behind the hop-by-hop header that multicast listeners send. */
static bool is_listener_report(const struct dps_lost_flow *flow)
{
    return !strcmp(flow->protocol, "icmp6") && !strcmp(flow->destination, "ff02::16");
}

static struct filter_flow parse_flow(const struct dps_lost_flow *flow)
{
    struct filter_flow parsed = { 0 };
    struct filter_value *values = parsed.values;
    values[DESTINATION] = parse_address(flow->destination);
    values[SOURCE] = parse_address(flow->source);
    int family = values[DESTINATION].family ?: values[SOURCE].family;
    if (values[SOURCE].family != family)
        values[SOURCE] = (struct filter_value){ 0 };
    values[PROTOCOL] = parse_protocol(is_listener_report(flow) ? "" : flow->protocol, family);

    if (dps_slice_index(dps_slice_of(values[PROTOCOL].text), "tcp udp sctp") < 0 ||
        may_be_ipv6_fragment(flow, family))
        return parsed;
    if (!*flow->destination_port || dps_flow_is_reply(flow))
        values[SOURCE_PORT] = parse_port(flow->source_port);
    else
        values[DESTINATION_PORT] = parse_port(flow->destination_port);
    return parsed;
}

bool dps_flow_can_be_followed(const struct dps_lost_flow *flow)
{
    struct filter_flow parsed = parse_flow(flow);
    for (enum filter_field field = SOURCE; field < N_FIELDS; field++) {
        if (*parsed.values[field].text)
            return true;
    }
    const char *protocol = parsed.values[PROTOCOL].text;
    return *protocol && dps_slice_index(dps_slice_of(protocol), "tcp udp") < 0;
}

static int compare_flows(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct filter_flow));
}

static bool covers(const struct filter_flow *wide, const struct filter_flow *narrow)
{
    for (enum filter_field field = 0; field < N_FIELDS; field++) {
        if (*wide->values[field].text &&
            compare_values(&wide->values[field], &narrow->values[field]))
            return false;
    }
    return true;
}

/* What is unknown sorts first, so a flow comes after those that cover it. */
static void remove_covered(filter_flows *flows)
{
    dps_array_sort(flows, compare_flows);
    size_t n = 0;
    DPS_EACH (flow, flows) {
        bool is_covered = n && covers(&flows->at[n - 1], flow);
        for (size_t i = 0; i < DPS_MIN(n, (size_t)MAX_COMPARED) && !is_covered; i++)
            is_covered = covers(&flows->at[i], flow);
        if (!is_covered)
            flows->at[n++] = *flow;
    }
    flows->n = n;
}

static struct filter_values values_of(const filter_flows *flows, enum filter_field field)
{
    struct filter_values all = { 0 };
    DPS_EACH (flow, flows) {
        const struct filter_value *value = &flow->values[field];
        all.has_unknown |= !*value->text;
        if (!all.least || compare_values(value, all.least) < 0)
            all.least = value;
        if (!all.greatest || compare_values(value, all.greatest) > 0)
            all.greatest = value;
        bool is_new = all.n <= MAX_LISTED;
        for (size_t i = 0; is_new && i < all.n; i++)
            is_new = compare_values(value, all.listed[i]);
        if (is_new && all.n++ < MAX_LISTED)
            all.listed[all.n - 1] = value;
    }
    return all;
}

/* Begins a term, which follows another one unless it is the first of the filter or of a group. */
static void put_and(struct dps_buf *out)
{
    if (!dps_is_one_of(dps_slice_last(dps_buf_slice(out)), "'( "))
        dps_buf_puts(out, " and ");
}

static void put_list(struct dps_buf *out, enum filter_field field,
                     const struct filter_value *const *values, size_t n)
{
    static const char *const qualifiers[N_FIELDS] = { "", "src host ", "dst host ", "src port ",
                                                      "dst port " };
    put_and(out);
    dps_buf_printf(out, "%s%s", qualifiers[field], n > 1 ? "(" : "");
    for (size_t i = 0; i < n; i++)
        dps_buf_printf(out, "%s%s", i ? " or " : "", values[i]->text);
    dps_buf_puts(out, n > 1 ? ")" : "");
}

/* Appends the longest prefix that has all of the addresses. */
static void put_network(struct dps_buf *out, const char *side, const struct filter_values *all)
{
    struct filter_value network = { all->least->family };
    if (network.family != all->greatest->family)
        return;
    size_t n_bits = 0;
    for (; n_bits < 8 * sizeof network.bytes; n_bits++) {
        size_t at = n_bits / 8;
        uint8_t bit = 0x80 >> n_bits % 8;
        if ((all->least->bytes[at] ^ all->greatest->bytes[at]) & bit)
            break;
        network.bytes[at] |= all->least->bytes[at] & bit;
    }
    if (n_bits < MIN_PREFIX_BITS ||
        !inet_ntop(network.family, network.bytes, network.text, sizeof network.text))
        return;
    put_and(out);
    dps_buf_printf(out, "%s net %s/%zu", side, network.text, n_bits);
}

static void put_values(struct dps_buf *out, enum filter_field field,
                       const struct filter_values *all)
{
    const char *side = field == SOURCE || field == SOURCE_PORT ? "src" : "dst";
    if (all->has_unknown)
        return;
    if (all->n <= MAX_LISTED) {
        put_list(out, field, all->listed, all->n);
    } else if (field == SOURCE || field == DESTINATION) {
        put_network(out, side, all);
    } else if (field != PROTOCOL) {
        put_and(out);
        dps_buf_printf(out, "%s portrange %s-%s", side, all->least->text, all->greatest->text);
    }
}

/* Appends the flows one by one, with the 'fields' in which they differ.  In a filter, "and" binds
 * no tighter than "or". */
static void put_alternatives(struct dps_buf *out, const filter_flows *flows, unsigned fields)
{
    bool has_shared_terms = dps_slice_last(dps_buf_slice(out)) != '\'';
    dps_buf_puts(out, has_shared_terms ? " and (" : "");
    DPS_EACH (flow, flows) {
        unsigned known = 0;
        DPS_EACH_BIT (field, fields)
            known |= *flow->values[field].text ? 1U << field : 0;
        bool has_several = known & (known - 1);
        dps_buf_printf(out, "%s%s", flow == flows->at ? "" : " or ", has_several ? "(" : "");
        DPS_EACH_BIT (field, known)
            put_list(out, field, &(const struct filter_value *){ &flow->values[field] }, 1);
        dps_buf_puts(out, has_several ? ")" : "");
    }
    dps_buf_puts(out, has_shared_terms ? ")" : "");
}

static void put_filter(struct dps_buf *out, const filter_flows *flows)
{
    struct filter_values all[N_FIELDS];
    size_t n_combinations = 1;
    unsigned differing = 0;
    bool is_partly_known = false;
    for (enum filter_field field = 0; field < N_FIELDS; field++) {
        all[field] = values_of(flows, field);
        n_combinations *= all[field].n;
        differing |= all[field].n > 1 ? 1U << field : 0;
        is_partly_known |= all[field].n > 1 && all[field].has_unknown;
    }

    /* A list for each field is the shorter form, but it matches every combination. */
    bool is_by_flow = flows->n <= MAX_LISTED && (n_combinations > flows->n || is_partly_known);
    for (enum filter_field field = 0; field < N_FIELDS; field++) {
        if (!is_by_flow || all[field].n == 1)
            put_values(out, field, &all[field]);
    }
    if (is_by_flow)
        put_alternatives(out, flows, differing);
}

void dps_findings_follow(struct dps_findings *out, const dps_lost_flows *flows)
{
    filter_flows parsed = { 0 };
    bool can_be_followed = false;
    DPS_EACH (flow, flows) {
        struct filter_flow one = parse_flow(flow);
        can_be_followed = can_be_followed || dps_flow_can_be_followed(flow);
        if (compare_flows(&one, &(struct filter_flow){ 0 }))
            out->failed |= !dps_array_push(&parsed, one);
    }
    if (can_be_followed && !out->failed) {
        remove_covered(&parsed);
        dps_buf_puts(&out->follow, "dpscope follow '");
        size_t start = out->follow.len;
        put_filter(&out->follow, &parsed);

        /* Flows that have nothing in common stand for all of the traffic. */
        dps_buf_puts(&out->follow, out->follow.len == start ? "ip or ip6 or arp'" : "'");
    }
    dps_array_free(&parsed);
}
