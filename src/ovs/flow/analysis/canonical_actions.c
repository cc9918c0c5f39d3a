#include "ovs/flow/analysis/canonical_actions.h"

#include "base/intern.h"

struct action_writer {
    const struct dps_flow *flow;
    const struct dps_port_reader *ports;
    struct dps_buf *key;
    unsigned references;
    bool has_tag;

    /* For dps_put_effect_key(): 'outputs' sums the hashes of the latest consecutive outputs. */
    bool by_effect;
    uint64_t outputs;

    /* The constants of consecutive writes.  OpenFlow 1.0 needs several loads for what is one
     * set_field in 1.5, so only their combined effect can be compared. */
    struct dps_match writes;
};

/* The actions that are a set_field by another name. */
static const struct setter {
    const char *action, *field;
} setters[] = {
    { "mod_dl_src", "eth_src" },    { "mod_dl_dst", "eth_dst" },
    { "mod_nw_src", "ip_src" },     { "mod_nw_dst", "ip_dst" },
    { "mod_nw_tos", "nw_tos" },     { "mod_nw_ecn", "nw_ecn" },
    { "mod_nw_ttl", "nw_ttl" },     { "mod_tp_src", "tp_src" },
    { "mod_tp_dst", "tp_dst" },     { "mod_vlan_vid", "dl_vlan" },
    { "mod_vlan_pcp", "vlan_pcp" }, { "set_tunnel", "tun_id" },
    { "set_mpls_tc", "mpls_tc" },   { "set_mpls_label", "mpls_label" },
    { "set_mpls_ttl", "mpls_ttl" },
};

static void put_actions(struct action_writer *writer, struct dps_slice rest);

static void flush(struct action_writer *writer)
{
    if (writer->outputs) {
        dps_buf_putc(writer->key, '\r');
        dps_buf_put_slice(writer->key, DPS_BYTES_OF(writer->outputs));
        writer->outputs = 0;
    }
    if (!writer->writes.n)
        return;
    dps_buf_putc(writer->key, '\n');
    dps_buf_putc(writer->key, (int)writer->writes.n);
    dps_buf_put_slice(writer->key, dps_match_bytes(&writer->writes));
    writer->writes.n = 0;
}

static void open_action(struct action_writer *writer, const char *name)
{
    flush(writer);
    dps_buf_putc(writer->key, ' ');
    dps_buf_puts(writer->key, name);
    dps_buf_putc(writer->key, ':');
}

static void put_words(struct action_writer *writer, struct dps_slice rest)
{
    do {
        struct dps_slice word = dps_slice_cut_at(&rest, "->");
        struct dps_field_bits place;
        uint64_t number;
        if (dps_read_u64(word, &number))
            dps_buf_put_u64(writer->key, number);
        else if (dps_read_place(word, &place))
            dps_buf_printf(writer->key, "\t%u.%u.%u", place.field, place.offset, place.bits);
        else
            dps_buf_put_slice(writer->key, dps_unquote(word));
        dps_buf_putc(writer->key, rest.len ? '>' : ',');
    } while (rest.len);
}

static void put_port(struct action_writer *writer, struct dps_slice text)
{
    uint64_t port;
    struct dps_field_bits place;
    bool is_field = !dps_read_port(text, &port) && dps_read_place(text, &place);
    text = is_field ? text : dps_port_text(writer->ports, text);
    if (dps_read_port(text, &port)) {
        writer->references |= dps_is_digit(*text.at) ? DPS_NUMBERED_PORT : 0;
        dps_buf_put_u64(writer->key, port);
        dps_buf_putc(writer->key, ',');
        return;
    }
    writer->references |= is_field ? 0 : DPS_NAMED_PORT;
    put_words(writer, text);
}

static void put_table(struct action_writer *writer, struct dps_slice text)
{
    if (text.len)
        writer->references |= dps_is_digit(*text.at) ? DPS_NUMBERED_TABLE : DPS_NAMED_TABLE;
    put_words(writer, text);
}

static void put_arguments(struct action_writer *writer, struct dps_slice rest)
{
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        /* The ports of a bundle run to its end. */
        if (dps_slice_is(pair.key, "members") || dps_slice_is(pair.key, "slaves")) {
            put_port(writer, pair.value);
            while (dps_kv_next(&rest, &pair))
                put_port(writer, pair.text);
            return;
        }
        put_words(writer, pair.key);
        if (!pair.delimiter)
            continue;
        dps_buf_putc(writer->key, '(');
        if (dps_slice_is(pair.key, "exec"))
            put_actions(writer, pair.value);
        else if (dps_slice_is(pair.key, "table"))
            put_table(writer, pair.value);
        else if (dps_slice_is(pair.key, "port") || dps_slice_is(pair.key, "sampling_port"))
            put_port(writer, pair.value);
        else if (pair.delimiter == '(')
            put_arguments(writer, pair.value);
        else
            put_words(writer, pair.value);
        dps_buf_putc(writer->key, ')');
    }
}

static bool read_set_field(struct dps_slice field, struct dps_slice value, struct dps_bits *bits)
{
    const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_FIELDS, field);
    return name && dps_read_field(name, value, bits);
}

const char *dps_field_set_by(const char *action)
{
    for (size_t i = 0; i < DPS_COUNT(setters); i++) {
        if (!strcmp(action, setters[i].action))
            return setters[i].field;
    }
    return NULL;
}

bool dps_read_write(const char *action, struct dps_slice text, const struct dps_port_reader *ports,
                    struct dps_bits *bits)
{
    if (!strcmp(action, "load")) {
        struct dps_slice value = dps_slice_cut_at(&text, "->");
        struct dps_field_bits place;
        return dps_read_place(text, &place) && dps_read_load(place, value, bits);
    }
    if (!strcmp(action, "set_field")) {
        struct dps_slice value = dps_slice_cut_at(&text, "->");
        if (dps_field_is_port(text))
            value = dps_port_text(ports, value);
        return read_set_field(text, value, bits);
    }
    const char *field = dps_field_set_by(action);
    return field && read_set_field(dps_slice_of(field), text, bits);
}

static bool add_write(struct action_writer *writer, const char *action, struct dps_slice text)
{
    struct dps_bits bits;
    if (!dps_read_write(action, text, writer->ports, &bits))
        return false;
    /* In OpenFlow 1.0, to change a tag that is not there is to push one. */
    if (!writer->has_tag && dps_slice_starts(dps_slice_of(action), "mod_vlan")) {
        open_action(writer, "push_vlan");
        put_words(writer, DPS_SLICE("0x8100"));
        writer->has_tag = true;
    }
    if (writer->writes.n + 2 > DPS_MAX_TERMS)
        flush(writer);
    return dps_match_set(&writer->writes, &bits);
}

static void put_output(struct action_writer *writer, struct dps_slice port)
{
    if (dps_slice_equal_nocase(port, DPS_SLICE("controller"))) {
        open_action(writer, "controller");
        put_words(writer, DPS_SLICE("65535"));
        return;
    }
    if (!writer->by_effect) {
        open_action(writer, "output");
        put_port(writer, port);
        return;
    }
    if (writer->writes.n)
        flush(writer);
    size_t start = writer->key->len;
    put_port(writer, port);
    writer->outputs += dps_hash_name(dps_slice_skip(dps_buf_slice(writer->key), start));
    writer->key->len = start;
}

/* OpenFlow 1.1 and later have no enqueue. */
static void put_enqueue(struct action_writer *writer, struct dps_slice rest)
{
    struct dps_slice port = dps_slice_cut(&rest, dps_slice_chr(rest, ',') ? ',' : ':');
    open_action(writer, "set_queue");
    put_words(writer, rest);
    put_output(writer, port);
    open_action(writer, "pop_queue");
}

/* OpenFlow 1.0 has no goto_table, and shows a resubmit for it. */
static void put_jump(struct action_writer *writer, enum dps_flow_role role, struct dps_slice rest)
{
    struct dps_slice port = role == DPS_FLOW_ROLE_GOTO ? DPS_SLICE("") : dps_slice_cut(&rest, ',');
    open_action(writer, "resubmit");
    put_port(writer, port.len ? port : DPS_SLICE("in_port"));
    put_table(writer, dps_slice_cut(&rest, ','));
    put_arguments(writer, rest);
}

static void put_other(struct action_writer *writer, const struct dps_keyword *name,
                      const struct dps_kv *pair)
{
    const char *action = name->usual->text;
    struct dps_slice value = pair->value;
    struct dps_masked masked;
    open_action(writer, action);
    if (name->key->type == DPS_FORM_ACTIONS) {
        bool had_tag = writer->has_tag;
        put_actions(writer, value);
        dps_buf_putc(writer->key, ')');
        writer->has_tag = had_tag;
    } else if (!strcmp(action, "note")) {
        /* A note comes back padded with zeros. */
        while (dps_slice_ends(value, ".00"))
            value.len -= strlen(".00");
        dps_buf_put_slice(writer->key, value);
    } else if (name->key->type == DPS_MASKED && dps_read_masked(value, 64, &masked)) {
        dps_buf_put_u64(writer->key, masked.value.limbs[0]);
        dps_buf_putc(writer->key, '/');
        dps_buf_put_u64(writer->key, masked.mask.limbs[0]);
    } else if (pair->delimiter == '(') {
        put_arguments(writer, value);
        put_arguments(writer, dps_kv_tail(pair));
    } else if (value.len) {
        put_words(writer, value);
    }
    if (dps_slice_ends(dps_slice_of(action), "_vlan"))
        writer->has_tag = !strcmp(action, "push_vlan");
}

static void put_action(struct action_writer *writer, const struct dps_kv *pair)
{
    const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_ACTIONS, pair->key);
    enum dps_flow_role role = dps_flow_role_of(name);
    if (writer->by_effect && dps_slice_equal_nocase(pair->key, DPS_SLICE("note")))
        return;
    if (dps_is_bare_port(writer->flow, pair, name)) {
        put_output(writer, pair->key);
    } else if (!name && !pair->delimiter) {
        /* A port that has lost its "output:" looks like an action that we do not know. */
        put_output(writer, pair->text);
    } else if (!name) {
        open_action(writer, "");
        put_words(writer, pair->text);
    } else if (role == DPS_FLOW_ROLE_OUTPUT && pair->delimiter != '(') {
        put_output(writer, pair->value);
    } else if (role == DPS_FLOW_ROLE_RESUBMIT || role == DPS_FLOW_ROLE_GOTO) {
        put_jump(writer, role, pair->value);
    } else if (!strcmp(name->usual->text, "enqueue")) {
        put_enqueue(writer, pair->value);
    } else if (role != DPS_FLOW_ROLE_DROP && !add_write(writer, name->usual->text, pair->value)) {
        put_other(writer, name, pair);
    }
}

static void put_actions(struct action_writer *writer, struct dps_slice rest)
{
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);)
        put_action(writer, &pair);
    flush(writer);
}

/* Appends a sum of hashes, so that the order of the keys makes no difference. */
static void put_unknown_keys(struct dps_dissector *dissector, struct dps_buf *key)
{
    uint64_t sum = 0;
    const dps_items *head = dps_dissect_head(dissector);
    DPS_EACH (item, head)
        sum += item->section == DPS_SECTION_UNKNOWN ? dps_hash_name(item->pair.text) : 0;
    if (sum)
        dps_buf_put_slice(key, DPS_BYTES_OF(sum));
}

static unsigned put_key(struct dps_dissector *dissector, const struct dps_port_reader *ports,
                        bool by_effect, struct dps_buf *key)
{
    const struct dps_flow *flow = dissector->flow;
    struct dps_slice actions = dps_flow_actions(flow);
    if (flow->has_odd_keys && !by_effect)
        put_unknown_keys(dissector, key);
    if (flow->kind == DPS_DATAPATH) {
        dps_buf_put_slice(key, actions);
        return 0;
    }
    struct action_writer writer = { flow, ports, key, .by_effect = by_effect };
    if (dps_actions_depend_on_match(flow)) {
        struct dps_match match;
        dps_match_read(&match, dissector);
        writer.has_tag = dps_match_get(&match, DPS_FIELD_VLAN_TCI).value & DPS_VLAN_PRESENT;
    }
    put_actions(&writer, actions);
    return writer.references;
}

unsigned dps_put_actions_key(struct dps_dissector *dissector, const struct dps_port_reader *ports,
                             struct dps_buf *key)
{
    return put_key(dissector, ports, false, key);
}

unsigned dps_put_effect_key(struct dps_dissector *dissector, struct dps_buf *key)
{
    return put_key(dissector, NULL, true, key);
}
