#include "ovs/flow/trace/notes.h"

#include <inttypes.h>

#include "render/text.h"
#include "render/units.h"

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

static void put_connection_ends(struct dps_buf *text, const struct dps_packet *packet)
{
    const bool is_ipv4 = dps_packet_has(packet, DPS_NEEDS_IPV4);
    const char *const names[] = { is_ipv4 ? "nw_src" : "ipv6_src",
                                  is_ipv4 ? "nw_dst" : "ipv6_dst" };
    for (size_t i = 0; i < DPS_COUNT(names); i++) {
        struct dps_masked address;
        dps_packet_read(packet, dps_field_called(names[i]), &address);
        dps_buf_puts(text, i ? "dst=" : "(src=");
        dps_put_ip(text, &address.value, is_ipv4 ? DPS_IPV4_BITS : DPS_IPV6_BITS);
        dps_buf_putc(text, ',');
    }
}

/* Whether the dump has a TCP or UDP connection, in either direction, with the packet's addresses
 * and its destination port.  A client's own port is seldom known to whoever traces. */
static bool has_connection(struct dps_slice conntrack, const struct dps_packet *packet,
                           struct dps_buf *ends)
{
    const uint64_t protocol = dps_packet_get(packet, DPS_SLOT_IP_PROTO);
    if (!dps_packet_has(packet, DPS_NEEDS_IP) || (protocol != 6 && protocol != 17))
        return false;
    put_connection_ends(ends, packet);
    struct dps_human port =
        dps_human_printf("dport=%" PRIu64, dps_packet_get(packet, DPS_SLOT_TP_DST));
    while (conntrack.len) {
        struct dps_slice line = dps_slice_cut(&conntrack, '\n');
        if (!dps_slice_eat(&line, protocol == 6 ? "tcp," : "udp,"))
            continue;
        dps_slice_cut_at(&line, dps_buf_str(ends));
        struct dps_slice ports = dps_slice_cut(&line, ')');
        dps_slice_cut(&ports, ',');
        if (dps_slice_is(ports, port.text))
            return true;
    }
    return false;
}

static void put_conntrack(struct dps_buf *note, const struct dps_trace *trace,
                          const struct dps_trace_query *query, struct dps_slice conntrack)
{
    size_t n_passes = 0;
    DPS_EACH (path, &trace->paths)
        n_passes = DPS_MAX(n_passes, count_steps(path, DPS_STEP_RESUME));
    struct dps_buf ends = { 0 };
    if (query->n_ct_next && query->n_ct_next < n_passes)
        dps_buf_printf(note,
                       "It returns from conntrack %zu times, and is new in the last %zu: each "
                       "--ct-next is for one.",
                       n_passes, n_passes - query->n_ct_next);
    else if (!query->n_ct_next && n_passes && has_connection(conntrack, &query->packet, &ends))
        dps_buf_puts(note, "It is traced as a new connection, but conntrack has one like it "
                           "(--ct-next est follows that).");
    dps_scratch_free(&ends, note);
}

static bool add_note(dps_names *notes, struct dps_buf *note)
{
    return !note->len || dps_names_add(notes, dps_scratch_take(note));
}

bool dps_note_trace(dps_names *notes, const struct dps_trace *trace,
                    const struct dps_trace_query *query, const struct dps_ovn *ovn,
                    struct dps_slice conntrack)
{
    struct dps_buf note = { 0 };
    if (dps_judge_trace(trace, ovn) != DPS_DELIVERED)
        put_zero_fields(&note, &query->packet);
    bool ok = add_note(notes, &note);
    put_tunnel(&note, trace);
    ok &= add_note(notes, &note);
    put_conntrack(&note, trace, query, conntrack);
    ok &= add_note(notes, &note) && !note.failed;
    dps_buf_free(&note);
    return ok;
}
