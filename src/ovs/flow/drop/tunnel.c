/* Splits the packets of OVN's default flows that drop.  OVN sends a packet for another chassis into
 * a tunnel, and then on to the table of local ports, whose default flow ends it.  A packet for a
 * port that is bound nowhere ends there too, and only the counters of the flows into the tunnels
 * tell the two apart. */
#include "ovs/flow/drop/finder.h"

#define N_TABLES 255

/* A busy switch counts on while it is dumped, so a difference between two counters says nothing
 * unless it is above this share of them. */
#define SKEW_DIVISOR 10000

/* The tunnel keys of multicast groups start here. */
#define FIRST_GROUP_KEY 0x8000

/* ovn-controller takes some time to put in flows that belong together. */
#define SAME_AGE_S 1

struct output_table {
    const struct dps_flow *drop; /* Its default flow, if that drops. */
    bool passes_on;              /* Its default flow only resubmits, to 'next'. */
    uint32_t next;
    bool follows_default;

    uint64_t entered; /* The packets that default flows have passed to it. */
    uint64_t matched; /* The packets of all its flows. */

    bool ends_tunnelled;
    uint64_t tunnelled; /* Packets that have ended here after a tunnel. */
    uint64_t vanished;  /* Packets of flows that are gone, which may have tunnelled them too. */

    /* One of the tunnels that those packets took, and whether they took others too. */
    const struct dps_bridge_port *tunnel;
    bool has_other_tunnel, has_other_type;

    /* A flood ends here only while its switch has no local port. */
    uint64_t floods;      /* The part of 'tunnelled' from switches without a local port. */
    uint64_t flood_keys;  /* A sum of those switches' keys, which changes with their set. */
    uint64_t past_floods; /* Floods of the other switches, which may once have had no port. */
};

struct tunnel_job {
    struct dps_drop_finder *finder;
    struct output_table tables[N_TABLES];
    DPS_MAP(const struct dps_flow *) local_flows; /* By table, datapath and port. */
    size_t n_tunnels; /* Among the bridge's ports.  A flood may take several of them. */
    bool knows_owner, is_ovn;
};

/* From 25.09 on, a table for VTEP gateways lies in between. */
static uint32_t skip_passing_tables(const struct tunnel_job *job, uint32_t table)
{
    for (int i = 0; i < N_TABLES && table < N_TABLES && job->tables[table].passes_on; i++)
        table = job->tables[table].next;
    return table;
}

static void note_default(struct tunnel_job *job, const struct dps_drop_candidate *candidate)
{
    struct output_table *table = &job->tables[candidate->flow->table];
    if (candidate->next_table == DPS_NO_ID) {
        table->drop = candidate->flow;
    } else if (candidate->next_table < N_TABLES) {
        struct output_table *next = &job->tables[candidate->next_table];
        table->passes_on = true;
        table->next = candidate->next_table;
        next->follows_default = true;
        next->entered = dps_add_saturating(next->entered, candidate->flow->packets);
    }
}

static void note_flow(struct tunnel_job *job, const struct dps_flow *flow)
{
    struct output_table *table = &job->tables[flow->table];
    table->matched = dps_add_saturating(table->matched, flow->packets);
    if (!table->ends_tunnelled)
        return;
    struct dps_ovn_match match = dps_ovn_match_read(flow);
    uint64_t key[] = { flow->table, match.datapath, match.out_port };
    if (match.out_port)
        job->finder->failed |= !dps_map_add(&job->local_flows, DPS_BYTES_OF(key), flow);
}

/* How many packets may have gone into the tunnel before there was a flow for local ports. */
static uint64_t packets_before_local_flow(const struct dps_flow *tunnel,
                                          const struct dps_flow *local)
{
    bool is_younger = dps_flow_duration(local) + SAME_AGE_S < dps_flow_duration(tunnel);
    return is_younger ? tunnel->packets
                      : tunnel->packets - DPS_MIN(local->packets, tunnel->packets);
}

/* 'port' is NULL for a tunnel that is not known. */
static void note_tunnel(struct output_table *table, const struct dps_bridge_port *port)
{
    table->tunnel = table->tunnel ?: port;
    table->has_other_tunnel |= port != table->tunnel;
    table->has_other_type |= !port || !port->type || !table->tunnel->type ||
                             strcmp(port->type, table->tunnel->type) != 0;
}

/* A packet that goes into a tunnel and to local ports too does not meet the default flow. */
static void count_tunnelled(struct tunnel_job *job, const struct dps_drop_candidate *tunnel)
{
    const struct dps_flow *flow = tunnel->flow;
    uint32_t end = skip_passing_tables(job, tunnel->next_table);
    if (end >= N_TABLES || !flow->packets)
        return;
    struct dps_ovn_match match = dps_ovn_match_read(flow);
    uint64_t key[] = { end, match.datapath, match.out_port };
    struct output_table *table = &job->tables[end];
    const struct dps_flow **local = dps_map_find(&job->local_flows, DPS_BYTES_OF(key));
    if (local) {
        table->past_floods =
            dps_add_saturating(table->past_floods, packets_before_local_flow(flow, *local));
        return;
    }
    table->tunnelled = dps_add_saturating(table->tunnelled, flow->packets);
    note_tunnel(table, tunnel->tunnel);
    table->has_other_tunnel |= match.out_port >= FIRST_GROUP_KEY && job->n_tunnels > 1;
    if (match.out_port >= FIRST_GROUP_KEY) {
        table->floods = dps_add_saturating(table->floods, flow->packets);
        table->flood_keys += match.datapath << 16 | match.out_port;
    }
}

/* When a port leaves, its flow and that flow's counter go, while the default flows keep theirs.  So
 * the packets that entered a table and are in none of its flows were matched by flows that are
 * gone. */
static void count_vanished(struct tunnel_job *job)
{
    for (uint32_t i = DPS_OVN_FIRST_OUTPUT_TABLE; i < N_TABLES; i++) {
        const struct output_table *table = &job->tables[i];
        uint32_t end = skip_passing_tables(job, i);
        if (table->passes_on && end < N_TABLES && table->entered > table->matched)
            job->tables[end].vanished =
                dps_add_saturating(job->tables[end].vanished, table->entered - table->matched);
    }
}

/* The tunnel's header may be in the bytes of the default flow, so bytes cannot be shared out. */
static struct dps_drop part_of(struct dps_drop whole, enum dps_fate fate, enum dps_drop_kind kind,
                               uint64_t packets)
{
    struct dps_drop part = whole;
    part.fate = fate;
    part.kind = kind;
    part.packets = packets;
    part.has_bytes &= packets == whole.packets || !packets;
    part.bytes = packets == whole.packets ? whole.bytes : 0;
    return part;
}

static void share_out(struct tunnel_job *job, struct dps_drop whole,
                      const struct output_table *table)
{
    struct dps_drop_finder *finder = job->finder;
    /* If more was tunnelled than has ended here, some floods are from a time with local ports. */
    uint64_t doubtful_floods = table->tunnelled > whole.packets ? table->floods : 0;
    uint64_t tunnelled = DPS_MIN(table->tunnelled - doubtful_floods, whole.packets);
    uint64_t doubtful = dps_add_saturating(dps_add_saturating(table->vanished, table->past_floods),
                                           doubtful_floods);
    uint64_t rest = whole.packets - tunnelled;
    uint64_t undecided = rest < tunnelled / SKEW_DIVISOR ? rest : DPS_MIN(doubtful, rest);
    whole.split_key = table->flood_keys;
    struct dps_drop sent = part_of(whole, DPS_NOT_LOST, DPS_BY_TUNNEL, tunnelled);
    sent.tunnel = table->has_other_type ? NULL : table->tunnel;
    sent.is_only_tunnel = !table->has_other_tunnel;
    if (tunnelled)
        dps_drop_finder_add(finder, sent);
    if (undecided)
        dps_drop_finder_add(finder, part_of(whole, DPS_UNDECIDED, DPS_BY_TUNNEL, undecided));

    struct dps_drop lost = part_of(whole, DPS_LOST, DPS_BY_UNBOUND_PORT, rest - undecided);
    lost.n_ended = whole.packets;
    lost.n_explained = dps_add_saturating(table->tunnelled, table->vanished);
    if (lost.packets || finder->is_live || (!table->ends_tunnelled && !undecided))
        dps_drop_finder_add(finder, lost);
}

/* Whether some flow of a logical datapath matches or chooses an output port.  OVN's last table has
 * many, so the search starts there. */
static bool is_ovn(struct tunnel_job *job)
{
    const dps_flows *flows = &job->finder->dump->flows;
    struct dps_action_decoder decoder = { 0 };
    for (size_t i = flows->n; !job->knows_owner && !job->is_ovn && i-- > 0;) {
        struct dps_ovn_match match = dps_ovn_match_read(&flows->at[i]);
        dps_arena_clear(&decoder.arena);
        job->is_ovn = match.datapath &&
                      (match.out_port ||
                       dps_ovn_keys_written(dps_decode_actions(&decoder, &flows->at[i])).out_port);
    }
    job->knows_owner = true;
    job->finder->failed |= decoder.failed;
    dps_action_decoder_free(&decoder);
    return job->is_ovn;
}

/* Before 22.12 the tables have no default flows, and the same packets are misses. */
static void share_out_all(struct tunnel_job *job)
{
    struct dps_drop_list *list = job->finder->list;
    dps_drop_array others = list->all;
    list->all = (dps_drop_array){ 0 };
    DPS_EACH (drop, &others) {
        uint32_t number = drop->table;
        const struct output_table *table = number < N_TABLES ? &job->tables[number] : NULL;
        bool is_default =
            table && (drop->flow ? drop->flow == table->drop : drop->kind == DPS_BY_TABLE_MISS);
        if (is_default && (table->ends_tunnelled ||
                           (table->follows_default && number >= DPS_OVN_FIRST_OUTPUT_TABLE &&
                            drop->fate == DPS_LOST && is_ovn(job))))
            share_out(job, *drop, table);
        else
            dps_drop_finder_add(job->finder, *drop);
    }
    dps_array_free(&others);
}

void dps_split_tunnel_drops(struct dps_drop_finder *finder)
{
    struct tunnel_job job = { finder };
    DPS_EACH (port, &finder->dump->config.ports)
        job.n_tunnels += port->remote_ip != NULL;
    DPS_EACH (candidate, &finder->defaults) {
        if (candidate->flow->table < N_TABLES)
            note_default(&job, candidate);
    }
    DPS_EACH (tunnel, &finder->tunnels) {
        uint32_t end = skip_passing_tables(&job, tunnel->next_table);
        if (end < N_TABLES)
            job.tables[end].ends_tunnelled = true;
    }
    DPS_EACH (flow, &finder->dump->flows) {
        if (flow->table < N_TABLES)
            note_flow(&job, flow);
    }
    DPS_EACH (tunnel, &finder->tunnels)
        count_tunnelled(&job, tunnel);
    count_vanished(&job);
    share_out_all(&job);
    dps_map_free(&job.local_flows);
}
