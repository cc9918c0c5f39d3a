#include "ovs/flow/analysis/logic.h"

#include "base/simd.h"
#include "ovs/flow/parse/wildcards.h"

struct shaper {
    struct dps_dissector *dissector;
    dps_shape_sink *sink;
    void *arg;
    struct dps_flow_item *item; /* The top-level action at hand. */
    bool has_arguments;         /* The brackets around the current action's arguments are open. */
};

void dps_shape_match(struct dps_dissector *dissector, dps_shape_sink *sink, void *arg)
{
    dps_items *head = dps_dissect_match(dissector);
    bool first = true;
    DPS_EACH (item, head) {
        if (item->section != DPS_SECTION_MATCH || dps_item_is_wildcard(dissector, item))
            continue;
        if (!first)
            sink(arg, DPS_SLICE(","), NULL, false);
        sink(arg, item->pair.key, item, false);
        first = false;
    }
}

static void put(const struct shaper *shaper, struct dps_slice piece)
{
    shaper->sink(shaper->arg, piece, shaper->item, false);
}

/* Whether an action says where the packet goes, so that its arguments tell flows apart. */
static bool is_destination(const struct dps_flow *flow, const struct dps_kv *action,
                           const struct dps_keyword *name)
{
    enum dps_flow_role role = dps_flow_role_of(name);
    return (role >= DPS_FLOW_ROLE_OUTPUT && role <= DPS_FLOW_ROLE_GOTO &&
            role != DPS_FLOW_ROLE_UPCALL) ||
           dps_is_bare_port(flow, action, name);
}

/* NXM_NX_REG13[] is reg13, which is easier to read. */
static void put_field(const struct shaper *shaper, struct dps_slice subfield)
{
    struct dps_slice field = dps_subfield_name(subfield);
    struct dps_slice range = dps_slice_skip(subfield, field.len);
    const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_FIELDS, field);
    put(shaper, name ? (struct dps_slice){ name->usual->text, name->usual->len } : field);
    if (range.len > 2)
        put(shaper, range);
}

static void put_mask(const struct shaper *shaper, struct dps_slice value)
{
    const char *mask = dps_slice_chr(value, '/');
    if (mask)
        put(shaper, dps_slice_from(value, mask));
}

/* load->reg0[0..3], set_field/0xf->reg0, move:reg1->reg0: what is written, but not with what. */
static void put_assignment(const struct shaper *shaper, const struct dps_kv *action,
                           const struct dps_flow_key *key)
{
    struct dps_slice from, to;
    if (!dps_split_arrow(action->value, &from, &to))
        return;
    if (key->role == DPS_FLOW_ROLE_MOVE) {
        put(shaper, DPS_SLICE(":"));
        put_field(shaper, from);
    } else {
        put_mask(shaper, from);
    }
    put(shaper, DPS_SLICE("->"));
    put_field(shaper, to);
}

static void put_shape(const struct shaper *shaper, const struct dps_kv *action,
                      const struct dps_keyword *name);

static void add_argument(struct shaper *shaper, struct dps_slice text)
{
    put(shaper, shaper->has_arguments ? DPS_SLICE(",") : DPS_SLICE("("));
    put(shaper, text);
    shaper->has_arguments = true;
}

typedef void argument_shaper(struct shaper *shaper, const struct dps_kv *argument);

/* Puts the arguments of an action that are part of its shape, in brackets if there are any. */
static void put_arguments(const struct shaper *outer, const struct dps_kv *action,
                          argument_shaper *shape)
{
    struct shaper shaper = *outer;
    shaper.has_arguments = false;
    struct dps_slice rest = action->value;
    /* Only brackets may nest, because only their depth has been checked. */
    for (struct dps_kv argument; action->delimiter == '(' && dps_kv_next(&rest, &argument);)
        shape(&shaper, &argument);
    if (shaper.has_arguments)
        put(&shaper, DPS_SLICE(")"));
}

static void shape_action(struct shaper *shaper, const struct dps_kv *action)
{
    const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_ACTIONS, action->key);
    bool whole = is_destination(shaper->dissector->flow, action, name);
    add_argument(shaper, whole ? action->text : DPS_SLICE(""));
    if (!whole)
        put_shape(shaper, action, name);
}

static void shape_name(struct shaper *shaper, const struct dps_kv *argument)
{
    add_argument(shaper, argument->key);
}

static bool is_field(struct dps_slice text)
{
    return dps_keyword_find(DPS_OPENFLOW_FIELDS, dps_subfield_name(text));
}

static void shape_ct(struct shaper *shaper, const struct dps_kv *argument)
{
    if (dps_word_in(argument->key, "nat exec")) {
        add_argument(shaper, argument->key);
        put_arguments(shaper, argument,
                      dps_slice_index(argument->key, "nat") ? shape_action : shape_name);
    } else if (!dps_slice_is(argument->key, "zone")) {
        add_argument(shaper, argument->text);
    } else if (is_field(argument->value)) {
        add_argument(shaper, DPS_SLICE("zone="));
        put_field(shaper, argument->value);
    }
}

/* Keeps the table of the flow that is learned, the fields that it matches, and its actions. */
static void shape_learn(struct shaper *shaper, const struct dps_kv *argument)
{
    if (dps_word_in(argument->key, "load output")) {
        shape_action(shaper, argument);
    } else if (dps_word_in(argument->key, "table delete_learned")) {
        add_argument(shaper, argument->text);
    } else if (is_field(argument->key) &&
               !dps_word_in(argument->key,
                            "priority cookie idle_timeout hard_timeout send_flow_rem")) {
        add_argument(shaper, DPS_SLICE(""));
        put_field(shaper, argument->key);
    }
}

static void shape_controller(struct shaper *shaper, const struct dps_kv *argument)
{
    if (dps_word_in(argument->key, "reason id pause")) {
        add_argument(shaper, argument->text);
    } else if (dps_slice_starts(argument->text, "userdata=00.00.00.")) {
        /* OVN's first four bytes say what the controller is to do, such as to log or to reject. */
        add_argument(shaper, dps_slice_take(argument->text, strlen("userdata=00.00.00.00")));
    }
}

/* Keeps the K/N of conjunction(ID,K/N), which says which clause it is. */
static void shape_clause(struct shaper *shaper, const struct dps_kv *argument)
{
    if (dps_slice_chr(argument->text, '/'))
        add_argument(shaper, argument->text);
}

/* Keeps the field that gets the result of multipath(). */
static void shape_multipath(struct shaper *shaper, const struct dps_kv *argument)
{
    if (shaper->has_arguments && !is_field(argument->text))
        return;
    add_argument(shaper, DPS_SLICE(""));
    put_field(shaper, argument->text);
}

static const struct {
    const char *action;
    argument_shaper *shape;
} argument_shapers[] = {
    { "ct", shape_ct },
    { "clone", shape_action },
    { "write_actions", shape_action },
    { "learn", shape_learn },
    { "controller", shape_controller },
    { "conjunction", shape_clause },
    { "multipath", shape_multipath },
    { "encap", shape_name },
};

static void put_shape(const struct shaper *shaper, const struct dps_kv *action,
                      const struct dps_keyword *name)
{
    put(shaper, action->key);
    if (!name || action->broken)
        return;
    const struct dps_flow_key *key = name->key;
    struct dps_slice usual = { name->usual->text, name->usual->len }, result = dps_kv_tail(action);
    if (key->type == DPS_FORM_LOAD || key->type == DPS_FORM_SET_FIELD) {
        put_assignment(shaper, action, key);
    } else if (key->role == DPS_FLOW_ROLE_MOVE) {
        put(shaper, DPS_SLICE(":"));
        put_field(shaper, action->value);
    } else if (dps_slice_eat(&result, "->")) {
        put(shaper, DPS_SLICE("->"));
        put_field(shaper, result);
    } else if (key->type == DPS_MASKED) {
        put_mask(shaper, action->value);
    } else if (dps_word_in(usual, "push_vlan push_mpls pop_mpls decap")) {
        /* The argument is the type of a header. */
        put(shaper, dps_slice_skip(action->text, action->key.len));
    } else {
        for (size_t i = 0; i < DPS_COUNT(argument_shapers); i++) {
            if (dps_slice_is(usual, argument_shapers[i].action))
                put_arguments(shaper, action, argument_shapers[i].shape);
        }
    }
}

void dps_shape_actions(struct dps_dissector *dissector, dps_shape_sink *sink, void *arg)
{
    struct shaper shaper = { dissector, sink, arg };
    dps_items *tail = dps_dissect_tail(dissector);
    bool after_change = false;
    for (size_t i = 0; i < tail->n; i++) {
        struct dps_flow_item *item = shaper.item = &tail->at[i];
        bool destination = is_destination(dissector->flow, &item->pair, item->name);
        /* The punctuation is that of ovs-flowviz: "load,load resubmit(,8),". */
        if (after_change)
            sink(arg, destination ? DPS_SLICE(" ") : DPS_SLICE(","), NULL, false);
        if (destination) {
            sink(arg, item->pair.text, item, true);
            sink(arg, DPS_SLICE(","), NULL, false);
        } else {
            put_shape(&shaper, &item->pair, item->name);
        }
        after_change = !destination;
    }
}

static void add_to_key(void *key, struct dps_slice piece, struct dps_flow_item *item, bool whole)
{
    dps_buf_put_slice(key, piece);
}

/* The start of the value of a KEY=VALUE that reaches up to 'offset' in 'match', or 0 if that place
 * is in no value. */
static size_t find_value_start(struct dps_slice match, size_t offset)
{
    while (offset && match.at[offset - 1] != '=') {
        char c = match.at[--offset];
        if (c == ',' || dps_is_blank(c))
            return 0;
    }
    return offset;
}

/* Takes what '*rest' has up to the end of the value at 'start' off it.  False unless that value is
 * plain, and no wildcard. */
static bool skip_value(struct dps_slice *rest, size_t start)
{
    struct dps_slice value = dps_plain_value(dps_slice_skip(*rest, start));
    *rest = dps_slice_from(*rest, dps_slice_end(value));
    return value.len && !dps_has_zero_mask(value);
}

/* Whether two matches differ only in values, and so have one shape.  This is much less work than to
 * take one apart. */
static bool have_same_keys(const struct dps_flow *first, const struct dps_flow *second)
{
    struct dps_slice a = dps_flow_match(first), b = dps_flow_match(second);
    if (first->has_odd_keys || second->has_odd_keys)
        return false;
    for (;;) {
        size_t n_equal = dps_count_equal(a.at, b.at, DPS_MIN(a.len, b.len));
        if (n_equal == a.len && n_equal == b.len)
            return true;
        size_t start = find_value_start(a, n_equal);
        if (!start || !skip_value(&a, start) || !skip_value(&b, start))
            return false;
    }
}

static void make_key(const void *by_cookie, struct dps_dissector *dissector, struct dps_buf *key)
{
    const struct dps_flow *flow = dissector->flow;
    dps_flow_prefetch_ahead(flow);
    dps_buf_put_slice(key, DPS_BYTES_OF(flow->table));
    dps_buf_put_slice(key, DPS_BYTES_OF(flow->priority));
    if (*(const bool *)by_cookie)
        dps_buf_put_slice(key, DPS_BYTES_OF(flow->cookie));

    if (!dissector->match_memo_of || !have_same_keys(dissector->match_memo_of, flow)) {
        dissector->match_memo.len = 0;
        dps_shape_match(dissector, add_to_key, &dissector->match_memo);
        dps_buf_putc(&dissector->match_memo, '\n');
    }
    dissector->match_memo_of = flow;
    dps_buf_append(key, &dissector->match_memo);

    const struct dps_flow *last = dissector->memo_of;
    if (!last || last->dumped != flow->dumped ||
        !dps_slice_equal(dps_flow_actions(last), dps_flow_actions(flow))) {
        dissector->memo_of = flow;
        dissector->memo.len = 0;
        dps_shape_actions(dissector, add_to_key, &dissector->memo);
    }
    dps_buf_append(key, &dissector->memo);
}

static int compare_groups(const void *a_, const void *b_)
{
    const struct dps_flow *a = *((const struct dps_flow_group *)a_)->flows;
    const struct dps_flow *b = *((const struct dps_flow_group *)b_)->flows;
    int order = DPS_COMPARE(a->table, b->table) ?: DPS_COMPARE(b->priority, a->priority);
    return order ?: DPS_COMPARE(a, b);
}

int dps_logic_group(struct dps_groups *groups, const dps_flow_list *flows, bool by_cookie,
                    struct dps_error *err)
{
    int rc = dps_groups_make(groups, flows->at, flows->n, make_key, &by_cookie, err);
    if (!rc)
        dps_array_sort(&groups->list, compare_groups);
    return rc;
}
