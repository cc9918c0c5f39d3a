#include "analysis/losses/case.h"

const struct dps_analysis_class dps_tc_filters_analysis = { 0 };
