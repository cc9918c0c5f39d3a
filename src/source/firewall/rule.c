#include "source/firewall/rule.h"

#include <linux/netfilter.h>
#include <net/ethernet.h>
#include <stdio.h>

/* Matches that would make the text longer than this become "...". */
#define MAX_MATCH_BYTES 1024

void dps_rule_begin(struct dps_firewall_rule *rule, struct dps_firewall_place place, int socket_fd)
{
    *rule = (struct dps_firewall_rule){ .place = place,
                                        .match = rule->match,
                                        .comment = rule->comment,
                                        .verdict = rule->verdict,
                                        .socket_fd = socket_fd };
    dps_buf_clear(&rule->match);
    dps_buf_clear(&rule->comment);
    dps_buf_clear(&rule->verdict);
    rule->ether_type = !strcmp(place.family, "ip")    ? ETH_P_IP
                       : !strcmp(place.family, "ip6") ? ETH_P_IPV6
                                                      : 0;
}

void dps_rule_free(struct dps_firewall_rule *rule)
{
    dps_buf_free(&rule->match);
    dps_buf_free(&rule->comment);
    dps_buf_free(&rule->verdict);
}

static void begin_match(struct dps_firewall_rule *rule)
{
    rule->last_at = rule->match.len;

    if (rule->counting == DPS_COUNTS_VERDICTS)
        rule->counting = DPS_COUNTS_MORE;
}

void dps_rule_say_unknown(struct dps_firewall_rule *rule)
{
    begin_match(rule);
    if (!dps_slice_ends(dps_buf_slice(&rule->match), "..."))
        dps_buf_puts(&rule->match, rule->match.len ? " ..." : "...");
}

void dps_rule_say(struct dps_firewall_rule *rule, const char *format, ...)
{
    begin_match(rule);
    dps_buf_puts(&rule->match, rule->match.len ? " " : "");
    va_list arguments;
    va_start(arguments, format);
    dps_buf_vprintf(&rule->match, format, arguments);
    va_end(arguments);
    if (rule->match.len > MAX_MATCH_BYTES) {
        rule->match.len = rule->last_at;
        dps_rule_say_unknown(rule);
    }
}

/* Takes out the match "FIELD VALUE", if the rule has it. */
static void unsay(struct dps_firewall_rule *rule, const char *field, const char *value)
{
    char words[48];
    size_t len = (size_t)snprintf(words, sizeof words, "%s %s", field, value);
    char *at = strstr(dps_buf_str(&rule->match), words);
    if (!at || (at[len] && at[len] != ' '))
        return;
    if (at > rule->match.data)
        at--, len++;
    else if (at[len])
        len++;
    memmove(at, at + len, strlen(at + len));
    rule->match.len -= len;
}

/* nft writes "udp dport 9" for "meta l4proto udp" and a port, and likewise "ip saddr". */
static void unsay_implied(struct dps_firewall_rule *rule, const struct dps_nft_field *field)
{
    if (field->is_transport && dps_rule_protocol_name(rule->protocol)) {
        unsay(rule, "meta l4proto", dps_rule_protocol_name(rule->protocol));
    } else if (!strncmp(field->name, "ip", 2)) {
        bool is_ip6 = rule->ether_type == ETH_P_IPV6;
        unsay(rule, "meta nfproto", is_ip6 ? "ipv6" : "ipv4");
        unsay(rule, "meta protocol", is_ip6 ? "ip6" : "ip");
        unsay(rule, "ether type", is_ip6 ? "ip6" : "ip");
    }
}

void dps_rule_say_field(struct dps_firewall_rule *rule, const struct dps_nft_field *field,
                        const char *op, const char *values)
{
    unsay_implied(rule, field);
    const char *header = !field->is_transport ? ""
                         : rule->protocol == IPPROTO_ICMPV6
                             ? "icmpv6"
                             : dps_rule_protocol_name(rule->protocol);
    dps_rule_say(rule, "%s%s%s %s%s%s", header ?: "th", field->is_transport ? " " : "", field->name,
                 op, *op ? " " : "", values);
}

bool dps_rule_put_list(const struct dps_firewall_rule *rule, struct dps_buf *out,
                       const struct dps_nft_field *field, const struct dps_rule_range *ranges,
                       size_t n)
{
    dps_buf_putc(out, '{');
    for (size_t i = 0; i < n; i++) {
        dps_buf_puts(out, i ? ", " : " ");
        if (!dps_nft_put_range(out, field, &ranges[i], rule->socket_fd))
            return false;
    }
    dps_buf_puts(out, " }");
    return !out->failed;
}

static void settle(struct dps_firewall_rule *rule, const struct dps_nft_field *field,
                   const uint8_t *value)
{
    if (field->type == DPS_NFT_PROTOCOL)
        rule->protocol = value[0];
    else if (field->type == DPS_NFT_ETHER_TYPE)
        rule->ether_type = (unsigned)(value[0] << 8 | value[1]);
    else if (field->type == DPS_NFT_NFPROTO)
        rule->ether_type = value[0] == NFPROTO_IPV4 ? ETH_P_IP : ETH_P_IPV6;
}

void dps_rule_say_ranges(struct dps_firewall_rule *rule, const struct dps_nft_field *field,
                         const char *op, const struct dps_rule_range *ranges, size_t n)
{
    struct dps_buf values = { 0 };
    bool has_words = n == 1 ? dps_nft_put_range(&values, field, ranges, rule->socket_fd)
                            : dps_rule_put_list(rule, &values, field, ranges, n);
    if (has_words && !values.failed) {
        dps_rule_say_field(rule, field, op, dps_buf_str(&values));
        if (n == 1 && !*op)
            settle(rule, field, ranges->low.bytes);
    } else {
        dps_rule_say_unknown(rule);
    }
    dps_buf_free(&values);
}

void dps_rule_say_masked(struct dps_firewall_rule *rule, const struct dps_nft_field *field,
                         const char *op, const void *value, const void *mask)
{
    struct dps_rule_range range;
    if (dps_nft_range_of_mask(value, mask, field->len, &range))
        dps_rule_say_ranges(rule, field, op, &range, 1);
    else
        dps_rule_say_unknown(rule);
}

void dps_rule_decide(struct dps_firewall_rule *rule, const char *format, ...)
{
    dps_buf_clear(&rule->verdict);
    va_list arguments;
    va_start(arguments, format);
    dps_buf_vprintf(&rule->verdict, format, arguments);
    va_end(arguments);
}

bool dps_rule_drops(const struct dps_firewall_rule *rule)
{
    return dps_slice_index(dps_buf_slice(&rule->verdict), "drop reject") >= 0;
}
