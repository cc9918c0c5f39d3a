/* The action ct.  Flows do not tell the state of a connection, so that comes from the query.
 * As in ofproto/trace, NAT takes the first address and port of its range. */
#include "ovs/flow/trace/connections.h"
#include "ovs/flow/trace/walk.h"

void dps_walk_clear_conntrack(struct dps_walk *walk)
{
    dps_packet_clear(&walk->state.packet, DPS_FIRST_CT_SLOT, DPS_FIRST_HEADER_SLOT);
    /* That the connection's fields go is no news to whoever reads the steps. */
    dps_packet_clear(&walk->shown, DPS_FIRST_CT_SLOT, DPS_FIRST_HEADER_SLOT);
    walk->is_tracked = false;
}

static void put_ct(struct dps_buf *words, const struct dps_ct_action *ct, uint64_t zone,
                   bool knows_zone)
{
    dps_buf_puts(words, ct->commit ? "commits the connection" : "looks the connection up");
    if (knows_zone) {
        dps_buf_puts(words, " in zone ");
        dps_buf_put_u64(words, zone);
    }
    if (ct->nat.address_bits)
        dps_buf_printf(words, ", with nat(%.*s)", DPS_SLICE_ARGS(ct->nat.text));
}

static void fork_packet(struct dps_walk *walk, const struct dps_ct_action *ct, uint64_t zone,
                        bool knows_zone)
{
    struct dps_packet_state *state = dps_walk_alloc(walk, sizeof *state);
    if (!state || walk->has_fault)
        return;
    *state = walk->state;
    dps_packet_set(&state->packet, DPS_SLOT_CT_ZONE, zone);
    if (!knows_zone)
        dps_packet_forget(&state->packet, DPS_SLOT_CT_ZONE, DPS_SLOT_CT_ZONE + 1);
    struct dps_recirculation later = { state, (uint32_t)walk->path->steps.n - 1,
                                       dps_dump_resolve_table(state->bridge->dump, ct->table,
                                                              walk->table),
                                       walk->n_passes_before + 1 };
    walk->failed |= !dps_array_push(&walk->recirculations, later);
    walk->last_step = DPS_NO_ID;
}

void dps_walk_ct(struct dps_walk *walk, const struct dps_ct_action *ct)
{
    uint64_t zone = ct->zone;
    bool knows_zone =
        !ct->zone_field.bits || dps_packet_read_number(&walk->state.packet, ct->zone_field, &zone);
    DPS_EACH (action, &ct->exec) {
        if (action->type == DPS_ACTION_SET ? action->set.to.bits
                                           : action->type == DPS_ACTION_MOVE && !action->is_garbled)
            dps_walk_edit(walk, action);
    }
    put_ct(&walk->words, ct, zone, knows_zone);
    struct dps_step *step = dps_walk_add_words(walk, DPS_STEP_CT);
    step->ct.action = ct;
    step->ct.zone = (uint16_t)zone;
    step->ct.packet = dps_walk_keep_packet(walk);
    if (ct->table.text.len)
        fork_packet(walk, ct, zone, knows_zone);
    dps_walk_clear_conntrack(walk);
}

static void translate(struct dps_packet *packet, const struct dps_nat *nat)
{
    if (!nat->address_bits)
        return;
    if (nat->address_bits == DPS_IPV4_BITS) {
        dps_packet_set(packet, nat->is_source ? DPS_SLOT_IP_SRC : DPS_SLOT_IP_DST, nat->first[0]);
    } else {
        enum dps_slot slot = nat->is_source ? DPS_SLOT_IPV6_SRC : DPS_SLOT_IPV6_DST;
        dps_packet_set(packet, slot, nat->first[0]);
        dps_packet_set(packet, slot + 1, nat->first[1]);
    }
    if (nat->low_port)
        dps_packet_set(packet, nat->is_source ? DPS_SLOT_TP_SRC : DPS_SLOT_TP_DST, nat->low_port);
}

/* 'addresses' is the slot of the source, which that of the destination follows.  So is 'ports'. */
static void write_tuple(struct dps_packet *packet, enum dps_slot addresses, enum dps_slot ports,
                        const struct dps_ct_tuple *tuple)
{
    const unsigned n = 1 + tuple->is_ipv6;
    for (unsigned i = 0; i < n; i++) {
        dps_packet_set(packet, addresses + i, tuple->source[i]);
        dps_packet_set(packet, addresses + n + i, tuple->destination[i]);
    }
    dps_packet_set(packet, ports, tuple->source_port);
    dps_packet_set(packet, ports + 1, tuple->destination_port);
}

static void write_original(struct dps_packet *packet, const struct dps_ct_tuple *tuple)
{
    dps_packet_set(packet, DPS_SLOT_CT_IP_PROTO, tuple->protocol);
    write_tuple(packet, tuple->is_ipv6 ? DPS_SLOT_CT_IPV6_SRC : DPS_SLOT_CT_IP_SRC,
                DPS_SLOT_CT_TP_SRC, tuple);
}

/* The first packet of the connection is the one that was 'sent' to conntrack, or its reverse. */
static void derive_original(struct dps_packet *packet, const struct dps_packet *sent)
{
    const uint64_t state = dps_packet_get(packet, DPS_SLOT_CT_STATE);
    struct dps_ct_tuple own;
    bool has_ports = dps_ct_tuple_of(sent, 0, &own);
    if (sent->has_unknown || !dps_packet_has(sent, DPS_NEEDS_IP) ||
        state & (DPS_CT_REL | DPS_CT_INV))
        return;
    struct dps_ct_tuple original = state & DPS_CT_RPL ? dps_ct_tuple_reversed(&own) : own;
    if (has_ports || !(state & DPS_CT_RPL))
        write_original(packet, &original);
}

static void write_number(struct dps_packet *packet, const char *name, struct dps_slice text)
{
    struct dps_match bits = { 0 };
    if (dps_read_load(dps_field_called(name), text.len ? text : DPS_SLICE("0"), &bits))
        dps_packet_apply(packet, dps_match_terms(&bits));
}

/* Does to a packet of a known connection what conntrack would, given how it was 'sent' there.
 * False if the dump lacks that connection. */
static bool apply_connection(struct dps_packet *packet, const struct dps_packet *sent,
                             const struct dps_connections *connections, const struct dps_step *ct)
{
    uint64_t state = dps_packet_get(packet, DPS_SLOT_CT_STATE);
    struct dps_ct_tuple own;
    struct dps_ct_entry found;
    if (!connections || !(state & DPS_CT_EST) || !dps_ct_tuple_of(sent, ct->ct.zone, &own))
        return false;
    /* An earlier ct in the same zone may have translated it already. */
    const struct dps_ct_tuple reversed = dps_ct_tuple_reversed(&own);
    if (!dps_connections_find(connections, &own, &found) &&
        !dps_connections_find(connections, &reversed, &found))
        return false;
    const struct dps_ct_tuple *before = state & DPS_CT_RPL ? &found.reply : &found.original;
    const struct dps_ct_tuple after =
        dps_ct_tuple_reversed(state & DPS_CT_RPL ? &found.original : &found.reply);
    if (!dps_ct_tuple_equal(&own, before) && !dps_ct_tuple_equal(&own, &after))
        return false;

    write_number(packet, "ct_mark", found.mark);
    write_number(packet, "ct_label", found.labels);
    write_original(packet, &found.original);
    if (!ct->ct.action->nat.is_present)
        return true;
    write_tuple(packet, own.is_ipv6 ? DPS_SLOT_IPV6_SRC : DPS_SLOT_IP_SRC, DPS_SLOT_TP_SRC, &after);
    if (memcmp(before->source, after.source, sizeof after.source) != 0 ||
        before->source_port != after.source_port)
        state |= DPS_CT_SNAT;
    if (memcmp(before->destination, after.destination, sizeof after.destination) != 0 ||
        before->destination_port != after.destination_port)
        state |= DPS_CT_DNAT;
    dps_packet_set(packet, DPS_SLOT_CT_STATE, state);
    return true;
}

static void forget_connection(struct dps_packet *packet, const struct dps_nat *nat)
{
    dps_packet_forget(packet, DPS_SLOT_CT_STATE, DPS_SLOT_CT_STATE + 1);
    dps_packet_forget(packet, DPS_SLOT_CT_MARK, DPS_FIRST_HEADER_SLOT);
    if (nat->is_present) {
        dps_packet_forget(packet, DPS_SLOT_IP_SRC, DPS_SLOT_IPV6_LABEL);
        dps_packet_forget(packet, DPS_SLOT_TP_SRC, DPS_SLOT_TP_DST + 1);
    }
}

void dps_walk_resume(struct dps_walk *walk, struct dps_recirculation recirculation)
{
    const struct dps_step ct = walk->path->steps.at[recirculation.ct_step];
    struct dps_packet *packet = &walk->state.packet;
    walk->state = *recirculation.state;
    walk->n_passes_before = recirculation.n_passes_before;
    walk->lookup = ct.parent;
    walk->position = ct.position;
    walk->is_tracked = true;

    dps_packet_copy(&walk->shown, packet);
    translate(packet, &ct.ct.action->nat);
    dps_packet_set(packet, DPS_SLOT_CT_STATE, DPS_CT_TRK | DPS_CT_NEW);
    if (walk->query->ct_next_is_partial)
        forget_connection(packet, &ct.ct.action->nat);
    if (walk->pass <= walk->query->n_ct_next)
        dps_packet_apply(packet, walk->query->ct_next[walk->pass - 1]);
    if (walk->query->fills_ct_tuple)
        derive_original(packet, &recirculation.state->packet);
    const bool is_in_dump =
        apply_connection(packet, &recirculation.state->packet, walk->query->connections, &ct);

    /* The connection's own tuple only repeats the packet's. */
    memcpy(walk->shown.slots + DPS_SLOT_CT_IP_PROTO, packet->slots + DPS_SLOT_CT_IP_PROTO,
           (DPS_FIRST_HEADER_SLOT - DPS_SLOT_CT_IP_PROTO) * sizeof *packet->slots);
    /* That a field is no longer known is no change that the switch has made. */
    for (size_t i = 0; packet->has_unknown && i < DPS_COUNT(packet->slots); i++)
        walk->shown.slots[i] = packet->slots[i].unknown ? packet->slots[i] : walk->shown.slots[i];
    walk->shown.has_unknown |= packet->has_unknown;
    walk->shown.slots[DPS_SLOT_CT_STATE] = packet->slots[DPS_SLOT_CT_STATE];

    struct dps_subfield field = dps_field_called("ct_state");
    struct dps_masked state;
    dps_packet_read(packet, field, &state);
    dps_buf_puts(&walk->words, "returns from conntrack as ");
    dps_put_field_value(&walk->words, field.field->key, &state);
    dps_buf_puts(&walk->words, is_in_dump ? ", by its entry in the input" : "");
    struct dps_step *step = dps_walk_add_words(walk, DPS_STEP_RESUME);
    step->resume.is_in_dump = is_in_dump;
    step->resume.ct = recirculation.ct_step;
    step->resume.state = (uint32_t)state.value.limbs[0];
    walk->position = step->position;
}

static void swap_slots(struct dps_packet *packet, enum dps_slot own, enum dps_slot original,
                       unsigned n)
{
    for (unsigned i = 0; i < n; i++) {
        struct dps_packet_slot slot = packet->slots[own + i];
        packet->slots[own + i] = packet->slots[original + i];
        packet->slots[original + i] = slot;
    }
}

void dps_swap_connection_tuple(struct dps_packet *packet)
{
    if (dps_packet_has(packet, DPS_NEEDS_IPV4))
        swap_slots(packet, DPS_SLOT_IP_SRC, DPS_SLOT_CT_IP_SRC, 2);
    else
        swap_slots(packet, DPS_SLOT_IPV6_SRC, DPS_SLOT_CT_IPV6_SRC, 4);
    swap_slots(packet, DPS_SLOT_IP_PROTO, DPS_SLOT_CT_IP_PROTO, 1);
    swap_slots(packet, DPS_SLOT_TP_SRC, DPS_SLOT_CT_TP_SRC, 2);
}
