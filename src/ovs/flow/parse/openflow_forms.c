/* The OpenFlow actions that have a syntax of their own. */
#include "ovs/flow/parse/forms.h"

static const struct dps_key subfield_key = { "", DPS_FORM_SUBFIELD };

static bool is_number(struct dps_slice text)
{
    uint64_t small;
    struct dps_wide wide;
    return dps_is_digit(dps_slice_first(text)) &&
           (dps_read_u64(text, &small) || dps_read_wide(text, &wide));
}

/* NAME, NAME[], NAME[BIT] or NAME[START..END] */
bool dps_form_subfield(struct dps_dissector *dissector, struct dps_value *value,
                       const struct dps_pair *pair)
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

bool dps_form_load(struct dps_dissector *dissector, struct dps_value *value,
                   const struct dps_pair *pair)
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

static const struct dps_key *field_of(struct dps_slice subfield)
{
    const struct dps_name *name = dps_name_find(DPS_OPENFLOW_FIELDS, dps_subfield_name(subfield));
    return name ? name->key : NULL;
}

bool dps_form_set_field(struct dps_dissector *dissector, struct dps_value *value,
                        const struct dps_pair *pair)
{
    struct dps_slice from, to;
    if (!dps_split_arrow(pair->value, &from, &to))
        return false;
    struct dps_value *field = dps_form_leaf(dissector, value, DPS_SLICE("value"), DPS_OBJECT, from);
    dps_form_member(dissector, field, to, field_of(to), from);
    return add_destination(dissector, value, to);
}

bool dps_form_pkt_larger(struct dps_dissector *dissector, struct dps_value *value,
                         const struct dps_pair *pair)
{
    struct dps_slice to = dps_pair_tail(pair);
    dps_form_leaf(dissector, value, DPS_SLICE("pkt_len"), DPS_WORD, pair->value);
    return dps_slice_eat(&to, "->") && add_destination(dissector, value, to);
}

bool dps_form_output(struct dps_dissector *dissector, struct dps_value *value,
                     const struct dps_pair *pair)
{
    if (*pair->value.at != '"' && dps_slice_find(pair->value, "port="))
        dps_form_members(dissector, value, pair->value, NULL);
    else
        dps_form_leaf(dissector, value, DPS_SLICE("port"), DPS_PORT, pair->value);
    return true;
}

bool dps_form_controller(struct dps_dissector *dissector, struct dps_value *value,
                         const struct dps_pair *pair)
{
    if (is_number(pair->value))
        dps_form_leaf(dissector, value, DPS_SLICE("max_len"), DPS_WORD, pair->value);
    else
        dps_form_members(dissector, value, pair->value, value->key->members);
    return true;
}

/* Takes what precedes one of 'separators', which may be nothing. */
static struct dps_slice next_argument(struct dps_slice *rest, const char *separators)
{
    *rest = dps_slice_trim_left(*rest);
    size_t len = dps_quoted_len(*rest);
    while (len < rest->len && !dps_is_one_of(rest->at[len], separators))
        len++;
    struct dps_slice argument = dps_slice_trim_right(dps_slice_take(*rest, len));
    *rest = dps_slice_skip(*rest, len + 1);
    return argument;
}

bool dps_form_tuple(struct dps_dissector *dissector, struct dps_value *value,
                    const struct dps_pair *pair)
{
    const char *separators = dps_value_role(value) == DPS_ROLE_RESUBMIT ? "," : ",:/";
    struct dps_slice rest = pair->value;
    for (const struct dps_key *member = value->key->members; member->names && rest.len; member++) {
        struct dps_slice name = dps_slice_of(member->names);
        struct dps_slice text = next_argument(&rest, separators);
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
        dps_form_leaf(dissector, list, DPS_SLICE(""), type, next_argument(&text, ","));
}

bool dps_form_numbers(struct dps_dissector *dissector, struct dps_value *value,
                      const struct dps_pair *pair)
{
    add_items(dissector, value, DPS_WORD, pair->value);
    return true;
}

/* FIELDS,BASIS,ALGORITHM,ofport[,DST],members:A,B...  Before 2.15 the members were "slaves". */
bool dps_form_bundle(struct dps_dissector *dissector, struct dps_value *value,
                     const struct dps_pair *pair)
{
    static const char *const names[] = { "fields", "basis", "algorithm", NULL, "dst" };
    struct dps_slice rest = pair->value;
    for (size_t i = 0; !dps_slice_eat(&rest, "members:") && !dps_slice_eat(&rest, "slaves:"); i++) {
        if (i == DPS_COUNT(names))
            return false;
        struct dps_slice text = next_argument(&rest, ",");
        if (names[i])
            dps_form_leaf(dissector, value, dps_slice_of(names[i]), DPS_WORD, text);
        rest = dps_slice_trim_left(rest);
    }
    add_items(dissector, dps_form_leaf(dissector, value, DPS_SLICE("members"), DPS_LIST, rest),
              DPS_PORT, rest);
    return true;
}

bool dps_form_encap(struct dps_dissector *dissector, struct dps_value *value,
                    const struct dps_pair *pair)
{
    const struct dps_key *properties = value->key->members;
    struct dps_slice rest = pair->value;
    struct dps_pair header;
    if (!dps_pair_next(&rest, &header))
        return false;
    dps_form_leaf(dissector, value, DPS_SLICE("header"), DPS_STRING, header.key);
    if (header.value.len)
        dps_form_members(
            dissector,
            dps_form_leaf(dissector, value, DPS_SLICE("props"), DPS_OBJECT, header.value),
            header.value, properties);
    return !rest.len;
}

/* FIELD alone is matched with its own value, and FIELD=FIELD with that of another. */
static void add_learned_match(struct dps_dissector *dissector, struct dps_value *learn,
                              const struct dps_pair *spec)
{
    struct dps_slice source = spec->delimiter ? spec->value : spec->key;
    bool copies = field_of(source) || dps_slice_last(source) == ']';
    if (copies)
        dps_form_member(dissector, learn, spec->key, &subfield_key, source);
    else
        dps_form_pair(dissector, learn, spec, field_of(spec->key));
}

bool dps_form_learn(struct dps_dissector *dissector, struct dps_value *value,
                    const struct dps_pair *pair)
{
    const struct dps_key *members = value->key->members;
    value->type = DPS_LIST;
    struct dps_slice rest = pair->value;
    for (struct dps_pair spec; dps_pair_next(&rest, &spec);) {
        const struct dps_key *key = dps_member_find(members, spec.key);
        if (key)
            dps_form_pair(dissector, value, &spec, key)->is_action =
                key->type == DPS_FORM_LOAD || key->type == DPS_FORM_OUTPUT;
        else
            add_learned_match(dissector, value, &spec);
    }
    return true;
}
