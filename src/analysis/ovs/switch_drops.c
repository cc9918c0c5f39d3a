#include "analysis/losses/case.h"

const struct dps_analysis_class dps_switch_drops_analysis = { 0 };
