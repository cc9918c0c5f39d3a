#include "ovs/flow/explain/chain.h"

#include "ovs/flow/explain/datapath_port.h"
#include "ovs/flow/parse/pair.h"

/* All flows that lead to one id leave the same state behind, so any of them will do.  Of so many,
 * the one is taken whose packets fit best. */
#define MOST_CANDIDATES 64

/* A flow that cannot lead to another loses to any that only had another first packet. */
#define WEIGHT_OF_CONFLICT DPS_MAX_TERMS

struct dps_chain_node {
    uint32_t depth; /* The flows before it on the shortest way, or DPS_NO_ID if it has none. */
    dps_flow_list candidates;
};

static bool add_candidates(struct dps_chain_node *node, const struct dps_recirc_block *block)
{
    bool ok = true;
    for (size_t i = 0; ok && i < block->n_flows && node->candidates.n < MOST_CANDIDATES; i++)
        ok = dps_array_push(&node->candidates, block->flows[i]);
    return ok;
}

/* Searches breadth first, so that no chain runs in a circle. */
static bool search_from(struct dps_chains *chains, uint32_t start)
{
    const struct dps_recirc *recirc = &chains->recirc;
    DPS_ARRAY(uint32_t) queue = { 0 };
    chains->nodes[start].depth = 0;
    bool ok = dps_array_push(&queue, start);
    for (size_t next = 0; ok && next < queue.n; next++) {
        const struct dps_recirc_node *from = &recirc->nodes.at[queue.at[next]];
        const uint32_t depth = chains->nodes[queue.at[next]].depth + 1;
        for (uint32_t b = 0; b < from->n_blocks && depth < DPS_LONGEST_CHAIN; b++) {
            const struct dps_recirc_block *block = &recirc->blocks.at[from->first_block + b];
            for (uint32_t e = 0; e < block->n_edges; e++) {
                uint32_t to = recirc->edges.at[block->first_edge + e];
                struct dps_chain_node *node = &chains->nodes[to];
                if (node->depth == DPS_NO_ID && recirc->nodes.at[to].recirc_id) {
                    node->depth = depth;
                    ok &= dps_array_push(&queue, to);
                }
                ok &= node->depth != depth || add_candidates(node, block);
            }
        }
    }
    dps_array_free(&queue);
    return ok;
}

int dps_chains_make(struct dps_chains *chains, const struct dps_dump *dump,
                    const struct dps_bridge_config *config, struct dps_error *err)
{
    *chains = (struct dps_chains){ dump, config };
    int rc = dps_recirc_make(&chains->recirc, dump, NULL, NULL, err);
    if (rc)
        return rc;
    const struct dps_recirc *recirc = &chains->recirc;
    chains->nodes = calloc(recirc->nodes.n + 1, sizeof *chains->nodes);
    chains->previous = calloc(dump->flows.n + 1, sizeof(const struct dps_flow *));
    chains->links = calloc(DPS_LONGEST_CHAIN, sizeof *chains->links);
    bool ok = chains->nodes && chains->previous && chains->links;
    for (size_t i = 0; ok && i < recirc->nodes.n; i++)
        chains->nodes[i].depth = DPS_NO_ID;
    DPS_EACH (id, &recirc->order) {
        const struct dps_recirc_node *node = &recirc->nodes.at[*id];
        ok = ok && ((node->recirc_id && node->entered) || search_from(chains, *id));
    }
    return ok ? 0 : dps_no_memory(err);
}

void dps_chains_free(struct dps_chains *chains)
{
    for (size_t i = 0; chains->nodes && i < chains->recirc.nodes.n; i++)
        dps_array_free(&chains->nodes[i].candidates);
    for (size_t i = 0; chains->links && i < DPS_LONGEST_CHAIN; i++)
        dps_effects_free(&chains->links[i].effects);
    dps_effects_free(&chains->candidate.effects);
    free(chains->nodes);
    free(chains->previous);
    free(chains->links);
    dps_recirc_free(&chains->recirc);
}

static bool is_translated(uint64_t slot)
{
    return (slot >= DPS_SLOT_IP_SRC && slot < DPS_SLOT_IPV6_LABEL) || slot == DPS_SLOT_TP_SRC ||
           slot == DPS_SLOT_TP_DST;
}

size_t dps_count_conflicts(const struct dps_effect *effect, const struct dps_match *match)
{
    bool translates = effect->kind == DPS_EFFECT_CT && dps_kv_find(effect->text, "nat").at;
    size_t n = 0;
    DPS_EACH (term, &effect->headers) {
        struct dps_match_term other = dps_match_get(match, (enum dps_slot)term->slot);
        n += term->slot < DPS_FIRST_TUNNEL_SLOT && !(translates && is_translated(term->slot)) &&
             (term->value ^ other.value) & term->mask & other.mask;
    }
    return n;
}

/* The interface that has a datapath's port number, if the input tells.  The tunnels of a bridge
 * share their number, so only the name that the datapath gives them all will do. */
static struct dps_slice name_port(const struct dps_dump *dump, struct dps_slice text)
{
    const struct dps_bridge_config *config = &dump->config;
    uint64_t number;
    if (!dps_read_u64(text, &number))
        return text;
    size_t i = DPS_LOWER_BOUND(port, &config->ports, port->datapath_number < number);
    const struct dps_bridge_port *port = i < config->ports.n ? &config->ports.at[i] : NULL;
    return port && port->datapath_number == number && !dps_is_bridge_tunnel(port)
               ? dps_slice_of(port->name)
               : text;
}

/* 'next' is the flow after it, or NULL. */
static bool read_link(const struct dps_chains *chains, struct dps_link *link,
                      const struct dps_flow *flow, const struct dps_flow *next)
{
    link->flow = flow;
    link->onward = NULL;
    dps_read_datapath_match(&link->match, dps_flow_match(flow), chains->config);
    link->dumped_port = link->match.in_port;
    link->match.in_port = name_port(chains->dump, link->match.in_port);
    /* A match names all tags of its first packet, even if it leaves their values open. */
    for (enum dps_slot tag = DPS_SLOT_VLAN_TCI; tag <= DPS_SLOT_INNER_VLAN_TCI; tag++) {
        if (!dps_match_get(&link->match.bits, tag).mask)
            dps_match_set_term(&link->match.bits, (struct dps_match_term){ tag, 0, UINT16_MAX });
    }
    dps_read_effects(&link->effects, dps_flow_actions(flow), dps_match_terms(&link->match.bits),
                     chains->config);
    DPS_EACH (effect, &link->effects.list) {
        if (effect->kind == DPS_EFFECT_OUTPUT)
            effect->text = name_port(chains->dump, effect->text);
        if (next && !link->onward && effect->recirc_id == next->recirc_id)
            link->onward = effect;
    }
    return !link->effects.failed;
}

static size_t count_differences(const struct dps_match *a, const struct dps_match *b)
{
    size_t n = 0;
    for (const struct dps_match_term *term = a->terms; term < a->terms + a->n; term++)
        n += term->slot >= DPS_FIRST_HEADER_SLOT &&
             term->value != dps_match_get(b, (enum dps_slot)term->slot).value;
    return n;
}

/* Sets the flow before that of 'link', if there is one. */
static bool choose_previous(struct dps_chains *chains, const struct dps_link *link)
{
    const struct dps_flow **previous = &chains->previous[link->flow - chains->dump->flows.at];
    struct dps_link *candidate = &chains->candidate;
    if (*previous || !link->flow->recirc_id)
        return true;
    struct dps_buf key = { 0 };
    uint32_t node =
        dps_recirc_find(&chains->recirc, link->flow->recirc_id, link->dumped_port, &key);
    bool ok = !key.failed;
    dps_buf_free(&key);
    size_t least = SIZE_MAX;
    for (size_t i = 0; ok && least && node != DPS_NO_ID && i < chains->nodes[node].candidates.n;
         i++) {
        ok = read_link(chains, candidate, chains->nodes[node].candidates.at[i], link->flow);
        if (!ok || !candidate->onward)
            continue;
        size_t misfit =
            WEIGHT_OF_CONFLICT * dps_count_conflicts(candidate->onward, &link->match.bits) +
            count_differences(&candidate->match.example, &link->match.example);
        if (misfit < least) {
            least = misfit;
            *previous = candidate->flow;
        }
    }
    return ok;
}

bool dps_chains_find(struct dps_chains *chains, const struct dps_flow *flow)
{
    struct dps_link *links = chains->links;
    size_t n = 0;
    for (; flow && n < DPS_LONGEST_CHAIN; flow = chains->previous[flow - chains->dump->flows.at]) {
        if (!read_link(chains, &links[n], flow, n ? links[n - 1].flow : NULL) ||
            !choose_previous(chains, &links[n]))
            return false;
        n++;
    }
    for (size_t i = 0; i < n / 2; i++) {
        struct dps_link link = links[i];
        links[i] = links[n - 1 - i];
        links[n - 1 - i] = link;
    }
    chains->n_links = n;
    return true;
}
