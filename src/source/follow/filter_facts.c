#include "source/follow/filter_facts.h"

#include <linux/if_ether.h>

#include "base/array.h"

#define IPV6_HEADER_BYTES 40

bool dps_filter_load_of(const struct sock_filter *insn, const struct dps_filter_facts *facts,
                        struct dps_filter_load *load)
{
    unsigned mode = BPF_MODE(insn->code), size = BPF_SIZE(insn->code);
    if (BPF_CLASS(insn->code) > BPF_LDX || (mode != BPF_ABS && mode != BPF_IND && mode != BPF_MSH))
        return false;
    uint64_t offset = insn->k;
    if (mode == BPF_IND && facts->x.is_constant)
        offset += facts->x.constant;
    *load = (struct dps_filter_load){
        .size = size == BPF_W ? 4 : 1 + (size == BPF_H),
        .offset = (uint32_t)DPS_MIN(offset, UINT32_MAX),
        .is_indexed = mode == BPF_IND && !facts->x.is_constant,
    };
    load->is_ancillary = !load->is_indexed && load->offset - SKF_AD_OFF < SKF_AD_MAX;
    if (load->is_ancillary)
        load->offset -= SKF_AD_OFF;
    return true;
}

static bool is_load_of_port(const struct dps_filter_load *load)
{
    uint32_t ports = ETH_HLEN + (load->is_indexed ? 0 : IPV6_HEADER_BYTES);
    return !load->is_ancillary && load->size == 2 &&
           (load->offset == ports || load->offset == ports + 2);
}

static struct dps_filter_value loaded_value(const struct sock_filter *insn,
                                            struct dps_filter_facts *facts)
{
    struct dps_filter_load load;
    if (BPF_MODE(insn->code) == BPF_IMM)
        return (struct dps_filter_value){ .is_constant = true, .constant = insn->k };
    if (BPF_MODE(insn->code) == BPF_MEM)
        return facts->scratch[insn->k];
    if (!dps_filter_load_of(insn, facts, &load) || load.is_ancillary)
        return (struct dps_filter_value){ 0 };
    facts->n_present = DPS_MAX(facts->n_present, load.offset + load.size);
    return (struct dps_filter_value){
        .is_from_mac = load.is_indexed ? facts->x.is_from_mac : load.offset < 2 * ETH_ALEN,
        .is_port = is_load_of_port(&load),
    };
}

static void apply(const struct sock_filter *insn, struct dps_filter_facts *facts)
{
    switch (BPF_CLASS(insn->code)) {
    case BPF_LD:
        facts->a = loaded_value(insn, facts);
        break;
    case BPF_LDX:
        facts->x = loaded_value(insn, facts);
        break;
    case BPF_ST:
        facts->scratch[insn->k] = facts->a;
        break;
    case BPF_STX:
        facts->scratch[insn->k] = facts->x;
        break;
    case BPF_ALU:
        facts->a = (struct dps_filter_value){
            .is_from_mac =
                facts->a.is_from_mac || (BPF_SRC(insn->code) == BPF_X && facts->x.is_from_mac),
        };
        break;
    case BPF_MISC:
        if (BPF_MISCOP(insn->code) == BPF_TAX)
            facts->x = facts->a;
        else
            facts->a = facts->x;
        break;
    default:
        break;
    }
}

static void merge_value(struct dps_filter_value *into, const struct dps_filter_value *other)
{
    into->is_constant &= other->is_constant && other->constant == into->constant;
    into->is_from_mac |= other->is_from_mac;
    into->is_port |= other->is_port;
}

static void merge(struct dps_filter_facts *into, const struct dps_filter_facts *other)
{
    if (!into->is_reached) {
        *into = *other;
        return;
    }
    into->n_present = DPS_MIN(into->n_present, other->n_present);
    merge_value(&into->a, &other->a);
    merge_value(&into->x, &other->x);
    for (size_t i = 0; i < BPF_MEMWORDS; i++)
        merge_value(&into->scratch[i], &other->scratch[i]);
}

static bool uses_scratch(const struct sock_filter *insn)
{
    unsigned class = BPF_CLASS(insn->code);
    return class == BPF_ST || class == BPF_STX ||
           (class <= BPF_LDX && BPF_MODE(insn->code) == BPF_MEM);
}

int dps_filter_find_facts(const struct sock_fprog *program, struct dps_filter_facts *facts,
                          struct dps_error *err)
{
    facts[0].is_reached = true;
    for (size_t i = 0; i < program->len; i++) {
        const struct sock_filter *insn = &program->filter[i];
        if (!facts[i].is_reached || BPF_CLASS(insn->code) == BPF_RET)
            continue;
        bool is_jump = BPF_CLASS(insn->code) == BPF_JMP;
        bool is_goto = is_jump && BPF_OP(insn->code) == BPF_JA;
        if (is_goto && (int32_t)insn->k < 0)
            return dps_reject(err, -EINVAL,
                              "'protochain' needs a loop, which a filter in the kernel cannot "
                              "have; use 'proto'");
        size_t if_true = i + 1 + (is_goto ? insn->k : is_jump * insn->jt);
        size_t if_false = i + 1 + (is_goto ? insn->k : is_jump * insn->jf);
        if (DPS_MAX(if_true, if_false) >= program->len ||
            (uses_scratch(insn) && insn->k >= BPF_MEMWORDS))
            return dps_reject(err, -EINVAL, "instruction %zu of libpcap's program is invalid", i);

        struct dps_filter_facts after = facts[i];
        apply(insn, &after);
        merge(&facts[if_true], &after);
        merge(&facts[if_false], &after);
    }
    return 0;
}
