#include "analysis/losses/case.h"

const struct dps_analysis_class dps_xdp_drops_analysis = { 0 };
