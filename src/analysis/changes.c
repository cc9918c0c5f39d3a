#include "analysis/analysis.h"

const struct dps_analysis_class dps_changes_analysis = { 0 };
