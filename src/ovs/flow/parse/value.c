#include "ovs/flow/parse/value.h"

#include "ovs/flow/parse/pair.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

const struct dps_value *dps_value_member(const struct dps_value *value, const char *name)
{
    const struct dps_value *member = value->first;
    while (member && !dps_slice_is(member->name, name))
        member = member->next;
    return member;
}

void dps_value_each_action(const struct dps_value *value,
                           void (*visit)(void *arg, const struct dps_value *action), void *arg)
{
    if (value->is_action)
        visit(arg, value);
    if (value->key && value->key->type == DPS_FORM_LEARN)
        return;
    for (const struct dps_value *member = value->first; member; member = member->next)
        dps_value_each_action(member, visit, arg);
}

bool dps_read_typed(enum dps_value_type type, const struct dps_flow_key *key, struct dps_slice text,
                    struct dps_masked *masked)
{
    switch (type) {
    case DPS_IP:
    case DPS_ADDRESS:
        return dps_read_ip(text, masked);
    case DPS_MAC:
        return dps_read_mac(text, masked);
    case DPS_MASKED:
    case DPS_FLAGS:
    case DPS_INT:
        return dps_read_masked(text, key && key->bits ? key->bits : 64, masked);
    case DPS_WORD:
    case DPS_PORT:
        return dps_read_masked(text, DPS_WIDE_BITS, masked);
    default:
        return false;
    }
}

bool dps_read_flags(const char *names, struct dps_slice text, struct dps_flag_bits *flags)
{
    struct dps_masked masked;
    if (dps_read_masked(text, 64, &masked)) {
        *flags = (struct dps_flag_bits){ masked.mask.limbs[0], masked.value.limbs[0] };
        return true;
    }
    *flags = (struct dps_flag_bits){ dps_is_one_of(dps_slice_first(text), "+-") ? 0 : UINT64_MAX };
    while (text.len) {
        bool cleared = *text.at == '-';
        text = dps_slice_skip(text, dps_is_one_of(*text.at, "+-|"));
        struct dps_slice word = dps_first_word(text);
        if (!word.len)
            return false;
        int index = dps_slice_index(word, names);
        uint64_t bit = index < 0 ? 0 : UINT64_C(1) << index;
        flags->has_unknown |= index < 0;
        flags->mask |= bit;
        flags->value |= cleared ? 0 : bit;
        text = dps_slice_skip(text, word.len);
    }
    return true;
}

static bool is_garbled_number(struct dps_slice text)
{
    uint64_t number;
    struct dps_masked masked;
    if (dps_read_u64(text, &number))
        return false;
    /* The cheap test comes first, and spares most values with a mask the slow one. */
    bool is_suspect = dps_slice_only(text, DIGITS "./:") || dps_slice_ends(text, "0x") ||
                      dps_slice_last(text) == '/' || dps_slice_chr(text, '=');
    return is_suspect && !dps_read_masked(text, 64, &masked);
}

bool dps_is_garbled(enum dps_value_type type, struct dps_slice text)
{
    struct dps_masked masked;
    struct dps_slice digits;
    uint64_t number;
    switch (type) {
    case DPS_INT:
    case DPS_MASKED:
        return is_garbled_number(text);
    case DPS_DECIMAL:
        return !dps_read_decimal(text, &digits) && dps_slice_only(text, DIGITS ".s");
    case DPS_IP:
        /* A bare number is valid for part of a field, as in nw_src[0..7]=1. */
        return !dps_read_plain_ipv4(text, &number) && !dps_read_ip(text, &masked) &&
               !(dps_slice_starts(text, "0x") && dps_read_u64(text, &number)) &&
               (dps_slice_only(text, dps_slice_chr(text, ':') ? HEX_DIGITS ":./" : DIGITS "./") ||
                dps_slice_chr(text, '='));
    case DPS_MAC:
        return !dps_read_plain_mac(text, &number) && !dps_read_mac(text, &masked) &&
               (dps_slice_only(text, HEX_DIGITS ":/") || dps_slice_chr(text, '='));
    default:
        return false;
    }
}
