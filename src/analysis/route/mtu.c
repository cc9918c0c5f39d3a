#include "analysis/losses/case.h"

const struct dps_analysis_class dps_mtu_analysis = { 0 };
