/* What the check in text and the one in JSON share. */
#pragma once

#include "flow/analysis/check.h"
#include "flow/view/view.h"

/* Like dps_check_make(), and warns if the search was cut short. */
int dps_check_view(struct dps_check *check, const struct dps_flow_view *view,
                   const struct dps_dump *dump, struct dps_error *err);

/* Whether nothing was found, but not everything could be looked at. */
static inline bool dps_check_is_unknown(const struct dps_check *check, enum dps_fault fault)
{
    return check->skipped[fault] || (check->unchecked[fault].n && !check->findings[fault].n);
}

static inline enum dps_fault dps_faults_shown(const struct dps_flow_view *view)
{
    return view->show_possible ? DPS_N_FAULTS : DPS_POSSIBLE_OVERLAP;
}
