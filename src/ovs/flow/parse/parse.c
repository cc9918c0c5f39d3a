#include "ovs/flow/parse/parse.h"

#include "base/simd.h"

bool dps_parse_fail(struct dps_parsed *parsed, enum dps_parse_status status, const char *problem,
                    struct dps_slice culprit)
{
    parsed->status = status;
    parsed->problem = problem;
    parsed->culprit = culprit;
    return false;
}

size_t dps_measure_actions_label(enum dps_flow_kind kind, struct dps_slice text)
{
    struct dps_slice rest = text;
    if (!dps_slice_eat(&rest, "action") && !dps_slice_eat(&rest, "Action") &&
        !dps_slice_eat(&rest, "ACTION"))
        return 0;
    bool plural = dps_slice_eat(&rest, "s") || dps_slice_eat(&rest, "S");
    if (kind == DPS_DATAPATH)
        return plural && dps_slice_eat(&rest, ":") ? text.len - rest.len : 0;
    dps_slice_eat(&rest, " ");
    return dps_slice_eat(&rest, "=") ? text.len - rest.len : 0;
}

bool dps_starts_like_dump(struct dps_slice text)
{
    if (dps_slice_starts(text, "ufid:"))
        return true;
    return dps_slice_eat(&text, "cookie=") &&
           dps_slice_starts(dps_slice_skip(text, dps_first_word(text).len), ", duration");
}

static bool read_counter(struct dps_parsed *parsed, const struct dps_kv *pair, uint64_t *counter)
{
    parsed->flow.dumped = true;
    return dps_read_u64(pair->value, counter) ||
           dps_parse_fail(parsed, DPS_DAMAGED, "this is no 64-bit count", pair->text);
}

static bool read_age(struct dps_parsed *parsed, const struct dps_kv *pair)
{
    struct dps_slice digits;
    parsed->flow.dumped = true;
    return dps_read_decimal(pair->value, &digits) || dps_slice_is(pair->value, "never") ||
           (!dps_is_garbled(DPS_DECIMAL, pair->value) && !dps_slice_chr(pair->value, '=')) ||
           dps_parse_fail(parsed, DPS_DAMAGED, "this is no time", pair->text);
}

static const char *find_ellipsis(struct dps_slice text)
{
    return dps_slice_find(text, "...") ?: dps_slice_find(text, "…");
}

/* Negative where three dots start, and in what is not ASCII.  It reads 18 bytes. */
static inline dps_simd_bytes mark_ellipses(const char *at)
{
    dps_simd_bytes here = dps_simd_load(at);
    return here | ((here == '.') & (dps_simd_load(at + 1) == '.') & (dps_simd_load(at + 2) == '.'));
}

/* A test that is much faster than the search for an ellipsis, and false for nearly all flows. */
static bool may_have_ellipsis(struct dps_slice text)
{
    if (text.len < 18)
        return true;
    const char *last = dps_slice_end(text) - 18;
    dps_simd_bytes found = mark_ellipses(last);
    for (const char *at = text.at; at < last; at += 16)
        found |= mark_ellipses(at);
    return dps_simd_first(found < 0) < 16;
}

static bool refuse_pair(struct dps_parsed *parsed, const struct dps_kv *pair)
{
    size_t depth = 0;
    for (size_t i = 0; i < pair->text.len && depth <= DPS_MAX_NESTING; i++)
        depth += (pair->text.at[i] == '(') - (pair->text.at[i] == ')' && depth);
    const char *problem = depth > DPS_MAX_NESTING ? DPS_TOO_DEEP
                          : pair->broken          ? "brackets or quotes do not match"
                                                  : "this is no field";
    return dps_parse_fail(parsed, DPS_STRAY, problem, pair->text);
}

bool dps_parse_head_pair(struct dps_parsed *parsed, const struct dps_kv *pair,
                         const struct dps_keyword *name)
{
    struct dps_flow *flow = &parsed->flow;
    enum dps_flow_role role = dps_flow_role_of(name);
    if (pair->broken || dps_kv_tail(pair).len)
        return refuse_pair(parsed, pair);
    if (!name) {
        struct dps_slice range = pair->key;
        return dps_is_identifier(dps_slice_cut(&range, '[')) || refuse_pair(parsed, pair);
    }

    bool once = role != DPS_FLOW_ROLE_NONE && role < DPS_FLOW_ROLE_INFO;
    if (once && parsed->roles & DPS_FLOW_ROLE_BIT(role))
        return dps_parse_fail(parsed, DPS_DAMAGED, "this comes twice", pair->text);
    parsed->roles |= DPS_FLOW_ROLE_BIT(role);
    parsed->n_known++;
    /* A tunnel's option can be matched for being there. */
    bool may_be_bare = name->key->type == DPS_FLAG ||
                       (!pair->delimiter && name->key->bits == DPS_TUNNEL_OPTION_BITS);
    if (!pair->value.len && !may_be_bare && pair->delimiter != '(')
        return dps_parse_fail(parsed, DPS_DAMAGED, "the value is missing", pair->text);

    /* A switch may decline to count. */
    bool counted = !dps_slice_is(pair->value, "?");
    if (role == DPS_FLOW_ROLE_PACKETS && counted)
        return flow->has_packets = read_counter(parsed, pair, &flow->packets);
    if (role == DPS_FLOW_ROLE_BYTES && counted)
        return flow->has_bytes = read_counter(parsed, pair, &flow->bytes);
    return role != DPS_FLOW_ROLE_DURATION || read_age(parsed, pair);
}

/* Outside of quoted names, three dots say that someone has left something out. */
static bool check_elisions(struct dps_parsed *parsed)
{
    struct dps_slice rest = { parsed->flow.text, parsed->flow.actions_end };
    if (!may_have_ellipsis(rest))
        return true;
    while (rest.len) {
        const char *quote = dps_slice_chr(rest, '"') ?: dps_slice_end(rest);
        struct dps_slice plain = dps_slice_span(rest.at, quote);
        const char *dots = find_ellipsis(plain);
        if (dots)
            return dps_parse_fail(parsed, DPS_DAMAGED, DPS_ELIDED, dps_slice_span(dots, quote));
        rest = dps_slice_skip(rest, plain.len);
        rest = dps_slice_skip(rest, dps_quoted_len(rest) ?: 1);
    }
    return true;
}

void dps_parse_flow(enum dps_flow_kind kind, struct dps_slice text, struct dps_dissector *dissector,
                    struct dps_parsed *parsed)
{
    /* In one assignment this would be a string instruction, which is slow to start. */
    parsed->flow = (struct dps_flow){ .text = text.at, .kind = kind };
    parsed->status = DPS_VALID;
    parsed->problem = NULL;
    parsed->culprit = (struct dps_slice){ 0 };
    parsed->n_known = parsed->roles = 0;
    parsed->ends_early = false;
    parsed->after = NULL;
    struct dps_flow *flow = &parsed->flow;
    struct dps_slice window = dps_slice_take(text, DPS_MAX_FLOW_BYTES + 1), rest = window;
    bool whole = kind == DPS_OPENFLOW ? dps_parse_openflow_head(parsed, &rest, &dissector->recent)
                                      : dps_parse_datapath_head(parsed, &rest, dissector);
    whole =
        whole && dps_parse_actions(parsed, dps_slice_skip(rest, dps_actions_label_len(kind, rest)),
                                   &dissector->recent);
    parsed->after = whole ? flow->text + flow->len : dps_slice_end(parsed->culprit);
    if (parsed->after > text.at + DPS_MAX_FLOW_BYTES)
        dps_parse_fail(parsed, DPS_DAMAGED, DPS_TOO_LONG, dps_slice_take(text, 0));
    else if (whole)
        check_elisions(parsed);
    else
        parsed->ends_early = parsed->after >= dps_slice_end(dps_slice_trim_right(window));
}
