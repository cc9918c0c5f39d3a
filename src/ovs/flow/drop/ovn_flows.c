#include "ovs/flow/drop/ovn_flows.h"

#include <netinet/icmp6.h>

#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"

/* The user data of a controller action starts with one of OVN's opcodes, in eight bytes. */
#define LOG_OPCODE "00.00.00.07.00.00.00.00."
#define OPCODE_START "00.00.00."

/* The opcodes that answer the sender in place of delivering its packet: icmp4 or icmp6, tcp_reset,
 * icmp4_error, icmp6_error, reject and sctp_abort. */
#define REJECTING_OPCODES "0a 0b 0e 14 16 18"

/* A log goes on with the verdict, the severity and the name. */
#define LOGGED_DROP "01."
#define BEFORE_LOGGED_NAME "vv.ss."

#define REG0_DENY_HINTS (1 << 9 | 1 << 10)
#define REG0_PORT_SECURITY (1 << 15)
#define REG8_DROP (1 << 17)
#define REG8_REJECT (1 << 18)
#define REG10_ALLOW_LOOPBACK 1

/* Each write in the form of set_field and in that of load.  OVN writes reg8 as a half of xreg4. */
static const struct {
    struct dps_slice text;
    unsigned marks;
} writes[] = {
    { DPS_SLICE("0x2000000000000/0x2000000000000->xreg4"), DPS_OVN_SETS_DROP },
    { DPS_SLICE("0x1->OXM_OF_PKT_REG4[49]"), DPS_OVN_SETS_DROP },
    { DPS_SLICE("0x4000000000000/0x4000000000000->xreg4"), DPS_OVN_SETS_REJECT },
    { DPS_SLICE("0x1->OXM_OF_PKT_REG4[50]"), DPS_OVN_SETS_REJECT },
    { DPS_SLICE("0/0x2000000000000->xreg4"), DPS_OVN_CLEARS_VERDICT },
    { DPS_SLICE("0->OXM_OF_PKT_REG4[49]"), DPS_OVN_CLEARS_VERDICT },
    { DPS_SLICE("0x1000/0x1000->reg10"), DPS_OVN_FAILS_PORT_SECURITY },
    { DPS_SLICE("0x1->NXM_NX_REG10[12]"), DPS_OVN_FAILS_PORT_SECURITY },
    { DPS_SLICE("0x8000000000000000000000000000/0x8000000000000000000000000000->xxreg0"),
      DPS_OVN_PORT_IS_DISABLED },
    { DPS_SLICE("0x1->NXM_NX_XXREG0[111]"), DPS_OVN_PORT_IS_DISABLED },
    { DPS_SLICE("0x1/0x1->ct_mark"), DPS_OVN_BLOCKS_CONNECTION },
    { DPS_SLICE("0x1->NXM_NX_CT_MARK[0]"), DPS_OVN_BLOCKS_CONNECTION },
    { DPS_SLICE("0x1/0x1->ct_label"), DPS_OVN_BLOCKS_CONNECTION },
    { DPS_SLICE("0x1->NXM_NX_CT_LABEL[0]"), DPS_OVN_BLOCKS_CONNECTION },
};

unsigned dps_ovn_marks_of_write(struct dps_slice write)
{
    for (size_t i = 0; i < DPS_COUNT(writes); i++) {
        if (dps_slice_equal(write, writes[i].text))
            return writes[i].marks;
    }
    bool is_tunnel = dps_slice_ends(write, "->tun_id") || dps_slice_ends(write, "_TUN_ID[0..23]") ||
                     dps_slice_ends(write, "_TUN_ID[]");
    return is_tunnel ? DPS_OVN_SETS_TUNNEL : 0;
}

unsigned dps_ovn_marks_of_controller(struct dps_slice arguments)
{
    struct dps_slice data = dps_kv_find(arguments, "userdata");
    if (dps_slice_eat(&data, LOG_OPCODE))
        return DPS_OVN_LOGS | (dps_slice_starts(data, LOGGED_DROP) ? DPS_OVN_LOGS_DROP : 0);
    bool rejects = dps_slice_eat(&data, OPCODE_START) &&
                   dps_word_in(dps_slice_cut(&data, '.'), REJECTING_OPCODES) &&
                   dps_slice_starts(data, "00.00.00.00");
    return rejects ? DPS_OVN_REJECTS : 0;
}

unsigned dps_ovn_marks_of_commit(struct dps_slice exec)
{
    unsigned marks = 0;
    for (struct dps_kv write; dps_kv_next(&exec, &write);)
        marks |= dps_ovn_marks_of_write(write.value);
    return marks & DPS_OVN_BLOCKS_CONNECTION;
}

void dps_ovn_put_logged_name(struct dps_buf *out, struct dps_slice arguments)
{
    struct dps_slice data = dps_kv_find(arguments, "userdata");
    if (!dps_slice_eat(&data, LOG_OPCODE))
        return;
    for (data = dps_slice_skip(data, strlen(BEFORE_LOGGED_NAME)); data.len >= 2;
         data = dps_slice_skip(data, 3)) {
        uint64_t byte;
        if (dps_read_hex(dps_slice_take(data, 2), &byte) && byte)
            dps_buf_putc(out, (int)byte);
    }
}

/* Whether the match of a register asks for one of 'bits' to be 'set'.  Only a mask says that the
 * register is one of flags. */
static bool wants_flag(struct dps_slice text, uint64_t bits, bool set)
{
    uint64_t value, mask;
    return dps_read_u64(dps_slice_cut(&text, '/'), &value) && dps_read_u64(text, &mask) &&
           (set ? value : ~value) & mask & bits;
}

static enum dps_ovn_traffic traffic_of(const struct dps_kv *pair)
{
    uint64_t type;
    if (dps_slice_is(pair->text, "arp") ||
        (dps_slice_is(pair->key, "icmp_type") && dps_read_u64(pair->value, &type) &&
         type >= ND_ROUTER_SOLICIT && type <= ND_NEIGHBOR_ADVERT))
        return DPS_OVN_DISCOVERY;
    if (dps_slice_is(pair->text, "dl_dst=ff:ff:ff:ff:ff:ff"))
        return DPS_OVN_BROADCAST;
    bool is_multicast = dps_slice_is(pair->text, "nw_dst=224.0.0.0/4") ||
                        dps_slice_starts(pair->text, "ipv6_dst=ff0");
    return is_multicast ? DPS_OVN_MULTICAST : DPS_OVN_ANY_TRAFFIC;
}

struct dps_ovn_match dps_ovn_match_read(const struct dps_flow *flow)
{
    struct dps_ovn_match match = { .is_empty = true };
    struct dps_slice rest = dps_flow_match(flow);
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        match.is_empty &= dps_slice_is(pair.key, "priority") || dps_slice_is(pair.key, "table") ||
                          dps_slice_is(pair.key, "cookie");
        if (dps_slice_is(pair.key, "metadata")) {
            dps_read_u64(pair.value, &match.datapath);
        } else if (dps_slice_is(pair.key, "reg14")) {
            dps_read_u64(pair.value, &match.in_port);
        } else if (dps_slice_is(pair.key, "reg15")) {
            dps_read_u64(pair.value, &match.out_port);
        } else if (dps_slice_is(pair.key, "reg0")) {
            match.has_deny_hint = wants_flag(pair.value, REG0_DENY_HINTS, true);
            match.has_failed_port_security = wants_flag(pair.value, REG0_PORT_SECURITY, true);
        } else if (dps_slice_is(pair.key, "reg8")) {
            match.has_drop_verdict = wants_flag(pair.value, REG8_DROP, true);
            match.has_reject_verdict = wants_flag(pair.value, REG8_REJECT, true);
        } else if (dps_slice_is(pair.key, "reg10")) {
            match.forbids_loopback = wants_flag(pair.value, REG10_ALLOW_LOOPBACK, false);
        } else if (dps_slice_is(pair.key, "ct_state")) {
            match.has_ct_state = true;
            match.is_invalid = dps_slice_find(pair.value, "+inv");
        } else {
            match.traffic = match.traffic ?: traffic_of(&pair);
        }
    }
    return match;
}
