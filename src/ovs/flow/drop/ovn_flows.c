#include "ovs/flow/drop/ovn_flows.h"

#include <net/ethernet.h>
#include <netinet/icmp6.h>
#include <netinet/in.h>

#include "ovs/flow/model/match.h"

/* The user data of a controller action starts with one of OVN's opcodes, in the first half of
 * eight bytes.  A log goes on with a byte each for the verdict and the severity, and the name. */
#define OPCODE_BYTES 8
#define LOGGED_NAME_AT (OPCODE_BYTES + 2)
#define LOG_OPCODE 7
#define PUT_FDB_OPCODE 0x19
#define LOGGED_DROP 1

#define REG0_DENY_HINTS (1 << 9 | 1 << 10)
#define REG0_PORT_SECURITY (1 << 15)
#define REG8_DROP (1 << 17)
#define REG8_REJECT (1 << 18)
#define REG10_ALLOW_LOOPBACK 1
#define REG10_PORT_SECURITY (1 << 12)
#define CT_BLOCKED 1

#define BROADCAST_MAC UINT64_C(0xffffffffffff)

static const struct opcode {
    const char *task;
    bool rejects; /* It answers the sender in place of delivering the packet. */
} opcodes[] = {
    [0x00] = { "to ask for the next hop by ARP, since it has no MAC binding" },
    [0x01] = { "to learn a MAC binding from ARP" },
    [0x02] = { "to answer DHCP" },
    [0x03] = { "to answer a neighbour solicitation" },
    [0x04] = { "to learn a MAC binding from neighbour discovery" },
    [0x05] = { "to answer DHCPv6" },
    [0x06] = { "to answer DNS if it knows the name, and else to pass the packet on" },
    [LOG_OPCODE] = { "to log it" },
    [0x08] = { "to answer a router solicitation" },
    [0x09] = { "to solicit the next hop, since it has no MAC binding" },
    [0x0a] = { "to answer with an ICMP message", true },
    [0x0b] = { "to answer with a TCP reset", true },
    [0x0c] = { "to answer a neighbour solicitation" },
    [0x0e] = { "to answer with an ICMP error", true },
    [0x0f] = { "to report a load balancer without a backend" },
    [0x10] = { "to learn from IGMP or MLD" },
    [0x11] = { "to bind a virtual port" },
    [0x12] = { "as the reply to a health check" },
    [0x14] = { "to answer with an ICMP error", true },
    [0x16] = { "to answer with a reset or an ICMP error", true },
    [0x17] = { "as a BFD message" },
    [0x18] = { "to answer with an SCTP abort", true },
    [PUT_FDB_OPCODE] = { "to learn its source MAC address" },
};

#define REG_BITS(number, bits) ((uint64_t)(bits) << DPS_REG_SHIFT(number))
#define SETS(number, bit)                                                  \
    {                                                                      \
        DPS_REG_SLOT(number), REG_BITS(number, bit), REG_BITS(number, bit) \
    }

static const struct {
    struct dps_match_term term;
    unsigned marks;
} writes[] = {
    { SETS(8, REG8_DROP), DPS_OVN_SETS_DROP },
    { SETS(8, REG8_REJECT), DPS_OVN_SETS_REJECT },
    { { DPS_REG_SLOT(8), 0, REG_BITS(8, REG8_DROP) }, DPS_OVN_CLEARS_VERDICT },
    { SETS(10, REG10_PORT_SECURITY), DPS_OVN_FAILS_PORT_SECURITY },
    { SETS(0, REG0_PORT_SECURITY), DPS_OVN_PORT_IS_DISABLED },
    { { DPS_SLOT_CT_MARK, CT_BLOCKED, CT_BLOCKED }, DPS_OVN_BLOCKS_CONNECTION },
    { { DPS_SLOT_CT_LABEL, CT_BLOCKED, CT_BLOCKED }, DPS_OVN_BLOCKS_CONNECTION },
};

unsigned dps_ovn_marks_of_write(struct dps_terms bits)
{
    for (size_t i = 0; bits.n == 1 && i < DPS_COUNT(writes); i++) {
        if (!memcmp(bits.at, &writes[i].term, sizeof *bits.at))
            return writes[i].marks;
    }
    return bits.n == 1 && bits.at->slot == DPS_SLOT_TUN_ID ? DPS_OVN_SETS_TUNNEL : 0;
}

/* NULL if the user data does not start as OVN's does. */
static const struct opcode *opcode_of(const struct dps_controller_action *controller)
{
    const uint8_t *bytes = (const uint8_t *)controller->userdata.at;
    if (controller->userdata.len < OPCODE_BYTES || bytes[3] >= DPS_COUNT(opcodes))
        return NULL;
    const uint8_t plain[OPCODE_BYTES] = { [3] = bytes[3] };
    return memcmp(bytes, plain, sizeof plain) ? NULL : &opcodes[bytes[3]];
}

unsigned dps_ovn_marks_of_controller(const struct dps_controller_action *controller)
{
    const struct opcode *opcode = opcode_of(controller);
    if (opcode != &opcodes[LOG_OPCODE])
        return opcode && opcode->rejects ? DPS_OVN_REJECTS : 0;
    bool drops = dps_slice_first(dps_slice_skip(controller->userdata, OPCODE_BYTES)) == LOGGED_DROP;
    return DPS_OVN_LOGS | (drops ? DPS_OVN_LOGS_DROP : 0);
}

const char *dps_ovn_controller_task(const struct dps_controller_action *controller)
{
    const struct opcode *opcode = opcode_of(controller);
    return opcode ? opcode->task : NULL;
}

bool dps_ovn_controller_takes_note(const struct dps_controller_action *controller)
{
    const struct opcode *opcode = opcode_of(controller);
    return opcode == &opcodes[LOG_OPCODE] || opcode == &opcodes[PUT_FDB_OPCODE];
}

unsigned dps_ovn_marks_of_commit(struct dps_actions exec)
{
    unsigned marks = 0;
    DPS_EACH (action, &exec)
        marks |= action->type == DPS_ACTION_SET ? dps_ovn_marks_of_write(action->set.bits) : 0;
    return marks & DPS_OVN_BLOCKS_CONNECTION;
}

static struct dps_slice find_logged_name(struct dps_actions actions)
{
    struct dps_slice name = { 0 };
    DPS_EACH (action, &actions) {
        if (action->type == DPS_ACTION_CONTROLLER &&
            opcode_of(action->controller) == &opcodes[LOG_OPCODE])
            name = dps_slice_skip(action->controller->userdata, LOGGED_NAME_AT);
        else if (!name.len)
            name = find_logged_name(dps_nested_actions(action));
    }
    return name;
}

void dps_ovn_put_logged_name(struct dps_buf *out, const struct dps_flow *flow)
{
    if (flow->kind != DPS_OPENFLOW)
        return;
    struct dps_action_decoder decoder = { 0 };
    for (struct dps_slice name = find_logged_name(dps_decode_actions(&decoder, flow)); name.len;)
        dps_buf_put_slice(out, dps_slice_cut(&name, '\0'));
    out->failed |= decoder.failed;
    dps_action_decoder_free(&decoder);
}

/* The bits of a register, moved down to the lowest. */
static struct dps_match_term register_of(const struct dps_match *match, unsigned number)
{
    struct dps_match_term term = dps_match_get(match, DPS_REG_SLOT(number));
    return (struct dps_match_term){ term.slot, (uint32_t)(term.value >> DPS_REG_SHIFT(number)),
                                    (uint32_t)(term.mask >> DPS_REG_SHIFT(number)) };
}

/* The value of a field that is matched in full, or else 0. */
static uint64_t exact(struct dps_match_term term, unsigned bits)
{
    return term.mask == dps_low_bits(bits) ? term.value : 0;
}

/* Whether a match asks for one of 'bits' to be 'set'.  Only a mask says that the register is one of
 * flags. */
static bool wants_flag(struct dps_match_term term, uint64_t bits, bool set)
{
    return term.mask != UINT32_MAX && (set ? term.value : ~term.value) & term.mask & bits;
}

static enum dps_ovn_traffic traffic_of(const struct dps_match *match)
{
    uint64_t icmp_type = dps_match_get(match, DPS_SLOT_IP_PROTO).value == IPPROTO_ICMPV6
                             ? dps_match_get(match, DPS_SLOT_TP_SRC).value
                             : 0;
    struct dps_match_term ipv4 = dps_match_get(match, DPS_SLOT_IP_DST);
    if (dps_match_get(match, DPS_SLOT_ETH_TYPE).value == ETHERTYPE_ARP)
        return DPS_OVN_DISCOVERY;
    if (exact(dps_match_get(match, DPS_SLOT_ETH_DST), DPS_MAC_BITS) == BROADCAST_MAC)
        return DPS_OVN_BROADCAST;
    if ((ipv4.value == 0xe0000000 && ipv4.mask == 0xf0000000) ||
        dps_match_get(match, DPS_SLOT_IPV6_DST + 1).value >> 52 == 0xff0)
        return DPS_OVN_MULTICAST;
    return icmp_type >= ND_ROUTER_SOLICIT && icmp_type <= ND_NEIGHBOR_ADVERT ? DPS_OVN_DISCOVERY
                                                                             : DPS_OVN_ANY_TRAFFIC;
}

struct dps_ovn_match dps_ovn_match_read(const struct dps_flow *flow)
{
    struct dps_match match;
    dps_match_read(&match, flow, NULL, NULL);
    struct dps_match_term reg0 = register_of(&match, 0), reg8 = register_of(&match, 8);
    struct dps_match_term state = dps_match_get(&match, DPS_SLOT_CT_STATE);
    return (struct dps_ovn_match){
        .datapath = exact(dps_match_get(&match, DPS_SLOT_METADATA), 64),
        .in_port = exact(register_of(&match, DPS_OVN_IN_PORT_REG), 32),
        .out_port = exact(register_of(&match, DPS_OVN_OUT_PORT_REG), 32),
        .is_empty = !match.n && !match.partial,
        .has_drop_verdict = wants_flag(reg8, REG8_DROP, true),
        .has_reject_verdict = wants_flag(reg8, REG8_REJECT, true),
        .has_deny_hint = wants_flag(reg0, REG0_DENY_HINTS, true),
        .has_failed_port_security = wants_flag(reg0, REG0_PORT_SECURITY, true),
        .forbids_loopback = wants_flag(register_of(&match, 10), REG10_ALLOW_LOOPBACK, false),
        .has_ct_state = state.mask,
        .is_invalid = state.value & DPS_CT_INV,
        .traffic = traffic_of(&match),
    };
}

struct dps_ovn_match dps_ovn_keys_written(struct dps_actions actions)
{
    struct dps_match written = { 0 };
    DPS_EACH (action, &actions) {
        for (size_t i = 0;
             action->type == DPS_ACTION_SET && !action->is_garbled && i < action->set.bits.n; i++)
            dps_match_set_term(&written, action->set.bits.at[i]);
    }
    return (struct dps_ovn_match){
        .datapath = exact(dps_match_get(&written, DPS_SLOT_METADATA), 64),
        .in_port = exact(register_of(&written, DPS_OVN_IN_PORT_REG), 32),
        .out_port = exact(register_of(&written, DPS_OVN_OUT_PORT_REG), 32),
    };
}
