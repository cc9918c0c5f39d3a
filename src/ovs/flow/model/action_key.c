#include "ovs/flow/model/action_key.h"

#include "ovs/flow/parse/pair.h"

static void put_number(struct dps_buf *key, uint64_t number)
{
    dps_buf_put_slice(key, DPS_BYTES_OF(number));
}

static void put_text(struct dps_buf *key, struct dps_slice text)
{
    put_number(key, text.len);
    dps_buf_put_slice(key, text);
}

static void put_subfield(struct dps_buf *key, struct dps_subfield field)
{
    put_number(key, (uint64_t)field.at << 32 | field.bits);
}

static void put_table(struct dps_buf *key, struct dps_table_ref table)
{
    if (table.text.len && table.number != DPS_NO_ID)
        put_number(key, ~(uint64_t)table.number);
    else
        put_text(key, dps_unquote(table.text));
}

static void put_words(struct dps_buf *key, struct dps_slice rest)
{
    do {
        struct dps_slice word = dps_slice_cut_at(&rest, "->");
        struct dps_subfield field;
        uint64_t number;
        if (dps_read_u64(word, &number))
            dps_buf_put_u64(key, number);
        else if (dps_read_subfield(word, &field))
            dps_buf_printf(key, "\t%u.%u", field.at, field.bits);
        else
            dps_buf_put_slice(key, dps_unquote(word));
        dps_buf_putc(key, rest.len ? '>' : ',');
    } while (rest.len);
}

/* For the arguments that make no difference to a packet's path, and so have no members in struct
 * dps_action.  Only their numbers, fields and ports are made uniform. */
static void put_arguments(struct dps_buf *key, struct dps_slice rest,
                          const struct dps_port_reader *ports)
{
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        uint64_t port;
        put_words(key, pair.key);
        dps_buf_putc(key, '(');
        if (dps_slice_is(pair.key, "sampling_port") && dps_read_port(ports, pair.value, &port))
            put_number(key, port);
        else if (pair.delimiter == '(')
            put_arguments(key, pair.value, ports);
        else if (pair.delimiter)
            put_words(key, pair.value);
        put_words(key, dps_kv_tail(&pair));
    }
}

static struct dps_slice arguments_of(const struct dps_action *action)
{
    struct dps_kv pair = { 0 };
    dps_kv_next(&(struct dps_slice){ action->text.at, action->text.len }, &pair);
    return pair.value;
}

static void put_ct(struct dps_buf *key, const struct dps_ct_action *ct)
{
    put_number(key, (uint64_t)ct->zone << 3 | (unsigned)(ct->commit << 2 | ct->force << 1) |
                        ct->nat.is_present);
    put_table(key, ct->table);
    put_subfield(key, ct->zone_field);
    put_text(key, ct->nat.text);
    put_text(key, ct->alg);
}

static void put_controller(struct dps_buf *key, const struct dps_controller_action *controller)
{
    put_number(key, controller->max_len);
    put_number(key, controller->id << 1 | controller->pauses);
    put_number(key, controller->meter);
    put_text(key, controller->reason);
    put_text(key, controller->userdata);
}

static void put_bundle(struct dps_buf *key, const struct dps_action *action)
{
    struct dps_slice rest = arguments_of(action), head = dps_slice_cut_at(&rest, "ofport");
    put_arguments(key, head, NULL);
    put_subfield(key, action->bundle->to);
    put_number(key, action->bundle->members.n);
    DPS_EACH (member, &action->bundle->members)
        put_number(key, member->number);
}

/* A note comes back from a switch padded with zeros. */
static void put_note(struct dps_buf *key, struct dps_slice bytes)
{
    while (dps_slice_ends(bytes, ".00"))
        bytes.len -= strlen(".00");
    put_text(key, bytes);
}

/* One switch has every type, so that the compiler names a new one that it lacks. */
/* NOLINTNEXTLINE(readability-function-size) */
void dps_put_action_key(struct dps_buf *key, const struct dps_action *action,
                        const struct dps_port_reader *ports)
{
    enum dps_action_type type = action->is_garbled ? DPS_ACTION_UNKNOWN : action->type;
    dps_buf_putc(key, ' ');
    dps_buf_putc(key, type == DPS_ACTION_GOTO_TABLE ? DPS_ACTION_RESUBMIT : (int)type);
    switch (type) {
    case DPS_ACTION_OUTPUT:
    case DPS_ACTION_ENQUEUE:
        put_number(key, action->output.port.number);
        put_number(key, action->output.max_len << 32 | action->output.queue);
        break;
    case DPS_ACTION_OUTPUT_FIELD:
    case DPS_ACTION_PUSH:
    case DPS_ACTION_POP:
    case DPS_ACTION_DELETE_FIELD:
        put_subfield(key, action->field);
        break;
    case DPS_ACTION_CONTROLLER:
        put_controller(key, action->controller);
        break;
    case DPS_ACTION_GROUP:
    case DPS_ACTION_METER:
    case DPS_ACTION_SET_QUEUE:
    case DPS_ACTION_PUSH_VLAN:
    case DPS_ACTION_PUSH_MPLS:
    case DPS_ACTION_POP_MPLS:
        put_number(key, action->number);
        break;
    case DPS_ACTION_BUNDLE:
        put_bundle(key, action);
        break;
    case DPS_ACTION_RESUBMIT:
    case DPS_ACTION_GOTO_TABLE:
        put_number(key, action->jump.port.number);
        put_table(key, action->jump.table);
        dps_buf_putc(key, action->jump.with_ct);
        break;
    case DPS_ACTION_CT:
        put_ct(key, action->ct);
        break;
    case DPS_ACTION_CONJUNCTION:
        put_number(key, (uint64_t)action->conjunction.id << 16 | action->conjunction.clause << 8 |
                            action->conjunction.n_clauses);
        break;
    case DPS_ACTION_SET:
        put_text(key, (struct dps_slice){ (const char *)action->set.bits.at,
                                          action->set.bits.n * sizeof *action->set.bits.at });
        break;
    case DPS_ACTION_MOVE:
        put_subfield(key, action->move.from);
        put_subfield(key, action->move.to);
        break;
    case DPS_ACTION_CHECK_PKT_LARGER:
        put_number(key, action->choice.limit);
        put_subfield(key, action->choice.to);
        break;
    case DPS_ACTION_NOTE:
        put_note(key, arguments_of(action));
        break;
    case DPS_ACTION_UNKNOWN:
        put_arguments(key, action->text, ports);
        break;
    case DPS_ACTION_LEARN:
    case DPS_ACTION_FIN_TIMEOUT:
    case DPS_ACTION_SAMPLE:
    case DPS_ACTION_MULTIPATH:
    case DPS_ACTION_DEC_TTL:
    case DPS_ACTION_ENCAP:
    case DPS_ACTION_DECAP:
        put_arguments(key, arguments_of(action), ports);
        break;
    case DPS_ACTION_DROP:
    case DPS_ACTION_CT_CLEAR:
    case DPS_ACTION_CLONE:
    case DPS_ACTION_WRITE_ACTIONS:
    case DPS_ACTION_CLEAR_ACTIONS:
    case DPS_ACTION_EXIT:
    case DPS_ACTION_POP_QUEUE:
    case DPS_ACTION_DEC_MPLS_TTL:
    case DPS_ACTION_DEC_NSH_TTL:
    case DPS_ACTION_POP_VLAN:
        break;
    }
}
