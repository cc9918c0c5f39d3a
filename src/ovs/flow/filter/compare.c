/* What the operators mean for each type of value. */
#include "ovs/flow/filter/clause.h"

void dps_operand_read(struct dps_filter_operand *operand, struct dps_slice text, bool quoted)
{
    struct dps_slice digits;
    *operand = (struct dps_filter_operand){ text, quoted, .has_mask = dps_slice_chr(text, '/') };
    operand->is_true = !quoted && dps_slice_equal_nocase(text, DPS_SLICE("true"));
    operand->is_false = !quoted && dps_slice_equal_nocase(text, DPS_SLICE("false"));
    operand->is_decimal = dps_read_decimal(text, &digits);
    operand->decimal = operand->is_decimal ? dps_decimal_value(digits) : 0;
    operand->is_number = dps_read_masked(text, DPS_WIDE_BITS, &operand->masked);
    operand->is_mac = !operand->is_number && dps_read_mac(text, &operand->masked);
    operand->is_ip = !operand->is_number && !operand->is_mac && dps_read_ip(text, &operand->masked);
}

/* A user who writes "est" says nothing of the other flags, unlike a dump. */
static bool read_wanted_flags(const struct dps_flow_key *key,
                              const struct dps_filter_operand *operand, struct dps_flag_bits *flags)
{
    if (!dps_read_flags(key->flags, operand->text, flags))
        return false;
    if (!operand->is_number && flags->mask == UINT64_MAX)
        flags->mask = flags->value;
    return !flags->has_unknown;
}

static bool is_ordering(enum dps_operator op)
{
    return op >= DPS_BELOW && op <= DPS_AT_LEAST;
}

static bool order_holds(enum dps_operator op, int order)
{
    switch (op) {
    case DPS_BELOW:
        return order < 0;
    case DPS_AT_MOST:
        return order <= 0;
    case DPS_ABOVE:
        return order > 0;
    case DPS_AT_LEAST:
        return order >= 0;
    default:
        return order == 0;
    }
}

/* Between addresses, "less" is "inside". */
static bool compare_sets(enum dps_operator op, const struct dps_masked *ours,
                         const struct dps_masked *theirs)
{
    bool covers = dps_masked_contains(ours, theirs), inside = dps_masked_contains(theirs, ours);
    switch (op) {
    case DPS_WOULD_MATCH:
    case DPS_AT_LEAST:
        return covers;
    case DPS_INSIDE:
    case DPS_AT_MOST:
        return inside;
    case DPS_BELOW:
        return inside && !covers;
    case DPS_ABOVE:
        return covers && !inside;
    default:
        return covers && inside;
    }
}

/* Each version of OpenFlow says "no tag" with another mask. */
static void unify_untagged(struct dps_masked *tci)
{
    if (tci->mask.limbs[0] & DPS_VLAN_PRESENT && !(tci->value.limbs[0] & tci->mask.limbs[0]))
        tci->mask.limbs[0] = UINT16_MAX;
}

static bool compare_numbers(const struct dps_clause *clause, const struct dps_value *value,
                            struct dps_masked *ours)
{
    struct dps_masked theirs = clause->operand.masked;
    if (dps_slice_is(value->name, "vlan_tci")) {
        unify_untagged(ours);
        unify_untagged(&theirs);
    }
    struct dps_wide low, high, most;
    if (is_ordering(clause->op)) {
        /* A masked value is in order if all that it matches is. */
        dps_masked_bounds(ours, &low, &high);
        return order_holds(clause->op, dps_wide_compare(&low, &theirs.value)) &&
               order_holds(clause->op, dps_wide_compare(&high, &theirs.value));
    }
    dps_wide_set_ones(&most, ours->bits);
    if (!clause->operand.has_mask && dps_wide_compare(&theirs.value, &most) > 0)
        return dps_wide_compare(&theirs.value, &ours->value) == 0;
    for (size_t i = 0; i < DPS_WIDE_LIMBS; i++)
        theirs.mask.limbs[i] &= most.limbs[i] | ours->mask.limbs[i];
    /* On a field without masks, a mask selects values, as cookie=0x10/0xf0 does in ovs-ofctl. */
    bool chooses =
        clause->operand.has_mask && value->type != DPS_MASKED && !dps_slice_chr(value->text, '/');
    return compare_sets(chooses ? DPS_INSIDE : clause->op, ours, &theirs);
}

static bool compare_text(const struct dps_clause *clause, const struct dps_value *value)
{
    struct dps_slice ours = dps_unquote(value->text), theirs = clause->operand.text;
    if (clause->op == DPS_WOULD_MATCH)
        return !theirs.len || (ours.len && memmem(ours.at, ours.len, theirs.at, theirs.len));
    /* A name is neither more nor less than a number. */
    if (is_ordering(clause->op))
        return !clause->operand.is_number && !clause->operand.is_decimal &&
               !dps_is_digit(dps_slice_first(ours)) &&
               order_holds(clause->op, dps_slice_compare(ours, theirs));
    if (dps_slice_is(value->name, "field") && dps_are_same_field(ours, theirs))
        return true;
    bool reserved =
        dps_slice_equal_nocase(ours, theirs) && dps_keyword_find(DPS_OPENFLOW_ACTIONS, ours);
    return reserved || dps_slice_equal(ours, theirs);
}

static bool compare_flags(const struct dps_clause *clause, const struct dps_value *value)
{
    const struct dps_filter_operand *operand = &clause->operand;
    struct dps_flag_bits ours, theirs;
    if (!dps_read_flags(value->key->flags, value->text, &ours) ||
        !read_wanted_flags(value->key, operand, &theirs))
        return compare_text(clause, value);

    uint64_t differing = ours.value ^ theirs.value;
    if (clause->op == DPS_WOULD_MATCH && operand->is_number)
        return !(differing & ours.mask & theirs.mask);
    /* Without a sign, as in ct_state~=est, a flag finds +est and -est alike. */
    if (clause->op == DPS_WOULD_MATCH && dps_is_letter(dps_slice_first(operand->text)))
        return !(theirs.mask & ~(ours.mask == UINT64_MAX ? ours.value : ours.mask));
    if (operand->is_number && ours.mask != theirs.mask)
        return false;
    return !(theirs.mask & (differing | ~ours.mask));
}

/* output=2 is output.port=2, and load=reg0 is load.dst.field=reg0. */
static bool stands_for(const struct dps_value *member, const struct dps_value *value)
{
    return !member->name.len || dps_slice_is(member->name, "field") ||
           dps_slice_is(member->name, "port") ||
           (dps_slice_is(member->name, "dst") && member->type == DPS_OBJECT) ||
           (dps_value_role(value) == DPS_FLOW_ROLE_OUTPUT && member == value->first);
}

static bool compare_members(const struct dps_clause *clause, const struct dps_value *value)
{
    for (const struct dps_value *member = value->first; member; member = member->next) {
        if (clause->op == DPS_WOULD_MATCH &&
            dps_slice_equal_nocase(member->name, clause->operand.text))
            return true;
        if (stands_for(member, value) && dps_clause_compare(clause, member))
            return true;
    }
    return false;
}

bool dps_clause_compare(const struct dps_clause *clause, const struct dps_value *value)
{
    const struct dps_filter_operand *operand = &clause->operand;
    struct dps_masked ours;
    struct dps_slice digits;
    if (value->type == DPS_FLAG)
        return dps_word_in(operand->text, "true 1");
    if (value->type >= DPS_OBJECT)
        return compare_members(clause, value);
    if (value->type == DPS_FLAGS)
        return compare_flags(clause, value);

    if (value->type != DPS_DECIMAL && dps_read_typed(value->type, value->key, value->text, &ours)) {
        if (value->type == DPS_IP || value->type == DPS_ADDRESS || value->type == DPS_MAC)
            return (operand->is_ip || operand->is_mac) && ours.bits == operand->masked.bits &&
                   compare_sets(clause->op, &ours, &operand->masked);
        if (operand->is_number)
            return compare_numbers(clause, value, &ours);
    }
    if (operand->is_decimal && value->type != DPS_STRING && dps_read_decimal(value->text, &digits))
        return order_holds(clause->op, DPS_COMPARE(dps_decimal_value(digits), operand->decimal));
    return compare_text(clause, value);
}

/* What the operand would have to be for this key, or NULL if it is that. */
static const char *unmet_need(const struct dps_clause *clause, const struct dps_flow_key *key)
{
    const struct dps_filter_operand *operand = &clause->operand;
    struct dps_flag_bits flags;
    switch (key->type) {
    case DPS_FLAG:
        return dps_word_in(operand->text, "true false 1 0") ? NULL : "true or false";
    case DPS_INT:
    case DPS_MASKED:
        return operand->is_number ? NULL : "a number";
    case DPS_DECIMAL:
        return operand->is_decimal || dps_slice_is(operand->text, "never") ? NULL : "a number";
    case DPS_IP:
        return operand->is_ip ? NULL : "an IP address or a subnet";
    case DPS_MAC:
        return operand->is_mac ? NULL : "a MAC address";
    case DPS_FLAGS:
        return read_wanted_flags(key, operand, &flags) ? NULL : "made of its flags: ";
    default:
        return NULL;
    }
}

int dps_clause_check(const struct dps_clause *clause, const struct dps_flow_key *key,
                     struct dps_error *err)
{
    if (is_ordering(clause->op) && (key->type == DPS_FLAG || key->type == DPS_FLAGS))
        return dps_reject(err, -EINVAL, "%.*s has no order", DPS_SLICE_ARGS(clause->key));

    /* Quotes ask for text, such as an address that someone has blanked out. */
    const char *need = clause->operand.quoted ? NULL : unmet_need(clause, key);
    if (!need)
        return 0;
    return dps_reject(err, -EINVAL, "the value for %.*s must be %s%s", DPS_SLICE_ARGS(clause->key),
                      need, key->flags ?: "");
}
