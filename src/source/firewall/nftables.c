#include "source/firewall/nftables.h"

#include <linux/netfilter.h>

#include "source/firewall/expressions.h"

#define MAX_CHAINS 100000
#define MAX_BASE_CHAINS 1024

/* A table that only translates addresses hardly ever drops, and kube-proxy's is huge. */
#define MAX_NAT_RULES 512

struct nft_base_chain {
    struct dps_firewall_chain chain;
    uint8_t family;
    bool is_done, has_counter;
    uint64_t packets; /* That met its policy. */
};

struct nft_reading {
    struct dps_nft_socket *socket;
    struct dps_firewall_listing *listing;
    struct dps_intern names;
    DPS_ARRAY(struct nft_base_chain) chains;
    size_t n_chains;
    int64_t deadline_ns;
    bool is_late;

    /* Of the table that is being read. */
    struct dps_firewall_place place;
    struct dps_nft_objects objects;
    struct dps_firewall_rule rule;
    struct dps_buf chain;
    uint64_t position;
    size_t n_rules_left;
    bool is_dormant;
};

static bool take_generation(void *context, uint8_t family, struct dps_slice attrs)
{
    *(uint32_t *)context = (uint32_t)dps_nft_number(attrs, NFTA_GEN_ID);
    return true;
}

int dps_nftables_generation(struct dps_nft_socket *socket, uint32_t *generation)
{
    return dps_nft_ask(socket, &(struct dps_nft_question){ NFT_MSG_GETGEN }, take_generation,
                       generation);
}

static const char *family_name(uint8_t family)
{
    static const char *const names[] = {
        [NFPROTO_INET] = "inet",     [NFPROTO_IPV4] = "ip",       [NFPROTO_ARP] = "arp",
        [NFPROTO_NETDEV] = "netdev", [NFPROTO_BRIDGE] = "bridge", [NFPROTO_IPV6] = "ip6",
    };
    return family < DPS_COUNT(names) ? names[family] : NULL;
}

static const char *hook_name(uint8_t family, uint64_t hook)
{
    if (family == NFPROTO_NETDEV)
        return hook == NF_NETDEV_INGRESS ? "ingress" : "egress";
    if (family == NFPROTO_ARP)
        return hook ? "output" : "input";
    return dps_firewall_hook_name(hook);
}

/* A copy that lasts for the reading.  Equal names give the same pointer. */
static const char *keep_name(struct nft_reading *reading, const char *name)
{
    uint32_t id = dps_intern(&reading->names, (struct dps_slice){ name, strlen(name) + 1 });
    reading->listing->failed |= id == DPS_NO_ID;
    return id == DPS_NO_ID ? "" : reading->names.keys.at[id].at;
}

static const char *keep_devices(struct nft_reading *reading, struct dps_slice hook)
{
    struct dps_slice list = dps_nft_attr(hook, NFTA_HOOK_DEVS), name;
    struct dps_buf names = { 0 };
    for (uint16_t type; dps_nft_next(&list, &type, &name);) {
        /* Newer kernels also take the prefix of a name. */
        name = dps_slice_cut(&name, '\0');
        dps_buf_printf(&names, "%s%.*s%s", names.len ? " " : "", DPS_SLICE_ARGS(name),
                       type == NFTA_DEVICE_NAME ? "" : "*");
    }
    const char *devices =
        keep_name(reading, names.len ? dps_buf_str(&names) : dps_nft_text(hook, NFTA_HOOK_DEV));
    dps_buf_free(&names);
    return devices;
}

/* For each datagram of a dump the kernel walks the list from its start, so the time that it takes
 * grows with the square of the length. */
static bool is_late(struct nft_reading *reading)
{
    reading->is_late |= dps_now_ns() > reading->deadline_ns;
    return reading->is_late;
}

static bool take_chain(void *context, uint8_t family, struct dps_slice attrs)
{
    struct nft_reading *reading = context;
    struct dps_slice hook = dps_nft_attr(attrs, NFTA_CHAIN_HOOK);
    struct dps_slice counters = dps_nft_attr(attrs, NFTA_CHAIN_COUNTERS);
    if (hook.at && family_name(family)) {
        struct dps_firewall_chain chain = {
            { "nftables", family_name(family),
              keep_name(reading, dps_nft_text(attrs, NFTA_CHAIN_TABLE)),
              keep_name(reading, dps_nft_text(attrs, NFTA_CHAIN_NAME)) },
            .type = keep_name(reading, dps_nft_text(attrs, NFTA_CHAIN_TYPE)),
            .hook = hook_name(family, dps_nft_number(hook, NFTA_HOOK_HOOKNUM)),
            .devices = keep_devices(reading, hook),
            .priority = (int32_t)dps_nft_number(hook, NFTA_HOOK_PRIORITY),
            .drops = dps_nft_number(attrs, NFTA_CHAIN_POLICY) == NF_DROP,
        };
        struct nft_base_chain base = { chain, family, .has_counter = counters.at,
                                       .packets = dps_nft_number(counters, NFTA_COUNTER_PACKETS) };
        reading->listing->failed |= !dps_array_push(&reading->chains, base);
    }
    return reading->chains.n < MAX_BASE_CHAINS && ++reading->n_chains < MAX_CHAINS &&
           !is_late(reading);
}

static bool take_rule(void *context, uint8_t family, struct dps_slice attrs)
{
    struct nft_reading *reading = context;
    if (!reading->n_rules_left || is_late(reading))
        return false;
    reading->n_rules_left--;
    reading->listing->n_rules++;

    reading->place.chain = dps_nft_text(attrs, NFTA_RULE_CHAIN);
    if (strcmp(dps_buf_str(&reading->chain), reading->place.chain) != 0) {
        dps_buf_clear(&reading->chain);
        dps_buf_puts(&reading->chain, reading->place.chain);
        reading->position = 0;
    }
    dps_rule_begin(&reading->rule, reading->place, dps_nft_fd(reading->socket));
    reading->rule.position = ++reading->position;
    dps_nft_list_rule(reading->listing, &reading->objects, &reading->rule, attrs);
    return true;
}

static bool share_table(const struct nft_base_chain *a, const struct nft_base_chain *b)
{
    return a->family == b->family && a->chain.place.table == b->chain.place.table;
}

static void list_chain(struct nft_reading *reading, const struct nft_base_chain *base,
                       bool is_whole)
{
    dps_listing_add_chain(reading->listing, &base->chain, is_whole);
    if (!base->chain.drops)
        return;
    struct dps_firewall_rule *policy = &reading->rule;
    reading->place.chain = base->chain.place.chain;
    dps_rule_begin(policy, reading->place, -1);
    dps_rule_decide(policy, "drop");
    policy->position = 1;
    policy->counting = base->has_counter ? DPS_COUNTS_VERDICTS : DPS_COUNTS_NOTHING;
    policy->packets = base->packets;
    dps_listing_add_rule(reading->listing, policy);
}

static bool take_table(void *context, uint8_t family, struct dps_slice attrs)
{
    struct nft_reading *reading = context;
    reading->is_dormant = dps_nft_number(attrs, NFTA_TABLE_FLAGS) & NFT_TABLE_F_DORMANT;
    reading->place.table_handle = (uint32_t)dps_nft_number(attrs, NFTA_TABLE_HANDLE);
    return true;
}

/* Reads the table of which 'first' is the first base chain. */
static int list_table(struct nft_reading *reading, const struct nft_base_chain *first, bool is_nat)
{
    struct dps_firewall_listing *listing = reading->listing;
    const char *table = first->chain.place.table;
    reading->place = first->chain.place;
    struct dps_nft_question question = { NFT_MSG_GETTABLE, first->family,
                                         .names = { { NFTA_TABLE_NAME, table } } };
    int rc = dps_nft_ask(reading->socket, &question, take_table, reading);
    bool is_active = !rc && !reading->is_dormant;

    size_t n_unlisted = listing->n_unlisted;

    reading->n_rules_left = listing->max_rules - listing->n_rules;
    if (is_nat)
        reading->n_rules_left = DPS_MIN(reading->n_rules_left, MAX_NAT_RULES);
    reading->objects.family = first->family;
    reading->objects.table = table;
    dps_buf_clear(&reading->chain);
    question = (struct dps_nft_question){
        NFT_MSG_GETRULE, first->family, true, { { NFTA_RULE_TABLE, table } }
    };
    rc = is_active ? dps_nft_ask(reading->socket, &question, take_rule, reading) : rc;
    dps_nft_objects_clear(&reading->objects);

    DPS_EACH (base, &reading->chains) {
        base->is_done |= share_table(base, first);
        if (is_active && share_table(base, first))
            list_chain(reading, base, !rc && listing->n_unlisted == n_unlisted);
    }
    *(is_nat ? &listing->skips_nat : &listing->is_cut_short) |= rc == -ECANCELED;
    return rc == -ECANCELED ? 0 : rc == -ENOENT ? -EINTR : rc;
}

int dps_nftables_list(struct dps_nft_socket *socket, struct dps_firewall_listing *listing,
                      int64_t deadline_ns)
{
    struct nft_reading reading = { socket, listing, .deadline_ns = deadline_ns,
                                   .objects = { { socket->netns } } };
    int rc = dps_nft_ask(socket, &(struct dps_nft_question){ NFT_MSG_GETCHAIN, .is_dump = true },
                         take_chain, &reading);
    listing->is_cut_short |= rc == -ECANCELED;
    rc = rc == -ECANCELED ? 0 : rc;

    /* Each table is read when its first chain of another type than nat comes up, or else last. */
    for (int is_nat = 0; is_nat < 2; is_nat++) {
        DPS_EACH (base, &reading.chains) {
            if (!base->is_done && (is_nat || strcmp(base->chain.type, "nat") != 0) &&
                (!rc || rc == -EINTR) && !reading.is_late)
                rc = list_table(&reading, base, is_nat) ?: rc;
        }
    }
    dps_netlink_close(&reading.objects.socket.netlink);
    dps_rule_free(&reading.rule);
    dps_buf_free(&reading.chain);
    dps_array_free(&reading.chains);
    dps_intern_free(&reading.names);
    return rc ?: reading.is_late ? -EINTR : 0;
}
