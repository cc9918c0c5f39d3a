/* TCP's retransmits: in which namespace, to which peers, and of which processes. */
#pragma once

#include "analysis/analysis.h"

/* Must follow the judging of the losses, since retransmits that those explain are no finding. */
void dps_tcp_find_retransmits(struct dps_analyzer *analyzer);
