/* A switch names an action after the version of OpenFlow that it is dumped in: load and mod_dl_src
 * in 1.0 are set_field in 1.5, and goto_table is a resubmit in 1.0.  This gives an action the name
 * that a filter asks for, so that the filter keeps the same flows of either dump. */
#include <netinet/in.h>

#include "ovs/flow/analysis/canonical_actions.h"
#include "ovs/flow/filter/clause.h"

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
    struct dps_slice field;
    struct dps_field_bits place;
    dps_u128 value, mask;
};

static bool is_called(const struct dps_keyword *action, const char *name)
{
    return !strcmp(action->usual->text, name);
}

bool dps_action_has_equivalents(const struct dps_keyword *action)
{
    return action->key->role == DPS_FLOW_ROLE_RESUBMIT || action->key->role == DPS_FLOW_ROLE_GOTO ||
           is_called(action, "load") || is_called(action, "set_field") ||
           dps_field_set_by(action->usual->text);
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

static dps_u128 bits_at(dps_u128 number, unsigned offset, unsigned n_bits)
{
    return number >> offset & ~(dps_u128)0 >> (128 - n_bits);
}

static void put_typed(struct dps_buf *text, enum dps_value_type type, unsigned n_bits,
                      dps_u128 number)
{
    if (type == DPS_IP) {
        struct dps_wide address = { { (uint64_t)number, (uint64_t)(number >> 64) } };
        dps_put_ip(text, &address, n_bits);
    } else if (type == DPS_MAC) {
        for (int shift = DPS_MAC_BITS - 8; shift >= 0; shift -= 8)
            dps_buf_printf(text, "%02x%s", (uint8_t)(number >> shift), shift ? ":" : "");
    } else {
        dps_put_u128(text, number);
    }
}

/* As in Open vSwitch, each run of bits in the mask takes a load of its own. */
static void add_loads(struct action_converter *converter, const struct write *write)
{
    for (unsigned start = 0, end; start < write->place.bits; start = DPS_MAX(end, start + 1)) {
        end = start;
        while (end < write->place.bits && end - start < WIDEST_LOAD && bits_at(write->mask, end, 1))
            end++;
        if (end == start)
            continue;
        dps_put_u128(&converter->argument, bits_at(write->value, start, end - start));
        dps_buf_printf(&converter->argument, "->%.*s", DPS_SLICE_ARGS(write->field));
        if (end - start < write->place.bits)
            dps_buf_printf(&converter->argument, "[%u..%u]", start, end - 1);
        add_action(converter);
    }
}

static void add_set_field(struct action_converter *converter, const struct write *write)
{
    const struct dps_keyword *field = dps_keyword_find(DPS_OPENFLOW_FIELDS, write->field);
    struct dps_buf *text = &converter->argument;
    put_typed(text, field->key->type, write->place.bits, write->value);
    if (write->mask != bits_at(~(dps_u128)0, 0, write->place.bits)) {
        dps_buf_putc(text, '/');
        put_typed(text, field->key->type, write->place.bits, write->mask);
    }
    dps_buf_printf(text, "->%s", field->usual->text);
    add_action(converter);
}

/* An action such as mod_dl_src sets all of its field. */
static void add_setter(struct action_converter *converter, const struct dps_bits *bits,
                       const char *field)
{
    struct dps_field_bits place;
    struct dps_bits whole;
    if (!dps_read_place(dps_slice_of(field), &place) ||
        !dps_read_load(place, DPS_SLICE("0"), &whole) || whole.field != bits->field ||
        whole.mask & ~bits->mask)
        return;
    put_typed(&converter->argument, converter->wanted->key->type, place.bits,
              bits_at(bits->value, place.offset, place.bits));
    add_action(converter);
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
    dps_match_read(&match, dissector);
    switch (dps_match_get(&match, DPS_FIELD_IP_PROTO).value) {
    case IPPROTO_UDP:
        return is_source ? "udp_src" : "udp_dst";
    case IPPROTO_SCTP:
        return is_source ? "sctp_src" : "sctp_dst";
    default:
        return is_source ? "tcp_src" : "tcp_dst";
    }
}

static void convert_write(struct action_converter *converter, const struct dps_keyword *action,
                          struct dps_slice argument)
{
    const char *own_field = dps_field_set_by(action->usual->text);
    const char *wanted_field = dps_field_set_by(converter->wanted->usual->text);
    struct write write = { dps_slice_of(own_field ? oxm_name(converter->dissector, own_field)
                                                  : "") };
    struct dps_slice value;
    struct dps_bits bits;
    if (!own_field && dps_split_arrow(argument, &value, &write.field))
        write.field = dps_subfield_name(write.field);
    if (!dps_read_place(write.field, &write.place) ||
        !dps_read_write(action->usual->text, argument, NULL, &bits))
        return;
    write.value = bits_at(bits.value, write.place.offset, write.place.bits);
    write.mask = bits_at(bits.mask, write.place.offset, write.place.bits);
    /* ARP's addresses share their bits with IP's, but mod_nw_src does not set them. */
    const char *usual = dps_keyword_find(DPS_OPENFLOW_FIELDS, write.field)->usual->text;
    if (wanted_field && dps_slice_starts(dps_slice_of(usual), "arp_"))
        return;
    if (wanted_field)
        add_setter(converter, &bits, wanted_field);
    else if (is_called(converter->wanted, "load"))
        add_loads(converter, &write);
    else
        add_set_field(converter, &write);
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
    } else if (name && role == DPS_FLOW_ROLE_NONE && wanted->key->role == DPS_FLOW_ROLE_NONE) {
        convert_write(&converter, name, action->text);
    }
    dps_buf_free(&converter.argument);
    return converter.list;
}
