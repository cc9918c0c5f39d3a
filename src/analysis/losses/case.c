#include "analysis/losses/case.h"

void dps_case_claim_flow(struct dps_loss_case *loss, struct dps_lost_flow *flow)
{
}

void dps_case_claim_count(struct dps_loss_case *loss, double packets, struct dps_interval_sums when)
{
}

void dps_case_report(struct dps_loss_case *loss, struct dps_loss_story story)
{
}
