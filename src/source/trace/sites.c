#include "source/trace/sites.h"

enum {
    REACHED = 1,
    JUMPED_TO = 2,
};

/* What following a function's jumps has shown. */
struct site_survey {
    struct dps_body *body;
    uint8_t *marks; /* For each instruction. */
    DPS_ARRAY(const struct dps_insn *) todo;
    bool has_indirect_jump, has_call;
};

static bool is_jump(const struct dps_insn *insn)
{
    return insn->flow == DPS_FLOW_JUMP || insn->flow == DPS_FLOW_BRANCH;
}

static uint8_t *marks_of(const struct site_survey *survey, const struct dps_insn *insn)
{
    return &survey->marks[insn - survey->body->insns.at];
}

static const struct dps_insn *next_of(const struct dps_body *body, const struct dps_insn *insn)
{
    bool is_last = insn + 1 == body->insns.at + body->insns.n;
    return !is_last && insn[1].address == insn->address + insn->size ? insn + 1 : NULL;
}

/* Hand-written code may have several entries, or keep data between its instructions.  A probe in
 * data, or in the middle of an instruction, would corrupt the program. */
static bool looks_like_plain_code(struct site_survey *survey)
{
    const struct dps_body *body = survey->body;
    uint64_t start = body->parts.at[0].start;
    DPS_EACH (insn, &body->insns) {
        bool leads_inside = insn->target && dps_parts_hold(&body->parts, insn->target);
        const struct dps_insn *target = leads_inside ? dps_body_insn(body, insn->target) : NULL;
        if (insn->flow == DPS_FLOW_UNKNOWN || (leads_inside && !target) ||
            (target && !is_jump(insn) && insn->target != start) ||
            (insn->data != start && dps_parts_hold(&body->parts, insn->data)))
            return false;
        if (target && is_jump(insn))
            *marks_of(survey, target) |= JUMPED_TO;
    }
    DPS_EACH (part, &body->parts) {
        const struct dps_symbol *last = dps_image_function(body->image, part->end - 1);
        if (last ? last->start != part->start : part == body->parts.at)
            return false;
    }
    return true;
}

static void reach(struct site_survey *survey, const struct dps_insn *insn)
{
    if (!insn || (*marks_of(survey, insn) & REACHED))
        return;
    *marks_of(survey, insn) |= REACHED;
    survey->todo.at[survey->todo.n++] = insn;
}

static void follow_jumps(struct site_survey *survey)
{
    const struct dps_body *body = survey->body;
    reach(survey, dps_body_insn(body, body->parts.at[0].start));
    while (survey->todo.n) {
        const struct dps_insn *insn = survey->todo.at[--survey->todo.n];
        if (is_jump(insn) && insn->target)
            reach(survey, dps_body_insn(body, insn->target));
        if (insn->flow == DPS_FLOW_PLAIN || insn->flow == DPS_FLOW_CALL ||
            insn->flow == DPS_FLOW_BRANCH)
            reach(survey, next_of(body, insn));
        survey->has_indirect_jump |= is_jump(insn) && !insn->target && !insn->slot;
        survey->has_call |= insn->flow == DPS_FLOW_CALL;
    }
}

/* No jump names the cases of a switch or the handlers of exceptions.  Where a function may have
 * such, we take the word of its call frame information that they are code. */
static bool is_certain(const struct site_survey *survey, const struct dps_insn *insn)
{
    struct dps_image *image = survey->body->image;
    if (*marks_of(survey, insn) & REACHED)
        return true;
    return (survey->has_indirect_jump ||
            (survey->has_call && dps_elf_section(image->main.elf, ".gcc_except_table", NULL))) &&
           dps_frame_state(image, insn->address) == DPS_STATE_BARE;
}

static enum dps_trace_exit exit_of(const struct dps_body *body, const struct dps_insn *insn)
{
    if (insn->flow == DPS_FLOW_RETURN)
        return DPS_EXIT_RETURN;
    if (!is_jump(insn) || insn->stays_inside ||
        (insn->target && dps_parts_hold(&body->parts, insn->target)) ||
        dps_frame_state(body->image, insn->address) == DPS_STATE_BUILT)
        return DPS_EXIT_NONE;
    if (insn->flow == DPS_FLOW_BRANCH)
        return DPS_EXIT_BRANCH;
    return insn->target || insn->slot ? DPS_EXIT_JUMP : DPS_EXIT_INDIRECT;
}

/* The probe may come after instructions that refuse one, if they leave the stack alone.  It also
 * comes after endbr64, which the kernel would have to single-step, unless a loop starts there. */
static const struct dps_insn *find_entry(const struct site_survey *survey, bool *loops)
{
    const struct dps_body *body = survey->body;
    *loops = false;
    const struct dps_insn *insn = dps_body_insn(body, body->parts.at[0].start);
    while (insn) {
        const struct dps_insn *next = next_of(body, insn);
        bool can_pass = next && insn->flow == DPS_FLOW_PLAIN && insn->keeps_sp;
        bool should_pass = can_pass && insn->is_filler && next->takes_probe &&
                           !(*marks_of(survey, next) & JUMPED_TO);
        *loops |= *marks_of(survey, insn) & JUMPED_TO;
        if (insn->takes_probe && !should_pass)
            return insn;
        *loops |= survey->has_indirect_jump;
        insn = can_pass ? next : NULL;
    }
    return NULL;
}

static enum dps_probe_verdict add_sites(dps_sites *sites, const struct site_survey *survey,
                                        uint32_t function, bool *loops)
{
    struct dps_body *body = survey->body;
    const struct dps_insn *entry = find_entry(survey, loops);
    if (!entry)
        return DPS_REFUSED;
    DPS_EACH (insn, &body->insns) {
        struct dps_site site = { insn->address,       function,        insn == entry, false,
                                 exit_of(body, insn), insn->condition, insn->operand };
        if (!site.enters && !site.exit)
            continue;
        if (!is_certain(survey, insn))
            return DPS_UNCERTAIN;
        if (!insn->takes_probe || (site.exit == DPS_EXIT_INDIRECT && !insn->has_operand) ||
            (site.exit == DPS_EXIT_BRANCH && insn->condition == DPS_NO_CONDITION))
            return DPS_REFUSED;
        body->out_of_memory |= !dps_array_push(sites, site);
    }
    return DPS_SAFE;
}

/* False if the function must be left alone. */
static bool begin_survey(struct site_survey *survey, struct dps_body *body)
{
    *survey = (struct site_survey){ body, calloc(body->insns.n, 1) };
    if (!survey->marks || !dps_array_reserve(&survey->todo, body->insns.n)) {
        body->out_of_memory = true;
        return false;
    }
    if (!looks_like_plain_code(survey))
        return false;
    follow_jumps(survey);
    return true;
}

static void end_survey(struct site_survey *survey)
{
    free(survey->marks);
    dps_array_free(&survey->todo);
}

enum dps_probe_verdict dps_sites_add(dps_sites *sites, struct dps_body *body, uint32_t function,
                                     bool *loops)
{
    size_t n_before = sites->n;
    struct site_survey survey;
    enum dps_probe_verdict verdict =
        begin_survey(&survey, body) ? add_sites(sites, &survey, function, loops) : DPS_UNCERTAIN;
    end_survey(&survey);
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
    struct site_survey survey;
    bool is_safe = begin_survey(&survey, body);
    DPS_EACH (call, &body->insns) {
        if (!is_safe || call->flow != DPS_FLOW_CALL || !dps_insn_leads_to(call, returns_twice) ||
            !(*marks_of(&survey, call) & REACHED))
            continue;
        const struct dps_insn *next = next_of(body, call);
        if (next && next->takes_probe)
            body->out_of_memory |=
                !dps_array_push(sites, (struct dps_site){ next->address, .lands = true });
    }
    end_survey(&survey);
}
