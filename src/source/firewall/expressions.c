#include "source/firewall/expressions.h"

#include <linux/netfilter/nf_tables_compat.h>

#include "source/firewall/xtables.h"

#define MAX_SET_ELEMENTS 64
#define MAX_MAP_ELEMENTS 1024
#define N_REGISTERS 16 /* Of 32 bits each. */

/* What an expression has loaded. */
struct nft_register {
    const struct dps_nft_field *field; /* NULL if it has no words. */
    size_t len;
    bool is_payload, is_masked;
    uint32_t base, offset;
    struct dps_rule_value mask;
};

struct nft_decoder {
    struct dps_firewall_listing *listing;
    struct dps_nft_objects *objects;
    struct dps_firewall_rule *rule;
    struct nft_register registers[N_REGISTERS + 1]; /* The last stands for all others. */

    /* The match before this expression, if it was "FIELD >= VALUE". */
    const struct dps_nft_field *bounded;
    struct dps_rule_value lower_bound;
};

static struct nft_register *register_of(struct nft_decoder *decoder, struct dps_slice data,
                                        uint16_t type)
{
    uint64_t number = dps_nft_number(data, type);
    uint64_t index = number >= NFT_REG32_00 ? number - NFT_REG32_00 : (number - NFT_REG_1) * 4;
    if (index >= N_REGISTERS)
        decoder->registers[index = N_REGISTERS] = (struct nft_register){ 0 };
    return &decoder->registers[index];
}

/* Copies the value in a nest of NFTA_DATA_*, and returns its length; or 0 if it is too long. */
static size_t value_of(struct dps_slice data, uint16_t type, struct dps_rule_value *value)
{
    struct dps_slice bytes = dps_nft_attr(dps_nft_attr(data, type), NFTA_DATA_VALUE);
    *value = (struct dps_rule_value){ 0 };
    if (!bytes.len || bytes.len > sizeof *value)
        return 0;
    memcpy(value, bytes.at, bytes.len);
    return bytes.len;
}

static void load(struct nft_decoder *decoder, struct dps_slice data, uint16_t type,
                 const struct dps_nft_field *field)
{
    *register_of(decoder, data, type) = (struct nft_register){ field, field ? field->len : 0 };
}

static void decode_meta(struct nft_decoder *decoder, struct dps_slice data)
{
    load(decoder, data, NFTA_META_DREG,
         dps_nft_meta_field((uint32_t)dps_nft_number(data, NFTA_META_KEY)));
}

static void decode_ct(struct nft_decoder *decoder, struct dps_slice data)
{
    load(decoder, data, NFTA_CT_DREG,
         dps_nft_ct_field((uint32_t)dps_nft_number(data, NFTA_CT_KEY)));
}

static const struct dps_nft_field *payload_field(const struct nft_decoder *decoder, uint32_t base,
                                                 size_t offset)
{
    return dps_nft_payload_field(base, (uint32_t)offset, decoder->rule->ether_type,
                                 decoder->rule->protocol);
}

static void decode_payload(struct nft_decoder *decoder, struct dps_slice data)
{
    uint32_t base = (uint32_t)dps_nft_number(data, NFTA_PAYLOAD_BASE);
    uint32_t offset = (uint32_t)dps_nft_number(data, NFTA_PAYLOAD_OFFSET);
    *register_of(decoder, data, NFTA_PAYLOAD_DREG) =
        (struct nft_register){ payload_field(decoder, base, offset),
                               dps_nft_number(data, NFTA_PAYLOAD_LEN), .is_payload = true,
                               .base = base, .offset = offset };
}

static void decode_bitwise(struct nft_decoder *decoder, struct dps_slice data)
{
    struct nft_register result = *register_of(decoder, data, NFTA_BITWISE_SREG);
    struct dps_rule_value flipped;
    if (result.is_masked || !value_of(data, NFTA_BITWISE_MASK, &result.mask) ||
        !value_of(data, NFTA_BITWISE_XOR, &flipped) ||
        memcmp(&flipped, &(struct dps_rule_value){ 0 }, sizeof flipped) != 0)
        result.field = NULL;
    result.is_masked = true;
    *register_of(decoder, data, NFTA_BITWISE_DREG) = result;
}

static void say_value(struct nft_decoder *decoder, const struct dps_nft_field *field,
                      const char *op, const void *bytes)
{
    struct dps_rule_range range = { 0 };
    memcpy(&range.low, bytes, field->len);
    range.high = range.low;
    dps_rule_say_ranges(decoder->rule, field, op, &range, 1);
}

/* nft loads fields that lie side by side at once, and compares them as one. */
static void say_neighbours(struct nft_decoder *decoder, const struct nft_register *loaded,
                           const struct dps_rule_value *value, size_t len)
{
    for (size_t at = 0; at < len;) {
        const struct dps_nft_field *field =
            payload_field(decoder, loaded->base, loaded->offset + at);
        if (!field || at + field->len > len) {
            dps_rule_say_unknown(decoder->rule);
            return;
        }
        say_value(decoder, field, "", value->bytes + at);
        at += field->len;
    }
}

static bool is_ordered(const struct nft_register *loaded, size_t len)
{
    return loaded->field && !loaded->is_masked && len == loaded->field->len &&
           (loaded->field->type == DPS_NFT_NUMBER || loaded->field->type == DPS_NFT_ADDRESS);
}

static void decode_cmp(struct nft_decoder *decoder, struct dps_slice data)
{
    static const char *const ops[] = { "", "!=", "<", "<=", ">", ">=" };
    const struct nft_register *loaded = register_of(decoder, data, NFTA_CMP_SREG);
    const struct dps_nft_field *field = loaded->field, *bounded = decoder->bounded;
    struct dps_firewall_rule *rule = decoder->rule;
    uint64_t op = dps_nft_number(data, NFTA_CMP_OP);
    struct dps_rule_value value, mask = loaded->mask;
    size_t len = value_of(data, NFTA_CMP_DATA, &value);
    bool is_equality = field && len && op <= NFT_CMP_NEQ;
    decoder->bounded = NULL;

    if (is_equality && field->type == DPS_NFT_CT_STATE && loaded->is_masked &&
        !memcmp(&value, &(struct dps_rule_value){ 0 }, sizeof value)) {
        say_value(decoder, field, op == NFT_CMP_EQ ? "!" : "", &mask);
    } else if (is_equality && len <= field->len) {
        /* A prefix of whole bytes is a shorter comparison. */
        if (!loaded->is_masked)
            memset(&mask, 0xff, len);
        dps_rule_say_masked(rule, field, ops[op], &value, &mask);
    } else if (is_equality && op == NFT_CMP_EQ && loaded->is_payload && !loaded->is_masked) {
        say_neighbours(decoder, loaded, &value, len);
    } else if (op >= DPS_COUNT(ops) || !is_ordered(loaded, len)) {
        dps_rule_say_unknown(rule);
    } else if (op == NFT_CMP_LTE && bounded == field) {
        rule->match.len = rule->last_at;
        dps_rule_say_ranges(rule, field, "",
                            &(struct dps_rule_range){ decoder->lower_bound, value }, 1);
    } else {
        say_value(decoder, field, ops[op], &value);
        decoder->bounded = op == NFT_CMP_GTE ? field : NULL;
        decoder->lower_bound = value;
    }
}

static void decode_range(struct nft_decoder *decoder, struct dps_slice data)
{
    const struct nft_register *loaded = register_of(decoder, data, NFTA_RANGE_SREG);
    struct dps_rule_range range;
    if (is_ordered(loaded, value_of(data, NFTA_RANGE_FROM_DATA, &range.low)) &&
        is_ordered(loaded, value_of(data, NFTA_RANGE_TO_DATA, &range.high))) {
        dps_rule_say_ranges(decoder->rule, loaded->field,
                            dps_nft_number(data, NFTA_RANGE_OP) ? "!=" : "", &range, 1);
    } else {
        dps_rule_say_unknown(decoder->rule);
    }
}

static bool is_whole(const struct nft_register *loaded)
{
    return loaded->field && !loaded->is_masked && loaded->len == loaded->field->len;
}

static size_t n_words(const struct nft_register *loaded)
{
    return (loaded->field->len + 3) / 4;
}

/* The key of a set may be several fields, each of which begins a register. */
static void say_key(struct nft_decoder *decoder, const struct nft_register *first,
                    const struct dps_nft_set *set, const struct dps_nft_element *element)
{
    for (size_t at = 0; at < set->key_len;) {
        const struct nft_register *loaded = first + at / 4;
        if (loaded >= decoder->registers + N_REGISTERS || !is_whole(loaded)) {
            dps_rule_say_unknown(decoder->rule);
            return;
        }
        struct dps_rule_range range = { 0 };
        memcpy(&range.low, element->key + at, loaded->len);
        range.high = set->key_len == loaded->len ? element->high : range.low;
        dps_rule_say_ranges(decoder->rule, loaded->field, "", &range, 1);
        at += 4 * n_words(loaded);
    }
}

static void list_map(struct nft_decoder *decoder, const struct nft_register *key, const char *name)
{
    struct dps_firewall_rule *rule = decoder->rule;
    const struct dps_nft_set *map = dps_nft_find_set(decoder->objects, name, MAX_MAP_ELEMENTS);
    const char *shown = strncmp(name, "__", 2) ? name : "{ ... }";
    if (!map) {
        dps_rule_say_unknown(rule);
        dps_rule_decide(rule, "vmap %s%s", shown == name ? "@" : "", shown);
        return;
    }
    struct dps_firewall_rule element_rule = { 0 };
    decoder->rule = &element_rule;
    DPS_EACH (element, &map->elements) {
        struct dps_buf match = element_rule.match, verdict = element_rule.verdict;
        element_rule = *rule;
        element_rule.match = match;
        element_rule.verdict = verdict;
        element_rule.map = shown;
        dps_buf_clear(&element_rule.match);
        dps_buf_append(&element_rule.match, &rule->match);
        if (element->is_catch_all)
            dps_rule_say_unknown(&element_rule);
        else
            say_key(decoder, key, map, element);
        if (element->has_counter) {
            element_rule.counting = shown == name ? DPS_COUNTS_MORE : DPS_COUNTS_VERDICTS;
            element_rule.packets = element->packets;
        }
        dps_rule_decide(&element_rule, "%s", element->verdict);
        dps_listing_add_rule(decoder->listing, &element_rule);
    }
    dps_buf_free(&element_rule.match);
    dps_buf_free(&element_rule.verdict);
    decoder->rule = rule;
}

/* Appends the elements of a set of one field.  False if they have no words. */
static bool put_elements(struct nft_decoder *decoder, struct dps_buf *out,
                         const struct dps_nft_field *field, const struct dps_nft_set *set)
{
    struct dps_rule_range ranges[MAX_SET_ELEMENTS];
    size_t n = 0;
    DPS_EACH (element, &set->elements) {
        if (element->is_catch_all)
            return false;
        memcpy(&ranges[n].low, element->key, sizeof ranges[n].low);
        ranges[n++].high = element->high;
    }
    return dps_rule_put_list(decoder->rule, out, field, ranges, n);
}

static void say_set(struct nft_decoder *decoder, const struct nft_register *key, const char *op,
                    const char *name)
{
    const struct dps_nft_set *set = dps_nft_find_set(decoder->objects, name, MAX_SET_ELEMENTS);
    bool is_named = strncmp(name, "__", 2) != 0 && dps_nft_is_plain_name(name);
    bool is_one_field = is_whole(key) && key + n_words(key) <= decoder->registers + N_REGISTERS &&
                        !key[n_words(key)].len && (!set || set->key_len == key->len);
    struct dps_buf text = { 0 };
    bool has_elements = is_one_field && set && put_elements(decoder, &text, key->field, set);
    if (is_named && has_elements) {
        dps_listing_add_set(decoder->listing, &decoder->rule->place, name, dps_buf_str(&text),
                            set->elements.n);
    }
    if (is_named || !has_elements) {
        dps_buf_clear(&text);
        dps_buf_printf(&text, "%s%s", is_named ? "@" : "", is_named ? name : "{ ... }");
    }
    if (is_one_field) {
        dps_rule_say_field(decoder->rule, key->field, op, dps_buf_str(&text));
    } else {
        dps_rule_say_unknown(decoder->rule);
        if (is_named)
            dps_rule_say(decoder->rule, "%s%s@%s", op, *op ? " " : "", name);
    }
    dps_buf_free(&text);
}

static void forget_registers(struct nft_decoder *decoder)
{
    memset(decoder->registers, 0, sizeof decoder->registers);
}

static void decode_lookup(struct nft_decoder *decoder, struct dps_slice data)
{
    const struct nft_register *key = register_of(decoder, data, NFTA_LOOKUP_SREG);
    const char *name = dps_nft_text(data, NFTA_LOOKUP_SET);
    bool is_negated = dps_nft_number(data, NFTA_LOOKUP_FLAGS) & NFT_LOOKUP_F_INV;
    if (!dps_nft_attr(data, NFTA_LOOKUP_DREG).at)
        say_set(decoder, key, is_negated ? "!=" : "", name);
    else if (dps_nft_number(data, NFTA_LOOKUP_DREG) == NFT_REG_VERDICT)
        list_map(decoder, key, name);
    else
        dps_rule_say_unknown(decoder->rule);
    forget_registers(decoder);
}

static void decode_immediate(struct nft_decoder *decoder, struct dps_slice data)
{
    load(decoder, data, NFTA_IMMEDIATE_DREG, NULL);
    dps_nft_put_verdict(&decoder->rule->verdict, dps_nft_attr(data, NFTA_IMMEDIATE_DATA));
}

static void decode_counter(struct nft_decoder *decoder, struct dps_slice data)
{
    decoder->rule->counting = DPS_COUNTS_VERDICTS;
    decoder->rule->packets = dps_nft_number(data, NFTA_COUNTER_PACKETS);
}

static void decode_objref(struct nft_decoder *decoder, struct dps_slice data)
{
    struct dps_firewall_rule *rule = decoder->rule;
    if (dps_nft_number(data, NFTA_OBJREF_IMM_TYPE) != NFT_OBJECT_COUNTER) {
        dps_rule_say_unknown(rule);
    } else if (rule->counting != DPS_COUNTS_VERDICTS &&
               dps_nft_read_counter(decoder->objects, dps_nft_text(data, NFTA_OBJREF_IMM_NAME),
                                    &rule->packets)) {
        rule->counting = DPS_COUNTS_MORE;
    }
}

static void decode_limit(struct nft_decoder *decoder, struct dps_slice data)
{
    bool is_bytes = dps_nft_number(data, NFTA_LIMIT_TYPE) == NFT_LIMIT_PKT_BYTES;
    dps_rule_say_limit(decoder->rule, dps_nft_number(data, NFTA_LIMIT_FLAGS) & NFT_LIMIT_F_INV,
                       dps_nft_number(data, NFTA_LIMIT_RATE), is_bytes ? " bytes" : "",
                       dps_nft_number(data, NFTA_LIMIT_UNIT));
}

static void decode_reject(struct nft_decoder *decoder, struct dps_slice data)
{
    dps_rule_decide(decoder->rule, "reject");
}

static void decode_queue(struct nft_decoder *decoder, struct dps_slice data)
{
    dps_rule_decide_queue(decoder->rule, (unsigned)dps_nft_number(data, NFTA_QUEUE_NUM),
                          (unsigned)dps_nft_number(data, NFTA_QUEUE_TOTAL),
                          dps_nft_number(data, NFTA_QUEUE_FLAGS) & NFT_QUEUE_FLAG_BYPASS);
    if (dps_nft_attr(data, NFTA_QUEUE_SREG_QNUM).at)
        dps_rule_decide(decoder->rule, "queue to ...");
}

static void decode_match(struct nft_decoder *decoder, struct dps_slice data)
{
    dps_xtables_match(decoder->rule, dps_nft_text(data, NFTA_MATCH_NAME),
                      (unsigned)dps_nft_number(data, NFTA_MATCH_REV),
                      dps_nft_attr(data, NFTA_MATCH_INFO));
}

static void decode_target(struct nft_decoder *decoder, struct dps_slice data)
{
    dps_xtables_target(decoder->rule, dps_nft_text(data, NFTA_TARGET_NAME),
                       dps_nft_attr(data, NFTA_TARGET_INFO));
}

static const struct nft_expression {
    const char *name;
    void (*decode)(struct nft_decoder *decoder, struct dps_slice data);
} expressions[] = {
    { "cmp", decode_cmp },
    { "payload", decode_payload },
    { "meta", decode_meta },
    { "immediate", decode_immediate },
    { "counter", decode_counter },
    { "match", decode_match },
    { "target", decode_target },
    { "bitwise", decode_bitwise },
    { "ct", decode_ct },
    { "lookup", decode_lookup },
    { "range", decode_range },
    { "objref", decode_objref },
    { "limit", decode_limit },
    { "reject", decode_reject },
    { "queue", decode_queue },
    { "log" },
    { "notrack" },
    { "last" },
};

static void decode(struct nft_decoder *decoder, const char *name, struct dps_slice data)
{
    if (strcmp(name, "cmp") != 0)
        decoder->bounded = NULL;
    for (size_t i = 0; i < DPS_COUNT(expressions); i++) {
        if (!strcmp(name, expressions[i].name)) {
            if (expressions[i].decode)
                expressions[i].decode(decoder, data);
            return;
        }
    }
    /* It may end the rule, and may write to any register. */
    dps_rule_say_unknown(decoder->rule);
    forget_registers(decoder);
}

/* nft keeps records of a type, a length and a value with a rule.  Type 0 is its comment. */
static void take_comment(struct dps_firewall_rule *rule, struct dps_slice records)
{
    while (records.len >= 2) {
        struct dps_slice value = dps_slice_take(dps_slice_skip(records, 2), (uint8_t)records.at[1]);
        bool is_comment = !records.at[0];
        records = dps_slice_skip(records, 2 + value.len);
        if (is_comment)
            dps_buf_put_slice(&rule->comment, dps_slice_cut(&value, '\0'));
    }
}

void dps_nft_list_rule(struct dps_firewall_listing *listing, struct dps_nft_objects *objects,
                       struct dps_firewall_rule *rule, struct dps_slice attrs)
{
    struct nft_decoder decoder = { listing, objects, rule };
    rule->handle = dps_nft_number(attrs, NFTA_RULE_HANDLE);
    take_comment(rule, dps_nft_attr(attrs, NFTA_RULE_USERDATA));
    struct dps_slice list = dps_nft_attr(attrs, NFTA_RULE_EXPRESSIONS), item;
    for (uint16_t type; !rule->verdict.len && dps_nft_next(&list, &type, &item);)
        decode(&decoder, dps_nft_text(item, NFTA_EXPR_NAME), dps_nft_attr(item, NFTA_EXPR_DATA));
    dps_listing_add_rule(listing, rule);
}
