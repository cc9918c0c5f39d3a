#include "analysis/traffic.h"

#include <fnmatch.h>

#include "metric/format.h"

#define NAMES_SHOWN 4

enum {
    RX = 1,
    TX = 2,
};

/* An interface under any of its names. */
struct dps_traffic_node {
    uint32_t group; /* Its parent in a union-find tree of the groups. */
    uint32_t master, peer;
    uint64_t note_id;
    bool has_counted;
    uint32_t n_rows, n_ports; /* Its rows that count at present, and those of its ports. */
    double packets;           /* Of the group whose root it is, as of the last update. */
};

/* The packets of an interface under one name, which are kept after its rows have left. */
struct dps_traffic_link {
    const char *name;
    uint32_t node;
    unsigned chosen, counted; /* RX and TX. */
    bool is_loopback;
    struct dps_line *line;
};

/* A row has one of these for each of its counts of packets. */
struct link_row {
    struct dps_watched watched;
    size_t link;
};

struct note_row {
    struct dps_watched watched;
    uint32_t node;
};

static uint32_t find_node(struct dps_traffic *traffic, const char *realm, struct dps_slice id)
{
    struct dps_traffic_node fresh = { .group = (uint32_t)traffic->nodes.n,
                                      .master = DPS_NO_ID,
                                      .peer = DPS_NO_ID };
    dps_buf_clear(&traffic->text);
    dps_buf_printf(&traffic->text, "%s/", realm);
    dps_buf_put_slice(&traffic->text, id);
    struct dps_traffic_node *node =
        dps_map_add(&traffic->nodes, dps_buf_slice(&traffic->text), fresh);
    traffic->watcher->failed |= !node || traffic->text.failed;
    return node ? (uint32_t)(node - traffic->nodes.at) : DPS_NO_ID;
}

/* The kernel's interface that a label names, or DPS_NO_ID if the label is empty. */
static uint32_t node_by(struct dps_traffic *traffic, const struct dps_watched *row,
                        const char *label)
{
    struct dps_slice id = dps_slice_of(dps_watched_label(row, label));
    return id.len ? find_node(traffic, dps_watched_label(row, "netns"), id) : DPS_NO_ID;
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
    struct note_row *note = state;
    note->node = node_by(traffic, state, "ifindex");
    uint32_t master = node_by(traffic, state, "master"), peer = node_by(traffic, state, "peer");
    if (note->node == DPS_NO_ID)
        return false;
    update_node(traffic, note->node, master, 0);
    traffic->nodes.at[note->node].peer = peer;
    traffic->nodes.at[note->node].note_id = note->watched.state.row->id;
    return true;
}

static void note_left(void *context, void *state)
{
    struct dps_traffic *traffic = context;
    const struct note_row *note = state;
    if (traffic->nodes.at[note->node].note_id != note->watched.state.row->id)
        return;
    update_node(traffic, note->node, DPS_NO_ID, 0);
    traffic->nodes.at[note->node].peer = DPS_NO_ID;
}

/* The directions that a pattern chooses of a link. */
static unsigned match(char *pattern, const char *name)
{
    char *colon = strrchr(pattern, ':');
    unsigned directions = colon && !strcmp(colon, ":rx")   ? RX
                          : colon && !strcmp(colon, ":tx") ? TX
                                                           : RX | TX;
    const char *slash = strrchr(name, '/');
    if (directions != (RX | TX))
        *colon = '\0';
    bool matches = !fnmatch(pattern, name, 0) || (slash && !fnmatch(pattern, slash + 1, 0));
    if (directions != (RX | TX))
        *colon = ':';
    return matches ? directions : 0;
}

/* Puts the name of a row's link into 'name'.  The kernel's interfaces are NAME or NETNS/NAME.  Any
 * other source's row is SOURCE/NAME, and a group of its own. */
static struct dps_traffic_link identify(struct dps_traffic *traffic, const struct dps_watched *row,
                                        struct dps_buf *name)
{
    const struct dps_row *labels = row->state.row;
    const char *realm = row->table->source, *own;
    struct dps_traffic_link link = { 0 };
    if (!strcmp(realm, "nic")) {
        realm = dps_watched_label(row, "netns");
        own = dps_watched_label(row, "interface");
        link.node =
            node_by(traffic, row, *dps_watched_label(row, "ifindex") ? "ifindex" : "interface");
        link.is_loopback = !strcmp(own, "lo");
    } else {
        link.node = find_node(traffic, row->table->name,
                              (struct dps_slice){ labels->labels, labels->labels_len });
        own = dps_watched_label(row, "device");
        own = *own ? own : dps_watched_label(row, "port");
        own = *own ? own : dps_format_row(row->table, labels, &traffic->text);
    }
    dps_buf_printf(name, "%s%s%s", realm, *realm && *own ? "/" : "", own);
    link.chosen = traffic->patterns.n ? 0 : RX | TX;
    DPS_EACH (pattern, &traffic->patterns)
        link.chosen |= match(*pattern, dps_buf_str(name));
    return link;
}

static bool link_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_traffic *traffic = context;
    struct link_row *row = state;
    struct dps_buf key = { 0 };
    struct dps_traffic_link fresh = identify(traffic, &row->watched, &key), *link = NULL;
    /* The key is the name, with its terminator, and the node: two interfaces may share a name. */
    dps_buf_printf(&key, "%c%u", '\0', fresh.node);
    if (fresh.chosen && fresh.node != DPS_NO_ID &&
        !(row->watched.state.row->flags & DPS_ROW_TOTAL)) {
        link = key.failed ? NULL : dps_map_add(&traffic->links, dps_buf_slice(&key), fresh);
        traffic->watcher->failed |= !link;
    }
    traffic->watcher->failed |= key.failed || traffic->text.failed;
    dps_buf_free(&key);
    if (!link)
        return false;
    link->name = dps_name_of(&traffic->links, link);
    row->link = (size_t)(link - traffic->links.at);

    /* An interface is there for as long as its count of received packets is. */
    if (watch->left)
        update_node(traffic, link->node, traffic->nodes.at[link->node].master, 1);
    return true;
}

static bool counts(const struct dps_traffic *traffic, uint32_t id)
{
    return id != DPS_NO_ID && traffic->nodes.at[id].n_rows;
}

static void join(struct dps_traffic *traffic, uint32_t a, uint32_t b)
{
    traffic->nodes.at[group_of(traffic, a)].group = group_of(traffic, b);
}

/* Returns the directions in which a link's packets are new to its group.  It also joins the link to
 * the groups of its master and its peer. */
static unsigned entering_directions(struct dps_traffic *traffic,
                                    const struct dps_traffic_link *link)
{
    uint32_t id = link->node;
    const struct dps_traffic_node *node = &traffic->nodes.at[id];
    unsigned directions = link->is_loopback || node->n_ports ? TX : RX | TX;

    /* A master that was deleted in this interval may have no row left. */
    if (node->master != DPS_NO_ID && traffic->nodes.at[node->master].has_counted) {
        join(traffic, id, node->master);
        directions &= ~(unsigned)TX;
    }
    if (counts(traffic, node->peer) && traffic->nodes.at[node->peer].peer == id) {
        join(traffic, id, node->peer);
        directions &= ~(unsigned)RX;
    } else if (counts(traffic, node->peer) && traffic->patterns.n) {
        directions = 0; /* The link below this VLAN, or the like, has them all. */
    }
    return link->chosen == (RX | TX) ? directions : link->chosen;
}

static void link_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_traffic *traffic = context;
    struct dps_traffic_link *link = &traffic->links.at[((struct link_row *)state)->link];
    unsigned direction = dps_watched_metric(state)->role == DPS_METRIC_PACKETS_IN ? RX : TX;
    if (!(entering_directions(traffic, link) & direction))
        return;
    link->counted |= direction;
    dps_timeline_add(traffic->timeline, &link->line, move->from_ns, move->to_ns, move->by[0]);
}

static void link_left(void *context, void *state)
{
    struct dps_traffic *traffic = context;
    uint32_t node = traffic->links.at[((struct link_row *)state)->link].node;
    update_node(traffic, node, traffic->nodes.at[node].master, -1);
}

static const struct dps_watch watches[] = {
    { { "nic.link_info" }, sizeof(struct note_row), note_joined, .left = note_left },
    { .role = DPS_METRIC_PACKETS_IN,
      .size = sizeof(struct link_row),
      link_joined,
      link_moved,
      link_left,
      .skips_rest = true },
    { .role = DPS_METRIC_PACKETS_OUT,
      .size = sizeof(struct link_row),
      link_joined,
      link_moved,
      .skips_rest = true },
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

int dps_traffic_check_choice(const struct dps_traffic *traffic, struct dps_error *err)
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
    int order = DPS_COMPARE(right->line->total, left->line->total);
    return order ?: strcmp(left->name, right->name) ?: DPS_COMPARE(left->node, right->node);
}

/* Of equally busy groups, the one with the first of the sorted links wins. */
static uint32_t busiest_group(struct dps_traffic *traffic)
{
    struct dps_traffic_node *nodes = traffic->nodes.at;
    DPS_EACH (node, &traffic->nodes)
        node->packets = 0;
    DPS_EACH (link, &traffic->counted)
        nodes[group_of(traffic, link->node)].packets += link->line->total;
    uint32_t best = DPS_NO_ID;
    DPS_EACH (link, &traffic->counted) {
        uint32_t group = group_of(traffic, link->node);
        if (best == DPS_NO_ID || nodes[group].packets > nodes[best].packets)
            best = group;
    }
    return best;
}

bool dps_traffic_update(struct dps_traffic *traffic)
{
    static const char *const directions[] = { [RX] = "rx", [TX] = "tx", [RX | TX] = "rx+tx" };
    traffic->counted.n = 0;
    DPS_EACH (link, &traffic->links) {
        if (link->line && !dps_array_push(&traffic->counted, *link))
            return false;
    }
    dps_array_sort(&traffic->counted, compare_links);
    uint32_t best = busiest_group(traffic);
    traffic->packets = traffic->others = 0;
    dps_buf_clear(&traffic->where);
    size_t n = 0;
    DPS_EACH (link, &traffic->counted) {
        uint32_t group = group_of(traffic, link->node);
        if (group != best && !traffic->patterns.n) {
            traffic->others = DPS_MAX(traffic->others, traffic->nodes.at[group].packets);
            continue;
        }
        if (n < NAMES_SHOWN)
            dps_buf_printf(&traffic->where, "%s%s %s", n ? ", " : "", link->name,
                           directions[link->counted]);
        traffic->packets += link->line->total;
        traffic->counted.at[n++] = *link;
    }
    traffic->counted.n = n;
    dps_put_more(&traffic->where, n, NAMES_SHOWN);
    return !traffic->where.failed;
}

double dps_traffic_between(const struct dps_traffic *traffic, dps_line_measure *measure,
                           int64_t from_ns, int64_t to_ns)
{
    double packets = 0;
    DPS_EACH (link, &traffic->counted)
        packets += measure(link->line, from_ns, to_ns);
    return packets;
}

void dps_traffic_free(struct dps_traffic *traffic)
{
    dps_map_free(&traffic->links);
    dps_array_free(&traffic->counted);
    dps_map_free(&traffic->nodes);
    dps_names_free(&traffic->patterns);
    dps_buf_free(&traffic->where);
    dps_buf_free(&traffic->text);
}
