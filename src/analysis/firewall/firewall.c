#include "analysis/losses/case.h"

const struct dps_analysis_class dps_firewall_analysis = { 0 };
