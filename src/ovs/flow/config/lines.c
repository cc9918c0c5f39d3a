#include "ovs/flow/config/lines.h"

#include "ovs/flow/read/clean.h"
#include "ovs/flow/read/margin.h"

static bool is_within_line(char c)
{
    return c != '\n' && c != DPS_SOFT_BREAK;
}

struct dps_slice dps_next_listing_line(struct dps_slice *rest)
{
    struct dps_slice line = DPS_SLICE("");
    while (!line.len && rest->len) {
        line = dps_strip_quoting(dps_slice_cut_while(rest, is_within_line));
        *rest = dps_slice_skip(*rest, 1);
        /* This is the right border of a table or a pane. */
        if (dps_slice_ends(line, " |"))
            line = dps_slice_trim_right(dps_slice_take(line, line.len - 1));
    }
    return line;
}
