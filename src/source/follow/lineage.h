/* Links the journeys of buffers that have come from others, or have gone into others. */
#pragma once

#include "source/follow/buffers.h"

/* Gives a new buffer the journey so far of the parent that its first sighting names.  Returns false
 * if that is gone, and has then been counted for it. */
bool dps_lineage_descend(const struct dps_followed_buffers *buffers,
                         struct dps_followed_buffer *child, const struct dps_sighting *sighting);

/* A packet that has grown to 'data_bytes' has had the next ones of its flow merged into it by GRO.
 * This makes those its riders. */
void dps_lineage_merge(struct dps_followed_buffers *buffers, struct dps_followed_buffer *carrier,
                       uint32_t data_bytes);
