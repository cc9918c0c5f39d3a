#include "ovs/flow/analysis/check_bits.h"

#define LEAST_SAMPLE 24
#define MOST_SLOTS (2 * DPS_MAX_TERMS)
#define LOWEST_BIT_OF_EACH_BYTE UINT64_C(0x0101010101010101)

/* A word for DPS_BIT_CLEAR and one for DPS_BIT_SET, so that one addition counts both. */
typedef uint64_t word_pair __attribute__((vector_size(16)));

/* How many rules want each bit of one slot clear or set.  Byte B of word K counts bit 8 * B + K, so
 * that eight additions count all 64 bits. */
struct slot_counts {
    uint64_t slot;
    word_pair counts[2][8]; /* By sample. */
    uint64_t clear, set;    /* The bits that any rule wants clear, and set. */
    uint64_t always;        /* The bits that all rules with this slot match. */
    size_t n_rules;
};

struct bit_counts {
    struct slot_counts slots[MOST_SLOTS];
    size_t n_slots, n_rules;
};

void dps_sample_rules(struct dps_rule_sample *sample, struct dps_check_rules rules)
{
    /* Larger sets get larger samples, since a poor choice of a bit costs more there. */
    sample->n =
        DPS_MIN(rules.n, DPS_CLAMP(rules.n / 8, (size_t)LEAST_SAMPLE, DPS_COUNT(sample->at)));
    for (size_t i = 0; i < sample->n; i++) {
        /* Even steps would meet only one kind of rule where kinds take turns. */
        size_t start = rules.n * i / sample->n, end = rules.n * (i + 1) / sample->n;
        uint64_t scatter = (rules.n + i) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
        sample->at[i] = rules.at[start + (scatter * (end - start) >> 32)];
    }
}

static void count_term(struct bit_counts *all, size_t side, const struct dps_match_term *term)
{
    struct slot_counts *slot = all->slots;
    while (slot < all->slots + all->n_slots && slot->slot != term->slot)
        slot++;
    if (slot == all->slots + DPS_COUNT(all->slots))
        return;
    if (slot == all->slots + all->n_slots)
        all->slots[all->n_slots++] = (struct slot_counts){ term->slot, .always = UINT64_MAX };

    uint64_t clear = term->mask & ~term->value;
    word_pair wanted = { clear, term->value };
#pragma GCC unroll 8
    for (unsigned k = 0; k < 8; k++)
        slot->counts[side][k] += wanted >> k & LOWEST_BIT_OF_EACH_BYTE;
    slot->clear |= clear;
    slot->set |= term->value;
    slot->always &= term->mask;
    slot->n_rules++;
}

static void count_sample(struct bit_counts *all, size_t side, const struct dps_rule_sample *sample)
{
    for (size_t i = 0; i < sample->n; i++) {
        for (size_t k = 0; k < sample->at[i]->match.n; k++)
            count_term(all, side, &sample->at[i]->match.at[k]);
    }
    all->n_rules += sample->n;
}

static void read_counts(const struct slot_counts *slot, size_t side, unsigned bit, size_t n_rules,
                        unsigned *counts)
{
    counts[DPS_BIT_CLEAR] = slot->counts[side][bit % 8][DPS_BIT_CLEAR] >> (bit & ~7U) & UINT8_MAX;
    counts[DPS_BIT_SET] = slot->counts[side][bit % 8][DPS_BIT_SET] >> (bit & ~7U) & UINT8_MAX;
    counts[DPS_BIT_WILDCARD] = (unsigned)n_rules - counts[DPS_BIT_CLEAR] - counts[DPS_BIT_SET];
}

/* The bits in which the rules differ, and which can therefore divide them. */
static uint64_t varying_bits(const struct bit_counts *all, const struct slot_counts *slot)
{
    uint64_t always = slot->n_rules == all->n_rules ? slot->always : 0;
    return (slot->clear & slot->set) | ((slot->clear | slot->set) & ~always);
}

unsigned dps_choose_bit(const struct dps_rule_sample *first, const struct dps_rule_sample *second,
                        dps_bit_rater *rate, struct dps_match_bit *bit)
{
    struct bit_counts all;
    all.n_slots = all.n_rules = 0;
    size_t second_side = first != second;
    count_sample(&all, 0, first);
    if (second_side)
        count_sample(&all, second_side, second);

    unsigned best = 0;
    for (const struct slot_counts *slot = all.slots; slot < all.slots + all.n_slots; slot++) {
        DPS_EACH_BIT (number, varying_bits(&all, slot)) {
            unsigned counts[2][DPS_N_TERNARIES];
            read_counts(slot, 0, number, first->n, counts[0]);
            read_counts(slot, second_side, number, second->n, counts[1]);
            unsigned rating = rate(counts[0], counts[1]);
            if (rating > best || (rating == best && best && slot->slot < bit->slot)) {
                best = rating;
                *bit = (struct dps_match_bit){ slot->slot, UINT64_C(1) << number };
            }
        }
    }
    return best;
}

void dps_divide_rules(struct dps_check_rules rules, struct dps_match_bit bit,
                      struct dps_check_rules parts[DPS_N_TERNARIES])
{
    size_t n_clear = 0, n_matched = rules.n;
    for (size_t i = 0; i < n_matched;) {
        enum dps_ternary wanted = dps_rule_bit(rules.at[i], bit);
        if (wanted == DPS_BIT_CLEAR)
            dps_swap_rules(rules, i, n_clear++);
        else if (wanted == DPS_BIT_WILDCARD)
            dps_swap_rules(rules, i, --n_matched);
        i += wanted != DPS_BIT_WILDCARD;
    }
    parts[DPS_BIT_CLEAR] = (struct dps_check_rules){ rules.at, n_clear };
    parts[DPS_BIT_SET] = (struct dps_check_rules){ rules.at + n_clear, n_matched - n_clear };
    parts[DPS_BIT_WILDCARD] = (struct dps_check_rules){ rules.at + n_matched, rules.n - n_matched };
}
