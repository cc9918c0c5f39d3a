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

/* One row's packets, which are kept after the row has left. */
struct dps_traffic_link {
    uint32_t node;
    unsigned chosen, counted; /* RX and TX. */
    struct dps_line *line;
    char name[];
};

struct link_row {
    struct dps_watched watched;
    struct dps_traffic_link *link;
    bool is_loopback;
};

struct note_row {
    struct dps_watched watched;
    uint32_t node;
};

static uint32_t find_node(struct dps_traffic *traffic, const char *realm, const char *number)
{
    uint32_t n_nodes = (uint32_t)traffic->nodes.n;
    struct dps_traffic_node *node =
        *number ? dps_map_add(&traffic->nodes, &traffic->watcher->failed, "%s/%s", realm, number)
                : NULL;
    if (node && traffic->nodes.n > n_nodes)
        *node =
            (struct dps_traffic_node){ .group = n_nodes, .master = DPS_NO_ID, .peer = DPS_NO_ID };
    return node ? (uint32_t)(node - traffic->nodes.at) : DPS_NO_ID;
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
    struct note_row *note = state;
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
    const struct note_row *note = state;
    if (traffic->nodes.at[note->node].note_id != note->watched.member.row->id)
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

/* Puts the name of a row's link into 'traffic->text', and returns its node.  The kernel's
 * interfaces are NAME or NETNS/NAME.  Any other source's row is SOURCE/NAME, and a group of its
 * own. */
static uint32_t identify(struct dps_traffic *traffic, struct link_row *row)
{
    const struct dps_watched *watched = &row->watched;
    const char *realm = watched->table->source, *name;
    struct dps_buf labels = { 0 };
    uint32_t node;
    if (!strcmp(realm, "nic")) {
        const char *ifindex = dps_watched_label(watched, "ifindex");
        realm = dps_watched_label(watched, "netns");
        name = dps_watched_label(watched, "interface");
        node = find_node(traffic, realm, *ifindex ? ifindex : name);
        row->is_loopback = !strcmp(name, "lo");
    } else {
        for (size_t i = 0; i < watched->table->n_labels; i++)
            dps_buf_printf(&labels, "/%s", dps_row_label(watched->member.row, i));
        node = find_node(traffic, watched->table->name, labels.len ? dps_buf_str(&labels) : "/");
        name = dps_watched_label(watched, "device");
        name = *name ? name : dps_watched_label(watched, "port");
        name = *name ? name : dps_format_row(watched->table, watched->member.row, &labels);
    }
    dps_buf_clear(&traffic->text);
    dps_buf_printf(&traffic->text, "%s%s%s", realm, *realm && *name ? "/" : "", name);
    traffic->watcher->failed |= labels.failed || traffic->text.failed;
    dps_buf_free(&labels);
    return node;
}

static bool link_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_traffic *traffic = context;
    struct link_row *row = state;
    uint32_t node = identify(traffic, row);
    const char *name = dps_buf_str(&traffic->text);
    unsigned chosen = traffic->patterns.n ? 0 : RX | TX;
    DPS_EACH (pattern, &traffic->patterns)
        chosen |= match(*pattern, name);
    if (!chosen || node == DPS_NO_ID || row->watched.member.row->flags & DPS_ROW_TOTAL)
        return false;

    row->link = malloc(sizeof *row->link + strlen(name) + 1);
    if (!row->link || !dps_array_push(&traffic->links, row->link)) {
        free(row->link);
        traffic->watcher->failed = true;
        return false;
    }
    *row->link = (struct dps_traffic_link){ .node = node, .chosen = chosen };
    memcpy(row->link->name, name, strlen(name) + 1);
    update_node(traffic, node, traffic->nodes.at[node].master, 1);
    return true;
}

/* The index of a table's first metric with that role, or SIZE_MAX. */
static size_t first_with_role(const struct dps_table *table, enum dps_metric_role role)
{
    for (size_t i = 0; i < table->n_metrics; i++) {
        if (table->metrics[i].role == role)
            return i;
    }
    return SIZE_MAX;
}

/* A table's first count of sent packets is followed along with its received ones, if it has any. */
static bool sender_joined(void *context, const struct dps_watch *watch, void *state)
{
    const struct dps_watched *row = state;
    return (first_with_role(row->table, DPS_METRIC_PACKETS_IN) == SIZE_MAX ||
            first_with_role(row->table, DPS_METRIC_PACKETS_OUT) != row->metric) &&
           link_joined(context, watch, state);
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
static unsigned entering_directions(struct dps_traffic *traffic, const struct link_row *row)
{
    uint32_t id = row->link->node;
    const struct dps_traffic_node *node = &traffic->nodes.at[id];
    unsigned directions = row->is_loopback || node->n_ports ? TX : RX | TX;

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
    return row->link->chosen == (RX | TX) ? directions : row->link->chosen;
}

static void add_packets(struct dps_traffic *traffic, const struct link_row *row,
                        const struct dps_move *move, double received, double sent)
{
    unsigned directions = entering_directions(traffic, row);
    directions &= (received > 0 ? RX : 0) | (sent > 0 ? TX : 0);
    row->link->counted |= directions;
    if (directions)
        dps_timeline_add(traffic->timeline, &row->link->line, move->from_ns, move->to_ns,
                         (directions & RX ? received : 0) + (directions & TX ? sent : 0));
}

/* If a table has several counts of received packets, the sent ones count with only the first. */
static void link_moved(void *context, void *state, const struct dps_move *move)
{
    const struct dps_watched *row = state;
    bool is_first = first_with_role(row->table, DPS_METRIC_PACKETS_IN) == row->metric;
    add_packets(context, state, move, move->by[0], is_first ? move->by[1] : 0);
}

static void sender_moved(void *context, void *state, const struct dps_move *move)
{
    add_packets(context, state, move, 0, move->by[0]);
}

static void link_left(void *context, void *state)
{
    struct dps_traffic *traffic = context;
    uint32_t node = ((struct link_row *)state)->link->node;
    update_node(traffic, node, traffic->nodes.at[node].master, -1);
}

static const struct dps_watch watches[] = {
    { { "nic.link_info" }, sizeof(struct note_row), note_joined, .left = note_left },
    { .roles = { DPS_METRIC_PACKETS_IN, DPS_METRIC_PACKETS_OUT },
      .size = sizeof(struct link_row),
      link_joined,
      link_moved,
      link_left,
      .skips_rest = true },
    { .roles = { DPS_METRIC_PACKETS_OUT },
      .size = sizeof(struct link_row),
      sender_joined,
      sender_moved,
      link_left,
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
            matched |= match(*pattern, (*link)->name) != 0;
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
    const struct dps_traffic_link *left = *(struct dps_traffic_link *const *)a;
    const struct dps_traffic_link *right = *(struct dps_traffic_link *const *)b;
    return DPS_COMPARE(dps_line_total(right->line), dps_line_total(left->line))
               ?: strcmp(left->name, right->name) ?: DPS_COMPARE(left->node, right->node) ?: DPS_COMPARE(left->counted, right->counted);
}

static uint32_t busiest_group(struct dps_traffic *traffic)
{
    struct dps_traffic_node *nodes = traffic->nodes.at;
    DPS_EACH (node, &traffic->nodes)
        node->packets = 0;
    DPS_EACH (link, &traffic->links)
        nodes[group_of(traffic, (*link)->node)].packets += dps_line_total((*link)->line);
    uint32_t best = DPS_NO_ID;
    DPS_EACH (link, &traffic->links) {
        uint32_t group = group_of(traffic, (*link)->node);
        if (best == DPS_NO_ID || nodes[group].packets > nodes[best].packets)
            best = group;
    }
    return best;
}

bool dps_traffic_update(struct dps_traffic *traffic)
{
    static const char *const directions[] = { [RX] = "rx", [TX] = "tx", [RX | TX] = "rx+tx" };
    dps_array_sort(&traffic->links, compare_links);
    uint32_t best = busiest_group(traffic);
    traffic->packets = traffic->others = 0;
    traffic->lines.n = 0;
    dps_buf_clear(&traffic->where);
    for (size_t i = 0; i < traffic->links.n; i++) {
        const struct dps_traffic_link *link = traffic->links.at[i];
        uint32_t group = group_of(traffic, link->node);
        if (group != best && !traffic->patterns.n) {
            traffic->others = DPS_MAX(traffic->others, traffic->nodes.at[group].packets);
        } else if (link->line) {
            if (traffic->lines.n < NAMES_SHOWN)
                dps_buf_printf(&traffic->where, "%s%s %s", traffic->lines.n ? ", " : "", link->name,
                               directions[link->counted]);
            if (!dps_array_push(&traffic->lines, link->line))
                return false;
            traffic->packets += link->line->total;
        }
    }
    if (traffic->lines.n > NAMES_SHOWN)
        dps_buf_printf(&traffic->where, " and %zu more", traffic->lines.n - NAMES_SHOWN);
    return !traffic->where.failed;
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
        free(*link);
    dps_array_free(&traffic->links);
    dps_array_free(&traffic->lines);
    dps_map_free(&traffic->nodes);
    dps_names_free(&traffic->patterns);
    dps_buf_free(&traffic->where);
    dps_buf_free(&traffic->text);
}
