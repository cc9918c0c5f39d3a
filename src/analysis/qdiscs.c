#include "analysis/qdiscs.h"

#include <stdio.h>

#include "base/slice.h"

void dps_qdisc_name(const struct dps_watched *row, char name[DPS_NAME_BYTES])
{
    const char *netns = dps_watched_label(row, "netns");
    const char *handle = dps_watched_label(row, "handle");
    const char *parent = dps_watched_label(row, "parent");

    /* The kernel's default qdiscs all have the handle 0:, and differ only in their queue. */
    bool by_parent = !strcmp(handle, "0:") && strcmp(parent, "root") != 0;
    snprintf(name, DPS_NAME_BYTES, "%s %s%s on %s%s%s", dps_watched_label(row, "kind"),
             by_parent ? "parent " : "", by_parent ? parent : handle,
             dps_watched_label(row, "interface"), *netns ? " in " : "", netns);
}

bool dps_qdisc_only_sums(const struct dps_watched *row)
{
    return dps_slice_index(dps_slice_of(dps_watched_label(row, "kind")), "mq mqprio") >= 0;
}

void dps_qdiscs_add(dps_qdiscs *qdiscs, const struct dps_watched *row, double total)
{
    struct dps_qdisc_drops qdisc = { total };
    dps_qdisc_name(row, qdisc.name);
    snprintf(qdisc.link, sizeof qdisc.link, "%s/%s", dps_watched_label(row, "ifindex"),
             dps_watched_label(row, "netns"));
    snprintf(qdisc.handle, sizeof qdisc.handle, "%s", dps_watched_label(row, "handle"));
    snprintf(qdisc.parent, sizeof qdisc.parent, "%s", dps_watched_label(row, "parent"));
    dps_best_offer(qdiscs, &qdisc);
}

/* The parent 1:10 is a class of the qdisc 1:, and :3 one of the root with the handle 0:. */
bool dps_qdisc_is_class_of(const char *parent, const char *handle, bool is_root)
{
    return dps_slice_starts(dps_slice_of(parent), is_root && !strcmp(handle, "0:") ? ":" : handle);
}

static bool is_child(const struct dps_qdisc_drops *child, const struct dps_qdisc_drops *qdisc)
{
    return !strcmp(child->link, qdisc->link) &&
           dps_qdisc_is_class_of(child->parent, qdisc->handle, !strcmp(qdisc->parent, "root"));
}

double dps_qdiscs_own_drops(const dps_qdiscs *qdiscs, const struct dps_qdisc_drops *qdisc)
{
    double below = 0;
    for (size_t i = 0; i < qdiscs->n; i++)
        below += is_child(&qdiscs->at[i], qdisc) ? qdiscs->at[i].total : 0;
    return DPS_MAX(qdisc->total - below, 0);
}
