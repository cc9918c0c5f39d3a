#include "analysis/losses/case.h"

const struct dps_analysis_class dps_link_flaps_analysis = { 0 };
