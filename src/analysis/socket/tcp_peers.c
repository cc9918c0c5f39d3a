#include "analysis/losses/case.h"

const struct dps_analysis_class dps_tcp_peers_analysis = { 0 };
