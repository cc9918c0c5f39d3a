/* Reads a packet in the syntax of ofproto/trace.  Unlike that, it takes the fields in any order. */
#include "base/names.h"
#include "ovs/flow/model/match.h"
#include "ovs/flow/trace/packet_text.h"

#define LONGEST_QUOTE 100
#define QUOTED(slice) DPS_SLICE_ARGS(dps_slice_take(slice, LONGEST_QUOTE))

#define INTEGRATION_BRIDGE "br-int"

static int reject_bridges(const struct dps_switch *model, bool has_in_port, struct dps_error *err)
{
    struct dps_buf names = { 0 };
    DPS_EACH (bridge, &model->bridges)
        dps_buf_printf(&names, "%s%s", names.len ? ", " : "", bridge->dump->name);
    dps_reject(err, -EINVAL, "it is not clear at which bridge the packet enters: %.500s",
               dps_buf_str(&names));
    dps_error_remedy(err, "%schoose one with --bridge", has_in_port ? "" : "name its in_port, or ");
    dps_buf_free(&names);
    return -EINVAL;
}

/* Decodes the flows of one table, which may name ports that the input does not list. */
static bool has_port(struct dps_bridge *bridge, struct dps_slice text)
{
    uint64_t number;
    if (dps_read_port_number(text, &number))
        return !bridge->dump->config.has_all_ports || dps_bridge_port_at(bridge, number);
    dps_bridge_port_table(bridge);
    return dps_bridge_port_named(bridge, dps_unquote(text)) ||
           (bridge->name && dps_slice_is(text, bridge->name));
}

/* Of several bridges that have a port of that number, OVN's and Neutron's own is the likely one. */
static int choose_bridge(struct dps_trace_query *query, struct dps_switch *model,
                         struct dps_slice in_port, struct dps_error *err)
{
    struct dps_bridge *usual = NULL, *last = NULL;
    size_t n_fitting = 0, n_usual = 0;
    DPS_EACH (bridge, &model->bridges) {
        if (model->bridges.n > 1 && in_port.len && !has_port(bridge, in_port))
            continue;
        n_fitting++;
        last = bridge;
        if (bridge->name && !strcmp(bridge->name, INTEGRATION_BRIDGE) && !n_usual++)
            usual = bridge;
    }
    if (!n_fitting) {
        dps_reject(err, -EINVAL, "no bridge has the port %.*s", QUOTED(in_port));
        return -EINVAL;
    }
    query->bridge = n_fitting == 1 ? last : n_usual == 1 ? usual : NULL;
    return query->bridge ? 0 : reject_bridges(model, in_port.len, err);
}

/* Whether flows match in_port by number, and by name.  The first counts no reserved port. */
static void survey_ports(struct dps_bridge *bridge, bool *has_numbers, bool *has_names)
{
    const struct dps_switch_table *first = dps_bridge_port_table(bridge);
    *has_names = bridge->n_guessed_ports > 0;
    *has_numbers = false;
    for (size_t i = 0; first && i < first->flows.n && !*has_numbers; i++) {
        uint64_t port;
        *has_numbers =
            dps_read_u64(dps_kv_find(dps_flow_match(first->flows.at[i]), "in_port"), &port);
    }
}

static int check_in_port(struct dps_bridge *bridge, struct dps_slice text, struct dps_error *err)
{
    const struct dps_bridge_config *config = &bridge->dump->config;
    uint64_t number;
    bool is_number = dps_read_port_number(text, &number), has_numbers, has_names;
    if (!text.len || (is_number ? number >= DPS_FIRST_RESERVED_PORT || config->has_all_ports
                                : has_port(bridge, text)))
        return 0;
    if (config->has_all_ports) {
        char typed[LONGEST_QUOTE] = { 0 };
        struct dps_guess guess = { .typed = memcpy(typed, text.at,
                                                   DPS_MIN(text.len, sizeof typed - 1)) };
        DPS_EACH (port, &config->ports)
            dps_guess_offer(&guess, port->name);
        dps_reject(err, -EINVAL, "%s has no port %s", bridge->name ?: "the bridge", typed);
        if (guess.best)
            dps_error_remedy(err, "did you mean '%s'?", guess.best);
        return -EINVAL;
    }
    survey_ports(bridge, &has_numbers, &has_names);
    if (is_number ? !has_names || has_numbers : has_names)
        return 0;
    dps_reject(err, -EINVAL,
               "the flows have the %s of their ports, and the input does not say which is %.*s",
               is_number ? "names" : "numbers", QUOTED(text));
    dps_error_remedy(err, "give its %s, or add the output of ovs-ofctl show",
                     is_number ? "name" : "number");
    return -EINVAL;
}

static int reject_key(struct dps_slice key, struct dps_error *err)
{
    char typed[LONGEST_QUOTE] = { 0 };
    struct dps_guess guess = { .typed = memcpy(typed, key.at, DPS_MIN(key.len, sizeof typed - 1)) };
    for (const struct dps_keyword *name = dps_keywords_of(DPS_OPENFLOW_FIELDS); name->key; name++) {
        if (name->key->at || name->key->eth_type)
            dps_guess_offer(&guess, name->text);
    }
    dps_reject(err, -EINVAL, "'%s' is no field of a packet", typed);
    if (guess.best)
        dps_error_remedy(err, "did you mean '%s'?", guess.best);
    return -EINVAL;
}

/* Flags with a sign say what is set.  A mask on anything else leaves open which packet is meant. */
static bool is_exact(const struct dps_keyword *name, struct dps_slice value)
{
    return name->key->type == DPS_FLAGS || !dps_slice_chr(value, '/');
}

static int add_field(struct dps_match *fields, const struct dps_kv *pair, struct dps_bridge *bridge,
                     struct dps_error *err)
{
    const struct dps_keyword *name = dps_keyword_find_any_case(DPS_OPENFLOW_FIELDS, pair->key);
    if (!name || !(name->key->at || name->key->role == DPS_FLOW_ROLE_PROTOCOL))
        return reject_key(pair->key, err);
    struct dps_match own = { 0 };
    if (pair->broken || (!name->key->at && pair->delimiter) ||
        !dps_match_add(&own, pair, name, &bridge->port_reader))
        return dps_reject(err, -EINVAL, "'%.*s' has no valid value", QUOTED(pair->text));
    if (!is_exact(name, pair->value))
        return dps_reject(err, -EINVAL, "'%.*s' has a mask, but a packet has one value",
                          QUOTED(pair->text));
    if (!dps_terms_overlap(dps_match_terms(fields), dps_match_terms(&own)))
        return dps_reject(err, -EINVAL, "'%.*s' contradicts an earlier field", QUOTED(pair->text));
    for (size_t i = 0; i < own.n; i++) {
        if (!dps_match_set_term(fields, own.terms[i]))
            return dps_reject(err, -EINVAL, "it has too many tunnel options");
    }
    return 0;
}

static int check_prerequisites(const struct dps_packet *packet, struct dps_slice text,
                               struct dps_error *err)
{
    for (struct dps_kv pair; dps_kv_next(&text, &pair);) {
        enum dps_prerequisite needs =
            dps_keyword_find_any_case(DPS_OPENFLOW_FIELDS, pair.key)->key->needs;
        /* ofproto/trace prints these for packets that it would not take them for. */
        bool is_idle = dps_word_in(pair.value, "0 00:00:00:00:00:00") && needs >= DPS_NEEDS_PORTS;
        if (!is_idle && needs != DPS_NEEDS_ETHERNET && !dps_packet_has(packet, needs))
            return dps_reject(err, -EINVAL, "%.*s needs %s", QUOTED(pair.key),
                              dps_prerequisite_words(needs));
    }
    return 0;
}

int dps_read_packet(struct dps_trace_query *query, struct dps_switch *model, struct dps_slice text,
                    struct dps_error *err)
{
    text = dps_slice_trim(text);
    if (!dps_slice_eat(&text, "Flow:"))
        dps_slice_eat(&text, "Final flow:");
    if (text.len > 1 && dps_is_one_of(*text.at, "'\"") && dps_slice_last(text) == *text.at)
        text = (struct dps_slice){ text.at + 1, text.len - 2 };
    if (dps_slice_only(text, ", \t"))
        return dps_reject(err, -EINVAL, "the packet is empty");

    struct dps_slice in_port = dps_kv_find(text, "in_port"), rest = text;
    int rc = query->bridge ? 0 : choose_bridge(query, model, in_port, err);
    rc = rc ?: check_in_port(query->bridge, in_port, err);
    struct dps_match fields = { 0 };
    for (struct dps_kv pair; !rc && dps_kv_next(&rest, &pair);)
        rc = add_field(&fields, &pair, query->bridge, err);
    if (rc)
        return rc;

    struct dps_packet *packet = &query->packet;
    *packet = (struct dps_packet){ 0 };
    dps_packet_apply(packet, dps_match_terms(&fields));
    if (!dps_packet_get(packet, DPS_SLOT_IN_PORT))
        dps_packet_set(packet, DPS_SLOT_IN_PORT, DPS_PORT_NONE);
    if (dps_packet_get(packet, DPS_SLOT_RECIRC_ID))
        return dps_reject(err, -EINVAL, "only a running switch knows what a recirc_id stands for");
    rc = check_prerequisites(packet, text, err);
    if (dps_packet_has(packet, DPS_NEEDS_MPLS))
        dps_packet_forget(packet, DPS_FIRST_L3_SLOT, DPS_FIRST_TUNNEL_SLOT);
    return rc;
}

int dps_read_ct_state(struct dps_slice text, uint64_t *state, struct dps_error *err)
{
    *state = DPS_CT_TRK;
    for (struct dps_slice rest = text; (rest = dps_slice_skip_any(rest, ",|+ ")).len;) {
        bool is_clear = dps_slice_eat(&rest, "-");
        struct dps_slice word = dps_slice_cut_while(&rest, dps_is_word_char);
        int bit = dps_slice_index(word, DPS_CT_STATES);
        if (bit < 0)
            return dps_reject(err, -EINVAL,
                              "'%.*s' is no state of a connection (" DPS_CT_STATES ")",
                              QUOTED(word.len ? word : rest));
        *state |= is_clear ? 0 : DPS_BIT(bit);
    }
    if (*state & DPS_CT_INV && *state & ~(uint64_t)(DPS_CT_INV | DPS_CT_TRK))
        return dps_reject(err, -EINVAL, "an invalid connection has no other state");
    if (*state & DPS_CT_NEW && *state & (DPS_CT_EST | DPS_CT_RPL))
        return dps_reject(err, -EINVAL, "a new connection is neither est nor rpl");
    return 0;
}
