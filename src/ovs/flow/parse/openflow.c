/* What precedes an OpenFlow flow's actions, in a dump or in the syntax of add-flow. */
#include "base/simd.h"
#include "ovs/flow/parse/parse.h"

#define COUNTERS (DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_PACKETS) | DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_BYTES))
#define PRIORITY DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_PRIORITY)
#define MATCH_ROLES                                                                      \
    (DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_NONE) | DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_PROTOCOL) | \
     DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_ETH_TYPE) | DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_IP_PROTO))

static bool read_table(struct dps_parsed *parsed, const struct dps_kv *pair)
{
    struct dps_flow *flow = &parsed->flow;
    uint64_t number;
    if (dps_read_u64(pair->value, &number)) {
        flow->table = (uint32_t)number;
        return number < DPS_FIRST_NAMED_TABLE;
    }
    flow->names_table = true;
    flow->table = (uint32_t)(pair->text.at - flow->text);
    return *pair->value.at == '"' ||
           (!dps_is_digit(*pair->value.at) && !dps_slice_chr(pair->value, '='));
}

static bool is_blanked_out(struct dps_slice value)
{
    dps_slice_eat(&value, "0x");
    return (dps_slice_first(value) == '<' && dps_slice_last(value) == '>') ||
           (dps_is_one_of(dps_slice_last(value), "xX*") &&
            dps_slice_only(value, "0123456789abcdefxX*"));
}

/* ovn-controller logs "cookie=7be04a19, table_id=44": in hexadecimal, but without 0x. */
static bool read_cookie(struct dps_slice value, struct dps_slice after, uint64_t *cookie)
{
    struct dps_slice digits = dps_slice_cut(&value, '/');
    dps_skip_separators(&after);
    if (dps_slice_starts(after, "table_id=") && dps_read_hex(digits, cookie))
        return true;
    return dps_read_u64(digits, cookie) || dps_read_hex(digits, cookie);
}

static bool read_value(struct dps_parsed *parsed, const struct dps_kv *pair,
                       const struct dps_flow_key *key, struct dps_slice rest)
{
    uint64_t priority = 0;
    bool valid;
    switch (key->role) {
    case DPS_FLOW_ROLE_COOKIE:
        return read_cookie(pair->value, rest, &parsed->flow.cookie) || is_blanked_out(pair->value);
    case DPS_FLOW_ROLE_TABLE:
        return read_table(parsed, pair);
    case DPS_FLOW_ROLE_PRIORITY:
        valid = dps_read_u64(pair->value, &priority) && priority <= UINT16_MAX;
        parsed->flow.priority = (uint16_t)priority;
        return valid;
    case DPS_FLOW_ROLE_DURATION:
        return true;
    case DPS_FLOW_ROLE_PACKETS:
    case DPS_FLOW_ROLE_BYTES:
        parsed->flow.has_odd_keys |= parsed->roles & MATCH_ROLES;
        return true;
    default:
        /* A log at the highest verbosity has the raw match, as NXM_OF_IN_PORT(0010). */
        if (pair->delimiter == '(' && dps_slice_find(pair->key, "XM_"))
            return false;
        return !pair->delimiter || !dps_is_garbled(key->type, pair->value);
    }
}

/* A word that we do not know may be a vendor's flag, a key that was cut short, or prose. */
static bool check_bare_word(struct dps_parsed *parsed, const struct dps_kv *pair,
                            struct dps_slice rest)
{
    if (pair->key.len > 2 && dps_keyword_starts_with(DPS_OPENFLOW_FIELDS, pair->key))
        return dps_parse_fail(parsed, DPS_STRAY, "this is cut short", pair->text);
    bool attached = dps_slice_first(rest) == ',' ||
                    (pair->text.at > parsed->flow.text && pair->text.at[-1] == ',');
    return attached || (parsed->roles & COUNTERS) == COUNTERS ||
           dps_parse_fail(parsed, DPS_STRAY, "this is no field", pair->text);
}

static bool read_pair(struct dps_parsed *parsed, const struct dps_kv *pair,
                      const struct dps_keyword *name, struct dps_slice rest)
{
    struct dps_slice from_here = dps_slice_from(rest, pair->text.at);
    if (dps_flow_role_of(name) == DPS_FLOW_ROLE_COOKIE && parsed->n_known &&
        dps_starts_like_dump(from_here))
        return dps_parse_fail(parsed, DPS_STRAY, "another flow starts within it",
                              dps_slice_take(from_here, 0));
    /* ofproto/trace lists the rules that it passes as "MATCH, priority 100". */
    if (!pair->delimiter && dps_flow_role_of(name) == DPS_FLOW_ROLE_PRIORITY &&
        !parsed->flow.dumped && dps_is_digit(dps_slice_first(dps_slice_trim_left(rest))))
        return dps_parse_fail(parsed, DPS_STRAY, NULL, pair->text);
    if (!dps_parse_head_pair(parsed, pair, name))
        return false;
    if (!name)
        return pair->delimiter || check_bare_word(parsed, pair, rest);
    return read_value(parsed, pair, name->key, rest) ||
           dps_parse_fail(parsed, DPS_DAMAGED, "this value is not valid", pair->text);
}

/* In a dump, what is not part of the match is followed by a blank. */
static bool starts_match(const struct dps_keyword *name, struct dps_slice rest)
{
    if (name)
        return !dps_flow_role_is_info(name->key->role);
    if (dps_slice_starts(rest, ", "))
        return false;
    return !dps_slice_eat(&rest, " ") || dps_actions_label_len(DPS_OPENFLOW, rest);
}

static bool starts_like_tail(struct dps_slice text)
{
    struct dps_kv first;
    return dps_kv_next(&text, &first) &&
           (dps_slice_is(first.key, "n_bytes") || dps_slice_ends(first.key, "_age"));
}

/* Takes "KEY=VALUE, " off the front, if the value has at most 32 bytes. */
static inline __attribute__((always_inline)) bool eat_usual(struct dps_slice *rest, const char *key,
                                                            struct dps_slice *value)
{
    size_t key_len = strlen(key);
    if (rest->len < key_len + 16 + strlen(", ") || !dps_slice_starts(*rest, key))
        return false;
    const char *at = rest->at + key_len;
    size_t len = dps_simd_first(dps_simd_load(at) == ',');
    if (len == 16 && rest->len >= key_len + 32 + strlen(", "))
        len += dps_simd_first(dps_simd_load(at + 16) == ',');
    *value = (struct dps_slice){ at, len };
    *rest = dps_slice_from(*rest, at + len + 2);
    return !memcmp(at + len, ", ", 2);
}

/* A fast path for the five pairs that nearly every dumped flow starts with.  It takes all five or
 * none, and returns where they end. */
static const char *read_usual_start(struct dps_parsed *parsed, struct dps_slice *text)
{
    struct dps_slice rest = *text, value;
    uint64_t cookie, table, packets, bytes;
    if (!(eat_usual(&rest, "cookie=", &value) && dps_read_u64(value, &cookie) &&
          eat_usual(&rest, "duration=", &value) && dps_read_decimal(value, &value) &&
          eat_usual(&rest, "table=", &value) && dps_read_u64(value, &table) &&
          eat_usual(&rest, "n_packets=", &value) && dps_read_u64(value, &packets) &&
          eat_usual(&rest, "n_bytes=", &value) && dps_read_u64(value, &bytes)) ||
        table >= DPS_FIRST_NAMED_TABLE)
        return text->at;

    struct dps_flow *flow = &parsed->flow;
    flow->cookie = cookie;
    flow->table = (uint32_t)table;
    flow->packets = packets;
    flow->bytes = bytes;
    flow->dumped = flow->has_packets = flow->has_bytes = true;
    parsed->roles = DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_COOKIE) |
                    DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_DURATION) |
                    DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_TABLE) | COUNTERS;
    parsed->n_known = 5;
    *text = rest;
    return dps_slice_end(value);
}

/* Whether a pair gives the flow nothing but its role, or its priority. */
static bool is_plain(const struct dps_kv *pair, const struct dps_keyword *name)
{
    const unsigned roles = MATCH_ROLES | DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_INFO) | PRIORITY;
    return name && DPS_FLOW_ROLE_BIT(name->key->role) & roles &&
           (!pair->delimiter || pair->delimiter == '=');
}

static void remember(struct dps_recent_pair *recent, const struct dps_keyword *name,
                     const char *text, size_t len)
{
    recent->name = name;
    recent->len = len;
    memcpy(recent->text, text, sizeof recent->text);
}

/* A fast path for a pair that is 'recent', or that has its key and another valid value.  Returns
 * the pair's length, or 0 if it needs a closer look. */
static size_t measure_like(struct dps_recent_pair *recent, struct dps_slice text)
{
    const struct dps_keyword *name = recent->name;
    if (!name || text.len < sizeof recent->text)
        return 0;
    size_t n_equal = dps_count_equal(text.at, recent->text, sizeof recent->text);
    if (n_equal > recent->len)
        return recent->len;
    if (n_equal <= name->len || recent->len == name->len ||
        name->key->role == DPS_FLOW_ROLE_PRIORITY)
        return 0;
    struct dps_slice value = dps_plain_value(dps_slice_skip(text, name->len + 1));
    if (!value.len || dps_is_garbled(name->key->type, value))
        return 0;
    remember(recent, name, text.at, name->len + 1 + value.len);
    return recent->len;
}

/* Takes the next pair off 'rest', where 'recent' is the pair that the last flow had in its place.
 * '*name' is NULL for a key that we do not know. */
static bool take_pair(struct dps_parsed *parsed, struct dps_slice *rest,
                      struct dps_recent_pair *recent, const struct dps_keyword **name)
{
    struct dps_slice text = *rest;
    size_t len = measure_like(recent, text);
    unsigned role = len ? DPS_FLOW_ROLE_BIT(recent->name->key->role) : 0;
    if (len && !(role & parsed->roles & PRIORITY)) {
        *name = recent->name;
        *rest = dps_slice_span(text.at + len, dps_slice_end(text));
        parsed->roles |= role;
        parsed->n_known++;
        if (role == PRIORITY)
            parsed->flow.priority = recent->priority;
        return true;
    }
    struct dps_kv pair;
    if (!dps_kv_next(rest, &pair))
        return dps_parse_fail(parsed, DPS_NO_ACTIONS, "it ends before its actions", *rest);
    *name = dps_parse_key(parsed, DPS_OPENFLOW_FIELDS, pair.key);
    if (!read_pair(parsed, &pair, *name, *rest))
        return false;
    if (is_plain(&pair, *name) && !parsed->flow.has_odd_keys && text.len >= sizeof recent->text) {
        remember(recent, *name, text.at, pair.text.len);
        recent->priority = parsed->flow.priority;
    }
    return true;
}

bool dps_parse_openflow_head(struct dps_parsed *parsed, struct dps_slice *rest,
                             struct dps_recent_flow *recent)
{
    struct dps_flow *flow = &parsed->flow;
    flow->priority = DPS_DEFAULT_PRIORITY;
    const char *match = NULL, *end = read_usual_start(parsed, rest);
    flow->headless = !flow->dumped;
    for (size_t i = 0; dps_skip_separators(rest), !dps_actions_label_len(DPS_OPENFLOW, *rest);
         i++) {
        const char *start = rest->at;
        const struct dps_keyword *name = NULL;
        if (!take_pair(parsed, rest, &recent->pairs[i % DPS_RECENT_PAIRS], &name))
            return false;
        if (end == flow->text)
            flow->headless = starts_like_tail(dps_slice_span(start, rest->at));
        if (!match && starts_match(name, *rest))
            match = start;
        end = rest->at;
    }
    flow->match = (uint32_t)((match ?: end) - flow->text);
    flow->match_end = (uint32_t)(end - flow->text);
    return true;
}
