#include "ovs/flow/explain/rewrites.h"

#include "ovs/flow/trace/packet_text.h"

static void put_field(void *arg, struct dps_subfield field, const struct dps_masked *bits)
{
    struct dps_buf *out = arg;
    dps_buf_printf(out, " %s=", field.field->text);
    dps_put_field_value(out, field.field->key, bits);
}

static bool is_header(uint64_t slot)
{
    return slot >= DPS_FIRST_HEADER_SLOT && slot < DPS_FIRST_TUNNEL_SLOT;
}

/* A queue's priority depends on the datapath, and a tunnel may have a key and a mark of its own. */
static bool is_set_by_rules(uint64_t slot, const struct dps_bridge_port *port)
{
    if (is_header(slot))
        return true;
    if (!port || !port->remote_ip)
        return slot == DPS_SLOT_PKT_MARK;
    return slot >= DPS_SLOT_TUN_OPTIONS ||
           (slot == DPS_SLOT_TUN_ID && port->key && !strcmp(port->key, "flow"));
}

/* Gives 'own' the flow's values where both know a bit.  False if they are all the same. */
static bool take_other_values(struct dps_packet *own, const struct dps_effect *effect,
                              const struct dps_bridge_port *port)
{
    bool differs = false;
    DPS_EACH (term, &effect->headers) {
        struct dps_packet_slot slot = dps_packet_slot(own, term->slot);
        if (is_set_by_rules(term->slot, port) &&
            (slot.value ^ term->value) & term->mask & ~slot.unknown) {
            dps_packet_apply(own, (struct dps_terms){ term, 1 });
            differs = true;
        }
    }
    return differs;
}

/* A switch makes a flow match or set each header that its rules write.  Tags are always known. */
static bool lacks_change(const struct dps_effect *effect, const struct dps_step *step)
{
    if (step->kind != DPS_STEP_CHANGE || effect->has_lost_headers)
        return false;
    const enum dps_slot first = step->changed.at / 64;
    const enum dps_slot last = (step->changed.at + step->changed.bits - 1) / 64;
    return is_header(first) && first != DPS_SLOT_INNER_VLAN_TCI &&
           !dps_terms_at(effect->headers, first).mask && !dps_terms_at(effect->headers, last).mask;
}

void dps_put_other_rewrites(struct dps_buf *out, const struct dps_switch *model,
                            const struct dps_effect *effect, const struct dps_step *step,
                            const struct dps_step *first)
{
    const bool is_output = effect->kind == DPS_EFFECT_OUTPUT;
    const struct dps_packet *traced = is_output                       ? step->output.packet
                                      : effect->kind == DPS_EFFECT_CT ? step->ct.packet
                                                                      : NULL;
    if (!traced)
        return;
    struct dps_packet own;
    dps_packet_copy(&own, traced);
    if (take_other_values(&own, effect,
                          is_output ? dps_bridge_port_at(step->bridge, step->output.port) : NULL)) {
        dps_buf_puts(out, "the flow ");
        dps_put_effect(out, model, effect);
        dps_buf_puts(out, " with");
        size_t len = out->len;
        dps_packet_each_change(traced, &own, put_field, out);
        dps_buf_puts(out,
                     out->len > len ? ", and the rules with" : " other headers than the rules");
        dps_packet_each_change(&own, traced, put_field, out);
        return;
    }
    for (const struct dps_step *change = first; change < step; change++) {
        if (lacks_change(effect, change)) {
            dps_buf_printf(out, "only the rules rewrite %s before it ",
                           change->changed.field->text);
            dps_put_effect(out, model, effect);
            return;
        }
    }
}
