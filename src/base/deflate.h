/* Compresses for a web browser or an HTTP client, quickly rather than tightly. */
#pragma once

#include "base/slice.h"

enum dps_deflate_wrapper {
    DPS_DEFLATE_ZLIB,
    DPS_DEFLATE_GZIP,
};

/* Appends 'bytes' as one stream.  A failure marks 'out' as failed. */
void dps_buf_deflate(struct dps_buf *out, struct dps_slice bytes, enum dps_deflate_wrapper wrapper);
