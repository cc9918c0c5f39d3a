#include "analysis/links.h"

#include "analysis/qdiscs.h"

/* Links of these kinds also count the packets that a qdisc below them drops.  Tunnels do so in
 * tx_dropped over IPv4 and in tx_errors over IPv6: see the kernel's iptunnel_xmit_stats(). */
static const char *const stacked_kinds[] = {
    "vlan",      "macvlan",   "macvtap", "ipvlan", "ipvtap", "team",   "vxlan",
    "geneve",    "bareudp",   "gtp",     "gre",    "gretap", "erspan", "ip6gre",
    "ip6gretap", "ip6erspan", "ipip",    "sit",    "ip6tnl", "xfrm",
};

struct dps_root_qdisc {
    struct dps_watched watched;
    struct dps_root_qdisc *older;
};

static struct dps_slice key_of(struct dps_link_catalog *catalog, const struct dps_watched *row)
{
    dps_buf_printf(&catalog->analyzer->key, "%s/%s/%s", dps_watched_label(row, "interface"),
                   dps_watched_label(row, "ifindex"), dps_watched_label(row, "netns"));
    return dps_slice_of(dps_scratch_take(&catalog->analyzer->key));
}

/* NULL if memory ran out. */
static struct dps_link_facts *add_link(struct dps_link_catalog *catalog,
                                       const struct dps_watched *row)
{
    struct dps_link_facts *link =
        dps_map_add(&catalog->facts, key_of(catalog, row), (struct dps_link_facts){ 0 });
    catalog->analyzer->watcher.failed |= !link || catalog->analyzer->key.failed;
    return link;
}

struct dps_link_facts dps_link_facts_of(struct dps_link_catalog *catalog,
                                        const struct dps_watched *row)
{
    const struct dps_link_facts *link = dps_map_find(&catalog->facts, key_of(catalog, row));
    return link ? *link : (struct dps_link_facts){ 0 };
}

const struct dps_driver_counter *dps_link_counter_of(struct dps_link_catalog *catalog,
                                                     const struct dps_watched *row)
{
    return dps_driver_counter_find(dps_link_facts_of(catalog, row).driver,
                                   dps_watched_label(row, "counter"));
}

static bool kind_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_link_catalog *catalog = context;
    if (dps_slice_index(dps_slice_of(dps_watched_label(state, "kind")), "veth netkit") >= 0) {
        struct dps_link_facts *link = add_link(catalog, state);
        if (link)
            link->is_pair = true;
    }
    for (size_t i = 0; i < DPS_COUNT(stacked_kinds); i++) {
        if (strcmp(dps_watched_label(state, "kind"), stacked_kinds[i]) != 0)
            continue;
        struct dps_link_facts *link = add_link(catalog, state);
        if (link)
            link->stacked_kind = stacked_kinds[i];
        struct dps_slice name = dps_slice_of(dps_watched_label(state, "interface"));
        catalog->analyzer->watcher.failed |= dps_intern(&catalog->stacked_names, name) == DPS_NO_ID;
    }
    return false;
}

bool dps_link_is_stacked(const struct dps_link_catalog *catalog, const char *name)
{
    return dps_intern_find(&catalog->stacked_names, dps_slice_of(name)) != DPS_NO_ID;
}

static bool qdisc_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_root_qdisc *root = state;
    struct dps_link_facts *link =
        !strcmp(dps_watched_label(state, "parent"), "root") ? add_link(context, state) : NULL;
    if (link) {
        root->older = link->roots;
        link->roots = root;
    }
    return link != NULL;
}

static void root_left(void *context, void *state)
{
    struct dps_link_catalog *catalog = context;
    struct dps_link_facts *link = add_link(catalog, state);
    if (!link || catalog->analyzer->watcher.failed)
        return;
    for (struct dps_root_qdisc **at = &link->roots; *at; at = &(*at)->older) {
        if (*at == state) {
            *at = (*at)->older;
            return;
        }
    }
}

/* If several roots have had the handle of a qdisc's parent, the qdisc belongs to the last one that
 * appeared before it. */
bool dps_link_root_only_sums(struct dps_link_catalog *catalog, const struct dps_watched *qdisc)
{
    const struct dps_watched *own = NULL;
    /* If memory has run out, a root that has been freed may still be in the list. */
    const struct dps_root_qdisc *root = dps_link_facts_of(catalog, qdisc).roots;
    for (; root && !catalog->analyzer->watcher.failed; root = root->older) {
        if (!dps_qdisc_is_class_of(dps_watched_label(qdisc, "parent"),
                                   dps_watched_label(&root->watched, "handle"), true))
            continue;
        own = &root->watched;
        if (own->state.row->id < qdisc->state.row->id)
            break;
    }
    return own && dps_qdisc_only_sums(own);
}

static bool driver_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_link_facts *link = add_link(context, state);
    if (link) {
        link->driver = dps_driver_named(dps_watched_label(state, "driver"));
        link->is_driver_named = true;
        link->hides_full_ring =
            dps_driver_hides_full_ring(link->driver, dps_watched_label(state, "version"));
    }
    return false;
}

/* Recordings of the first release do not name the driver. */
static bool guess_driver(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_link_facts *link = add_link(context, state);
    if (link && !link->is_driver_named && !link->driver) {
        link->driver = dps_driver_guess(dps_watched_label(state, "counter"));
        link->hides_full_ring = dps_driver_hides_full_ring(link->driver, "");
    }
    return false;
}

static bool counter_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_link_catalog *catalog = context;
    const struct dps_driver_counter *counter = dps_link_counter_of(catalog, state);
    struct dps_link_facts *link = counter && counter->cause ? add_link(catalog, state) : NULL;
    catalog->has_driver_counters = true;
    if (link) {
        catalog->has_xdp_counter |= !strcmp(counter->cause, "xdp");
        link->has_ring_counter |= !strcmp(counter->cause, "ring");
    }
    return false;
}

/* A watch hears of all of a frame's new rows before the next watch hears of any.  So the driver has
 * been guessed from all of a link's counters when the first is looked up. */
static const struct dps_watch watches[] = {
    { { "nic.link_info" }, sizeof(struct dps_watched), kind_joined },
    { { "nic.driver_info" }, sizeof(struct dps_watched), driver_joined },
    { { "nic.driver_count" }, sizeof(struct dps_watched), guess_driver },
    { { "nic.driver_count" }, sizeof(struct dps_watched), counter_joined },
    { { "qdisc.drops" }, sizeof(struct dps_root_qdisc), qdisc_joined, .left = root_left },
};

static void free_state(void *state)
{
    struct dps_link_catalog *catalog = state;
    dps_map_free(&catalog->facts);
    dps_intern_free(&catalog->stacked_names);
}

const struct dps_analysis_class dps_links_analysis = {
    .state_size = sizeof(struct dps_link_catalog), DPS_WATCHES(watches), .free = free_state
};
