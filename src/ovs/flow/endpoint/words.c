#include "ovs/flow/endpoint/words.h"

#include "ovs/flow/model/field.h"
#include "ovs/flow/parse/pair.h"

#define QUOTED(slice) DPS_SLICE_ARGS(dps_slice_take(slice, 100))

/* In the order of enum dps_word_protocol. */
#define IPV6_PROTOCOLS "icmp6 tcp6 udp6 sctp6"

static bool overlaps(struct dps_slice key, const char *field)
{
    const struct dps_keyword *name = dps_keyword_find_any_case(DPS_OPENFLOW_FIELDS, key);
    if (!name || !name->key->at)
        return false;
    struct dps_subfield a = dps_whole_field(name), b = dps_field_called(field);
    return a.at < b.at + b.bits && b.at < a.at + a.bits;
}

bool dps_words_set(const struct dps_packet_words *words, const char *field)
{
    struct dps_slice rest = dps_buf_slice(&words->fields);
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        if (overlaps(pair.key, field))
            return true;
    }
    return false;
}

static int set_family(struct dps_packet_words *words, unsigned bits, struct dps_slice word,
                      struct dps_error *err)
{
    if (words->bits && words->bits != bits)
        return dps_reject(err, -EINVAL, "'%.*s' is for IPv%d, but an earlier word is not",
                          QUOTED(word), bits == DPS_IPV4_BITS ? 4 : 6);
    words->bits = bits;
    return 0;
}

/* What is wrong with a field is for the reader of packets to say. */
static int take_field(struct dps_packet_words *words, struct dps_slice word, struct dps_error *err)
{
    dps_buf_putc(&words->fields, ',');
    dps_buf_put_slice(&words->fields, word);
    struct dps_slice value = word, key = dps_slice_cut(&value, '=');
    struct dps_address *address =
        overlaps(key, "nw_src") || overlaps(key, "ipv6_src") || overlaps(key, "arp_spa")
            ? &words->source
        : overlaps(key, "nw_dst") || overlaps(key, "ipv6_dst") || overlaps(key, "arp_tpa")
            ? &words->destination
            : NULL;
    if (address && !dps_read_address(value, address))
        return dps_reject(err, -EINVAL, "'%.*s' has no valid value", QUOTED(word));
    return address ? set_family(words, address->bits, word, err) : 0;
}

static bool has_ports(enum dps_word_protocol protocol)
{
    return protocol >= DPS_WORD_TCP && protocol <= DPS_WORD_SCTP;
}

static int take_protocol(struct dps_packet_words *words, struct dps_slice word,
                         struct dps_error *err)
{
    if (dps_word_in(word, "ip"))
        return 0;
    if (dps_word_in(word, "ipv4 ip4 ipv6 ip6"))
        return set_family(words, dps_slice_last(word) == '4' ? DPS_IPV4_BITS : DPS_IPV6_BITS, word,
                          err);
    struct dps_slice port = word, name = dps_slice_cut(&port, ':');
    int either = dps_slice_index(name, DPS_WORD_PROTOCOLS),
        v6 = dps_slice_index(name, IPV6_PROTOCOLS);
    if (either < 0 && v6 < 0) {
        dps_reject(err, -EINVAL, "'%.*s' is neither a protocol nor FIELD=VALUE", QUOTED(word));
        dps_error_remedy(err, "write tcp:PORT, udp:PORT, sctp:PORT, icmp or arp");
        return -EINVAL;
    }
    if (words->names_protocol)
        return dps_reject(err, -EINVAL, "'%.*s' is a second protocol", QUOTED(word));
    words->names_protocol = true;
    words->protocol = (enum dps_word_protocol)DPS_MAX(either, v6);
    if (name.len < word.len && !has_ports(words->protocol))
        return dps_reject(err, -EINVAL, "%.*s has no ports", QUOTED(name));
    if (name.len < word.len && (!dps_slice_is_digits(port) || !dps_read_u64(port, &words->port) ||
                                !words->port || words->port > UINT16_MAX))
        return dps_reject(err, -EINVAL, "'%.*s' needs a port from 1 to 65535", QUOTED(word));
    if (words->protocol == DPS_WORD_ARP)
        return set_family(words, DPS_IPV4_BITS, word, err);
    return v6 < 0 ? 0 : set_family(words, DPS_IPV6_BITS, word, err);
}

int dps_read_packet_words(struct dps_packet_words *words, struct dps_slice text,
                          struct dps_error *err)
{
    *words = (struct dps_packet_words){ 0 };
    int rc = 0;
    for (struct dps_kv pair; !rc && dps_kv_next(&text, &pair);)
        rc = dps_slice_chr(pair.text, '=') ? take_field(words, pair.text, err)
                                           : take_protocol(words, pair.text, err);
    if (rc || words->fields.failed)
        return rc ?: dps_no_memory(err);
    if (!words->names_protocol && dps_words_set(words, "nw_proto"))
        words->protocol = DPS_WORD_IP;
    if (has_ports(words->protocol) && !words->port && !dps_words_set(words, "tp_dst"))
        return dps_reject(err, -EINVAL, "the protocol needs a port, as in tcp:22");
    /* ICMP's type and code have the bits of the ports. */
    struct dps_slice fields = dps_buf_slice(&words->fields);
    if (!words->names_protocol && words->protocol == DPS_WORD_ICMP &&
        (dps_kv_find(fields, "tp_dst").len || dps_kv_find(fields, "tp_src").len))
        return dps_reject(err, -EINVAL, "a port needs a protocol, as in tcp:22");
    return 0;
}
