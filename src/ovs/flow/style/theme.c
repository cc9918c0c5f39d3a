#include "ovs/flow/style/theme.h"

#include <stdio.h>

#include "ovs/flow/style/color.h"

#define LONGEST_NAME 64

static struct dps_slice lower_case(struct dps_slice name, char *room)
{
    name = dps_slice_take(name, LONGEST_NAME);
    for (size_t i = 0; i < name.len; i++)
        room[i] = dps_is_letter(name.at[i]) ? name.at[i] | 0x20 : name.at[i];
    return (struct dps_slice){ room, name.len };
}

int dps_theme_select(struct dps_theme *theme, struct dps_slice selector, struct dps_look **lookp)
{
    enum {
        KEY,
        VALUE,
        DELIMITER,
        PLAIN,
        BACKGROUND
    };
    int part = dps_slice_index(dps_slice_cut(&selector, '.'), "key value delim default background");
    struct dps_slice after = selector;
    bool highlighted = dps_slice_is(dps_slice_cut(&after, '.'), "highlighted");
    selector = highlighted ? after : selector;
    if (part < 0 || (part > VALUE && selector.len) || (part > DELIMITER && highlighted))
        return -EINVAL;

    char room[LONGEST_NAME];
    struct dps_rule *rule = &theme->general;
    if (selector.len)
        rule = dps_map_add(&theme->rules, lower_case(selector, room), (struct dps_rule){ 0 });
    if (!rule)
        return -ENOMEM;
    theme->has_types |= dps_slice_starts(selector, "type.");
    dps_look_id *places[] = { &rule->key[highlighted], &rule->value[highlighted],
                              &theme->delimiter[highlighted], &theme->plain, &theme->background };
    dps_look_id *place = places[part];
    if (!*place && !dps_array_push(&theme->looks, (struct dps_look){ DPS_NO_COLOR }))
        return -ENOMEM;
    *place = *place ?: (dps_look_id)theme->looks.n;
    *lookp = &theme->looks.at[*place - 1];
    return 0;
}

void dps_theme_free(struct dps_theme *theme)
{
    for (size_t i = 0; i < theme->looks.n; i++)
        free(theme->looks.at[i].css);
    dps_array_free(&theme->looks);
    dps_map_free(&theme->rules);
}

static const struct dps_rule *rule_for(const struct dps_theme *theme, struct dps_slice name)
{
    static const struct dps_rule none;
    return dps_map_find(&theme->rules, name) ?: &none;
}

/* Style files call types by the names that they have in Python. */
static const char *type_name(const struct dps_flow_item *item, char *room)
{
    const struct dps_flow_key *key = item->name ? item->name->key : NULL;
    uint64_t number;
    switch (key ? key->type : DPS_WORD) {
    case DPS_IP:
        return "type.ipmask";
    case DPS_ADDRESS:
        return "type.ipaddress";
    case DPS_MAC:
        return "type.ethmask";
    case DPS_MASKED:
        snprintf(room, LONGEST_NAME, "type.mask%u", key->bits);
        return room;
    case DPS_DECIMAL:
        return dps_is_digit(dps_slice_first(item->pair.value)) ? "type.float" : "type.str";
    case DPS_FORM_ACTIONS:
    case DPS_FORM_LEARN:
    case DPS_FORM_NUMBERS:
        return "type.list";
    default:
        if (key && key->type >= DPS_OBJECT)
            return "type.dict";
        return dps_read_u64(item->pair.value, &number) ? "type.int" : "type.str";
    }
}

struct dps_pair_looks dps_theme_looks(const struct dps_theme *theme,
                                      const struct dps_flow_item *item, bool is_port)
{
    char room[LONGEST_NAME];
    const struct dps_rule *general = &theme->general;
    const struct dps_rule *own =
        rule_for(theme, is_port ? DPS_SLICE("output") : lower_case(item->pair.key, room));
    const struct dps_rule *typed = theme->has_types && item->pair.value.len
                                       ? rule_for(theme, dps_slice_of(type_name(item, room)))
                                       : own;
    struct dps_pair_looks looks = { 0 };
    for (int marked = item->highlighted; marked >= 0; marked--) {
        looks.key = looks.key ?: own->key[marked] ?: general->key[marked];
        looks.delimiter = looks.delimiter ?: theme->delimiter[marked];
        looks.value = looks.value ?: own->value[marked] ?: typed->value[marked];
        looks.value = looks.value ?: general->value[marked];
    }
    return (struct dps_pair_looks){ looks.key ?: theme->plain, looks.delimiter ?: theme->plain,
                                    looks.value ?: theme->plain };
}
