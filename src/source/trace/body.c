#include "source/trace/body.h"

/* A symbol "NAME.cold", and the function NAME that it is a part of.  The pair is ambiguous if
 * several parts or functions bear that name. */
struct dps_cold {
    const struct dps_symbol *part, *owner;
    bool is_ambiguous;
};

/* Returns NAME for a symbol "NAME.cold" or "NAME.cold.1", and else an empty slice. */
static struct dps_slice owner_name(const struct dps_symbol *symbol)
{
    const char *suffix = strstr(symbol->raw, ".cold");
    bool is_cold = suffix && (!suffix[5] || suffix[5] == '.');
    return dps_slice_span(symbol->raw, is_cold ? suffix : symbol->raw);
}

bool dps_symbol_is_cold(const struct dps_symbol *symbol)
{
    return owner_name(symbol).len;
}

const struct dps_symbol *dps_symbol_alias(const struct dps_image *image,
                                          const struct dps_symbol *symbol)
{
    const struct dps_symbol *next = symbol + 1;
    return next < image->symbols.at + image->symbols.n && next->start == symbol->start ? next
                                                                                       : NULL;
}

bool dps_body_init(struct dps_body *body, struct dps_image *image)
{
    body->image = image;
    body->colds.keys.borrows = true;
    DPS_EACH (symbol, &image->symbols) {
        if (!dps_symbol_is_cold(symbol))
            continue;
        struct dps_cold *cold =
            dps_map_add(&body->colds, owner_name(symbol), (struct dps_cold){ .part = symbol });
        if (!cold)
            return false;
        cold->is_ambiguous |= cold->part != symbol;
    }
    DPS_EACH (symbol, &image->symbols) {
        struct dps_cold *cold = dps_map_find(&body->colds, dps_slice_of(symbol->raw));
        if (cold) {
            cold->is_ambiguous |= cold->owner && cold->owner->start != symbol->start;
            cold->owner = symbol;
        }
    }
    return true;
}

void dps_body_free(struct dps_body *body)
{
    dps_array_free(&body->parts);
    dps_array_free(&body->insns);
    dps_buf_free(&body->bytes);
    dps_map_free(&body->colds);
}

bool dps_parts_contain(const dps_parts *parts, uint64_t address)
{
    DPS_EACH (part, parts) {
        if (address >= part->start && address < part->end)
            return true;
    }
    return false;
}

static bool add_part(struct dps_body *body, struct dps_range part)
{
    if (!dps_image_read(body->image, part.start, part.end - part.start, &body->bytes))
        return false;
    bool is_x86 = body->image->header.e_machine == EM_X86_64;
    bool is_done =
        dps_array_push(&body->parts, part) &&
        (is_x86 ? dps_decode_x86 : dps_decode_arm64)(&body->bytes, part.start, &body->insns);
    body->out_of_memory |= !is_done;
    return is_done;
}

static bool add_cold_part(struct dps_body *body, const struct dps_symbol *part)
{
    return !part->size || dps_parts_contain(&body->parts, part->start) ||
           add_part(body, (struct dps_range){ part->start, part->start + part->size });
}

/* Adds the cold part that 'insn' jumps to, if any.  In a stripped file such a part has no name, but
 * a jump that is made with a frame in place cannot be a tail call, so it leads to a part. */
static bool add_part_after(struct dps_body *body, struct dps_insn insn)
{
    if (!insn.target || insn.flow == DPS_FLOW_CALL || dps_parts_contain(&body->parts, insn.target))
        return true;
    const struct dps_symbol *named = dps_image_function(body->image, insn.target);
    if (named)
        return !dps_symbol_is_cold(named) || add_cold_part(body, named);
    struct dps_range part;
    return dps_frame_state(body->image, insn.address) != DPS_STATE_HAS_FRAME ||
           !dps_frame_extent(body->image, insn.target, &part) || add_part(body, part);
}

bool dps_body_load_range(struct dps_body *body, struct dps_range range)
{
    body->parts.n = body->insns.n = 0;
    return add_part(body, range);
}

static int compare_insns(const void *left, const void *right)
{
    const struct dps_insn *a = left, *b = right;
    return DPS_COMPARE(a->address, b->address);
}

/* Cold parts are found both by name and by the jumps to them: only a switch or an exception leads
 * to some, and several static functions may share a name. */
bool dps_body_load(struct dps_body *body, const struct dps_symbol *function)
{
    struct dps_range range = { function->start, function->start + function->size };
    if (!dps_body_load_range(body, range))
        return false;
    for (const struct dps_symbol *name = function; name;
         name = dps_symbol_alias(body->image, name)) {
        const struct dps_cold *cold = dps_map_find(&body->colds, dps_slice_of(name->raw));
        if (cold && !cold->is_ambiguous && !add_cold_part(body, cold->part))
            return false;
    }
    for (size_t i = 0; i < body->insns.n; i++) {
        if (!add_part_after(body, body->insns.at[i]))
            return false;
    }
    if (body->parts.n > 1)
        dps_array_sort(&body->insns, compare_insns);
    return true;
}

struct dps_insn *dps_body_insn(const struct dps_body *body, uint64_t address)
{
    const struct dps_insn key = { address };
    return bsearch(&key, body->insns.at, body->insns.n, sizeof key, compare_insns);
}
