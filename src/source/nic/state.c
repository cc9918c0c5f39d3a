#include "source/nic/state.h"

#include <linux/if.h>
#include <stdio.h>

#include "render/units.h"
#include "source/nic/metrics.h"

#define GENERIC "generic"

size_t dps_link_event_begin(const struct dps_link_identity *link, const char *type,
                            const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t start = dps_event_vbegin_change(link->events, type, dps_now_ns(), link->netns,
                                           link->name, format, arguments);
    va_end(arguments);
    dps_event_int(link->events, "ifindex", link->ifindex);
    return start;
}

static void announce_down(const struct dps_link_identity *link, const struct nlmsghdr *message,
                          bool is_set_up, uint32_t times)
{
    size_t start = times > 1
                       ? dps_link_event_begin(link, "nic.down", "%s lost its carrier %u times",
                                              link->name, times)
                       : dps_link_event_begin(link, "nic.down", "%s %s", link->name,
                                              is_set_up ? "lost its carrier" : "was set down");
    const struct nlattr *kind =
        dps_netlink_nested(dps_netlink_link_attr(message, IFLA_LINKINFO), IFLA_INFO_KIND);
    dps_event_text(link->events, "how", is_set_up ? "carrier" : "command");
    dps_event_int(link->events, "times", times);
    dps_event_text(link->events, "kind", dps_netlink_text(kind));
    dps_event_int(link->events, "peer",
                  dps_netlink_number(dps_netlink_link_attr(message, IFLA_LINK), 0));
    dps_event_end(link->events, start);
}

/* The kernel tells of a carrier at most once a second, so a link may have gone down and come back
 * several times between two messages.  Its count of losses shows that. */
static void learn_carrier(struct dps_link_state *state, const struct nlmsghdr *message,
                          const struct dps_link_identity *link)
{
    const struct ifinfomsg *info = mnl_nlmsg_get_payload(message);
    bool is_set_up = info->ifi_flags & IFF_UP,
         has_carrier = is_set_up && info->ifi_flags & IFF_LOWER_UP;
    uint32_t n_losses =
        dps_netlink_number(dps_netlink_link_attr(message, IFLA_CARRIER_DOWN_COUNT), 0);
    uint32_t times = n_losses > state->n_carrier_losses ? n_losses - state->n_carrier_losses : 0;
    if (times && state->owes_carrier_loss)
        times--;
    state->owes_carrier_loss &= n_losses == state->n_carrier_losses && !has_carrier;
    if (state->has_carrier && !has_carrier && !times) {
        times = 1;
        state->owes_carrier_loss = true;
    }

    /* Many drivers switch the carrier off as they start, which is no loss of it. */
    if (!state->is_set_up)
        times = 0;
    if (link->events && times)
        announce_down(link, message, is_set_up, times);
    if (link->events && has_carrier && (times || !state->has_carrier))
        dps_event_end(link->events, dps_link_event_begin(link, "nic.up", "%s came up", link->name));
    state->is_set_up = is_set_up;
    state->has_carrier = has_carrier;
    state->n_carrier_losses = n_losses;
}

static void learn_mtu(struct dps_link_state *state, const struct nlmsghdr *message,
                      const struct dps_link_identity *link)
{
    uint32_t mtu = dps_netlink_number(dps_netlink_link_attr(message, IFLA_MTU), 0);
    if (link->events && mtu != state->mtu) {
        size_t start =
            dps_link_event_begin(link, "nic.mtu_changed", "the MTU of %s went from %u to %u",
                                 link->name, state->mtu, mtu);
        dps_event_int(link->events, "mtu", mtu);
        dps_event_int(link->events, "old_mtu", state->mtu);
        dps_event_end(link->events, start);
    }
    state->mtu = mtu;
}

static void announce_xdp(const struct dps_link_state *state, const struct dps_link_identity *link,
                         bool is_attached)
{
    size_t start = dps_link_event_begin(link, is_attached ? "nic.xdp_attached" : "nic.xdp_detached",
                                        "XDP program %s was %s %s",
                                        *state->xdp_name ? state->xdp_name : state->xdp_id_label,
                                        is_attached ? "attached to" : "detached from", link->name);
    dps_event_int(link->events, "id", state->xdp_id);
    dps_event_text(link->events, "program", state->xdp_name);
    dps_event_end(link->events, start);
}

/* A link can have an offloaded program beside one on the host.  We then name the latter. */
static void learn_xdp(struct dps_link_state *state, const struct nlmsghdr *message,
                      const struct dps_link_identity *link)
{
    static const struct {
        uint16_t type;
        const char *name;
    } modes[] = { { IFLA_XDP_DRV_PROG_ID, "native" },
                  { IFLA_XDP_SKB_PROG_ID, GENERIC },
                  { IFLA_XDP_HW_PROG_ID, "offloaded" } };
    uint32_t id = 0;
    const char *mode = NULL;
    for (size_t i = 0; !id && i < DPS_COUNT(modes); i++) {
        id = dps_netlink_number(
            dps_netlink_nested(dps_netlink_link_attr(message, IFLA_XDP), modes[i].type), 0);
        mode = id ? modes[i].name : NULL;
    }
    if (id == state->xdp_id && mode == state->xdp_mode)
        return;
    if (link->events && state->xdp_id)
        announce_xdp(state, link, false);
    state->xdp_id = id;
    state->xdp_mode = mode;
    if (!id)
        return;

    /* The labels outlast the program until the next frame, so that one which came and went between
     * two frames is still recorded. */
    state->has_xdp_changed = true;
    state->xdp_mode_label = mode;
    snprintf(state->xdp_id_label, sizeof state->xdp_id_label, "%u", id);
    dps_bpf_name_by_id(id, state->xdp_name);
    if (link->events)
        announce_xdp(state, link, true);
}

void dps_link_state_learn(struct dps_link_state *state, const struct nlmsghdr *message,
                          const struct dps_link_identity *link)
{
    struct dps_link_identity told = *link;
    told.events = state->is_known ? link->events : NULL;
    learn_carrier(state, message, &told);
    learn_mtu(state, message, &told);
    learn_xdp(state, message, &told);
    state->is_known = true;
}

bool dps_link_state_note(struct dps_link_state *state, const struct dps_row *link,
                         struct dps_sample *sample)
{
    struct dps_block *notes = &sample->blocks[DPS_NIC_XDP_NOTES];
    if (state->has_xdp_changed)
        dps_note_set(&state->xdp_note, notes, NULL, NULL);
    const char *labels[] = { state->xdp_name, state->xdp_id_label, state->xdp_mode_label };
    bool fits = dps_note_set(&state->xdp_note, notes,
                             state->xdp_id || state->has_xdp_changed ? link : NULL, labels);
    state->has_xdp_changed = false;
    return fits;
}

bool dps_link_state_has_native_xdp(const struct dps_link_state *state)
{
    return state->xdp_id && strcmp(state->xdp_mode, GENERIC) != 0;
}
