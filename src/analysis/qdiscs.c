#include "analysis/qdiscs.h"

#include "base/slice.h"

bool dps_qdisc_kind_only_sums(const char *kind)
{
    return dps_slice_index(dps_slice_of(kind), "mq mqprio") >= 0;
}

bool dps_qdisc_only_sums(const struct dps_watched *row)
{
    return dps_qdisc_kind_only_sums(dps_watched_label(row, "kind"));
}

/* The parent 1:10 is a class of the qdisc 1:, and :3 one of the root with the handle 0:. */
bool dps_qdisc_is_class_of(const char *parent, const char *handle, bool is_root)
{
    return dps_slice_starts(dps_slice_of(parent), is_root && !strcmp(handle, "0:") ? ":" : handle);
}
