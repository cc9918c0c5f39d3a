#include "ovs/flow/explain/effects.h"

#include <inttypes.h>

#include "ovs/flow/explain/datapath_port.h"
#include "ovs/flow/parse/pair.h"

#define VLAN_PRIORITY_SHIFT 13

/* A clone or a branch works on a copy of this. */
struct effect_reader {
    struct dps_effects *effects;
    const struct dps_bridge_config *config;
    struct dps_match headers;
    uint32_t shortest, longest;
    bool follows_ct, is_hashed, has_lost_headers;
};

static struct dps_effect *add_effect(struct effect_reader *reader, enum dps_effect_kind kind,
                                     struct dps_slice text)
{
    struct dps_effects *effects = reader->effects;
    struct dps_effect effect = { kind, text, .has_lost_headers = reader->has_lost_headers,
                                 .shortest = reader->shortest, .longest = reader->longest };
    effect.headers = dps_terms_copy(dps_match_terms(&reader->headers), &effects->arena);
    effects->failed |= !effect.headers.at || !dps_array_push(&effects->list, effect);
    return effects->failed ? NULL : &effects->list.at[effects->list.n - 1];
}

static uint64_t number_in(struct dps_slice members, const char *key)
{
    uint64_t number;
    return dps_read_u64(dps_kv_find(members, key), &number) ? number : 0;
}

static void lose_headers(struct effect_reader *reader, enum dps_slot first, enum dps_slot end)
{
    dps_match_forget(&reader->headers, first, end);
    reader->has_lost_headers = true;
}

static void set_keys(struct effect_reader *reader, struct dps_slice keys)
{
    struct dps_datapath_match written;
    dps_read_datapath_match(&written, keys, reader->config);
    if (written.is_tunnelled)
        dps_match_forget(&reader->headers, DPS_FIRST_TUNNEL_SLOT, DPS_N_SLOTS);
    if (written.unread.len)
        lose_headers(reader, DPS_FIRST_HEADER_SLOT, DPS_FIRST_TUNNEL_SLOT);
    for (size_t i = 0; i < written.bits.n; i++)
        dps_match_set_term(&reader->headers, written.bits.terms[i]);
}

/* The userspace datapath builds the outer headers itself.  They are read as the tunnel that the
 * kernel's would be given. */
static void push_tunnel(struct effect_reader *reader, struct dps_slice arguments)
{
    struct dps_slice header = dps_kv_find(arguments, "header");
    struct dps_slice ipv4 = dps_kv_find(header, "ipv4"), geneve = dps_kv_find(header, "geneve");
    struct dps_slice id = dps_kv_find(geneve.at ? geneve : dps_kv_find(header, "vxlan"), "vni");
    struct dps_slice remote = dps_kv_find(ipv4.at ? ipv4 : dps_kv_find(header, "ipv6"), "dst");
    struct dps_slice options = dps_kv_find(geneve, "options");
    struct dps_buf keys = { 0 };
    dps_buf_printf(&keys, "tunnel(%sdst=", ipv4.at ? "" : "ipv6_");
    dps_buf_put_slice(&keys, remote);
    dps_buf_puts(&keys, id.len ? ",tun_id=" : "");
    dps_buf_put_slice(&keys, id);
    dps_buf_puts(&keys, ",geneve(");
    dps_buf_put_slice(&keys, options);
    dps_buf_puts(&keys, "))");
    set_keys(reader, dps_buf_slice(&keys));
    reader->effects->failed |= keys.failed;
    dps_buf_free(&keys);
    add_effect(reader, DPS_EFFECT_OUTPUT, dps_kv_find(arguments, "tnl_port"));
}

static void move_tag(struct dps_match *headers, enum dps_slot from, enum dps_slot to)
{
    struct dps_match_term tag = dps_match_get(headers, from);
    dps_match_forget(headers, DPS_SLOT_VLAN_TCI, DPS_SLOT_INNER_VLAN_TCI + 1);
    dps_match_set_term(headers, (struct dps_match_term){ to, tag.value, tag.mask });
}

static void push_vlan(struct dps_match *headers, struct dps_slice arguments)
{
    uint64_t tag = number_in(arguments, "vid") | DPS_VLAN_PRESENT |
                   number_in(arguments, "pcp") << VLAN_PRIORITY_SHIFT;
    move_tag(headers, DPS_SLOT_VLAN_TCI, DPS_SLOT_INNER_VLAN_TCI);
    dps_match_set_term(headers,
                       (struct dps_match_term){ DPS_SLOT_VLAN_TCI, tag & UINT16_MAX, UINT16_MAX });
}

static void read_upcall(struct effect_reader *reader, struct dps_slice arguments)
{
    struct dps_slice controller = dps_kv_find(arguments, "controller");
    struct dps_slice slow_path = dps_kv_find(arguments, "slow_path");
    if (controller.at)
        add_effect(reader, DPS_EFFECT_CONTROLLER, controller);
    else if (slow_path.at)
        add_effect(reader, DPS_EFFECT_SLOW_PATH, slow_path);
}

static void recirculate(struct effect_reader *reader, struct dps_slice id, bool follows_ct)
{
    struct dps_effects *effects = reader->effects;
    struct dps_effect *effect = follows_ct && !effects->failed
                                    ? &effects->list.at[effects->list.n - 1]
                                    : add_effect(reader, DPS_EFFECT_RECIRCULATE, id);
    if (effect && dps_read_u64(id, &effect->recirc_id))
        effect->is_hashed = reader->is_hashed;
    reader->is_hashed = false;
}

static void read_actions(struct effect_reader *reader, struct dps_slice actions);

static void read_copy(const struct effect_reader *reader, struct dps_slice actions,
                      uint64_t shortest, uint64_t longest)
{
    struct effect_reader copy = *reader;
    copy.shortest = (uint32_t)DPS_MAX(shortest, reader->shortest);
    copy.longest = (uint32_t)DPS_MIN(longest, reader->longest);
    if (copy.shortest <= copy.longest)
        read_actions(&copy, actions);
}

/* False for an action that edits no header. */
static bool edit(struct effect_reader *reader, const struct dps_kv *action)
{
    struct dps_match *headers = &reader->headers;
    if (dps_slice_is(action->key, "set")) {
        set_keys(reader, action->value);
    } else if (dps_slice_is(action->key, "push_vlan")) {
        push_vlan(headers, action->value);
    } else if (dps_slice_is(action->key, "pop_vlan")) {
        move_tag(headers, DPS_SLOT_INNER_VLAN_TCI, DPS_SLOT_VLAN_TCI);
    } else if (dps_slice_is(action->key, "dec_ttl")) {
        lose_headers(reader, DPS_SLOT_IP_TTL, DPS_SLOT_IP_TTL + 1);
    } else if (dps_word_in(action->key,
                           "push_mpls add_mpls pop_mpls push_eth pop_eth push_nsh pop_nsh")) {
        lose_headers(reader, DPS_FIRST_HEADER_SLOT, DPS_FIRST_TUNNEL_SLOT);
    } else {
        return false;
    }
    return true;
}

/* False if the rest of the list is the underlay's, which a trace does not follow. */
static bool read_action(struct effect_reader *reader, const struct dps_kv *action)
{
    const struct dps_slice key = action->key, value = action->value;
    const bool follows_ct = reader->follows_ct;
    reader->follows_ct = !action->broken && dps_slice_is(key, "ct");
    if (action->broken) {
        add_effect(reader, DPS_EFFECT_UNKNOWN, action->text);
        return true;
    }
    if (reader->follows_ct) {
        add_effect(reader, DPS_EFFECT_CT, value);
    } else if (!action->delimiter && !dps_keyword_find(DPS_DATAPATH_ACTIONS, key)) {
        add_effect(reader, DPS_EFFECT_OUTPUT, action->text);
    } else if (dps_slice_is(key, "tnl_push")) {
        push_tunnel(reader, value);
        return false;
    } else if (dps_slice_is(key, "tnl_pop")) {
        add_effect(reader, DPS_EFFECT_DECAPSULATE, value);
    } else if (dps_slice_is(key, "recirc")) {
        recirculate(reader, value, follows_ct);
    } else if (dps_slice_is(key, "hash")) {
        reader->is_hashed = true;
    } else if (dps_slice_is(key, "userspace")) {
        read_upcall(reader, value);
    } else if (dps_word_in(key, "clone sample")) {
        read_copy(reader, dps_slice_is(key, "clone") ? value : dps_kv_find(value, "actions"), 0,
                  UINT16_MAX);
    } else if (dps_slice_is(key, "check_pkt_len")) {
        uint64_t size = DPS_MIN(number_in(value, "size"), UINT16_MAX);
        read_copy(reader, dps_kv_find(value, "le"), 0, size);
        read_copy(reader, dps_kv_find(value, "gt"), size + 1, UINT16_MAX);
    } else if (!edit(reader, action) && !dps_word_in(key, "drop ct_clear meter trunc psample")) {
        add_effect(reader, DPS_EFFECT_UNKNOWN, action->text);
    }
    return true;
}

/* A pair that nests deeper than DPS_MAX_NESTING is broken, which bounds the recursion. */
static void read_actions(struct effect_reader *reader, struct dps_slice actions)
{
    struct dps_kv action;
    while (dps_kv_next_datapath_action(&actions, &action) && read_action(reader, &action))
        continue;
}

void dps_read_effects(struct dps_effects *effects, struct dps_slice actions,
                      struct dps_terms headers, const struct dps_bridge_config *config)
{
    struct effect_reader reader = { effects, config, .longest = UINT16_MAX };
    effects->list.n = 0;
    dps_arena_clear(&effects->arena);
    DPS_EACH (term, &headers) {
        if (term->slot >= DPS_FIRST_HEADER_SLOT && term->slot < DPS_FIRST_TUNNEL_SLOT)
            dps_match_set_term(&reader.headers, *term);
    }
    read_actions(&reader, actions);
}

void dps_effects_free(struct dps_effects *effects)
{
    dps_array_free(&effects->list);
    dps_arena_free(&effects->arena);
}

void dps_put_tunnel_remote(struct dps_buf *out, const struct dps_effect *effect)
{
    uint64_t ipv4 = dps_terms_at(effect->headers, DPS_SLOT_TUN_DST).value;
    struct dps_wide address = { {
        ipv4 ?: dps_terms_at(effect->headers, DPS_SLOT_TUN_IPV6_DST).value,
        dps_terms_at(effect->headers, DPS_SLOT_TUN_IPV6_DST + 1).value,
    } };
    if (address.limbs[0] || address.limbs[1])
        dps_put_ip(out, &address, ipv4 ? DPS_IPV4_BITS : DPS_IPV6_BITS);
}

static void put_ct(struct dps_buf *out, const struct dps_effect *effect)
{
    struct dps_slice nat = dps_kv_find(effect->text, "nat");
    dps_buf_printf(out, "%s in zone %" PRIu64,
                   dps_effect_commits(effect) ? "commits the connection"
                                              : "looks the connection up",
                   number_in(effect->text, "zone"));
    if (dps_slice_chr(nat, '='))
        dps_buf_printf(out, ", with nat(%.*s)", DPS_SLICE_ARGS(nat));
}

bool dps_effect_commits(const struct dps_effect *effect)
{
    return dps_kv_find(effect->text, "commit").at || dps_kv_find(effect->text, "force_commit").at;
}

uint64_t dps_effect_number(const struct dps_effect *effect, const char *key)
{
    return number_in(effect->text, key);
}

void dps_put_effect(struct dps_buf *out, const struct dps_switch *model,
                    const struct dps_effect *effect)
{
    switch (effect->kind) {
    case DPS_EFFECT_OUTPUT:
        if (dps_is_tunnel_port(model, effect->text)) {
            dps_buf_puts(out, "outputs to a tunnel to ");
            dps_put_tunnel_remote(out, effect);
        } else {
            dps_buf_puts(out, "outputs to ");
            dps_put_datapath_port(out, model, effect->text);
        }
        break;
    case DPS_EFFECT_DECAPSULATE:
        dps_buf_puts(out, "takes the packet out of a tunnel");
        break;
    case DPS_EFFECT_CT:
        put_ct(out, effect);
        break;
    case DPS_EFFECT_RECIRCULATE:
        dps_buf_puts(out, effect->is_hashed ? "hashes the packet" : "reads the packet anew");
        break;
    case DPS_EFFECT_CONTROLLER:
        dps_buf_puts(out, "goes to the controller");
        break;
    case DPS_EFFECT_SLOW_PATH:
        dps_buf_printf(out, "hands each packet to ovs-vswitchd (slow path: %.*s)",
                       DPS_SLICE_ARGS(effect->text));
        break;
    case DPS_EFFECT_UNKNOWN:
        dps_buf_printf(out, "runs %.*s", DPS_SLICE_ARGS(dps_slice_take(effect->text, 200)));
        break;
    }
    if (effect->recirc_id)
        dps_buf_printf(out, " and goes on as recirc_id %#" PRIx64, effect->recirc_id);
}
