#include "metric/marks.h"

void dps_increases_put(struct dps_buf *events, const struct dps_increases *increases)
{
    dps_event_texts(events, "counters", increases->names, increases->n);
    dps_event_uints(events, "increases", increases->amounts, increases->n);
    dps_event_uints(events, "totals", increases->totals, increases->n);
}

bool dps_increases_get(const struct dps_event *event, struct dps_increases *increases)
{
    struct dps_field names, amounts, totals;
    if (!dps_event_find(event, "counters", DPS_FIELD_TEXTS, &names) ||
        !dps_event_find(event, "increases", DPS_FIELD_UINTS, &amounts) ||
        !dps_event_find(event, "totals", DPS_FIELD_UINTS, &totals))
        return false;
    size_t n = 0;
    for (; n < DPS_REGION_COUNTERS && dps_cursor_left(&names.list); n++) {
        increases->names[n] = dps_get_string(&names.list);
        increases->amounts[n] = dps_get_varint(&amounts.list);
        increases->totals[n] = dps_get_varint(&totals.list);
    }
    increases->n = n;
    return !names.list.bad && !amounts.list.bad && !totals.list.bad;
}
