#include "source/common/trouble.h"

void dps_trouble_post(struct dps_trouble_board *board, const struct dps_dropped_flow *flow)
{
}
