#include "ovs/flow/analysis/canonical_actions.h"

#include "ovs/flow/model/action_key.h"

struct action_writer {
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

static void put_plain(struct action_writer *writer, struct dps_action action)
{
    flush(writer);
    dps_put_action_key(writer->key, &action, writer->ports);
}

static void note_port(struct action_writer *writer, struct dps_port_ref port)
{
    if (port.number & DPS_NAMED_PORT_BIT)
        writer->references |= DPS_NAMED_PORT;
    else if (port.number < DPS_FIRST_RESERVED_PORT)
        writer->references |= DPS_NUMBERED_PORT;
}

static void note_references(struct action_writer *writer, const struct dps_action *action)
{
    struct dps_table_ref table =
        action->type == DPS_ACTION_LEARN ? action->learn.table : dps_target_table(action);
    if (table.text.len)
        writer->references |= table.number == DPS_NO_ID ? DPS_NAMED_TABLE : DPS_NUMBERED_TABLE;
    if (action->type == DPS_ACTION_OUTPUT || action->type == DPS_ACTION_ENQUEUE) {
        /* A name that is blanked out may stand for any number. */
        writer->references |= action->is_garbled ? DPS_NAMED_PORT : 0;
        note_port(writer, action->output.port);
    } else if (action->type == DPS_ACTION_RESUBMIT) {
        note_port(writer, action->jump.port);
    } else if (action->type == DPS_ACTION_BUNDLE) {
        DPS_EACH (member, &action->bundle->members)
            note_port(writer, *member);
    }
}

static void add_write(struct action_writer *writer, const struct dps_action *action)
{
    if (action->set.pushes_tag && !writer->has_tag) {
        put_plain(writer, (struct dps_action){ DPS_ACTION_PUSH_VLAN, .number = 0x8100 });
        writer->has_tag = true;
    }
    if (writer->outputs || writer->writes.n + action->set.bits.n > DPS_MAX_TERMS)
        flush(writer);
    DPS_EACH (term, &action->set.bits)
        dps_match_set_term(&writer->writes, *term);
}

static void put_output(struct action_writer *writer, struct dps_action output)
{
    if (!writer->by_effect) {
        put_plain(writer, output);
        return;
    }
    if (writer->writes.n)
        flush(writer);
    size_t start = writer->key->len;
    dps_put_action_key(writer->key, &output, writer->ports);
    writer->outputs += dps_hash_name(dps_slice_skip(dps_buf_slice(writer->key), start));
    writer->key->len = start;
}

/* OpenFlow 1.1 and later have no enqueue. */
static void put_enqueue(struct action_writer *writer, const struct dps_action *action)
{
    put_plain(writer, (struct dps_action){ DPS_ACTION_SET_QUEUE, .number = action->output.queue });
    put_output(writer,
               (struct dps_action){ DPS_ACTION_OUTPUT, .output.port = action->output.port });
    put_plain(writer, (struct dps_action){ DPS_ACTION_POP_QUEUE });
}

static void put_actions(struct action_writer *writer, struct dps_actions actions);

static void put_other(struct action_writer *writer, const struct dps_action *action)
{
    put_plain(writer, *action);
    struct dps_actions nested = dps_nested_actions(action);
    if (nested.n) {
        bool had_tag = writer->has_tag;
        dps_buf_putc(writer->key, '(');
        put_actions(writer, nested);
        dps_buf_putc(writer->key, ')');
        writer->has_tag = had_tag;
    }
    if (action->type == DPS_ACTION_PUSH_VLAN || action->type == DPS_ACTION_POP_VLAN)
        writer->has_tag = action->type == DPS_ACTION_PUSH_VLAN;
}

static void put_action(struct action_writer *writer, const struct dps_action *action)
{
    enum dps_action_type type = action->type;
    note_references(writer, action);
    if (type == DPS_ACTION_DROP || (type == DPS_ACTION_NOTE && writer->by_effect))
        return;
    if (type == DPS_ACTION_OUTPUT || type == DPS_ACTION_OUTPUT_FIELD) {
        put_output(writer, *action);
    } else if (type == DPS_ACTION_UNKNOWN && dps_is_identifier(action->text)) {
        /* A port that has lost its "output:" looks like an action that we do not know. */
        struct dps_action output = { DPS_ACTION_OUTPUT, .text = action->text };
        output.is_garbled = !dps_read_port(writer->ports, action->text, &output.output.port.number);
        note_references(writer, &output);
        put_output(writer, output);
    } else if (type == DPS_ACTION_SET && !action->is_garbled) {
        add_write(writer, action);
    } else if (type == DPS_ACTION_ENQUEUE && !action->is_garbled) {
        put_enqueue(writer, action);
    } else {
        put_other(writer, action);
    }
}

static void put_actions(struct action_writer *writer, struct dps_actions actions)
{
    DPS_EACH (action, &actions)
        put_action(writer, action);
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

static unsigned put_key(const struct dps_flow *flow, struct dps_actions actions,
                        const struct dps_port_reader *ports, bool by_effect, struct dps_buf *key)
{
    /* The room for writes is too large to be cleared for each flow. */
    struct action_writer writer;
    memset(&writer, 0, offsetof(struct action_writer, writes.terms));
    writer.ports = ports;
    writer.key = key;
    writer.by_effect = by_effect;
    if (dps_actions_depend_on_match(flow)) {
        struct dps_match match;
        dps_match_read(&match, flow, NULL, NULL);
        writer.has_tag = dps_match_get(&match, DPS_SLOT_VLAN_TCI).value & DPS_VLAN_PRESENT;
    }
    put_actions(&writer, actions);
    return writer.references;
}

unsigned dps_put_actions_key(struct dps_dissector *dissector, const struct dps_port_reader *ports,
                             struct dps_buf *key)
{
    const struct dps_flow *flow = dissector->flow;
    if (flow->has_odd_keys)
        put_unknown_keys(dissector, key);
    if (flow->kind == DPS_DATAPATH) {
        dps_buf_put_slice(key, dps_flow_actions(flow));
        return 0;
    }
    struct dps_action_decoder decoder = { ports };
    unsigned references = put_key(flow, dps_decode_actions(&decoder, flow), ports, false, key);
    key->failed |= decoder.failed;
    dps_action_decoder_free(&decoder);
    return references;
}

unsigned dps_put_effect_key(const struct dps_flow *flow, struct dps_actions actions,
                            struct dps_buf *key)
{
    return put_key(flow, actions, NULL, true, key);
}
