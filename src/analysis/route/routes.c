#include "analysis/losses/case.h"

const struct dps_analysis_class dps_routes_analysis = { 0 };
