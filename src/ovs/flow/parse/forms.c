#include "ovs/flow/parse/forms.h"

struct dps_value *dps_form_leaf(struct dps_dissector *dissector, struct dps_value *parent,
                                struct dps_slice name, enum dps_value_type type,
                                struct dps_slice text)
{
    struct dps_value *value = dps_arena_alloc(&dissector->values, sizeof *value);
    if (!value) {
        dissector->failed = true;
        dissector->spare = (struct dps_value){ name, text, .type = type };
        return &dissector->spare;
    }
    *value = (struct dps_value){ name, text, .type = type };
    if (parent && parent != &dissector->spare) {
        *(parent->last ? &parent->last->next : &parent->first) = value;
        parent->last = value;
    }
    return value;
}

void dps_form_members(struct dps_dissector *dissector, struct dps_value *value,
                      struct dps_slice text, const struct dps_key *members)
{
    for (struct dps_pair pair; dps_pair_next(&text, &pair);)
        dps_form_pair(dissector, value, &pair, dps_member_find(members, pair.key));
}

static bool form_object(struct dps_dissector *dissector, struct dps_value *value,
                        const struct dps_pair *pair)
{
    dps_form_members(dissector, value, pair->value, value->key->members);
    return true;
}

static bool form_actions(struct dps_dissector *dissector, struct dps_value *value,
                         const struct dps_pair *pair)
{
    enum dps_flow_kind kind = dissector->flow->kind;
    value->type = DPS_LIST;
    struct dps_slice rest = pair->value;
    for (struct dps_pair action; dps_next_action(kind, &rest, &action);)
        dps_form_action(dissector, value, &action, dps_name_find(dps_actions_of(kind), action.key));
    return true;
}

static bool form_keys(struct dps_dissector *dissector, struct dps_value *value,
                      const struct dps_pair *pair)
{
    struct dps_slice rest = pair->value;
    for (struct dps_pair field; dps_pair_next(&rest, &field);) {
        const struct dps_name *name = dps_name_find(DPS_DATAPATH_FIELDS, field.key);
        dps_form_pair(dissector, value, &field, name ? name->key : NULL);
    }
    return true;
}

/* {class=0x102,type=0x80,len=4,0x10002}{...} */
static bool form_geneve(struct dps_dissector *dissector, struct dps_value *value,
                        const struct dps_pair *pair)
{
    const struct dps_key *members = value->key->members;
    value->type = DPS_LIST;
    struct dps_slice rest = pair->value;
    while (dps_slice_eat(&rest, "{")) {
        struct dps_slice text = dps_slice_cut(&rest, '}');
        struct dps_value *option = dps_form_leaf(dissector, value, DPS_SLICE(""), DPS_OBJECT, text);
        for (struct dps_pair part; dps_pair_next(&text, &part);) {
            struct dps_slice name = part.delimiter ? part.key : DPS_SLICE("data");
            dps_form_member(dissector, option, name, dps_member_find(members, name),
                            part.delimiter ? part.value : part.text);
        }
        dps_skip_separators(&rest);
    }
    return !rest.len;
}

/* (flags=0x2000,proto=0x6558),key=0x1e241 */
static bool form_gre(struct dps_dissector *dissector, struct dps_value *value,
                     const struct dps_pair *pair)
{
    struct dps_slice rest = pair->value;
    if (dps_slice_eat(&rest, "("))
        dps_form_members(dissector, value, dps_slice_cut(&rest, ')'), NULL);
    dps_form_members(dissector, value, rest, NULL);
    return true;
}

static void add_range(struct dps_dissector *dissector, struct dps_value *parent,
                      struct dps_slice name, enum dps_value_type type, struct dps_slice text)
{
    struct dps_value *range = dps_form_leaf(dissector, parent, name, DPS_OBJECT, text);
    struct dps_slice bounds[] = { dps_slice_cut(&text, '-'), text };
    for (size_t i = 0; i < DPS_COUNT(bounds); i++) {
        struct dps_slice bound = bounds[i].len ? bounds[i] : bounds[0];
        if (dps_slice_eat(&bound, "["))
            bound = dps_slice_cut(&bound, ']');
        dps_form_leaf(dissector, range, i ? DPS_SLICE("end") : DPS_SLICE("start"), type, bound);
    }
}

/* A[-B][:P[-Q]], where IPv6 addresses are in square brackets if ports follow. */
static void add_nat_ranges(struct dps_dissector *dissector, struct dps_value *nat,
                           struct dps_slice text)
{
    const char *colon = memrchr(text.at, ':', text.len);
    bool has_ports =
        colon && colon > text.at && (colon[-1] == ']' || colon == dps_slice_chr(text, ':'));
    add_range(dissector, nat, DPS_SLICE("addrs"), DPS_ADDRESS,
              has_ports ? dps_slice_span(text.at, colon) : text);
    if (has_ports)
        add_range(dissector, nat, DPS_SLICE("ports"), DPS_WORD,
                  dps_slice_span(colon + 1, dps_slice_end(text)));
}

static bool form_nat(struct dps_dissector *dissector, struct dps_value *value,
                     const struct dps_pair *pair)
{
    struct dps_slice rest = pair->value;
    for (struct dps_pair part; dps_pair_next(&rest, &part);) {
        if (dps_slice_index(part.key, "src dst") < 0) {
            dps_form_pair(dissector, value, &part, NULL);
            continue;
        }
        dps_form_leaf(dissector, value, DPS_SLICE("type"), DPS_STRING, part.key);
        if (part.value.len)
            add_nat_ranges(dissector, value, part.value);
    }
    return true;
}

static dps_form *const forms[] = {
    [DPS_OBJECT] = form_object,
    [DPS_FORM_ACTIONS] = form_actions,
    [DPS_FORM_BUNDLE] = dps_form_bundle,
    [DPS_FORM_CONTROLLER] = dps_form_controller,
    [DPS_FORM_ENCAP] = dps_form_encap,
    [DPS_FORM_GENEVE] = form_geneve,
    [DPS_FORM_GRE] = form_gre,
    [DPS_FORM_KEYS] = form_keys,
    [DPS_FORM_LEARN] = dps_form_learn,
    [DPS_FORM_LOAD] = dps_form_load,
    [DPS_FORM_NAT] = form_nat,
    [DPS_FORM_NUMBERS] = dps_form_numbers,
    [DPS_FORM_OUTPUT] = dps_form_output,
    [DPS_FORM_PKT_LARGER] = dps_form_pkt_larger,
    [DPS_FORM_SET_FIELD] = dps_form_set_field,
    [DPS_FORM_SUBFIELD] = dps_form_subfield,
    [DPS_FORM_TUPLE] = dps_form_tuple,
};

static void keep_as_written(struct dps_value *value, const struct dps_pair *pair)
{
    value->type = DPS_WORD;
    value->first = value->last = NULL;
    if (dps_pair_tail(pair).len || (pair->broken && pair->delimiter == '('))
        value->text = dps_slice_skip(pair->text, pair->key.len);
}

struct dps_value *dps_form_pair(struct dps_dissector *dissector, struct dps_value *parent,
                                const struct dps_pair *pair, const struct dps_key *key)
{
    enum dps_value_type type = key ? key->type : DPS_WORD;
    struct dps_value *value = dps_form_leaf(dissector, parent, pair->key, type, pair->value);
    value->key = key;
    bool odd = pair->broken || (dps_pair_tail(pair).len && type != DPS_FORM_PKT_LARGER);
    if (!pair->value.len && !odd) {
        value->type = pair->delimiter && pair->delimiter != '(' ? DPS_WORD : DPS_FLAG;
    } else if (odd || type == DPS_FLAG) {
        keep_as_written(value, pair);
    } else if (type >= DPS_OBJECT && !dissector->failed) {
        /* Only brackets may nest, because only their depth has been checked. */
        bool nests = type == DPS_OBJECT || type == DPS_FORM_ACTIONS || type == DPS_FORM_KEYS;
        value->type = DPS_OBJECT;
        if ((nests && pair->delimiter != '(') || !forms[type](dissector, value, pair))
            keep_as_written(value, pair);
    } else if (type >= DPS_OBJECT) {
        value->type = DPS_WORD;
    }
    return value;
}

struct dps_value *dps_form_member(struct dps_dissector *dissector, struct dps_value *parent,
                                  struct dps_slice name, const struct dps_key *key,
                                  struct dps_slice text)
{
    return dps_form_pair(dissector, parent, &(struct dps_pair){ text, name, text, '=' }, key);
}

struct dps_value *dps_form_action(struct dps_dissector *dissector, struct dps_value *parent,
                                  const struct dps_pair *pair, const struct dps_name *name)
{
    static const struct dps_key output = { "output", DPS_FORM_OUTPUT, .role = DPS_ROLE_OUTPUT };
    struct dps_value *action;
    if (dps_is_bare_port(dissector->flow, pair, name)) {
        bool controller = name && name->key->type == DPS_FORM_CONTROLLER;
        action = dps_form_leaf(dissector, parent, DPS_SLICE("output"), DPS_OBJECT, pair->text);
        action->key = &output;
        dps_form_leaf(dissector, action, DPS_SLICE("port"), DPS_PORT,
                      controller ? DPS_SLICE("CONTROLLER") : pair->text);
    } else {
        action = dps_form_pair(dissector, parent, pair, name ? name->key : NULL);
    }
    action->is_action = true;
    return action;
}
