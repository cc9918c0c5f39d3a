/* What the actions of a datapath flow do that can be held against a trace: the ways out of the
 * datapath, conntrack, and recirculations.  Meters and samples are left out. */
#pragma once

#include "ovs/flow/explain/datapath_match.h"

enum dps_effect_kind {
    DPS_EFFECT_OUTPUT,
    DPS_EFFECT_DECAPSULATE, /* The userspace datapath takes the packet out of a tunnel. */
    DPS_EFFECT_CT,
    DPS_EFFECT_RECIRCULATE, /* Without conntrack: for a hash, or to read what MPLS has hidden. */
    DPS_EFFECT_CONTROLLER,
    DPS_EFFECT_SLOW_PATH,
    DPS_EFFECT_UNKNOWN,
};

/* The slices lie in the text of the actions. */
struct dps_effect {
    enum dps_effect_kind kind;

    /* The port; the arguments of the ct or of the controller; the reasons for the slow path; or all
     * of an unknown action. */
    struct dps_slice text;

    uint64_t recirc_id; /* 0 unless it recirculates. */
    bool is_hashed;     /* A hash precedes the recirculation. */

    struct dps_terms headers; /* What is known of the packet here, with the tunnel that is set. */
    bool has_lost_headers;    /* An action before it has changed them in a way that is not known. */
    uint32_t shortest, longest; /* It applies to the packets of these lengths. */
};

/* All zeros is empty. */
struct dps_effects {
    DPS_ARRAY(struct dps_effect) list;
    struct dps_arena arena;
    bool failed; /* Memory ran out. */
};

/* Replaces the effects by those of 'actions' on a packet with 'headers'.  'config' is as for
 * dps_read_datapath_match(). */
void dps_read_effects(struct dps_effects *effects, struct dps_slice actions,
                      struct dps_terms headers, const struct dps_bridge_config *config);
void dps_effects_free(struct dps_effects *effects);

/* For a ct. */
bool dps_effect_commits(const struct dps_effect *effect);

/* An argument of a ct or of the controller, such as "zone"; 0 if it has none. */
uint64_t dps_effect_number(const struct dps_effect *effect, const char *key);

/* Appends the address at the other end of the tunnel that is set, if one is. */
void dps_put_tunnel_remote(struct dps_buf *out, const struct dps_effect *effect);

/* Appends a phrase such as "outputs to vm1". */
void dps_put_effect(struct dps_buf *out, const struct dps_switch *model,
                    const struct dps_effect *effect);
