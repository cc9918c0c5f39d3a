#include "analysis/losses/case.h"

const struct dps_analysis_class dps_neighbours_analysis = { 0 };
