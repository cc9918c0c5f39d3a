#include "metric/rule_match.h"

#include <arpa/inet.h>
#include <net/ethernet.h>

struct rule_word {
    const char *word;
    uint16_t number;
};

/* A number's first word is the one that nft prints. */
static const struct rule_word protocols[] = {
    { "icmp", 1 },       { "igmp", 2 },   { "tcp", 6 },     { "udp", 17 },
    { "dccp", 33 },      { "gre", 47 },   { "esp", 50 },    { "ah", 51 },
    { "ipv6-icmp", 58 }, { "icmp6", 58 }, { "icmpv6", 58 }, { "sctp", 132 },
    { "udplite", 136 },  { NULL },
};

static const struct rule_word families[] = {
    { "ip", ETH_P_IP },     { "ipv4", ETH_P_IP }, { "ip6", ETH_P_IPV6 },
    { "ipv6", ETH_P_IPV6 }, { "arp", ETH_P_ARP }, { NULL },
};

static const char *word_of(const struct rule_word *words, unsigned number)
{
    while (words->word && words->number != number)
        words++;
    return words->word;
}

static int number_of(const struct rule_word *words, struct dps_slice word)
{
    while (words->word && !dps_slice_is(word, words->word))
        words++;
    return words->word ? words->number : -1;
}

const char *dps_rule_protocol_name(unsigned protocol)
{
    return word_of(protocols, protocol);
}

const char *dps_rule_family_name(unsigned ether_type)
{
    return word_of(families, ether_type);
}

static struct dps_rule_value value_of_number(unsigned number)
{
    return (struct dps_rule_value){ { (uint8_t)(number >> 8), (uint8_t)number } };
}

static bool is_address(enum dps_rule_field field)
{
    return field == DPS_RULE_SOURCE || field == DPS_RULE_DESTINATION;
}

static bool is_interface(enum dps_rule_field field)
{
    return field == DPS_RULE_IN_INTERFACE || field == DPS_RULE_OUT_INTERFACE;
}

/* A decimal number of 16 bits, or -1. */
static int parse_number(struct dps_slice text)
{
    if (!text.len || text.len > 5 || !dps_slice_only(text, "0123456789"))
        return -1;
    int number = 0;
    for (size_t i = 0; i < text.len; i++)
        number = number * 10 + text.at[i] - '0';
    return number <= UINT16_MAX ? number : -1;
}

static bool parse_value(enum dps_rule_field field, struct dps_slice text,
                        struct dps_rule_value *value)
{
    *value = (struct dps_rule_value){ 0 };
    if (!text.len || text.len >= (is_interface(field) ? sizeof *value : INET6_ADDRSTRLEN))
        return false;
    if (is_interface(field)) {
        memcpy(value->bytes, text.at, text.len);
        return true;
    }
    if (is_address(field)) {
        char address[INET6_ADDRSTRLEN] = "";
        memcpy(address, text.at, text.len);
        return inet_pton(strchr(address, ':') ? AF_INET6 : AF_INET, address, value->bytes) == 1;
    }
    int number = field == DPS_RULE_FAMILY     ? number_of(families, text)
                 : field == DPS_RULE_PROTOCOL ? number_of(protocols, text)
                                              : -1;
    number = number < 0 ? parse_number(text) : number;
    *value = value_of_number((unsigned)number);
    return number >= 0;
}

void dps_rule_flow_set_number(struct dps_rule_flow *flow, enum dps_rule_field field,
                              uint16_t number)
{
    flow->values[field] = value_of_number(number);
    flow->known |= DPS_BIT(field);
}

void dps_rule_flow_set(struct dps_rule_flow *flow, enum dps_rule_field field, const char *text)
{
    if (field == DPS_RULE_PROTOCOL && !strcmp(text, "arp"))
        dps_rule_flow_set_number(flow, DPS_RULE_FAMILY, ETH_P_ARP);
    if (!parse_value(field, dps_slice_of(text), &flow->values[field]))
        return;
    flow->known |= DPS_BIT(field);
    if (is_address(field) && !dps_rule_flow_family(flow))
        dps_rule_flow_set_number(flow, DPS_RULE_FAMILY, strchr(text, ':') ? ETH_P_IPV6 : ETH_P_IP);
}

uint16_t dps_rule_flow_family(const struct dps_rule_flow *flow)
{
    const uint8_t *bytes = flow->values[DPS_RULE_FAMILY].bytes;
    return flow->known & DPS_BIT(DPS_RULE_FAMILY) ? (uint16_t)(bytes[0] << 8 | bytes[1]) : 0;
}

/* Makes a range of all that begin with the first 'bits' of 'range->low'. */
static void widen(struct dps_rule_range *range, size_t bits)
{
    range->high = range->low;
    for (size_t i = bits / 8; i < sizeof range->low; i++) {
        uint8_t free_bits = i == bits / 8 ? 0xff >> bits % 8 : 0xff;
        range->low.bytes[i] &= (uint8_t)~free_bits;
        range->high.bytes[i] |= free_bits;
    }
}

static bool parse_range(enum dps_rule_field field, struct dps_slice text,
                        struct dps_rule_range *range)
{
    if (is_interface(field)) {
        if (!dps_slice_eat(&text, "\""))
            return false;
        text = dps_slice_cut(&text, '"');
        bool is_pattern = dps_slice_last(text) == '*';
        text.len -= is_pattern;
        bool is_valid = parse_value(field, text, &range->low);
        widen(range, 8 * (is_pattern ? text.len : sizeof range->low));
        return is_valid;
    }
    /* The whole text comes first, for a name such as ipv6-icmp is no range. */
    if (parse_value(field, text, &range->low)) {
        range->high = range->low;
        return true;
    }
    if (is_address(field) && dps_slice_chr(text, '/')) {
        bool is_valid = parse_value(field, dps_slice_cut(&text, '/'), &range->low);
        int bits = parse_number(text);
        widen(range, (size_t)DPS_MAX(bits, 0));
        return is_valid && bits >= 0;
    }
    struct dps_slice low = dps_slice_cut(&text, '-');
    return parse_value(field, low, &range->low) && parse_value(field, text, &range->high);
}

/* Adds a test for the ranges from 'first' on. */
static void add_test(struct dps_rule_match *match, enum dps_rule_field field, bool is_negated,
                     size_t first)
{
    struct dps_rule_test test = { field, is_negated, first, match->ranges.n - first };
    match->has_more |= !dps_array_push(&match->tests, test);
}

static void require(struct dps_rule_match *match, enum dps_rule_field field, int number)
{
    struct dps_rule_value value = value_of_number((unsigned)number);
    if (dps_array_push(&match->ranges, (struct dps_rule_range){ value, value }))
        add_test(match, field, false, match->ranges.n - 1);
    else
        match->has_more = true;
}

/* Takes a word, or a list in braces. */
static struct dps_slice next_term(struct dps_slice *rest)
{
    *rest = dps_slice_trim_left(*rest);
    return dps_slice_cut(rest, dps_slice_first(*rest) == '{' ? '}' : ' ');
}

/* Takes what follows the name of a field: perhaps an operator, and then its values. */
static bool parse_test(struct dps_rule_match *match, enum dps_rule_field field,
                       struct dps_slice *rest, dps_rule_set_fn *find_set, void *context)
{
    enum {
        NOT,
        LESS,
        AT_LEAST,
        MORE,
        AT_MOST
    };
    struct dps_slice values = next_term(rest);
    int op = dps_slice_index(values, "!= < >= > <=");
    values = op < 0 ? values : next_term(rest);
    if (dps_slice_eat(&values, "@")) {
        const char *elements = find_set ? find_set(context, values) : NULL;
        if (!elements)
            return false;
        values = next_term((struct dps_slice[]){ dps_slice_of(elements) });
    }
    size_t first = match->ranges.n;
    if (!dps_slice_eat(&values, "{") && !values.len)
        return false;
    while ((values = dps_slice_trim(values)).len) {
        struct dps_rule_range range;
        if (!parse_range(field, dps_slice_cut(&values, ','), &range))
            return false;
        if (op == LESS || op == AT_LEAST)
            memset(&range.high, 0xff, sizeof range.high);
        if (op == MORE || op == AT_MOST)
            range.low = (struct dps_rule_value){ 0 };
        if (!dps_array_push(&match->ranges, range))
            return false;
    }
    add_test(match, field, op == NOT || op == LESS || op == MORE, first);
    return true;
}

/* The field that 'word' begins, or -1.  The name of a header, as in "udp dport", is a match too. */
static int parse_field(struct dps_rule_match *match, struct dps_slice word, struct dps_slice *rest)
{
    int interface = dps_slice_index(word, "iif oif iifname oifname");
    if (interface >= 0)
        return interface % 2 ? DPS_RULE_OUT_INTERFACE : DPS_RULE_IN_INTERFACE;

    int family = number_of(families, word), protocol = number_of(protocols, word);
    bool is_meta = dps_slice_is(word, "meta"), is_transport = dps_slice_is(word, "th");
    if (family < 0 && protocol < 0 && !is_meta && !is_transport)
        return -1;
    struct dps_slice name = next_term(rest);
    if (is_meta) {
        return dps_slice_is(name, "l4proto")                    ? DPS_RULE_PROTOCOL
               : dps_slice_index(name, "nfproto protocol") >= 0 ? DPS_RULE_FAMILY
                                                                : -1;
    }
    if (family >= 0) {
        require(match, DPS_RULE_FAMILY, family);
        int address = dps_slice_index(name, "saddr daddr");
        return address >= 0                     ? DPS_RULE_SOURCE + address
               : dps_slice_is(name, "protocol") ? DPS_RULE_PROTOCOL
                                                : -1;
    }
    if (protocol >= 0)
        require(match, DPS_RULE_PROTOCOL, protocol);
    int port = dps_slice_index(name, "sport dport");
    return port >= 0 ? DPS_RULE_SOURCE_PORT + port : -1;
}

void dps_rule_match_parse(struct dps_rule_match *match, const char *text, dps_rule_set_fn *find_set,
                          void *context)
{
    match->tests.n = match->ranges.n = 0;
    match->has_more = false;
    for (struct dps_slice rest = dps_slice_of(text); rest.len;) {
        int field = parse_field(match, next_term(&rest), &rest);
        if (field < 0 || !parse_test(match, (enum dps_rule_field)field, &rest, find_set, context))
            match->has_more = true;
    }
}

enum dps_fit dps_rule_match_fit(const struct dps_rule_match *match,
                                const struct dps_rule_flow *flow)
{
    enum dps_fit fit = match->has_more ? DPS_FITS_PERHAPS : DPS_FITS;
    DPS_EACH (test, &match->tests) {
        if (!(flow->known & DPS_BIT(test->field))) {
            fit = DPS_FITS_PERHAPS;
            continue;
        }
        const struct dps_rule_value *value = &flow->values[test->field];
        bool is_in = false;
        for (size_t i = test->first; i < test->first + test->n && !is_in; i++) {
            is_in = memcmp(&match->ranges.at[i].low, value, sizeof *value) <= 0 &&
                    memcmp(value, &match->ranges.at[i].high, sizeof *value) <= 0;
        }
        if (is_in == test->is_negated)
            return DPS_FITS_NOT;
    }
    return fit;
}

void dps_rule_match_free(struct dps_rule_match *match)
{
    dps_array_free(&match->tests);
    dps_array_free(&match->ranges);
}
