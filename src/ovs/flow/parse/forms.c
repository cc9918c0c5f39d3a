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

static void form_members(struct dps_dissector *dissector, struct dps_value *value,
                         struct dps_slice text, const struct dps_flow_key *members)
{
    for (struct dps_kv pair; dps_kv_next(&text, &pair);)
        dps_form_pair(dissector, value, &pair, dps_member_find(members, pair.key));
}

static bool form_object(struct dps_dissector *dissector, struct dps_value *value,
                        const struct dps_kv *pair)
{
    form_members(dissector, value, pair->value, value->key->members);
    return true;
}

static bool form_actions(struct dps_dissector *dissector, struct dps_value *value,
                         const struct dps_kv *pair)
{
    enum dps_flow_kind kind = dissector->flow->kind;
    value->type = DPS_LIST;
    struct dps_slice rest = pair->value;
    for (struct dps_kv action; dps_next_action(kind, &rest, &action);)
        dps_form_action(dissector, value, &action,
                        dps_keyword_find(dps_actions_of(kind), action.key));
    return true;
}

static bool form_keys(struct dps_dissector *dissector, struct dps_value *value,
                      const struct dps_kv *pair)
{
    struct dps_slice rest = pair->value;
    for (struct dps_kv field; dps_kv_next(&rest, &field);) {
        const struct dps_keyword *name = dps_keyword_find(DPS_DATAPATH_FIELDS, field.key);
        dps_form_pair(dissector, value, &field, name ? name->key : NULL);
    }
    return true;
}

/* {class=0x102,type=0x80,len=4,0x10002}{...} */
static bool form_geneve(struct dps_dissector *dissector, struct dps_value *value,
                        const struct dps_kv *pair)
{
    const struct dps_flow_key *members = value->key->members;
    value->type = DPS_LIST;
    struct dps_slice rest = pair->value;
    while (dps_slice_eat(&rest, "{")) {
        struct dps_slice text = dps_slice_cut(&rest, '}');
        struct dps_value *option = dps_form_leaf(dissector, value, DPS_SLICE(""), DPS_OBJECT, text);
        for (struct dps_kv part; dps_kv_next(&text, &part);) {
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
                     const struct dps_kv *pair)
{
    struct dps_slice rest = pair->value;
    if (dps_slice_eat(&rest, "("))
        form_members(dissector, value, dps_slice_cut(&rest, ')'), NULL);
    form_members(dissector, value, rest, NULL);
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

static void add_nat_ranges(struct dps_dissector *dissector, struct dps_value *nat,
                           struct dps_slice text)
{
    struct dps_slice ports;
    add_range(dissector, nat, DPS_SLICE("addrs"), DPS_ADDRESS, dps_split_nat_range(text, &ports));
    if (ports.at)
        add_range(dissector, nat, DPS_SLICE("ports"), DPS_WORD, ports);
}

static bool form_nat(struct dps_dissector *dissector, struct dps_value *value,
                     const struct dps_kv *pair)
{
    struct dps_slice rest = pair->value;
    for (struct dps_kv part; dps_kv_next(&rest, &part);) {
        if (!dps_word_in(part.key, "src dst")) {
            dps_form_pair(dissector, value, &part, NULL);
            continue;
        }
        dps_form_leaf(dissector, value, DPS_SLICE("type"), DPS_STRING, part.key);
        if (part.value.len)
            add_nat_ranges(dissector, value, part.value);
    }
    return true;
}

static const struct dps_flow_key subfield_key = { "", DPS_FORM_SUBFIELD };

static bool is_number(struct dps_slice text)
{
    uint64_t small;
    struct dps_wide wide;
    return dps_is_digit(dps_slice_first(text)) &&
           (dps_read_u64(text, &small) || dps_read_wide(text, &wide));
}

/* NAME, NAME[], NAME[BIT] or NAME[START..END] */
static bool form_subfield(struct dps_dissector *dissector, struct dps_value *value,
                          const struct dps_kv *pair)
{
    if (is_number(pair->value)) {
        value->type = DPS_WORD;
        return true;
    }
    struct dps_slice range = pair->value, name = dps_slice_cut(&range, '[');
    if (!dps_is_identifier(name) || (name.len < pair->value.len && dps_slice_last(range) != ']'))
        return false;
    dps_form_leaf(dissector, value, DPS_SLICE("field"), DPS_STRING, name);
    if (range.len <= 1)
        return true;

    range.len--;
    struct dps_slice start = dps_slice_cut(&range, '.');
    struct dps_slice end = dps_slice_eat(&range, ".") ? range : start;
    dps_form_leaf(dissector, value, DPS_SLICE("start"), DPS_WORD, start);
    dps_form_leaf(dissector, value, DPS_SLICE("end"), DPS_WORD, end);
    return is_number(start) && is_number(end);
}

static bool add_destination(struct dps_dissector *dissector, struct dps_value *value,
                            struct dps_slice text)
{
    return dps_form_member(dissector, value, DPS_SLICE("dst"), &subfield_key, text)->first;
}

static bool form_load(struct dps_dissector *dissector, struct dps_value *value,
                      const struct dps_kv *pair)
{
    struct dps_slice from, to;
    if (!dps_split_arrow(pair->value, &from, &to))
        return false;
    if (dps_is_letter(*from.at) && !dps_slice_chr(from, ':'))
        dps_form_member(dissector, value, DPS_SLICE("src"), &subfield_key, from);
    else
        dps_form_leaf(dissector, value, DPS_SLICE("value"), DPS_WORD, from);
    return add_destination(dissector, value, to);
}

static const struct dps_flow_key *field_of(struct dps_slice subfield)
{
    const struct dps_keyword *name =
        dps_keyword_find(DPS_OPENFLOW_FIELDS, dps_subfield_name(subfield));
    return name ? name->key : NULL;
}

static bool form_set_field(struct dps_dissector *dissector, struct dps_value *value,
                           const struct dps_kv *pair)
{
    struct dps_slice from, to;
    if (!dps_split_arrow(pair->value, &from, &to))
        return false;
    struct dps_value *field = dps_form_leaf(dissector, value, DPS_SLICE("value"), DPS_OBJECT, from);
    dps_form_member(dissector, field, to, field_of(to), from);
    return add_destination(dissector, value, to);
}

static bool form_pkt_larger(struct dps_dissector *dissector, struct dps_value *value,
                            const struct dps_kv *pair)
{
    struct dps_slice to = dps_kv_tail(pair);
    dps_form_leaf(dissector, value, DPS_SLICE("pkt_len"), DPS_WORD, pair->value);
    return dps_slice_eat(&to, "->") && add_destination(dissector, value, to);
}

static bool form_output(struct dps_dissector *dissector, struct dps_value *value,
                        const struct dps_kv *pair)
{
    if (*pair->value.at != '"' && dps_slice_find(pair->value, "port="))
        form_members(dissector, value, pair->value, NULL);
    else
        dps_form_leaf(dissector, value, DPS_SLICE("port"), DPS_PORT, pair->value);
    return true;
}

static bool form_controller(struct dps_dissector *dissector, struct dps_value *value,
                            const struct dps_kv *pair)
{
    if (is_number(pair->value))
        dps_form_leaf(dissector, value, DPS_SLICE("max_len"), DPS_WORD, pair->value);
    else
        form_members(dissector, value, pair->value, value->key->members);
    return true;
}

static bool form_tuple(struct dps_dissector *dissector, struct dps_value *value,
                       const struct dps_kv *pair)
{
    const char *separators = dps_value_role(value) == DPS_FLOW_ROLE_RESUBMIT ? "," : ",:/";
    struct dps_slice rest = pair->value;
    for (const struct dps_flow_key *member = value->key->members; member->names && rest.len;
         member++) {
        struct dps_slice name = dps_slice_of(member->names);
        struct dps_slice text = dps_next_argument(&rest, separators);
        if (member->type == DPS_FLAG)
            dps_form_leaf(dissector, value, name, DPS_FLAG, text);
        else
            dps_form_member(dissector, value, name, member, text);
    }
    return !rest.len;
}

static void add_items(struct dps_dissector *dissector, struct dps_value *list,
                      enum dps_value_type type, struct dps_slice text)
{
    list->type = DPS_LIST;
    while (text.len)
        dps_form_leaf(dissector, list, DPS_SLICE(""), type, dps_next_argument(&text, ","));
}

static bool form_numbers(struct dps_dissector *dissector, struct dps_value *value,
                         const struct dps_kv *pair)
{
    add_items(dissector, value, DPS_WORD, pair->value);
    return true;
}

/* FIELDS,BASIS,ALGORITHM,ofport[,DST],members:A,B...  Before 2.15 the members were "slaves". */
static bool form_bundle(struct dps_dissector *dissector, struct dps_value *value,
                        const struct dps_kv *pair)
{
    static const char *const names[] = { "fields", "basis", "algorithm", NULL, "dst" };
    struct dps_slice rest = pair->value;
    for (size_t i = 0; !dps_slice_eat(&rest, "members:") && !dps_slice_eat(&rest, "slaves:"); i++) {
        if (i == DPS_COUNT(names))
            return false;
        struct dps_slice text = dps_next_argument(&rest, ",");
        if (names[i])
            dps_form_leaf(dissector, value, dps_slice_of(names[i]), DPS_WORD, text);
        rest = dps_slice_trim_left(rest);
    }
    add_items(dissector, dps_form_leaf(dissector, value, DPS_SLICE("members"), DPS_LIST, rest),
              DPS_PORT, rest);
    return true;
}

static bool form_encap(struct dps_dissector *dissector, struct dps_value *value,
                       const struct dps_kv *pair)
{
    const struct dps_flow_key *properties = value->key->members;
    struct dps_slice rest = pair->value;
    struct dps_kv header;
    if (!dps_kv_next(&rest, &header))
        return false;
    dps_form_leaf(dissector, value, DPS_SLICE("header"), DPS_STRING, header.key);
    if (header.value.len)
        form_members(dissector,
                     dps_form_leaf(dissector, value, DPS_SLICE("props"), DPS_OBJECT, header.value),
                     header.value, properties);
    return !rest.len;
}

/* FIELD alone is matched with its own value, and FIELD=FIELD with that of another. */
static void add_learned_match(struct dps_dissector *dissector, struct dps_value *learn,
                              const struct dps_kv *spec)
{
    struct dps_slice source = spec->delimiter ? spec->value : spec->key;
    bool copies = field_of(source) || dps_slice_last(source) == ']';
    if (copies)
        dps_form_member(dissector, learn, spec->key, &subfield_key, source);
    else
        dps_form_pair(dissector, learn, spec, field_of(spec->key));
}

static bool form_learn(struct dps_dissector *dissector, struct dps_value *value,
                       const struct dps_kv *pair)
{
    const struct dps_flow_key *members = value->key->members;
    value->type = DPS_LIST;
    struct dps_slice rest = pair->value;
    for (struct dps_kv spec; dps_kv_next(&rest, &spec);) {
        const struct dps_flow_key *key = dps_member_find(members, spec.key);
        if (key)
            dps_form_pair(dissector, value, &spec, key)->is_action =
                key->type == DPS_FORM_LOAD || key->type == DPS_FORM_OUTPUT;
        else
            add_learned_match(dissector, value, &spec);
    }
    return true;
}

/* Each fills in 'value', which starts as an empty object with the key and the text of 'pair', and
 * returns false if the text does not have its form. */
static bool (*const forms[])(struct dps_dissector *dissector, struct dps_value *value,
                             const struct dps_kv *pair) = {
    [DPS_OBJECT] = form_object,
    [DPS_FORM_ACTIONS] = form_actions,
    [DPS_FORM_BUNDLE] = form_bundle,
    [DPS_FORM_CONTROLLER] = form_controller,
    [DPS_FORM_ENCAP] = form_encap,
    [DPS_FORM_GENEVE] = form_geneve,
    [DPS_FORM_GRE] = form_gre,
    [DPS_FORM_KEYS] = form_keys,
    [DPS_FORM_LEARN] = form_learn,
    [DPS_FORM_LOAD] = form_load,
    [DPS_FORM_NAT] = form_nat,
    [DPS_FORM_NUMBERS] = form_numbers,
    [DPS_FORM_OUTPUT] = form_output,
    [DPS_FORM_PKT_LARGER] = form_pkt_larger,
    [DPS_FORM_SET_FIELD] = form_set_field,
    [DPS_FORM_SUBFIELD] = form_subfield,
    [DPS_FORM_TUPLE] = form_tuple,
};

static void keep_as_written(struct dps_value *value, const struct dps_kv *pair)
{
    value->type = DPS_WORD;
    value->first = value->last = NULL;
    if (dps_kv_tail(pair).len || (pair->broken && pair->delimiter == '('))
        value->text = dps_slice_skip(pair->text, pair->key.len);
}

struct dps_value *dps_form_pair(struct dps_dissector *dissector, struct dps_value *parent,
                                const struct dps_kv *pair, const struct dps_flow_key *key)
{
    enum dps_value_type type = key ? key->type : DPS_WORD;
    struct dps_value *value = dps_form_leaf(dissector, parent, pair->key, type, pair->value);
    value->key = key;
    bool odd = pair->broken || (dps_kv_tail(pair).len && type != DPS_FORM_PKT_LARGER);
    if (!pair->value.len && !odd) {
        value->type = pair->delimiter && pair->delimiter != '(' ? DPS_WORD : DPS_FLAG;
    } else if (odd || type == DPS_FLAG) {
        keep_as_written(value, pair);
    } else if (type >= DPS_OBJECT && !dissector->failed) {
        /* A value may nest only in brackets, since only their depth has been limited. */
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
                                  struct dps_slice name, const struct dps_flow_key *key,
                                  struct dps_slice text)
{
    return dps_form_pair(dissector, parent, &(struct dps_kv){ text, name, text, '=' }, key);
}

bool dps_is_bare_port(const struct dps_flow *flow, const struct dps_kv *action,
                      const struct dps_keyword *name)
{
    if (action->delimiter)
        return false;
    if (name)
        return name->key->role == DPS_FLOW_ROLE_RESERVED_PORT ||
               name->key->type == DPS_FORM_CONTROLLER;
    if (flow->kind == DPS_DATAPATH || !dps_is_letter(*action->key.at))
        return true;

    /* ovs-ofctl writes output:NAME, so in a dump any other word is an action that we do not know.
     * People leave the "output:" out, and their ports have digits or dashes in their names. */
    for (size_t i = 0; !flow->dumped && i < action->key.len; i++) {
        if (!dps_is_letter(action->key.at[i]) && action->key.at[i] != '_')
            return true;
    }
    return false;
}

struct dps_value *dps_form_action(struct dps_dissector *dissector, struct dps_value *parent,
                                  const struct dps_kv *pair, const struct dps_keyword *name)
{
    static const struct dps_flow_key output = { "output", DPS_FORM_OUTPUT,
                                                .role = DPS_FLOW_ROLE_OUTPUT };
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
