/* Which rule takes all the packets of a match. */
#include "flow/analysis/check_rules.h"

struct dps_cover_shape {
    struct dps_terms masks;
    uint16_t priority; /* The highest of the rules that can cover; 0 if there is none. */
};

bool dps_terms_project(struct dps_terms match, struct dps_terms shape, uint64_t *values)
{
    size_t at = 0;
    for (size_t i = 0; i < shape.n; i++) {
        while (at < match.n && match.at[at].slot < shape.at[i].slot)
            at++;
        if (at == match.n || match.at[at].slot != shape.at[i].slot ||
            shape.at[i].mask & ~match.at[at].mask)
            return false;
        values[i] = match.at[at].value & shape.at[i].mask;
    }
    return true;
}

static struct dps_slice bytes_of(const uint64_t *words, size_t n_words)
{
    return (struct dps_slice){ (const char *)words, n_words * sizeof *words };
}

static bool find_shape(struct dps_cover *cover, struct dps_check_rule *rule)
{
    uint64_t key[2 * DPS_MAX_TERMS + 1];
    key[0] = rule->match.n;
    for (size_t i = 0; i < rule->match.n; i++) {
        key[2 * i + 1] = rule->match.at[i].slot;
        key[2 * i + 2] = rule->match.at[i].mask;
    }
    rule->shape = dps_intern(&cover->shape_ids, bytes_of(key, 2 * rule->match.n + 1));
    return rule->shape != DPS_NO_ID &&
           (rule->shape < cover->shapes.n ||
            dps_array_push(&cover->shapes, (struct dps_cover_shape){ rule->match }));
}

bool dps_cover_add(struct dps_cover *cover, struct dps_check_rule *rule)
{
    if (!find_shape(cover, rule))
        return false;
    if (rule->partial || rule->is_clause)
        return true;
    struct dps_cover_shape *shape = &cover->shapes.at[rule->shape];
    shape->priority = DPS_MAX(shape->priority, rule->flow->priority);

    uint64_t key[DPS_MAX_TERMS + 1];
    key[0] = rule->shape;
    dps_terms_project(rule->match, rule->match, key + 1);
    uint32_t id = dps_intern(&cover->match_ids, bytes_of(key, rule->match.n + 1));
    if (id >= cover->highest.n)
        return id != DPS_NO_ID && dps_array_push(&cover->highest, rule);
    if (rule->flow->priority > cover->highest.at[id]->flow->priority)
        cover->highest.at[id] = rule;
    return true;
}

const struct dps_check_rule *dps_cover_find(const struct dps_cover *cover, struct dps_terms match,
                                            uint16_t priority)
{
    const struct dps_check_rule *found = NULL;
    uint64_t key[DPS_MAX_TERMS + 1];
    for (size_t i = 0; i < cover->shapes.n; i++) {
        const struct dps_cover_shape *shape = &cover->shapes.at[i];
        if (shape->priority <= priority || !dps_terms_project(match, shape->masks, key + 1))
            continue;
        key[0] = i;
        uint32_t id = dps_intern_find(&cover->match_ids, bytes_of(key, shape->masks.n + 1));
        if (id != DPS_NO_ID && cover->highest.at[id]->flow->priority > priority) {
            found = cover->highest.at[id];
            priority = found->flow->priority;
        }
    }
    return found;
}

void dps_cover_free(struct dps_cover *cover)
{
    dps_intern_free(&cover->shape_ids);
    dps_intern_free(&cover->match_ids);
    dps_array_free(&cover->shapes);
    dps_array_free(&cover->highest);
}
