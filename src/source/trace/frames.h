/* What call frame information (CFI) says of code, apart from how to unwind it. */
#pragma once

#include "source/trace/image.h"

struct dps_range {
    uint64_t start, end;
};

enum dps_frame_state {
    DPS_STATE_UNKNOWN,
    DPS_STATE_NO_FRAME, /* The stack is as it was at the function's entry. */
    DPS_STATE_HAS_FRAME,
};

enum dps_frame_state dps_frame_state(struct dps_image *image, uint64_t address);

/* The function, or part of one, that holds 'address', whether or not it has a symbol. */
bool dps_frame_extent(const struct dps_image *image, uint64_t address, struct dps_range *range);
