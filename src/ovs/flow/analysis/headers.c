#include "ovs/flow/analysis/headers.h"

/* The keys that keep their values when a packet recirculates.  The others, such as recirc_id,
 * ct_state and dp_hash, are set anew for each pass through the datapath. */
#define LASTING_KEYS                                                                              \
    "tunnel skb_mark skb_priority eth eth_type vlan encap mpls ipv4 ipv6 tcp udp sctp tcp_flags " \
    "icmp icmpv6 arp nd nd_ext nsh"

/* The actions that change no header. */
#define HARMLESS_ACTIONS                                                               \
    "output recirc hash meter userspace psample lb_output ct_clear drop clone sample " \
    "check_pkt_len"

/* The slot of ipv4(src) has a hash of "ipv4" in its upper half, and one of "src" in the lower.  Its
 * lowest bit says which 64 bits of the value the term has. */
#define KEY_BITS UINT64_C(0xffffffff00000000)
#define LIMB_BITS UINT64_C(1)

static uint64_t slot_of(struct dps_slice key, struct dps_slice member)
{
    return (dps_hash_name(key) & KEY_BITS) | (dps_hash_name(member) & ~KEY_BITS & ~LIMB_BITS);
}

static void learn_leaf(struct dps_match *headers, uint64_t slot, const struct dps_value *leaf)
{
    int fragment =
        dps_slice_is(leaf->name, "frag") ? dps_slice_index(leaf->text, "no first later") : -1;
    struct dps_masked masked;
    if (fragment >= 0) {
        dps_match_set_term(headers, (struct dps_match_term){ slot, (uint64_t)fragment, 3 });
    } else if (leaf->type != DPS_OBJECT && leaf->type != DPS_LIST && dps_read_leaf(leaf, &masked)) {
        for (size_t i = 0; i <= LIMB_BITS; i++) {
            uint64_t mask = masked.mask.limbs[i];
            dps_match_set_term(
                headers, (struct dps_match_term){ slot + i, masked.value.limbs[i] & mask, mask });
        }
    }
}

static void learn_key(struct dps_match *headers, const struct dps_value *key)
{
    if (!key->first)
        learn_leaf(headers, slot_of(key->name, DPS_SLICE("")), key);
    for (const struct dps_value *member = key->first; member; member = member->next) {
        /* The headers in a VLAN's encap() count as if there were no tag, except for a second tag
         * and the Ethernet type. */
        if (!member->first)
            learn_leaf(headers, slot_of(key->name, member->name), member);
        else if (dps_slice_is(key->name, "encap") && !dps_word_in(member->name, "vlan encap"))
            learn_key(headers, member);
    }
}

void dps_headers_learn(struct dps_match *headers, struct dps_dissector *dissector)
{
    dps_items *items = dps_dissect_match(dissector);
    DPS_EACH (item, items) {
        if (item->section == DPS_SECTION_MATCH && dps_word_in(item->pair.key, LASTING_KEYS))
            learn_key(headers, dps_item_value(dissector, item));
    }
}

/* A struct dps_header_changes while it is being gathered. */
struct change_list {
    struct dps_match slots;
    bool has_all, joins_fragments;
};

/* An empty 'member' stands for all members of the key. */
static void add_change(struct change_list *list, struct dps_slice key, struct dps_slice member)
{
    struct dps_match_term term = { slot_of(key, member),
                                   .mask = member.len ? ~LIMB_BITS : KEY_BITS };
    list->has_all |= !dps_match_set_term(&list->slots, term);
}

/* 'names' is a list such as "ipv4.src tcp". */
static void add_changes(struct change_list *list, const char *names)
{
    for (struct dps_slice rest = dps_slice_of(names); rest.len;) {
        struct dps_slice member = dps_slice_cut(&rest, ' '), key = dps_slice_cut(&member, '.');
        add_change(list, key, member);
    }
}

static void add_set(struct change_list *list, const struct dps_value *set)
{
    for (const struct dps_value *key = set->first; key; key = key->next) {
        if (!key->first || dps_slice_is(key->name, "tunnel"))
            add_change(list, key->name, DPS_SLICE(""));
        for (const struct dps_value *member = key->first; member; member = member->next)
            add_change(list, key->name, member->name);
    }
}

static void add_action(void *arg, const struct dps_value *action)
{
    struct change_list *list = arg;
    if (dps_slice_is(action->name, "set")) {
        add_set(list, action);
    } else if (dps_value_role(action) == DPS_FLOW_ROLE_CT) {
        list->joins_fragments = true;
        if (dps_value_member(action, "nat"))
            add_changes(list, "ipv4.src ipv4.dst ipv6.src ipv6.dst tcp udp sctp");
    } else if (!dps_word_in(action->name, HARMLESS_ACTIONS)) {
        list->has_all = true;
    }
}

bool dps_header_changes_read(struct dps_header_changes *changes, struct dps_dissector *dissector,
                             struct dps_arena *arena)
{
    struct change_list list = { 0 };
    dps_dissect_each_action(dissector, add_action, &list);
    *changes = (struct dps_header_changes){ dps_terms_copy(dps_match_terms(&list.slots), arena),
                                            list.has_all, list.joins_fragments };
    return changes->slots.at;
}

static bool is_fragment(const struct dps_match *headers)
{
    struct dps_terms terms = dps_match_terms(headers);
    return dps_terms_at(terms, slot_of(DPS_SLICE("ipv4"), DPS_SLICE("frag"))).value ||
           dps_terms_at(terms, slot_of(DPS_SLICE("ipv6"), DPS_SLICE("frag"))).value;
}

static void forget(struct dps_match *headers, struct dps_terms slots)
{
    DPS_EACH (change, &slots) {
        DPS_ARRAY(struct dps_match_term) terms = { headers->terms, headers->n };
        dps_array_keep(term, &terms, (term->slot ^ change->slot) & change->mask);
        headers->n = terms.n;
    }
}

void dps_headers_forget(struct dps_match *headers, const struct dps_header_changes *changes)
{
    if (changes->has_all)
        headers->n = 0;
    if (changes->joins_fragments && is_fragment(headers)) {
        struct change_list joined = { 0 };
        add_changes(&joined, "ipv4.frag ipv6 tcp udp sctp tcp_flags icmp icmpv6");
        forget(headers, dps_match_terms(&joined.slots));
    }
    forget(headers, changes->slots);
}
