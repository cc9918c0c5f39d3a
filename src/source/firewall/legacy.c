#include "source/firewall/legacy.h"

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/netfilter_ipv6/ip6_tables.h>
#include <stdio.h>
#include <unistd.h>

#include "source/firewall/xtables.h"

/* The kernel hands a table out only as a whole.  This is room for about 50,000 rules. */
#define MAX_TABLE_BYTES (24 << 20)

static const struct legacy_family {
    const char *name, *tables_path;
    int domain, level;
    size_t entry_size;
} families[] = {
    { "ip", "/proc/thread-self/net/ip_tables_names", AF_INET, IPPROTO_IP,
      sizeof(struct ipt_entry) },
    { "ip6", "/proc/thread-self/net/ip6_tables_names", AF_INET6, IPPROTO_IPV6,
      sizeof(struct ip6t_entry) },
};

/* The nat table is not here, since iptables lets nothing in it drop. */
static const struct legacy_kind {
    const char *name;
    int32_t priority;
} kinds[] = {
    { "raw", NF_IP_PRI_RAW },
    { "mangle", NF_IP_PRI_MANGLE },
    { "filter", NF_IP_PRI_FILTER },
    { "security", NF_IP_PRI_SECURITY },
};

/* The two families share the layout of these questions, and their numbers. */
struct legacy_table {
    const struct legacy_family *family;
    const struct legacy_kind *kind;
    struct ipt_getinfo info;
    struct ipt_get_entries *entries;
};

/* What struct ipt_entry and struct ip6t_entry have in common. */
struct legacy_entry {
    size_t size;
    uint64_t packets;
    struct dps_slice matches, target_info;
    const char *target;

    const void *addresses[2], *masks[2];
    const char *interfaces[2];
    const unsigned char *interface_masks[2];
    uint8_t protocol, inverted;
    bool is_goto, is_fragment;
};

bool dps_legacy_is_loaded(void)
{
    return !access(families[0].tables_path, F_OK) || !access(families[1].tables_path, F_OK);
}

/* Takes a struct xt_entry_match or xt_entry_target, which are alike, off 'rest'. */
static const struct xt_entry_match *next_extension(struct dps_slice *rest, struct dps_slice *info)
{
    const struct xt_entry_match *match = (const void *)rest->at;
    if (rest->len < sizeof *match || match->u.match_size < sizeof *match ||
        match->u.match_size > rest->len ||
        !memchr(match->u.user.name, 0, sizeof match->u.user.name))
        return NULL;
    *info = dps_slice_skip(dps_slice_take(*rest, match->u.match_size), sizeof *match);
    *rest = dps_slice_skip(*rest, match->u.match_size);
    return match;
}

#define LEGACY_ENTRY(entry, ip)                                                             \
    (struct legacy_entry)                                                                   \
    {                                                                                       \
        (entry)->next_offset, (entry)->counters.pcnt,                                       \
            .matches = { (const char *)(entry), (entry)->target_offset },                   \
            .addresses = { &(ip)->src, &(ip)->dst }, .masks = { &(ip)->smsk, &(ip)->dmsk }, \
            .interfaces = { (ip)->iniface, (ip)->outiface },                                \
            .interface_masks = { (ip)->iniface_mask, (ip)->outiface_mask },                 \
            .protocol = (uint8_t)(ip)->proto, .inverted = (ip)->invflags                    \
    }

static bool entry_at(const struct legacy_table *table, size_t offset, struct legacy_entry *entry)
{
    size_t header_size = table->family->entry_size;
    struct dps_slice bytes = { (const char *)table->entries->entrytable, table->info.size };
    bytes = dps_slice_skip(bytes, offset);
    if (bytes.len < header_size || offset % _Alignof(struct ipt_entry))
        return false;
    if (table->family->domain == AF_INET) {
        const struct ipt_entry *raw = (const void *)bytes.at;
        *entry = LEGACY_ENTRY(raw, &raw->ip);
        entry->is_goto = raw->ip.flags & IPT_F_GOTO;
        entry->is_fragment = raw->ip.flags & IPT_F_FRAG;
    } else {
        const struct ip6t_entry *raw = (const void *)bytes.at;
        *entry = LEGACY_ENTRY(raw, &raw->ipv6);
        entry->is_goto = raw->ipv6.flags & IP6T_F_GOTO;
    }
    struct dps_slice rest = dps_slice_skip(dps_slice_take(bytes, entry->size), entry->matches.len);
    const struct xt_entry_match *target = next_extension(&rest, &entry->target_info);
    entry->target = target ? target->u.user.name : "";
    entry->matches = dps_slice_skip(entry->matches, header_size);
    return target;
}

static bool is_zero(const void *bytes, size_t len)
{
    return !memcmp(bytes, &(struct dps_rule_value){ 0 }, len);
}

static void say_header(struct dps_firewall_rule *rule, const struct legacy_entry *entry,
                       bool is_ip6)
{
    for (unsigned i = 0; i < 2; i++) {
        const char *op = entry->inverted & (i ? IPT_INV_VIA_OUT : IPT_INV_VIA_IN) ? "!=" : "";
        if (*op || !is_zero(entry->interface_masks[i], IFNAMSIZ)) {
            dps_rule_say_masked(rule, dps_nft_meta_field(i ? NFT_META_OIFNAME : NFT_META_IIFNAME),
                                op, entry->interfaces[i], entry->interface_masks[i]);
        }
    }
    for (unsigned i = 0; i < 2; i++) {
        const char *op = entry->inverted & (i ? IPT_INV_DSTIP : IPT_INV_SRCIP) ? "!=" : "";
        const struct dps_nft_field *field = dps_nft_payload_field(
            NFT_PAYLOAD_NETWORK_HEADER, is_ip6 ? 8 + 16 * i : 12 + 4 * i, rule->ether_type, 0);
        if (*op || !is_zero(entry->masks[i], field->len))
            dps_rule_say_masked(rule, field, op, entry->addresses[i], entry->masks[i]);
    }
    if (entry->is_fragment)
        dps_rule_say_unknown(rule);
    if (entry->protocol) {
        dps_rule_say_masked(rule, dps_nft_meta_field(NFT_META_L4PROTO),
                            entry->inverted & IPT_INV_PROTO ? "!=" : "", &entry->protocol, "\xff");
    }
}

/* The chains that users have made.  Each begins after an ERROR target that has its name. */
typedef DPS_MAP(const char *) legacy_chains;

static const char *chain_begun_by(const struct legacy_entry *entry)
{
    bool is_head = !strcmp(entry->target, XT_ERROR_TARGET) && dps_slice_chr(entry->target_info, 0);
    return is_head ? entry->target_info.at : NULL;
}

static void decode(struct dps_firewall_rule *rule, const struct legacy_table *table,
                   const legacy_chains *chains, const struct legacy_entry *entry)
{
    say_header(rule, entry, table->family->domain == AF_INET6);
    struct dps_slice rest = entry->matches, info;
    for (const struct xt_entry_match *match; (match = next_extension(&rest, &info));)
        dps_xtables_match(rule, match->u.user.name, match->u.user.revision, info);
    rule->counting = DPS_COUNTS_VERDICTS;
    rule->packets = entry->packets;

    int verdict;
    if (*entry->target || entry->target_info.len < sizeof verdict) {
        dps_xtables_target(rule, entry->target, entry->target_info);
        return;
    }
    memcpy(&verdict, entry->target_info.at, sizeof verdict);
    size_t offset = (size_t)verdict;
    const char **chain = dps_map_find(chains, DPS_BYTES_OF(offset));
    if (chain)
        dps_rule_decide(rule, "%s %s", entry->is_goto ? "goto" : "jump", *chain);
    else if (verdict == XT_RETURN)
        dps_rule_decide(rule, "return");
    else if (verdict == -NF_DROP - 1 || verdict == -NF_ACCEPT - 1)
        dps_rule_decide(rule, verdict == -NF_DROP - 1 ? "drop" : "accept");
}

static int hook_at(const struct legacy_table *table, const unsigned *offsets, size_t offset)
{
    DPS_EACH_BIT (hook, table->info.valid_hooks & (DPS_BIT(NF_INET_NUMHOOKS) - 1)) {
        if (offsets[hook] == offset)
            return (int)hook;
    }
    return -1;
}

static const char *const built_in_chains[] = { "PREROUTING", "INPUT", "FORWARD", "OUTPUT",
                                               "POSTROUTING" };

/* Returns the hooks whose policy is to drop. */
static uint64_t list_rules(struct dps_firewall_listing *listing, const struct legacy_table *table,
                           const legacy_chains *chains, struct dps_firewall_place place,
                           uint64_t *digest)
{
    struct dps_firewall_rule rule = { 0 };
    struct legacy_entry entry, next;
    uint64_t position = 0, dropping = 0;
    for (size_t offset = 0; entry_at(table, offset, &entry); offset += entry.size) {
        int begun = hook_at(table, table->info.hook_entry, offset);
        int ended = hook_at(table, table->info.underflow, offset);
        const char *name = begun >= 0 ? built_in_chains[begun] : chain_begun_by(&entry);
        place.chain = name ?: place.chain;
        position = name ? 0 : position;
        /* A user's chain ends with a RETURN that iptables does not show. */
        if (chain_begun_by(&entry) ||
            (ended < 0 && entry_at(table, offset + entry.size, &next) && chain_begun_by(&next)))
            continue;

        dps_rule_begin(&rule, place, -1);
        decode(&rule, table, chains, &entry);
        rule.handle = ended < 0 ? ++position : 0;
        rule.position = rule.handle ?: 1;
        *digest = dps_listing_hash(
            *digest + entry.size,
            (const char *[]){ dps_buf_str(&rule.match), dps_buf_str(&rule.verdict) }, 2);
        listing->n_rules += ended < 0;
        if (ended >= 0 && dps_rule_drops(&rule))
            dropping |= DPS_BIT(ended);
        if (ended < 0 || dps_rule_drops(&rule))
            dps_listing_add_rule(listing, &rule);
    }
    dps_rule_free(&rule);
    return dropping;
}

static void list_table(struct dps_firewall_listing *listing, const struct legacy_table *table,
                       uint64_t *digest)
{
    struct dps_firewall_place place = { "iptables-legacy", table->family->name, table->kind->name,
                                        "" };
    legacy_chains chains = { 0 };
    struct legacy_entry entry;
    for (size_t offset = 0; table->entries && entry_at(table, offset, &entry);) {
        offset += entry.size;
        if (chain_begun_by(&entry))
            listing->failed |= !dps_map_add(&chains, DPS_BYTES_OF(offset), chain_begun_by(&entry));
    }
    size_t n_unlisted = listing->n_unlisted;
    uint64_t dropping = table->entries ? list_rules(listing, table, &chains, place, digest) : 0;
    dps_map_free(&chains);

    listing->is_cut_short |= !table->entries;
    DPS_EACH_BIT (hook, table->info.valid_hooks & (DPS_BIT(NF_INET_NUMHOOKS) - 1)) {
        place.chain = built_in_chains[hook];
        struct dps_firewall_chain chain = { place,
                                            "filter",
                                            dps_firewall_hook_name(hook),
                                            "",
                                            table->kind->priority,
                                            dropping & DPS_BIT(hook) };
        if (table->entries)
            dps_listing_add_chain(listing, &chain, listing->n_unlisted == n_unlisted);
    }
}

static int read_table(struct dps_firewall_listing *listing, struct legacy_table *table,
                      uint64_t *digest)
{
    int fd = socket(table->family->domain, SOCK_DGRAM | SOCK_CLOEXEC, 0), rc = 0;
    socklen_t len = sizeof table->info;
    snprintf(table->info.name, sizeof table->info.name, "%s", table->kind->name);
    if (fd < 0 || getsockopt(fd, table->family->level, IPT_SO_GET_INFO, &table->info, &len))
        rc = -errno;
    if (!rc && table->info.size <= MAX_TABLE_BYTES &&
        listing->n_rules + table->info.num_entries <= listing->max_rules) {
        len = (socklen_t)sizeof *table->entries + table->info.size;
        table->entries = calloc(1, len);
        rc = table->entries ? 0 : -ENOMEM;
    }
    if (table->entries) {
        memcpy(table->entries->name, table->info.name, sizeof table->info.name);
        table->entries->size = table->info.size;
        if (getsockopt(fd, table->family->level, IPT_SO_GET_ENTRIES, table->entries, &len))
            rc = errno == EAGAIN ? -EINTR : -errno;
    }
    if (!rc)
        list_table(listing, table, digest);
    free(table->entries);
    if (fd >= 0)
        close(fd);
    return rc;
}

int dps_legacy_list(struct dps_firewall_listing *listing, uint64_t *digest)
{
    struct dps_buf names = { 0 };
    int rc = 0;
    *digest = 0;
    for (size_t i = 0; i < DPS_COUNT(families); i++) {
        /* A question about a table that is not listed there would make it, or load its module. */
        if (dps_proc_readf(&names, "%s", families[i].tables_path))
            continue;
        for (size_t j = 0; j < DPS_COUNT(kinds); j++) {
            const char *rest = dps_find_line(dps_buf_str(&names), kinds[j].name);
            if (rest && *rest == '\n') {
                struct legacy_table table = { &families[i], &kinds[j] };
                rc = read_table(listing, &table, digest) ?: rc;
            }
        }
    }
    dps_buf_free(&names);
    return rc;
}
