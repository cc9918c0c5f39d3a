#include "ovs/flow/parse/dissect.h"

#include "ovs/flow/parse/extras.h"

void dps_dissector_start(struct dps_dissector *dissector, const struct dps_flow *flow)
{
    dissector->flow = flow;
    dissector->head.n = dissector->tail.n = 0;
    dissector->has_match = dissector->has_head = dissector->has_tail = false;
    dps_arena_clear(&dissector->values);
}

void dps_dissector_free(struct dps_dissector *dissector)
{
    dps_array_free(&dissector->head);
    dps_array_free(&dissector->tail);
    dps_arena_free(&dissector->values);
    dps_buf_free(&dissector->memo);
    dps_buf_free(&dissector->match_memo);
    dps_buf_free(&dissector->recent.actions);
}

/* Whether a pair whose key is in no table is a match field all the same: a part of one, as
 * reg0[0..3], or one that only the kernel knows. */
static bool is_unlisted_field(const struct dps_flow *flow, struct dps_slice key)
{
    if (flow->kind == DPS_DATAPATH)
        return dps_is_kernel_key(key);
    return dps_keyword_find(DPS_OPENFLOW_FIELDS, dps_subfield_name(key));
}

/* Whether the pair at 'offset' is one of the figures that vendors add to a datapath flow's
 * counters. */
static bool is_figure(const struct dps_flow *flow, size_t offset)
{
    return flow->kind == DPS_DATAPATH && flow->has_packets && offset > flow->match_end &&
           dps_is_blank(flow->text[offset - 1]);
}

static enum dps_section section_in_head(const struct dps_flow *flow,
                                        const struct dps_flow_item *item)
{
    size_t offset = (size_t)(item->pair.text.at - flow->text);
    if (!item->name && !is_figure(flow, offset) && !is_unlisted_field(flow, item->pair.key))
        return DPS_SECTION_UNKNOWN;
    if (flow->kind == DPS_DATAPATH && offset < flow->match)
        return DPS_SECTION_UFID;
    /* The syntax of add-flow mixes the two. */
    bool info = offset < flow->match || offset >= flow->match_end ||
                (flow->kind == DPS_OPENFLOW && dps_flow_role_is_info(dps_flow_role_of(item->name)));
    return info ? DPS_SECTION_INFO : DPS_SECTION_MATCH;
}

/* NULL if memory ran out.  The item counts once 'items->n' has been raised. */
static struct dps_flow_item *blank_item(struct dps_dissector *dissector, dps_items *items)
{
    if (!dps_array_reserve(items, items->n + 1)) {
        dissector->failed = true;
        return NULL;
    }
    items->at[items->n].highlighted = false;
    items->at[items->n].value = NULL;
    return &items->at[items->n];
}

static void split_head(struct dps_dissector *dissector, struct dps_slice rest)
{
    const struct dps_flow *flow = dissector->flow;
    dps_items *items = &dissector->head;
    items->n = 0;
    for (struct dps_flow_item *item; (item = blank_item(dissector, items)); items->n++) {
        if (!(flow->kind == DPS_OPENFLOW ? dps_kv_next(&rest, &item->pair)
                                         : dps_kv_next_datapath_key(&rest, &item->pair)))
            break;
        item->name = dps_keyword_find(dps_fields_of(flow->kind), item->pair.key);
        item->section = section_in_head(flow, item);
    }
}

dps_items *dps_dissect_head(struct dps_dissector *dissector)
{
    if (!dissector->has_head)
        split_head(dissector, dps_flow_head(dissector->flow));
    dissector->has_head = dissector->has_match = true;
    return &dissector->head;
}

dps_items *dps_dissect_match(struct dps_dissector *dissector)
{
    if (dissector->flow->kind == DPS_DATAPATH || dissector->flow->has_odd_keys)
        return dps_dissect_head(dissector);
    if (!dissector->has_match)
        split_head(dissector, dps_flow_match(dissector->flow));
    dissector->has_match = true;
    return &dissector->head;
}

dps_items *dps_dissect_tail(struct dps_dissector *dissector)
{
    const struct dps_flow *flow = dissector->flow;
    dps_items *items = &dissector->tail;
    if (dissector->has_tail)
        return items;
    dissector->has_tail = true;

    struct dps_slice actions = dps_flow_actions(flow);
    struct dps_slice extra = dps_slice_skip(dps_flow_text(flow), flow->actions_end);
    for (struct dps_flow_item *item; (item = blank_item(dissector, items)); items->n++) {
        if (dps_next_action(flow->kind, &actions, &item->pair)) {
            item->name = dps_keyword_find(dps_actions_of(flow->kind), item->pair.key);
            item->section = DPS_SECTION_ACTIONS;
            continue;
        }
        if (!dps_extra_next(&extra, &item->pair))
            break;
        item->name = NULL;
        item->section = DPS_SECTION_EXTRA;
    }
    return items;
}

/* Puts 0x before a cookie that lacks it, if the reader has taken it for hexadecimal. */
static void canonicalize_cookie(struct dps_dissector *dissector, struct dps_value *value)
{
    uint64_t cookie = dissector->flow->cookie, hex;
    if (!dps_read_hex(value->text, &hex) || hex != cookie)
        return;
    const struct dps_slice parts[] = { DPS_SLICE("0x"), value->text };
    value->text = dps_slices_join(&dissector->values, parts, DPS_COUNT(parts));
    dissector->failed |= !value->text.at;
}

const struct dps_value *dps_item_value(struct dps_dissector *dissector, struct dps_flow_item *item)
{
    if (item->value)
        return item->value;
    if (item->section == DPS_SECTION_ACTIONS)
        return item->value = dps_form_action(dissector, NULL, &item->pair, item->name);

    item->value = dps_form_pair(dissector, NULL, &item->pair, item->name ? item->name->key : NULL);
    enum dps_flow_role role = dps_flow_role_of(item->name);
    if (role == DPS_FLOW_ROLE_TABLE || role == DPS_FLOW_ROLE_PRIORITY || role == DPS_FLOW_ROLE_INFO)
        item->value->name = (struct dps_slice){ item->name->usual->text, item->name->usual->len };
    else if (role == DPS_FLOW_ROLE_COOKIE)
        canonicalize_cookie(dissector, item->value);
    return item->value;
}

struct dps_flow_item *dps_dissect_find(struct dps_dissector *dissector, const char *key)
{
    dps_items *head = dps_dissect_head(dissector);
    for (size_t i = 0; i < head->n; i++) {
        if (dps_slice_is(head->at[i].pair.key, key))
            return &head->at[i];
    }
    return NULL;
}

void dps_dissect_each_action(struct dps_dissector *dissector,
                             void (*visit)(void *arg, const struct dps_value *action), void *arg)
{
    dps_items *tail = dps_dissect_tail(dissector);
    for (size_t i = 0; i < tail->n; i++)
        dps_value_each_action(dps_item_value(dissector, &tail->at[i]), visit, arg);
}
