#include "analysis/traffic.h"

#include <fnmatch.h>

#define NAMES_SHOWN 4

enum {
    RX = 1,
    TX = 2,
};

/* An interface under any of its names. */
struct dps_traffic_node {
    uint32_t group; /* Another node of its group, or itself. */
    uint32_t master, peer;
    uint64_t note_id;
    bool has_counted;
    uint32_t n_rows, n_ports; /* Its rows that count at present, and those of its ports. */
    double packets;           /* In the end, of the group that it stands for. */
};

struct dps_traffic_link {
    char *name;
    uint32_t node;
    unsigned chosen, counted; /* RX and TX. */
    struct dps_line *line;
};

struct live_link {
    struct dps_watched watched;
    struct dps_traffic_link link;
    bool is_loopback;
};

struct live_note {
    struct dps_watched watched;
    uint32_t node;
};

static uint32_t find_node(struct dps_traffic *traffic, const char *realm, const char *number)
{
    if (!*number)
        return DPS_NO_ID;
    dps_buf_clear(&traffic->text);
    dps_buf_printf(&traffic->text, "%s/%s", realm, number);
    uint32_t id = dps_array_reserve(&traffic->nodes, traffic->nodes.n + 1)
                      ? dps_intern(&traffic->keys, dps_slice_of(dps_buf_str(&traffic->text)))
                      : DPS_NO_ID;
    if (id == traffic->nodes.n)
        traffic->nodes.at[traffic->nodes.n++] =
            (struct dps_traffic_node){ id, DPS_NO_ID, DPS_NO_ID };
    traffic->watcher->failed |= id == DPS_NO_ID || traffic->text.failed;
    return id;
}

static uint32_t node_by(struct dps_traffic *traffic, const struct dps_watched *watched,
                        const char *label)
{
    return find_node(traffic, dps_watched_label(watched, "netns"),
                     dps_watched_label(watched, label));
}

static uint32_t group_of(struct dps_traffic *traffic, uint32_t id)
{
    struct dps_traffic_node *nodes = traffic->nodes.at;
    while (nodes[id].group != id)
        id = nodes[id].group = nodes[nodes[id].group].group;
    return id;
}

/* Changes a node, and with it the number of its master's ports. */
static void update_node(struct dps_traffic *traffic, uint32_t id, uint32_t master, int more_rows)
{
    struct dps_traffic_node *nodes = traffic->nodes.at;
    if (nodes[id].master != DPS_NO_ID)
        nodes[nodes[id].master].n_ports -= nodes[id].n_rows;
    nodes[id].master = master;
    nodes[id].n_rows += (uint32_t)more_rows;
    nodes[id].has_counted |= more_rows > 0;
    if (master != DPS_NO_ID)
        nodes[master].n_ports += nodes[id].n_rows;
}

static bool note_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_traffic *traffic = context;
    struct live_note *note = state;
    note->node = node_by(traffic, state, "ifindex");
    uint32_t master = node_by(traffic, state, "master"), peer = node_by(traffic, state, "peer");
    if (note->node == DPS_NO_ID)
        return false;
    update_node(traffic, note->node, master, 0);
    traffic->nodes.at[note->node].peer = peer;
    traffic->nodes.at[note->node].note_id = note->watched.member.row->id;
    return true;
}

static void note_left(void *context, void *state)
{
    struct dps_traffic *traffic = context;
    const struct live_note *note = state;
    if (traffic->nodes.at[note->node].note_id != note->watched.member.row->id)
        return;
    update_node(traffic, note->node, DPS_NO_ID, 0);
    traffic->nodes.at[note->node].peer = DPS_NO_ID;
}

/* The directions that a pattern chooses of a link. */
static unsigned match(char *pattern, const char *name)
{
    char *colon = strrchr(pattern, ':');
    unsigned ways = colon && !strcmp(colon, ":rx")   ? RX
                    : colon && !strcmp(colon, ":tx") ? TX
                                                     : RX | TX;
    const char *slash = strrchr(name, '/');
    if (ways != (RX | TX))
        *colon = '\0';
    bool matches = !fnmatch(pattern, name, 0) || (slash && !fnmatch(pattern, slash + 1, 0));
    if (ways != (RX | TX))
        *colon = ':';
    return matches ? ways : 0;
}

static bool start_link(struct dps_traffic *traffic, struct dps_traffic_link *link,
                       const char *realm, const char *name)
{
    dps_buf_clear(&traffic->text);
    dps_buf_printf(&traffic->text, "%s%s%s", realm, *realm ? "/" : "", name);
    link->chosen = traffic->patterns.n ? 0 : RX | TX;
    DPS_EACH (pattern, &traffic->patterns)
        link->chosen |= match(*pattern, dps_buf_str(&traffic->text));
    if (!link->chosen || link->node == DPS_NO_ID)
        return false;
    link->name = strdup(dps_buf_str(&traffic->text));
    traffic->watcher->failed |= !link->name;
    if (link->name)
        update_node(traffic, link->node, traffic->nodes.at[link->node].master, 1);
    return link->name != NULL;
}

static bool link_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct live_link *live = state;
    const char *name = dps_watched_label(state, "interface");
    const char *netns = dps_watched_label(state, "netns");
    const char *ifindex = dps_watched_label(state, "ifindex");
    live->is_loopback = !strcmp(name, "lo");
    live->link.node = find_node(context, netns, *ifindex ? ifindex : name);
    return start_link(context, &live->link, netns, name);
}

static bool port_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct live_link *live = state;
    struct dps_buf realm = { 0 };
    const char *port = dps_watched_label(state, "port");
    const char *device = dps_watched_label(state, "device");
    dps_buf_printf(&realm, "dpdk %s", dps_watched_label(state, "pid"));
    live->link.node = find_node(context, dps_buf_str(&realm), port);
    dps_buf_free(&realm);
    return start_link(context, &live->link, "dpdk", *device ? device : port);
}

static bool counts(const struct dps_traffic *traffic, uint32_t id)
{
    return id != DPS_NO_ID && traffic->nodes.at[id].n_rows;
}

static void join(struct dps_traffic *traffic, uint32_t a, uint32_t b)
{
    traffic->nodes.at[group_of(traffic, a)].group = group_of(traffic, b);
}

/* The directions in which a link's packets are new to its group, which is found on the way. */
static unsigned entrances(struct dps_traffic *traffic, const struct live_link *live)
{
    uint32_t id = live->link.node;
    const struct dps_traffic_node *node = &traffic->nodes.at[id];
    unsigned ways = live->is_loopback || node->n_ports ? TX : RX | TX;

    /* A master that was deleted in this interval may have no row left. */
    if (node->master != DPS_NO_ID && traffic->nodes.at[node->master].has_counted) {
        join(traffic, id, node->master);
        ways &= ~(unsigned)TX;
    }
    if (counts(traffic, node->peer) && traffic->nodes.at[node->peer].peer == id) {
        join(traffic, id, node->peer);
        ways &= ~(unsigned)RX;
    } else if (counts(traffic, node->peer) && traffic->patterns.n) {
        ways = 0; /* The link below this VLAN, or the like, has them all. */
    }
    return live->link.chosen == (RX | TX) ? ways : live->link.chosen;
}

static void link_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_traffic *traffic = context;
    struct live_link *live = state;
    unsigned ways = entrances(traffic, live);
    ways &= (move->by[0] > 0 ? RX : 0) | (move->by[1] > 0 ? TX : 0);
    live->link.counted |= ways;
    if (ways)
        dps_timeline_add(traffic->timeline, &live->link.line, move->from_ns, move->to_ns,
                         (ways & RX ? move->by[0] : 0) + (ways & TX ? move->by[1] : 0));
}

static void link_left(void *context, void *state)
{
    struct dps_traffic *traffic = context;
    struct dps_traffic_link *link = &((struct live_link *)state)->link;
    update_node(traffic, link->node, traffic->nodes.at[link->node].master, -1);
    bool matters = link->line || traffic->patterns.n;
    if (matters && dps_array_push(&traffic->links, *link))
        return;
    traffic->watcher->failed |= matters;
    free(link->name);
}

static const struct dps_watch watches[] = {
    { { "nic.link_info" }, sizeof(struct live_note), note_joined, NULL, note_left },
    { { "nic.rx_packets", "nic.tx_packets" },
      sizeof(struct live_link),
      link_joined,
      link_moved,
      link_left,
      true },
    { { "dpdk.rx_packets", "dpdk.tx_packets" },
      sizeof(struct live_link),
      port_joined,
      link_moved,
      link_left,
      true },
};

void dps_traffic_start(struct dps_traffic *traffic, const char *choice, struct dps_watcher *watcher,
                       struct dps_timeline *timeline)
{
    traffic->watcher = watcher;
    traffic->timeline = timeline;
    watcher->failed |= choice && !dps_names_split(&traffic->patterns, choice);
    for (size_t i = 0; i < DPS_COUNT(watches); i++)
        dps_watcher_order(watcher, &watches[i], traffic);
}

static int check_patterns(const struct dps_traffic *traffic, struct dps_error *err)
{
    DPS_EACH (pattern, &traffic->patterns) {
        bool matched = false;
        DPS_EACH (link, &traffic->links)
            matched |= match(*pattern, link->name) != 0;
        if (matched)
            continue;
        dps_reject(err, -ENOENT, "no interface of the recording matches '%s'", *pattern);
        dps_error_remedy(err, "'report --all -m nic.rx_packets' lists them");
        return -ENOENT;
    }
    return 0;
}

static int compare_links(const void *a, const void *b)
{
    const struct dps_traffic_link *left = a, *right = b;
    return DPS_COMPARE(dps_line_total(right->line), dps_line_total(left->line))
               ?: strcmp(left->name, right->name);
}

static uint32_t busiest_group(struct dps_traffic *traffic)
{
    struct dps_traffic_node *nodes = traffic->nodes.at;
    DPS_EACH (link, &traffic->links)
        nodes[group_of(traffic, link->node)].packets += dps_line_total(link->line);
    uint32_t best = DPS_NO_ID;
    DPS_EACH (link, &traffic->links) {
        uint32_t group = group_of(traffic, link->node);
        if (best == DPS_NO_ID || nodes[group].packets > nodes[best].packets)
            best = group;
    }
    return best;
}

int dps_traffic_finish(struct dps_traffic *traffic, struct dps_error *err)
{
    static const char *const ways[] = { [RX] = "rx", [TX] = "tx", [RX | TX] = "rx+tx" };
    dps_array_sort(&traffic->links, compare_links);
    uint32_t best = busiest_group(traffic);
    DPS_EACH (link, &traffic->links) {
        uint32_t group = group_of(traffic, link->node);
        if (group != best && !traffic->patterns.n) {
            traffic->others = DPS_MAX(traffic->others, traffic->nodes.at[group].packets);
        } else if (link->line) {
            if (traffic->lines.n < NAMES_SHOWN)
                dps_buf_printf(&traffic->where, "%s%s %s", traffic->lines.n ? ", " : "", link->name,
                               ways[link->counted]);
            if (!dps_array_push(&traffic->lines, link->line))
                return dps_no_memory(err);
            traffic->packets += link->line->total;
        }
    }
    if (traffic->lines.n > NAMES_SHOWN)
        dps_buf_printf(&traffic->where, " and %zu more", traffic->lines.n - NAMES_SHOWN);
    return traffic->where.failed ? dps_no_memory(err) : check_patterns(traffic, err);
}

double dps_traffic_between(const struct dps_traffic *traffic, dps_line_measure *measure,
                           int64_t from_ns, int64_t to_ns)
{
    double packets = 0;
    DPS_EACH (line, &traffic->lines)
        packets += measure(*line, from_ns, to_ns);
    return packets;
}

void dps_traffic_free(struct dps_traffic *traffic)
{
    DPS_EACH (link, &traffic->links)
        free(link->name);
    dps_array_free(&traffic->links);
    dps_array_free(&traffic->lines);
    dps_array_free(&traffic->nodes);
    dps_intern_free(&traffic->keys);
    dps_names_free(&traffic->patterns);
    dps_buf_free(&traffic->where);
    dps_buf_free(&traffic->text);
}
