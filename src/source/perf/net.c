#include "source/perf/net.h"

#include "source/common/procfs.h"

bool dps_net_find(const char *text, const struct dps_net_event *event, uint64_t *count)
{
    size_t len = strlen(event->interface);
    for (const char *at = text; *at; at = dps_next_line(at)) {
        at += strspn(at, " ");
        if (strncmp(at, event->interface, len) != 0 || at[len] != ':')
            continue;
        at += len + 1;
        bool found = true;
        for (const struct dps_net_field *field = dps_net_fields; field <= event->field; field++)
            found &= dps_scan_u64(&at, count);
        return found;
    }
    return false;
}
