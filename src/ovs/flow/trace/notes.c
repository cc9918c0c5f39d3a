#include "ovs/flow/trace/notes.h"

#include "ovs/flow/trace/connections.h"
#include "render/text.h"

#define MOST_STATES_SHOWN 8

static size_t count_steps(const struct dps_trace_path *path, enum dps_step_kind kind)
{
    size_t n = 0;
    DPS_EACH (step, &path->steps)
        n += step->kind == kind;
    return n;
}

/* A field that the user has left out is the most common reason for a surprising drop. */
static void put_zero_fields(struct dps_buf *note, const struct dps_packet *packet)
{
    static const struct {
        const char *name;
        enum dps_slot slot;
        enum dps_prerequisite needs;
    } fields[] = { { "dl_src", DPS_SLOT_ETH_SRC, DPS_NEEDS_ETHERNET },
                   { "dl_dst", DPS_SLOT_ETH_DST, DPS_NEEDS_ETHERNET },
                   { "nw_src", DPS_SLOT_IP_SRC, DPS_NEEDS_IPV4 },
                   { "nw_dst", DPS_SLOT_IP_DST, DPS_NEEDS_IPV4 },
                   { "nw_ttl", DPS_SLOT_IP_TTL, DPS_NEEDS_IP } };
    for (size_t i = 0; i < DPS_COUNT(fields); i++) {
        if (dps_packet_has(packet, fields[i].needs) && !dps_packet_get(packet, fields[i].slot))
            dps_buf_printf(note, "%s%s", note->len ? ", " : "The packet has 0 in ", fields[i].name);
    }
    dps_buf_puts(note, note->len ? ", as in all fields that are not given." : "");
}

/* OVN runs a logical port's egress pipeline on the chassis that has the port. */
static void put_tunnel(struct dps_buf *note, const struct dps_trace *trace)
{
    DPS_EACH (path, &trace->paths) {
        DPS_EACH (step, &path->steps) {
            const struct dps_step *lookup = dps_step_lookup(path, step);
            if (!note->len && dps_step_delivers(step) && step->output.remote && lookup &&
                lookup->lookup.datapath && lookup->lookup.out_port)
                dps_buf_printf(note,
                               "The host at %s may still drop it: ACLs towards a port are applied "
                               "where that port is.",
                               step->output.remote);
        }
    }
}

/* Whether a ct may have translated the packet by a connection that the input does not have. */
static bool lacks_translation(const struct dps_trace_path *path)
{
    DPS_EACH (step, &path->steps) {
        if (step->kind != DPS_STEP_RESUME || step->resume.is_in_dump ||
            !(step->resume.state & (DPS_CT_EST | DPS_CT_REL)))
            continue;
        const struct dps_nat *nat = &path->steps.at[step->resume.ct].ct.action->nat;
        if (nat->is_present && !nat->address_bits)
            return true;
    }
    return false;
}

static void put_nat(struct dps_buf *note, const struct dps_trace *trace)
{
    DPS_EACH (path, &trace->paths) {
        if (!note->len && lacks_translation(path))
            dps_buf_puts(note, "It is traced as if its connection had no NAT and no load balancer, "
                               "since the input does not have that connection.");
    }
}

static void put_conntrack(struct dps_buf *note, const struct dps_trace *trace,
                          const struct dps_trace_query *query)
{
    size_t n_passes = 0;
    DPS_EACH (path, &trace->paths)
        n_passes = DPS_MAX(n_passes, count_steps(path, DPS_STEP_RESUME));
    if (query->n_ct_next && query->n_ct_next < n_passes)
        dps_buf_printf(note,
                       "It goes through conntrack %zu times but has %zu --ct-next, so it is a new "
                       "connection after that.",
                       n_passes, query->n_ct_next);
    struct dps_ct_tuple tuple;
    if (query->n_ct_next || !n_passes || !query->connections ||
        !dps_ct_tuple_of(&query->packet, 0, &tuple))
        return;
    const bool is_reply = dps_connections_have_like(query->connections, &tuple, true);
    if (!is_reply && !dps_connections_have_like(query->connections, &tuple, false))
        return;
    dps_buf_printf(note,
                   "It is traced as a new connection, but conntrack has one %s; for that, add",
                   is_reply ? "that it would be a reply in" : "like it");
    for (size_t i = 0; i < DPS_MIN(n_passes, MOST_STATES_SHOWN); i++)
        dps_buf_puts(note, is_reply ? " --ct-next est,rpl" : " --ct-next est");
}

/* A PACKET is traced as ofproto/trace would, which leaves the connection's own tuple at 0.  A real
 * packet has it, and flows of OVN 26.03 and of Antrea match on it. */
static void put_real_tuple(struct dps_buf *note, const struct dps_trace *trace,
                           struct dps_switch *model, struct dps_trace_query query,
                           const struct dps_ovn *ovn)
{
    if (query.fills_ct_tuple || !count_steps(trace->paths.at, DPS_STEP_RESUME))
        return;
    struct dps_trace real = { 0 };
    struct dps_buf own = { 0 }, other = { 0 };
    query.fills_ct_tuple = true;
    query.wants_changes = false;
    note->failed |= dps_trace_run(&real, model, &query, &(struct dps_error){ 0 }) != 0;
    dps_put_trace_verdict(&own, trace, ovn);
    if (!note->failed)
        dps_put_trace_verdict(&other, &real, ovn);
    if (!dps_slice_equal(dps_buf_slice(&own), dps_buf_slice(&other)))
        dps_buf_printf(note,
                       "That is as in ofproto/trace, where ct_nw_dst and the like stay 0. "
                       "For a real packet: %s",
                       dps_buf_str(&other));
    dps_scratch_free(&own, note);
    dps_scratch_free(&other, note);
    dps_trace_free(&real);
}

static bool add_note(dps_names *notes, struct dps_buf *note)
{
    return !note->len || dps_names_add(notes, dps_scratch_take(note));
}

bool dps_note_trace(dps_names *notes, const struct dps_trace *trace, struct dps_switch *model,
                    const struct dps_trace_query *query, const struct dps_ovn *ovn)
{
    struct dps_buf note = { 0 };
    put_real_tuple(&note, trace, model, *query, ovn);
    bool ok = add_note(notes, &note);
    if (dps_judge_trace(trace, ovn) != DPS_DELIVERED)
        put_zero_fields(&note, &query->packet);
    ok &= add_note(notes, &note);
    put_tunnel(&note, trace);
    ok &= add_note(notes, &note);
    put_nat(&note, trace);
    ok &= add_note(notes, &note);
    put_conntrack(&note, trace, query);
    ok &= add_note(notes, &note) && !note.failed;
    dps_buf_free(&note);
    return ok;
}
