#include "ovs/flow/model/action.h"

#include "ovs/flow/parse/forms.h"

/* A resubmit to this table searches its own. */
#define SAME_TABLE 255

/* Each reader below fills in 'action' from 'pair', and returns false if that is garbled. */
struct action_reader {
    struct dps_action_decoder *decoder;
    const struct dps_flow *flow;
    struct dps_action *action;
    const struct dps_kv *pair;
};

static struct dps_actions decode_list(struct dps_action_decoder *decoder,
                                      const struct dps_flow *flow, struct dps_slice text);

static void *copy_of(struct dps_action_decoder *decoder, const void *bytes, size_t size)
{
    void *copy = dps_arena_alloc(&decoder->arena, size);
    decoder->failed |= !copy;
    return copy ? memcpy(copy, bytes, size) : NULL;
}

static bool read_port(const struct action_reader *reader, struct dps_slice text,
                      struct dps_port_ref *port)
{
    port->text = text;
    return dps_read_port(reader->decoder->ports, text, &port->number);
}

static struct dps_table_ref read_table(struct dps_slice text)
{
    uint64_t number;
    if (!dps_read_u64(text, &number) || number >= DPS_FIRST_NAMED_TABLE)
        return (struct dps_table_ref){ DPS_NO_ID, text };
    return number == SAME_TABLE ? (struct dps_table_ref){ DPS_NO_ID }
                                : (struct dps_table_ref){ (uint32_t)number, text };
}

/* Reads "00.00.00.07" into bytes. */
static bool read_userdata(struct dps_action_decoder *decoder, struct dps_slice text,
                          struct dps_slice *bytes)
{
    char *at = dps_arena_alloc(&decoder->arena, text.len / 2);
    decoder->failed |= !at;
    *bytes = (struct dps_slice){ at };
    for (uint64_t byte; at && text.len >= 2 && dps_read_hex(dps_slice_take(text, 2), &byte);) {
        at[bytes->len++] = (char)byte;
        text = dps_slice_skip(text, 2);
        while (dps_slice_first(text) == '.')
            text = dps_slice_skip(text, 1);
    }
    return !text.len;
}

/* 'arguments' is a length, or KEY=VALUE pairs. */
static bool read_controller(const struct action_reader *reader, struct dps_slice arguments)
{
    static const struct dps_controller_action plain = { UINT16_MAX, .reason = DPS_SLICE("action") };
    struct dps_controller_action own = plain;
    bool ok = true;
    for (struct dps_kv pair; dps_kv_next(&arguments, &pair);) {
        if (dps_slice_is(pair.key, "userdata"))
            ok &= read_userdata(reader->decoder, pair.value, &own.userdata);
        else if (dps_slice_is(pair.key, "reason"))
            own.reason = pair.value;
        else if (dps_slice_is(pair.key, "pause"))
            own.pauses = true;
        else if (dps_slice_is(pair.key, "id"))
            ok &= dps_read_u64(pair.value, &own.id);
        else if (dps_slice_is(pair.key, "meter_id"))
            ok &= dps_read_u64(pair.value, &own.meter);
        else
            ok &= dps_read_u64(dps_slice_is(pair.key, "max_len") ? pair.value : pair.text,
                               &own.max_len);
    }
    reader->action->type = DPS_ACTION_CONTROLLER;
    reader->action->controller = copy_of(reader->decoder, &own, sizeof own) ?: &plain;
    return ok;
}

static bool read_output(const struct action_reader *reader)
{
    struct dps_action *action = reader->action;
    const struct dps_kv *pair = reader->pair;
    struct dps_slice port = pair->delimiter ? pair->value : pair->key;
    if (pair->delimiter == '(' && dps_kv_find(port, "port").at)
        return read_port(reader, dps_kv_find(port, "port"), &action->output.port) &&
               dps_read_u64(dps_kv_find(port, "max_len"), &action->output.max_len);
    uint64_t number;
    if (dps_read_port_number(port, &number)) {
        if (number == DPS_PORT_CONTROLLER)
            return read_controller(reader, DPS_SLICE(""));
    } else if (dps_read_subfield(port, &action->field)) {
        action->type = DPS_ACTION_OUTPUT_FIELD;
        return action->field.bits <= 64;
    }
    action->output.max_len = 0;
    return read_port(reader, port, &action->output.port) && !dps_slice_ends(port, "]");
}

static bool read_enqueue(const struct action_reader *reader)
{
    struct dps_slice rest = reader->pair->value;
    struct dps_slice port = dps_next_argument(&rest, dps_slice_chr(rest, ',') ? "," : ":");
    /* ovs-ofctl of some releases has a "q" before the queue. */
    rest = dps_slice_skip_any(rest, " q");
    return read_port(reader, port, &reader->action->output.port) &&
           dps_read_u64(rest, &reader->action->output.queue);
}

static bool read_resubmit(const struct action_reader *reader)
{
    struct dps_action *action = reader->action;
    struct dps_slice rest = reader->pair->value, port = dps_next_argument(&rest, ",");
    action->jump.table = read_table(dps_next_argument(&rest, ","));
    action->jump.with_ct = dps_slice_is(dps_slice_trim(rest), "ct");
    action->jump.port.number = DPS_PORT_IN_PORT;
    return (!port.len || read_port(reader, port, &action->jump.port)) &&
           (!rest.len || action->jump.with_ct);
}

/* FIELDS,BASIS,ALGORITHM,ofport[,DST],members:A,B...  Before 2.15 the members were "slaves". */
static bool read_bundle(const struct action_reader *reader)
{
    static const struct dps_bundle_action empty;
    struct dps_bundle_action own = { 0 };
    struct dps_slice rest = reader->pair->value, words[4];
    for (size_t i = 0; i < DPS_COUNT(words); i++)
        words[i] = dps_next_argument(&rest, ",");
    own.is_active_backup = dps_slice_is(words[2], "active_backup");
    bool ok = !dps_slice_ends(reader->pair->key, "_load") ||
              dps_read_subfield(dps_next_argument(&rest, ","), &own.to);
    rest = dps_slice_trim_left(rest);
    ok &= dps_slice_eat(&rest, "members:") || dps_slice_eat(&rest, "slaves:");

    struct dps_port_ref *members =
        dps_arena_alloc(&reader->decoder->arena, (rest.len / 2 + 1) * sizeof *members);
    reader->decoder->failed |= !members;
    own.members.at = members;
    while (ok && members && rest.len)
        ok = read_port(reader, dps_next_argument(&rest, ","), &members[own.members.n++]);
    reader->action->bundle = copy_of(reader->decoder, &own, sizeof own) ?: &empty;
    return ok;
}

static bool read_nat_address(struct dps_slice text, struct dps_nat *nat, uint64_t *address)
{
    struct dps_masked read;
    if (dps_slice_eat(&text, "["))
        text = dps_slice_cut(&text, ']');
    if (!dps_read_ip(text, &read))
        return false;
    nat->address_bits = read.bits;
    memcpy(address, read.value.limbs, sizeof nat->first);
    return true;
}

static bool read_nat_range(struct dps_slice text, struct dps_nat *nat)
{
    struct dps_slice ports, addresses = dps_split_nat_range(text, &ports);
    struct dps_slice first = dps_slice_cut(&addresses, '-'), low = dps_slice_cut(&ports, '-');
    uint64_t low_port = 0, top_port = 0;
    bool ok = read_nat_address(first, nat, nat->first) &&
              read_nat_address(addresses.len ? addresses : first, nat, nat->last) &&
              (!low.len ||
               (dps_read_u64(low, &low_port) && dps_read_u64(ports.len ? ports : low, &top_port)));
    nat->low_port = (uint16_t)low_port;
    nat->top_port = (uint16_t)top_port;
    return ok && (low_port | top_port) <= UINT16_MAX;
}

static bool read_nat(struct dps_slice text, struct dps_nat *nat)
{
    bool ok = true;
    *nat = (struct dps_nat){ .is_present = true, .text = text };
    for (struct dps_kv pair; dps_kv_next(&text, &pair);) {
        nat->is_source |= dps_slice_is(pair.key, "src");
        nat->is_destination |= dps_slice_is(pair.key, "dst");
        ok &= !pair.value.len || read_nat_range(pair.value, nat);
    }
    return ok;
}

static bool read_zone(struct dps_slice text, struct dps_ct_action *ct)
{
    uint64_t zone;
    if (!dps_read_u64(text, &zone))
        return dps_read_subfield(text, &ct->zone_field) && ct->zone_field.bits <= 64;
    ct->zone = (uint16_t)zone;
    return zone <= UINT16_MAX;
}

static bool read_ct(const struct action_reader *reader)
{
    static const struct dps_ct_action empty;
    struct dps_ct_action own = { 0 };
    struct dps_slice rest = reader->pair->value;
    bool ok = true;
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        if (dps_slice_is(pair.key, "table"))
            own.table = read_table(pair.value);
        else if (dps_slice_is(pair.key, "zone"))
            ok &= read_zone(pair.value, &own);
        else if (dps_slice_is(pair.key, "commit"))
            own.commit = true;
        else if (dps_slice_is(pair.key, "force"))
            own.force = true;
        else if (dps_slice_is(pair.key, "nat"))
            ok &= read_nat(pair.value, &own.nat);
        else if (dps_slice_is(pair.key, "exec") && pair.delimiter == '(')
            own.exec = decode_list(reader->decoder, reader->flow, pair.value);
        else if (dps_slice_is(pair.key, "alg"))
            own.alg = pair.value;
        else
            ok = false;
    }
    /* A nat that was added after exec() is dumped within it. */
    DPS_EACH (action, &own.exec) {
        struct dps_slice text = action->text;
        struct dps_kv pair;
        if (dps_kv_next(&text, &pair) && dps_slice_is(pair.key, "nat"))
            ok &= read_nat(pair.value, &own.nat);
    }
    reader->action->ct = copy_of(reader->decoder, &own, sizeof own) ?: &empty;
    return ok;
}

static bool read_conjunction(const struct action_reader *reader)
{
    struct dps_slice rest = reader->pair->value;
    uint64_t id, clause, n_clauses;
    if (!dps_read_u64(dps_next_argument(&rest, ","), &id) ||
        !dps_read_u64(dps_next_argument(&rest, "/"), &clause) ||
        !dps_read_u64(dps_slice_trim(rest), &n_clauses))
        return false;
    reader->action->conjunction.id = (uint32_t)id;
    reader->action->conjunction.clause = (unsigned)clause;
    reader->action->conjunction.n_clauses = (unsigned)n_clauses;
    return id <= UINT32_MAX && clause && clause <= n_clauses && n_clauses <= DPS_MAX_CLAUSES;
}

static bool read_learn(const struct action_reader *reader)
{
    struct dps_slice table = dps_kv_find(reader->pair->value, "table");
    struct dps_slice result = dps_kv_find(reader->pair->value, "result_dst");
    reader->action->learn.arguments = reader->pair->value;
    reader->action->learn.table = read_table(table.len ? table : DPS_SLICE("1"));
    return !result.len || dps_read_subfield(result, &reader->action->learn.result);
}

static bool read_move(const struct action_reader *reader)
{
    struct dps_action *action = reader->action;
    struct dps_slice from, to;
    return dps_split_arrow(reader->pair->value, &from, &to) &&
           dps_read_subfield(to, &action->move.to) && dps_read_subfield(from, &action->move.from);
}

/* load, set_field, or an action that is one of those by another name. */
static bool read_set(const struct action_reader *reader)
{
    struct dps_action *action = reader->action;
    const char *own_field = action->name->key->sets;
    struct dps_slice value = reader->pair->value, field = dps_slice_of(own_field ?: "");
    if ((!own_field && !dps_split_arrow(reader->pair->value, &value, &field)) ||
        !dps_read_subfield(field, &action->set.to)) {
        action->set.to = (struct dps_subfield){ 0 };
        return false;
    }
    struct dps_subfield to = action->set.to;
    action->set.needs = to.field->key->needs;
    if (to.at / 64 == DPS_SLOT_VLAN_TCI && to.field->key->bits < 13) {
        action->set.pushes_tag = own_field && dps_slice_starts(reader->pair->key, "mod_");
        action->set.needs = action->set.pushes_tag ? DPS_NEEDS_ETHERNET : DPS_NEEDS_VLAN;
    }
    struct dps_match bits;
    bits.n = 0;
    if (!(action->name->key->type == DPS_FORM_LOAD && dps_read_load(to, value, &bits)) &&
        !dps_read_field(to, value, reader->decoder->ports, &bits))
        return false;
    action->set.bits = dps_terms_copy(dps_match_terms(&bits), &reader->decoder->arena);
    reader->decoder->failed |= !action->set.bits.at;
    return action->set.bits.at;
}

static bool read_check_pkt_larger(const struct action_reader *reader)
{
    struct dps_slice to = dps_kv_tail(reader->pair);
    return dps_slice_eat(&to, "->") && dps_read_subfield(to, &reader->action->choice.to) &&
           dps_read_u64(reader->pair->value, &reader->action->choice.limit);
}

/* FIELDS,BASIS,ALGORITHM,N_LINKS,ARGUMENT,DST */
static bool read_multipath(const struct action_reader *reader)
{
    struct dps_slice rest = reader->pair->value, words[6];
    for (size_t i = 0; i < DPS_COUNT(words); i++)
        words[i] = dps_next_argument(&rest, ",");
    return dps_read_subfield(words[5], &reader->action->choice.to) &&
           dps_read_u64(words[3], &reader->action->choice.limit) && reader->action->choice.limit;
}

/* Nothing, or packet_type(ns=NAMESPACE,type=TYPE). */
static bool read_decap(const struct action_reader *reader)
{
    struct dps_slice members = dps_kv_find(reader->pair->value, "packet_type");
    uint64_t space = 0, type = 0;
    bool ok = !reader->pair->value.len || (dps_read_u64(dps_kv_find(members, "ns"), &space) &&
                                           dps_read_u64(dps_kv_find(members, "type"), &type));
    reader->action->encap.is_typed = members.len;
    reader->action->encap.packet_type = (uint32_t)(space << 16 | type);
    return ok;
}

/* One switch has every type, so that the compiler names a new one that it lacks. */
/* NOLINTNEXTLINE(readability-function-size) */
static bool read_arguments(const struct action_reader *reader)
{
    struct dps_action *action = reader->action;
    struct dps_slice value = reader->pair->value;
    switch (action->type) {
    case DPS_ACTION_OUTPUT:
    case DPS_ACTION_OUTPUT_FIELD:
        return read_output(reader);
    case DPS_ACTION_ENQUEUE:
        return read_enqueue(reader);
    case DPS_ACTION_CONTROLLER:
        return read_controller(reader, value);
    case DPS_ACTION_BUNDLE:
        return read_bundle(reader);
    case DPS_ACTION_RESUBMIT:
        return read_resubmit(reader);
    case DPS_ACTION_GOTO_TABLE:
        action->jump.port.number = DPS_PORT_IN_PORT;
        action->jump.table = read_table(value);
        return value.len;
    case DPS_ACTION_CT:
        return read_ct(reader);
    case DPS_ACTION_CLONE:
    case DPS_ACTION_WRITE_ACTIONS:
        /* A list may nest only in brackets, since only their depth has been limited. */
        if (reader->pair->delimiter == '(')
            action->nested = decode_list(reader->decoder, reader->flow, value);
        return reader->pair->delimiter == '(';
    case DPS_ACTION_CONJUNCTION:
        return read_conjunction(reader);
    case DPS_ACTION_LEARN:
        return read_learn(reader);
    case DPS_ACTION_SET:
        /* A load from a field is a move. */
        if (action->name->key->type != DPS_FORM_LOAD || !dps_is_letter(dps_slice_first(value)) ||
            !dps_slice_find(value, "]->"))
            return read_set(reader);
        action->type = DPS_ACTION_MOVE;
        return read_move(reader);
    case DPS_ACTION_MOVE:
        return read_move(reader);
    case DPS_ACTION_PUSH:
    case DPS_ACTION_POP:
    case DPS_ACTION_DELETE_FIELD:
        return dps_read_subfield(value, &action->field);
    case DPS_ACTION_CHECK_PKT_LARGER:
        return read_check_pkt_larger(reader);
    case DPS_ACTION_MULTIPATH:
        return read_multipath(reader);
    case DPS_ACTION_GROUP:
    case DPS_ACTION_METER:
    case DPS_ACTION_SET_QUEUE:
    case DPS_ACTION_PUSH_VLAN:
    case DPS_ACTION_PUSH_MPLS:
    case DPS_ACTION_POP_MPLS:
        return dps_read_u64(value, &action->number) && action->number <= UINT32_MAX;
    case DPS_ACTION_ENCAP:
        action->encap.header = dps_first_word(value);
        return action->encap.header.len;
    case DPS_ACTION_DECAP:
        return read_decap(reader);
    case DPS_ACTION_UNKNOWN:
    case DPS_ACTION_DROP:
    case DPS_ACTION_CT_CLEAR:
    case DPS_ACTION_CLEAR_ACTIONS:
    case DPS_ACTION_EXIT:
    case DPS_ACTION_FIN_TIMEOUT:
    case DPS_ACTION_SAMPLE:
    case DPS_ACTION_NOTE:
    case DPS_ACTION_POP_QUEUE:
    case DPS_ACTION_DEC_TTL:
    case DPS_ACTION_DEC_MPLS_TTL:
    case DPS_ACTION_DEC_NSH_TTL:
    case DPS_ACTION_POP_VLAN:
        break;
    }
    return true;
}

static struct dps_actions decode_list(struct dps_action_decoder *decoder,
                                      const struct dps_flow *flow, struct dps_slice text)
{
    size_t first = decoder->pending.n;
    for (struct dps_kv pair; dps_kv_next(&text, &pair);) {
        const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_ACTIONS, pair.key);
        struct dps_action action = { .name = name, .text = pair.text };
        if (name && !pair.broken)
            action.type = name->key->action;
        else if (!name && dps_is_bare_port(flow, &pair, name))
            action.type = DPS_ACTION_OUTPUT;
        action.is_garbled =
            !read_arguments(&(struct action_reader){ decoder, flow, &action, &pair });
        decoder->failed |= !dps_array_push(&decoder->pending, action);
    }
    size_t n = decoder->pending.n - first;
    const struct dps_action *list =
        n ? copy_of(decoder, decoder->pending.at + first, n * sizeof *list) : NULL;
    decoder->pending.n = first;
    return (struct dps_actions){ list, list ? n : 0 };
}

struct dps_actions dps_decode_actions(struct dps_action_decoder *decoder,
                                      const struct dps_flow *flow)
{
    return decode_list(decoder, flow, dps_flow_actions(flow));
}

void dps_action_decoder_free(struct dps_action_decoder *decoder)
{
    dps_arena_free(&decoder->arena);
    dps_array_free(&decoder->pending);
}
