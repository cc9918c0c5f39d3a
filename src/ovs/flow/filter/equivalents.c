/* A switch names an action after the version of OpenFlow that it is dumped in: load and mod_dl_src
 * in 1.0 are set_field in 1.5, and goto_table is a resubmit in 1.0.  This gives an action the name
 * that a filter asks for, so that the filter keeps the same flows of either dump. */
#include <netinet/in.h>

#include "ovs/flow/filter/clause.h"
#include "ovs/flow/model/action.h"
#include "ovs/flow/model/match.h"

/* The value of a load has at most so many bits. */
#define WIDEST_LOAD 64

struct action_converter {
    struct dps_dissector *dissector;
    const struct dps_keyword *wanted;
    struct dps_value *list;
    struct dps_buf argument; /* The argument of the next action to add. */
};

/* A constant that an action writes, counted from the lowest bit of the field that it names. */
struct write {
    struct dps_slice field; /* As the flow spells it. */
    struct dps_masked bits;
};

bool dps_action_has_equivalents(const struct dps_keyword *action)
{
    enum dps_action_type type = action->key->action;
    return type == DPS_ACTION_RESUBMIT || type == DPS_ACTION_GOTO_TABLE || type == DPS_ACTION_SET;
}

static void add_action(struct action_converter *converter)
{
    struct dps_dissector *dissector = converter->dissector;
    struct dps_slice argument = dps_buf_slice(&converter->argument);
    argument = dps_slices_join(&dissector->values, &argument, 1);
    dissector->failed |= !argument.at || converter->argument.failed;
    if (!dissector->failed)
        dps_form_member(dissector, converter->list, dps_slice_of(converter->wanted->text),
                        converter->wanted->key, argument);
    dps_buf_clear(&converter->argument);
}

static bool has_bit(const struct dps_wide *number, unsigned bit)
{
    return number->limbs[bit / 64] >> bit % 64 & 1;
}

/* As in Open vSwitch, each run of bits in the mask takes a load of its own. */
static void add_loads(struct action_converter *converter, const struct write *write)
{
    const struct dps_masked *bits = &write->bits;
    for (unsigned start = 0, end; start < bits->bits; start = DPS_MAX(end, start + 1)) {
        uint64_t value = 0;
        for (end = start;
             end < bits->bits && end - start < WIDEST_LOAD && has_bit(&bits->mask, end); end++)
            value |= (uint64_t)has_bit(&bits->value, end) << (end - start);
        if (end == start)
            continue;
        dps_buf_put_u64(&converter->argument, value);
        dps_buf_printf(&converter->argument, "->%.*s", DPS_SLICE_ARGS(write->field));
        if (end - start < bits->bits)
            dps_buf_printf(&converter->argument, "[%u..%u]", start, end - 1);
        add_action(converter);
    }
}

static void add_set_field(struct action_converter *converter, const struct write *write)
{
    const struct dps_keyword *field = dps_keyword_find(DPS_OPENFLOW_FIELDS, write->field);
    dps_put_field_value(&converter->argument, field->key, &write->bits);
    dps_buf_printf(&converter->argument, "->%s", field->usual->text);
    add_action(converter);
}

/* An action such as mod_dl_src sets all of its field. */
static void add_setter(struct action_converter *converter, struct dps_terms terms)
{
    struct dps_subfield field = dps_field_called(converter->wanted->key->sets);
    const struct dps_flow_key *key = field.field->key;
    struct dps_masked bits;
    dps_get_field(field, terms, &bits);
    if (bits.mask.limbs[0] != (key->kept ?: dps_low_bits(field.bits)) &&
        converter->wanted->key->type != DPS_MASKED)
        return;
    bits.mask.limbs[0] |= key->kept ? dps_low_bits(field.bits) : 0;
    dps_put_field_value(&converter->argument, key, &bits);
    if (bits.mask.limbs[0])
        add_action(converter);
    dps_buf_clear(&converter->argument);
}

/* The name that set_field has for the field of an action such as mod_tp_src. */
static const char *oxm_name(struct dps_dissector *dissector, const char *field)
{
    bool is_source = !strcmp(field, "tp_src");
    if (!is_source && strcmp(field, "tp_dst") != 0)
        return !strcmp(field, "dl_vlan")  ? "vlan_vid"
               : !strcmp(field, "nw_tos") ? "ip_dscp"
                                          : field;
    struct dps_match match;
    dps_match_read(&match, dissector->flow, NULL, NULL);
    switch (dps_match_get(&match, DPS_SLOT_IP_PROTO).value) {
    case IPPROTO_UDP:
        return is_source ? "udp_src" : "udp_dst";
    case IPPROTO_SCTP:
        return is_source ? "sctp_src" : "sctp_dst";
    default:
        return is_source ? "tcp_src" : "tcp_dst";
    }
}

static void add_write(struct action_converter *converter, const struct dps_action *action,
                      struct dps_slice argument)
{
    const char *own_field = action->name->key->sets;
    struct write write = { dps_slice_of(own_field ? oxm_name(converter->dissector, own_field)
                                                  : "") };
    struct dps_slice value;
    if (!own_field && dps_split_arrow(argument, &value, &write.field))
        write.field = dps_subfield_name(write.field);
    const struct dps_keyword *field = dps_keyword_find(DPS_OPENFLOW_FIELDS, write.field);
    dps_get_field(dps_whole_field(field), action->set.bits, &write.bits);
    if (!converter->wanted->key->sets)
        (converter->wanted->key->type == DPS_FORM_LOAD ? add_loads : add_set_field)(converter,
                                                                                    &write);
    /* ARP's addresses share their bits with IP's, but mod_nw_src does not set them. */
    else if (field->key->needs != DPS_NEEDS_ARP)
        add_setter(converter, action->set.bits);
}

static void convert_write(struct action_converter *converter, const struct dps_value *value)
{
    struct dps_action_decoder decoder = { 0 };
    struct dps_flow alone = dps_flow_of_actions(
        dps_slice_span(value->name.at, dps_slice_end(value->text) + (value->text.at[-1] == '(')));
    struct dps_actions actions = dps_decode_actions(&decoder, &alone);
    if (actions.n && actions.at->type == DPS_ACTION_SET && !actions.at->is_garbled)
        add_write(converter, actions.at, value->text);
    converter->dissector->failed |= decoder.failed;
    dps_action_decoder_free(&decoder);
}

/* Only a flow's last action can be a goto_table, and only to a later table. */
static void convert_resubmit(struct action_converter *converter, struct dps_slice argument)
{
    const struct dps_flow *flow = converter->dissector->flow;
    bool is_last = dps_slice_end(argument) + 1 == dps_slice_end(dps_flow_actions(flow));
    uint64_t table;
    if (!is_last || !dps_slice_eat(&argument, ",") || dps_slice_chr(argument, ',') ||
        (!flow->names_table && dps_read_u64(argument, &table) && table <= flow->table))
        return;
    dps_buf_put_slice(&converter->argument, argument);
    add_action(converter);
}

const struct dps_value *dps_convert_action(struct dps_dissector *dissector,
                                           const struct dps_value *action,
                                           const struct dps_keyword *wanted)
{
    struct action_converter converter = {
        dissector, wanted, dps_form_leaf(dissector, NULL, DPS_SLICE(""), DPS_LIST, DPS_SLICE(""))
    };
    const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_ACTIONS, action->name);
    enum dps_flow_role role = dps_flow_role_of(name);
    if (role == DPS_FLOW_ROLE_GOTO && wanted->key->role == DPS_FLOW_ROLE_RESUBMIT) {
        dps_buf_printf(&converter.argument, ",%.*s", DPS_SLICE_ARGS(action->text));
        add_action(&converter);
    } else if (role == DPS_FLOW_ROLE_RESUBMIT && wanted->key->role == DPS_FLOW_ROLE_GOTO) {
        convert_resubmit(&converter, action->text);
    } else if (name && name->key->action == DPS_ACTION_SET &&
               wanted->key->action == DPS_ACTION_SET && action->text.len) {
        convert_write(&converter, action);
    }
    dps_buf_free(&converter.argument);
    return converter.list;
}
