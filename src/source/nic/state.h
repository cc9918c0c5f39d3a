/* What can change about a link and explain a loss: whether it is up, its MTU, its XDP program. */
#pragma once

#include "source/common/bpf_query.h"
#include "source/common/netlink.h"
#include "source/source.h"

/* All zeros is a link of which nothing is known. */
struct dps_link_state {
    bool is_known;
    bool is_set_up, has_carrier;
    uint32_t n_carrier_losses; /* The kernel's count. */
    bool owes_carrier_loss;    /* We have told of a loss that the kernel has yet to count. */
    uint32_t mtu;

    uint32_t xdp_id;
    const char *xdp_mode, *xdp_mode_label;
    char xdp_id_label[12], xdp_name[DPS_BPF_NAME_BYTES];
    bool has_xdp_changed; /* Since the note was made. */

    struct dps_note xdp_note;
};

/* Which link it is, for events.  With NULL for 'events', nothing is announced. */
struct dps_link_identity {
    struct dps_buf *events;
    const char *netns, *name;
    int ifindex;
};

/* Begins a change event about the link, as dps_event_begin_change() does. */
size_t dps_link_event_begin(const struct dps_link_identity *link, const char *type,
                            const char *format, ...) DPS_PRINTF(3, 4);

/* Takes in an RTM_NEWLINK message, and announces what has changed. */
void dps_link_state_learn(struct dps_link_state *state, const struct nlmsghdr *message,
                          const struct dps_link_identity *link);

/* Notes the link's XDP program in this frame, or with a NULL 'link' ends the note.  False if
 * memory ran out. */
bool dps_link_state_note(struct dps_link_state *state, const struct dps_row *link,
                         struct dps_sample *sample);

/* Whether the program runs in the driver or the NIC, where its drops pass no tracepoint. */
bool dps_link_state_has_native_xdp(const struct dps_link_state *state);
