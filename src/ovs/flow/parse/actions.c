/* Where a flow's actions end and whatever else is on the line begins, and whether the last of them
 * is whole. */
#include "base/simd.h"
#include "ovs/flow/parse/extras.h"
#include "ovs/flow/parse/odd_keys.h"
#include "ovs/flow/parse/parse.h"

struct action_scan {
    const struct dps_flow *flow;
    const char *at, *end;
    const char *action; /* The start of the last action so far. */
    int depth;
};

static bool is_cut_field(struct dps_slice field)
{
    if (dps_slice_chr(field, '['))
        return dps_slice_last(field) != ']';
    return !dps_keyword_find(DPS_OPENFLOW_FIELDS, field) &&
           dps_keyword_starts_with(DPS_OPENFLOW_FIELDS, field);
}

static bool has_arguments(const struct dps_flow_key *key, const struct dps_kv *action)
{
    struct dps_slice from, to = dps_kv_tail(action);
    if (key->type == DPS_FORM_PKT_LARGER)
        return dps_slice_eat(&to, "->") && !is_cut_field(to);
    if (action->delimiter == '(')
        return !to.len &&
               !(key->role == DPS_FLOW_ROLE_RESUBMIT && dps_slice_is(action->value, ","));
    if (!action->delimiter)
        return key->type == DPS_FLAG || key->type == DPS_FORM_NUMBERS ||
               key->role == DPS_FLOW_ROLE_CT || key->type == DPS_FORM_CONTROLLER;
    if (key->type == DPS_FORM_LOAD || key->type == DPS_FORM_SET_FIELD)
        return dps_split_arrow(action->value, &from, &to) && !is_cut_field(to);
    if (key->type == DPS_FORM_SUBFIELD || dps_slice_starts(action->value, "NXM_"))
        return !is_cut_field(action->value);
    return action->value.len && key->type != DPS_FLAG && !dps_is_garbled(key->type, action->value);
}

bool dps_action_is_valid(const struct dps_flow *flow, const struct dps_kv *action)
{
    const struct dps_keyword *name = dps_keyword_find(dps_actions_of(flow->kind), action->key);
    if (action->broken)
        return false;
    return name ? has_arguments(name->key, action) : dps_is_bare_port(flow, action, NULL);
}

static bool is_cut(const struct dps_flow *flow, const struct dps_kv *action)
{
    enum dps_vocabulary actions = dps_actions_of(flow->kind);
    const struct dps_keyword *name = dps_keyword_find(actions, action->key);
    if (dps_ends_with_chop_mark(action->text))
        return true;
    /* People write an empty note so, but no dump does. */
    if (!flow->dumped && dps_slice_is(action->text, "note"))
        return false;
    if (name || action->broken)
        return action->broken || !has_arguments(name->key, action);
    if (action->delimiter)
        return !action->value.len && action->delimiter != '(';
    /* A port can have a short name that an action also starts with. */
    size_t shortest = flow->kind == DPS_OPENFLOW && flow->dumped ? 1 : 3;
    return action->key.len >= shortest && dps_keyword_starts_with(actions, action->key);
}

static bool starts_with_info(const struct dps_flow *flow, struct dps_slice text)
{
    struct dps_slice word = dps_first_word(text);
    enum dps_flow_role role = dps_flow_role_of(dps_keyword_find(dps_fields_of(flow->kind), word));
    return role == DPS_FLOW_ROLE_DURATION || role == DPS_FLOW_ROLE_PACKETS ||
           dps_actions_label_len(flow->kind, text) || dps_starts_like_dump(text);
}

/* Whether the actions go on after the blank at which the scan stands. */
static bool goes_on(const struct action_scan *scan)
{
    const struct dps_flow *flow = scan->flow;
    struct dps_slice rest = dps_slice_trim_left(dps_slice_span(scan->at, scan->end));
    struct dps_slice last = dps_slice_span(scan->action, scan->end);
    bool expected = scan->at == scan->action;
    if (!rest.len || starts_with_info(flow, rest))
        return false;
    if (scan->depth)
        return true;
    if (flow->kind == DPS_DATAPATH && scan->action + dps_spaced_name_len(last) > scan->at)
        return true;

    struct dps_kv next;
    if (!dps_kv_next(&rest, &next) || !dps_is_alnum(*next.text.at))
        return false;
    const struct dps_keyword *name = dps_keyword_find(dps_actions_of(flow->kind), next.key);
    if (expected)
        return name || !next.delimiter;
    /* The syntax of add-flow lets blanks separate actions, but a bare word may well be prose. */
    return name && !flow->dumped && flow->kind == DPS_OPENFLOW &&
           (next.delimiter || dps_slice_chr(next.key, '_')) && has_arguments(name->key, &next);
}

/* Steps over a notable character; false if the actions end at it. */
static bool step(struct action_scan *scan)
{
    struct dps_slice rest = dps_slice_span(scan->at, scan->end);
    size_t len = 1;
    switch (*rest.at) {
    case '(':
        scan->depth++;
        break;
    case ')':
        if (!scan->depth)
            return false;
        scan->depth--;
        break;
    case ',':
        scan->action = rest.at + 1;
        break;
    case '"':
        len = dps_is_one_of(rest.at[-1], ":=,(") ? dps_quoted_len(rest) : 0;
        break;
    case '<':
        len = !dps_is_one_of(dps_slice_first(dps_slice_skip(rest, 1)), "/=-< ");
        break;
    case ' ':
    case '\t':
        len = goes_on(scan) ? rest.len - dps_slice_trim_left(rest).len : 0;
        if (len && !scan->depth && !dps_spaced_name_len(dps_slice_span(scan->action, scan->end)))
            scan->action = rest.at + len;
        break;
    default:
        return false;
    }
    scan->at += len;
    return len > 0;
}

static bool ends_like_tag(struct dps_slice action)
{
    char last = dps_slice_last(action);
    return (last == ']' || last == '}') && action.len > 1 &&
           dps_is_letter(action.at[action.len - 2]);
}

/* Takes off what follows without a blank: a prompt, "{code}", "[/code]" or "-->". */
static struct dps_slice cut_markup(struct dps_slice action)
{
    const char *closing = memrchr(action.at, ')', action.len);
    for (size_t i = closing ? (size_t)(closing - action.at) + 1 : 1; i + 1 < action.len; i++) {
        char before = action.at[i - 1], c = action.at[i], next = action.at[i + 1];
        if (c == '"')
            break;
        bool tag = (c == '[' || c == '{') && (dps_is_letter(next) || next == '/');
        if ((tag || (c == '-' && dps_slice_starts(dps_slice_skip(action, i), "-->"))) &&
            !dps_is_one_of(before, ":=$>{"))
            return dps_slice_take(action, i);
    }
    return action;
}

/* Takes off the end of emphasis, of a list or of a sentence. */
static struct dps_slice trim_action(struct dps_slice action)
{
    if (dps_is_alnum(dps_slice_last(action)) || dps_slice_last(action) == ')')
        return action;
    const char *endings = dps_slice_chr(action, '[') ? "*$~}." : "*$~}.]";
    while (action.len > 1 && dps_is_one_of(dps_slice_last(action), endings) &&
           !dps_slice_ends(action, "..") && !dps_slice_ends(action, ":**") &&
           !dps_slice_ends(action, ".*"))
        action.len--;
    return action;
}

/* A bracket that stays open is part of a datapath port's name if all else is in order. */
static bool find_last_action(struct action_scan *scan)
{
    struct dps_slice rest = dps_slice_span(scan->action, scan->at);
    const char *extra = dps_slice_find(rest, ", dp-");
    if (extra)
        rest = dps_slice_span(rest.at, scan->at = extra);
    for (struct dps_kv action; dps_kv_next_datapath_action(&rest, &action);) {
        if (action.broken)
            return false;
        scan->action = action.text.at;
    }
    return true;
}

/* Finds the next byte that step() must see, or the end.  Within brackets those are fewer. */
static const char *skip_to_notable(const char *at, const char *end, int depth)
{
    for (; at < end; at += 16) {
        dps_simd_bytes c = { 0 };
        if (end - at >= 16)
            c = dps_simd_load(at);
        else
            memcpy(&c, at, (size_t)(end - at));
        dps_simd_bytes stops = (c == '(') | (c == ')') | (c == '"') | (c == ' ');
        if (!depth)
            stops |= (c == '\t') | (c == ',') | (c == '`') | (c == '\'') | (c == '|') | (c == '<') |
                     (c == '\\') | (c == ';');
        size_t first = dps_simd_first(stops);
        if (first < 16)
            return at + first;
    }
    return end;
}

static bool scan_actions(struct dps_parsed *parsed, struct action_scan *scan)
{
    do {
        scan->at = skip_to_notable(scan->at, scan->end, scan->depth);
    } while (scan->at < scan->end && step(scan) && scan->depth <= DPS_MAX_NESTING);

    struct dps_slice last = dps_slice_span(scan->action, scan->at);
    struct dps_slice rest = dps_slice_span(scan->at, scan->end);
    if (scan->depth > DPS_MAX_NESTING)
        return dps_parse_fail(parsed, DPS_DAMAGED, DPS_TOO_DEEP, last);
    if (dps_slice_first(rest) == '"' && dps_is_one_of(rest.at[-1], scan->depth ? ":=,(" : ":"))
        return dps_parse_fail(parsed, DPS_DAMAGED, "a quote is not closed",
                              dps_slice_span(last.at, scan->end));
    if (scan->depth && !(scan->flow->kind == DPS_DATAPATH && find_last_action(scan)))
        return dps_parse_fail(parsed, DPS_DAMAGED, "a bracket is not closed", last);

    if (dps_slice_first(rest) == ')')
        return dps_parse_fail(parsed, DPS_DAMAGED, "a bracket is not opened",
                              dps_slice_span(last.at, rest.at + 1));
    return true;
}

/* Returns the end of what a datapath adds after the actions, or NULL if that is cut short. */
static const char *skip_extras(struct dps_parsed *parsed, struct dps_slice rest)
{
    const char *end = rest.at;
    for (struct dps_kv extra; dps_extra_next(&rest, &extra); end = rest.at) {
        if (extra.broken) {
            dps_parse_fail(parsed, DPS_DAMAGED, "this is cut short", extra.text);
            return NULL;
        }
    }
    return end;
}

/* A dump ties its actions together with commas.  If those have become blanks, all actions but the
 * first would pass for a remark, and resubmit(,8) for resubmit(8). */
static bool check_commas(struct dps_parsed *parsed, struct dps_slice after)
{
    const struct dps_flow *flow = &parsed->flow;
    if (!after.len && flow->match > 1 && flow->text[flow->match - 2] == ',')
        return true;
    struct dps_slice text = { flow->text, flow->actions_end }, rest = after;
    struct dps_kv next;
    bool has_word = dps_is_alnum(dps_slice_first(after)) && !starts_with_info(flow, after) &&
                    dps_kv_next(&rest, &next);
    bool has_action =
        has_word && next.delimiter && !dps_slice_trim(rest).len && dps_action_is_valid(flow, &next);
    bool has_blank =
        !dps_slice_chr(text, ',') && (has_word || dps_slice_chr(dps_flow_actions(flow), ' '));
    return !(has_action || has_blank) ||
           dps_parse_fail(parsed, DPS_DAMAGED, "its actions have lost their commas",
                          dps_slice_from(after, flow->text + flow->actions));
}

/* Counters that follow the actions are not read, and must not pass for an action. */
static bool check_late_counters(struct dps_parsed *parsed, struct dps_slice rest)
{
    struct dps_flow *flow = &parsed->flow;
    /* No counter ends with a bracket, and most lines do. */
    if (dps_slice_last(rest) == ')' && dps_slice_end(rest) == flow->text + flow->actions_end)
        return true;
    struct dps_slice counter = dps_find_late_counter(flow->kind, rest);
    flow->has_odd_keys |= counter.len > 0;
    return !counter.len || counter.at >= flow->text + flow->actions_end ||
           dps_parse_fail(parsed, DPS_DAMAGED, "a counter stands among its actions", counter);
}

static bool check_actions(struct dps_parsed *parsed, struct dps_slice rest)
{
    struct dps_flow *flow = &parsed->flow;
    struct action_scan scan = { flow, rest.at, dps_slice_end(rest), rest.at };
    /* OVN's logical flows look much like these, up to their action=(next;). */
    if (dps_slice_first(rest) == '(')
        return dps_parse_fail(parsed, DPS_STRAY, NULL, rest);
    if (!scan_actions(parsed, &scan))
        return false;

    struct dps_slice last = dps_slice_span(scan.action, scan.at);
    if (dps_is_blank(dps_slice_first(dps_slice_span(scan.at, scan.end))) || ends_like_tag(last))
        last = cut_markup(last);
    last = trim_action(last);
    const char *end = dps_slice_end(last);
    struct dps_slice after = dps_slice_trim_left(dps_slice_span(scan.at, scan.end));
    struct dps_kv action;
    if (dps_next_action(flow->kind, &last, &action)) {
        if (is_cut(flow, &action))
            return dps_parse_fail(parsed, DPS_DAMAGED, "this is cut short", action.text);
    } else if (end > rest.at) {
        if (starts_with_info(flow, after) && !dps_starts_like_dump(after))
            return dps_parse_fail(parsed, DPS_DAMAGED, "another flow starts within it", after);
        if (dps_slice_starts(after, "...") || dps_slice_starts(after, "…"))
            return dps_parse_fail(parsed, DPS_DAMAGED, DPS_ELIDED, after);
        if (flow->dumped && !after.len)
            return dps_parse_fail(parsed, DPS_DAMAGED, "it ends with a comma",
                                  dps_slice_span(end, end));
        end = dps_slice_end(dps_slice_strip_right(dps_slice_span(rest.at, end), ", \t"));
    }
    flow->actions_end = (uint32_t)(end - flow->text);
    if (!(flow->has_packets ? check_commas(parsed, after) : check_late_counters(parsed, rest)))
        return false;
    if (flow->kind == DPS_DATAPATH && !(end = skip_extras(parsed, dps_slice_span(end, scan.end))))
        return false;
    flow->len = (uint32_t)(end - flow->text);
    return true;
}

bool dps_parse_actions(struct dps_parsed *parsed, struct dps_slice rest,
                       struct dps_recent_flow *recent)
{
    struct dps_flow *flow = &parsed->flow;
    flow->actions = (uint32_t)(rest.at - flow->text);
    if (flow->kind != DPS_OPENFLOW || !flow->has_packets)
        return check_actions(parsed, rest);
    if (rest.len && dps_slice_equal(rest, dps_buf_slice(&recent->actions))) {
        flow->len = flow->actions_end = flow->actions + (uint32_t)rest.len;
        return check_commas(parsed, dps_slice_skip(rest, rest.len));
    }
    if (!check_actions(parsed, rest))
        return false;
    recent->actions.len = 0;
    if (flow->actions_end == flow->actions + rest.len)
        dps_buf_put_slice(&recent->actions, rest);
    return true;
}
