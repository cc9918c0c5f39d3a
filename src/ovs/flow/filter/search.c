/* Finds all values of a clause's key in a flow, including the defaults that a dump leaves out. */
#include "ovs/flow/filter/clause.h"
#include "ovs/flow/parse/wildcards.h"

struct filter_search {
    const struct dps_clause *clause;
    struct dps_dissector *dissector;
    bool highlight;
    size_t n_found;
    bool compared; /* The comparison has held for some value. */
};

/* The protocol of a flow; 0 where the flow does not match on it. */
struct protocol {
    unsigned eth_type, ip_proto;
};

static void offer(struct filter_search *search, const struct dps_value *value)
{
    search->n_found++;
    if (search->clause->op != DPS_IS_PRESENT && !search->compared)
        search->compared = dps_clause_compare(search->clause, value);
}

static void offer_number(struct filter_search *search, const struct dps_wide *number)
{
    struct dps_buf text = { 0 };
    dps_put_wide(&text, number);
    search->dissector->failed |= text.failed;
    offer(search, &(struct dps_value){ .text = dps_buf_slice(&text), .type = DPS_WORD });
    dps_buf_free(&text);
}

static bool has_name(const struct dps_value *value, struct dps_slice name)
{
    /* A field may go by any of its names, as in set_field.value.dl_src. */
    return dps_slice_equal_nocase(value->name, name) ||
           (value->key && dps_are_same_field(value->name, name));
}

/* 'value' is what the first 'depth' parts of the path lead to. */
static void descend(struct filter_search *search, const struct dps_value *value,
                    const struct dps_key_path *path, size_t depth)
{
    if (depth == path->n_parts) {
        offer(search, value);
        return;
    }
    struct dps_masked masked;
    int half = value->type == DPS_MASKED ? dps_slice_index(path->parts[depth], "value mask") : -1;
    if (half >= 0 && dps_read_typed(value->type, value->key, value->text, &masked))
        offer_number(search, half ? &masked.mask : &masked.value);
    for (const struct dps_value *member = value->first; member; member = member->next) {
        if (!member->name.len || has_name(member, path->parts[depth]))
            descend(search, member, path, depth + (member->name.len > 0));
    }
}

static bool is_wanted_action(const struct dps_value *value, const struct dps_key_path *path)
{
    if (!value->is_action)
        return false;
    /* NORMAL is output:NORMAL. */
    if (dps_value_role(value) == DPS_FLOW_ROLE_OUTPUT &&
        path->action->key->role != DPS_FLOW_ROLE_OUTPUT)
        return value->first && dps_slice_equal_nocase(value->first->text, path->parts[0]) &&
               (path->action->key->role == DPS_FLOW_ROLE_RESERVED_PORT ||
                path->action->key->role == DPS_FLOW_ROLE_UPCALL);
    return value->key == path->action->key || dps_slice_equal_nocase(value->name, path->parts[0]);
}

/* An action may be nested in another, and what is no action may be a part of any. */
static void search_within(struct filter_search *search, const struct dps_value *value,
                          const struct dps_key_path *path)
{
    if (path->action ? is_wanted_action(value, path)
                     : dps_slice_equal_nocase(value->name, path->parts[0])) {
        descend(search, value, path, 1);
    } else if (path->has_equivalents && value->is_action) {
        const struct dps_value *list = dps_convert_action(search->dissector, value, path->action);
        for (const struct dps_value *action = list->first; action; action = action->next)
            descend(search, action, path, 1);
    }
    for (const struct dps_value *member = value->first; member; member = member->next)
        search_within(search, member, path);
}

/* The key "drop" asks what becomes of the packets, whatever the actions say.  It also finds a
 * branch that drops some of them, as in check_pkt_len(). */
static void search_drop(struct filter_search *search, const struct dps_key_path *path)
{
    bool drops = search->dissector->flow->drops, has_word = false;
    if (drops)
        descend(search, &(struct dps_value){ .type = DPS_FLAG }, path, 1);
    dps_items *tail = dps_dissect_tail(search->dissector);
    DPS_EACH (item, tail)
        has_word |= dps_flow_role_of(item->name) == DPS_FLOW_ROLE_DROP;
    DPS_EACH (item, tail) {
        size_t n_before = search->n_found;
        bool is_word = dps_flow_role_of(item->name) == DPS_FLOW_ROLE_DROP;
        if (!is_word && item->pair.delimiter == '(' && dps_slice_find(item->pair.value, "drop"))
            search_within(search, dps_item_value(search->dissector, item), path);
        /* Where no action says "drop", all of them together do. */
        bool is_cause = drops && item->section == DPS_SECTION_ACTIONS && (is_word || !has_word);
        item->highlighted |= search->highlight && (is_cause || search->n_found > n_before);
    }
}

/* Most actions of a dump, such as load:..., are not worth taking apart: they hold no others. */
static bool may_hold(const struct dps_flow_item *item, const struct dps_key_path *path)
{
    if (!path->action || item->pair.delimiter != ':' || !item->name)
        return true;
    enum dps_flow_role role = item->name->key->role;
    return item->name->key == path->action->key || role == DPS_FLOW_ROLE_OUTPUT ||
           (path->has_equivalents &&
            (role == DPS_FLOW_ROLE_GOTO || role == path->action->key->role));
}

static void search_tail(struct filter_search *search, const struct dps_key_path *path)
{
    dps_items *tail = dps_dissect_tail(search->dissector);
    DPS_EACH (item, tail) {
        if (!may_hold(item, path))
            continue;
        size_t n_before = search->n_found;
        search_within(search, dps_item_value(search->dissector, item), path);
        item->highlighted |= search->highlight && search->n_found > n_before;
    }
}

/* After a VLAN tag, the datapath has the rest of the match in encap(). */
static void search_encap(struct filter_search *search, const struct dps_value *encap,
                         const struct dps_key_path *path)
{
    for (const struct dps_value *member = encap->first; member; member = member->next) {
        if (dps_slice_equal(member->name, path->parts[0]))
            descend(search, member, path, 1);
        else if (member->key == encap->key)
            search_encap(search, member, path);
    }
}

static void search_head(struct filter_search *search, const struct dps_key_path *path)
{
    bool in_match = path->field && !dps_flow_role_is_info(path->field->key->role);
    dps_items *head = (in_match ? dps_dissect_match : dps_dissect_head)(search->dissector);
    DPS_EACH (item, head) {
        bool is_key = item->name ? path->field && item->name->usual == path->field->usual
                                 : dps_slice_equal(item->pair.key, path->parts[0]);
        bool is_encap = item->name && item->name->key->type == DPS_FORM_KEYS;
        if (!(is_key || path->in_fields || is_encap) || item->section == DPS_SECTION_UNKNOWN)
            continue;
        const struct dps_value *value = dps_item_without_wildcards(search->dissector, item);
        if (!value)
            continue;
        size_t n_before = search->n_found;
        if (is_key)
            descend(search, value, path, 1);
        else if (path->in_fields)
            search_within(search, value, path);
        else
            search_encap(search, value, path);
        item->highlighted |= search->highlight && search->n_found > n_before;
    }
}

static void read_exact(const struct dps_value *value, unsigned *number)
{
    struct dps_masked masked;
    struct dps_wide low, high;
    if (!value || !dps_read_typed(value->type, value->key, value->text, &masked))
        return;
    dps_masked_bounds(&masked, &low, &high);
    if (!dps_wide_compare(&low, &high))
        *number = (unsigned)low.limbs[0];
}

/* Returns whether 'value' says anything about the protocol. */
static bool learn_protocol(const struct dps_value *value, struct protocol *protocol)
{
    struct protocol before = *protocol;
    enum dps_flow_role role = dps_value_role(value);
    if (role == DPS_FLOW_ROLE_PROTOCOL)
        *protocol = (struct protocol){ value->key->eth_type, value->key->ip_proto };
    else if (role == DPS_FLOW_ROLE_ETH_TYPE || role == DPS_FLOW_ROLE_IP_PROTO)
        read_exact(value,
                   role == DPS_FLOW_ROLE_ETH_TYPE ? &protocol->eth_type : &protocol->ip_proto);
    else if (dps_slice_starts(value->name, "ipv"))
        read_exact(dps_value_member(value, "proto"), &protocol->ip_proto);
    for (const struct dps_value *member = value->first;
         member && value->key && value->key->type == DPS_FORM_KEYS; member = member->next)
        learn_protocol(member, protocol);
    return before.eth_type != protocol->eth_type || before.ip_proto != protocol->ip_proto;
}

static struct protocol protocol_of(struct dps_dissector *dissector, bool highlight)
{
    struct protocol protocol = { 0 };
    dps_items *head = dps_dissect_match(dissector);
    DPS_EACH (item, head) {
        enum dps_flow_role role = dps_flow_role_of(item->name);
        bool may_tell = (role >= DPS_FLOW_ROLE_PROTOCOL && role <= DPS_FLOW_ROLE_IP_PROTO) ||
                        (item->name && item->name->key->type >= DPS_OBJECT);
        if (may_tell && learn_protocol(dps_item_value(dissector, item), &protocol))
            item->highlighted |= highlight;
    }
    return protocol;
}

static void search_protocol(struct filter_search *search)
{
    const struct dps_flow_key *wanted = search->clause->protocol;
    struct protocol protocol = protocol_of(search->dissector, false);
    /* The datapath says tcp() for both versions of IP. */
    bool any_version = search->dissector->flow->kind == DPS_DATAPATH && wanted->ip_proto &&
                       wanted->eth_type == 0x0800;
    if ((protocol.eth_type != wanted->eth_type && !any_version) ||
        (wanted->ip_proto && protocol.ip_proto != wanted->ip_proto))
        return;
    offer(search, &(struct dps_value){ .type = DPS_FLAG });
    if (search->highlight)
        protocol_of(search->dissector, true);
}

/* A dump leaves out defaults, and writes "tcp" for two fields. */
static void search_implied(struct filter_search *search, const struct dps_key_path *path)
{
    enum dps_flow_role role =
        path->n_parts == 1 ? dps_flow_role_of(path->field) : DPS_FLOW_ROLE_NONE;
    unsigned number = role == DPS_FLOW_ROLE_PRIORITY ? DPS_DEFAULT_PRIORITY : 0;
    bool tells_protocol = role == DPS_FLOW_ROLE_ETH_TYPE || role == DPS_FLOW_ROLE_IP_PROTO;
    if (tells_protocol) {
        struct protocol protocol = protocol_of(search->dissector, search->highlight);
        number = role == DPS_FLOW_ROLE_ETH_TYPE ? protocol.eth_type : protocol.ip_proto;
    }
    if (!number && role != DPS_FLOW_ROLE_COOKIE && role != DPS_FLOW_ROLE_TABLE &&
        role != DPS_FLOW_ROLE_RECIRC_ID)
        return;
    /* No dump writes the default priority, so "not priority" can ask for it. */
    if (search->clause->op == DPS_IS_PRESENT && role == DPS_FLOW_ROLE_PRIORITY)
        return;
    offer_number(search, &(struct dps_wide){ { number } });
}

static void search_path(struct filter_search *search, const struct dps_key_path *path)
{
    if (path->ip_proto && protocol_of(search->dissector, false).ip_proto != path->ip_proto)
        return;
    size_t n_before = search->n_found;
    if (!path->action)
        search_head(search, path);
    if (dps_path_is_drop(path))
        search_drop(search, path);
    else if (path->in_actions)
        search_tail(search, path);
    else if (search->n_found == n_before)
        search_implied(search, path);
}

bool dps_clause_search(struct dps_clause *clause, struct dps_dissector *dissector, bool highlight)
{
    struct filter_search search = { clause, dissector, highlight };
    const struct dps_key_paths *paths = &clause->paths[dissector->flow->kind];
    for (size_t i = 0; i < paths->n; i++)
        search_path(&search, &paths->at[i]);
    if (clause->protocol && !search.n_found)
        search_protocol(&search);

    bool found = search.n_found > 0, negated = clause->op == DPS_DIFFERS;
    if (found && !atomic_load_explicit(&clause->found, memory_order_relaxed))
        atomic_store(&clause->found, true);
    if (clause->op == DPS_IS_PRESENT)
        return found;
    if (clause->operand.is_true || clause->operand.is_false)
        return (found == clause->operand.is_true) != negated;
    return found && search.compared != negated;
}
