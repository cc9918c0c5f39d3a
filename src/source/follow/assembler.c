#include "source/follow/assembler.h"

#define NO_LABEL SIZE_MAX

size_t dps_asm_new_label(struct dps_assembler *as)
{
    as->failed |= !dps_array_push(&as->labels, (struct dps_asm_label){ 0 });
    return as->labels.n - 1;
}

void dps_asm_place(struct dps_assembler *as, size_t label)
{
    if (as->failed)
        return;
    as->labels.at[label].place = (ptrdiff_t)as->insns.n;
    as->is_unreachable &= !as->labels.at[label].is_used;
}

void dps_asm_place_outside(struct dps_assembler *as, size_t label, ptrdiff_t place)
{
    if (!as->failed)
        as->labels.at[label].place = place;
}

void dps_asm_jump(struct dps_assembler *as, struct bpf_insn condition, size_t label)
{
    if (as->failed || as->is_unreachable)
        return;
    as->failed = !dps_array_push(&as->insns, condition) || !dps_array_push(&as->targets, label);
    if (label != NO_LABEL)
        as->labels.at[label].is_used = true;
}

void dps_asm_emit(struct dps_assembler *as, struct bpf_insn insn)
{
    dps_asm_jump(as, insn, NO_LABEL);
}

void dps_asm_goto(struct dps_assembler *as, size_t label)
{
    dps_asm_jump(as, SKIP(0), label);
    as->is_unreachable = true;
}

void dps_asm_link(struct dps_assembler *as)
{
    for (size_t i = 0; i < as->insns.n && !as->failed; i++) {
        if (as->targets.at[i] != NO_LABEL)
            as->insns.at[i].off =
                (int16_t)(as->labels.at[as->targets.at[i]].place - (ptrdiff_t)i - 1);
    }
}

void dps_asm_free(struct dps_assembler *as)
{
    dps_array_free(&as->insns);
    dps_array_free(&as->labels);
    dps_array_free(&as->targets);
}
