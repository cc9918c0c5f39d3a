#include "source/trace/sites.h"

static bool is_jump(const struct dps_insn *insn)
{
    return insn->flow == DPS_FLOW_JUMP || insn->flow == DPS_FLOW_BRANCH;
}

static struct dps_insn *next_of(const struct dps_body *body, struct dps_insn *insn)
{
    bool is_last = insn + 1 == body->insns.at + body->insns.n;
    return !is_last && insn[1].address == insn->address + insn->size ? insn + 1 : NULL;
}

/* Hand-written code may have several entries, or keep data between its instructions.  A probe in
 * data, or in the middle of an instruction, would corrupt the program. */
static bool looks_like_plain_code(const struct dps_body *body)
{
    uint64_t start = body->parts.at[0].start;
    DPS_EACH (insn, &body->insns) {
        bool leads_inside = insn->target && dps_parts_contain(&body->parts, insn->target);
        struct dps_insn *target = leads_inside ? dps_body_insn(body, insn->target) : NULL;
        if (insn->flow == DPS_FLOW_UNKNOWN || (leads_inside && !target) ||
            (target && !is_jump(insn) && insn->target != start) ||
            (insn->data != start && dps_parts_contain(&body->parts, insn->data)))
            return false;
        if (target && is_jump(insn))
            target->is_jumped_to = true;
    }
    DPS_EACH (part, &body->parts) {
        const struct dps_symbol *last = dps_image_function(body->image, part->end - 1);
        if (last ? last->start != part->start : part == body->parts.at)
            return false;
    }
    return true;
}

static void reach(struct dps_insn **todo, struct dps_insn *insn)
{
    if (!insn || insn->is_reached)
        return;
    insn->is_reached = true;
    insn->next_to_follow = *todo;
    *todo = insn;
}

/* Marks the instructions that can be reached from the entry.  False if the function must be left
 * alone. */
static bool follow_jumps(struct dps_body *body)
{
    if (!looks_like_plain_code(body))
        return false;
    struct dps_insn *todo = NULL;
    reach(&todo, dps_body_insn(body, body->parts.at[0].start));
    body->has_indirect_jump = body->has_call = false;
    while (todo) {
        struct dps_insn *insn = todo;
        todo = insn->next_to_follow;
        if (is_jump(insn) && insn->target)
            reach(&todo, dps_body_insn(body, insn->target));
        if (insn->flow == DPS_FLOW_PLAIN || insn->flow == DPS_FLOW_CALL ||
            insn->flow == DPS_FLOW_BRANCH)
            reach(&todo, next_of(body, insn));
        body->has_indirect_jump |= is_jump(insn) && !insn->target && !insn->slot;
        body->has_call |= insn->flow == DPS_FLOW_CALL;
    }
    return true;
}

/* No jump names the cases of a switch or the handlers of exceptions.  Where a function may have
 * either, bytes that were not reached count as code if its call frame information covers them. */
static bool is_certain(const struct dps_body *body, const struct dps_insn *insn)
{
    if (insn->is_reached)
        return true;
    return (body->has_indirect_jump ||
            (body->has_call &&
             dps_elf_section(body->image->main.elf, ".gcc_except_table", NULL))) &&
           dps_frame_state(body->image, insn->address) == DPS_STATE_NO_FRAME;
}

static enum dps_trace_exit exit_of(const struct dps_body *body, const struct dps_insn *insn)
{
    if (insn->flow == DPS_FLOW_RETURN)
        return DPS_EXIT_RETURN;
    if (!is_jump(insn) || insn->is_notrack ||
        (insn->target && dps_parts_contain(&body->parts, insn->target)) ||
        dps_frame_state(body->image, insn->address) == DPS_STATE_HAS_FRAME)
        return DPS_EXIT_NONE;
    if (insn->flow == DPS_FLOW_BRANCH)
        return DPS_EXIT_BRANCH;
    return insn->target || insn->slot ? DPS_EXIT_JUMP : DPS_EXIT_INDIRECT;
}

/* Returns the instruction for the entry's probe, or NULL.  That may come after instructions that
 * refuse a probe, if they leave the stack alone.  It also comes after endbr64, which the kernel
 * would have to single-step, unless a loop starts there. */
static const struct dps_insn *find_entry(const struct dps_body *body, bool *loops)
{
    *loops = false;
    struct dps_insn *insn = dps_body_insn(body, body->parts.at[0].start);
    while (insn) {
        struct dps_insn *next = next_of(body, insn);
        bool can_pass = next && insn->flow == DPS_FLOW_PLAIN && insn->keeps_sp;
        bool should_pass = can_pass && insn->is_nop && next->takes_probe && !next->is_jumped_to;
        *loops |= insn->is_jumped_to;
        if (insn->takes_probe && !should_pass)
            return insn;
        *loops |= body->has_indirect_jump;
        insn = can_pass ? next : NULL;
    }
    return NULL;
}

static enum dps_probe_verdict add_sites(dps_sites *sites, struct dps_body *body, uint32_t function,
                                        bool *loops)
{
    const struct dps_insn *entry = find_entry(body, loops);
    if (!entry)
        return DPS_REFUSED;
    DPS_EACH (insn, &body->insns) {
        struct dps_site site = { .address = insn->address,
                                 .function = function,
                                 .enters = insn == entry,
                                 .exit = exit_of(body, insn),
                                 .condition = insn->condition,
                                 .operand = insn->operand };
        if (!site.enters && !site.exit)
            continue;
        if (!is_certain(body, insn))
            return DPS_UNCERTAIN;
        if (!insn->takes_probe || (site.exit == DPS_EXIT_INDIRECT && !insn->has_operand) ||
            (site.exit == DPS_EXIT_BRANCH && insn->condition == DPS_NO_CONDITION))
            return DPS_REFUSED;
        body->out_of_memory |= !dps_array_push(sites, site);
    }
    return DPS_SAFE;
}

enum dps_probe_verdict dps_sites_add(dps_sites *sites, struct dps_body *body, uint32_t function,
                                     bool *loops)
{
    size_t n_before = sites->n;
    enum dps_probe_verdict verdict =
        follow_jumps(body) ? add_sites(sites, body, function, loops) : DPS_UNCERTAIN;
    if (verdict)
        sites->n = n_before;
    return verdict;
}

bool dps_insn_leads_to(const struct dps_insn *insn, const struct dps_intern *set)
{
    uint64_t address = insn->target ?: insn->slot;
    return address && dps_intern_find(set, DPS_BYTES_OF(address)) != DPS_NO_ID;
}

void dps_sites_add_landings(dps_sites *sites, struct dps_body *body,
                            const struct dps_intern *returns_twice)
{
    if (!follow_jumps(body))
        return;
    DPS_EACH (call, &body->insns) {
        if (call->flow != DPS_FLOW_CALL || !call->is_reached ||
            !dps_insn_leads_to(call, returns_twice))
            continue;
        const struct dps_insn *next = next_of(body, call);
        if (next && next->takes_probe)
            body->out_of_memory |=
                !dps_array_push(sites, (struct dps_site){ next->address, .lands = true });
    }
}
