#include "analysis/losses/case.h"

const struct dps_analysis_class dps_conntrack_analysis = { 0 };
