/* How evenly a device's receive queues share its packets. */
#pragma once

#include "analysis/context.h"
#include "analysis/links.h"

struct dps_queue_set;

struct dps_queues {
    struct dps_analysis_context *scene;
    struct dps_link_catalog *links;
    struct dps_intern keys;
    DPS_ARRAY(struct dps_queue_set) sets; /* By those. */
    struct dps_buf text;
};

void dps_queues_start(struct dps_queues *queues, struct dps_analysis_context *scene,
                      struct dps_link_catalog *links);
void dps_queues_judge(struct dps_queues *queues);
void dps_queues_free(struct dps_queues *queues);
