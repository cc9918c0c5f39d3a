/* What the check in text and the one in JSON share. */
#pragma once

#include "ovs/flow/analysis/check.h"
#include "ovs/flow/view/view.h"

struct dps_fault_words {
    const char *key; /* Of the fault's list in JSON, and the kind of its findings. */
    const char *title;
};

extern const struct dps_fault_words dps_fault_words[DPS_N_FAULTS];

/* Writes 'checks', which has one for each dump of the view. */
typedef int dps_check_printer(const struct dps_flow_view *view, const struct dps_check *checks,
                              struct dps_output *out, struct dps_error *err);

/* Checks the dumps, and calls 'print'.  If flows were left unchecked, it then commits the output
 * and fails, so that no script takes a part of the findings for all. */
int dps_check_and_print(const struct dps_flow_view *view, dps_check_printer *print,
                        struct dps_output *out, struct dps_error *err);

static inline enum dps_fault dps_faults_shown(const struct dps_flow_view *view)
{
    return view->show_possible ? DPS_N_FAULTS : DPS_POSSIBLE_OVERLAP;
}
