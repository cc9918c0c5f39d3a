/* Between a chunk's entries and its record, which has them compressed. */
#pragma once

#include <zstd.h>

#include "store/encoder.h"

/* Replaces 'record' with the chunk's header and payload, and completes the chunk's header. */
int dps_chunk_pack(struct dps_chunk *chunk, ZSTD_CCtx *zstd, struct dps_buf *record,
                   struct dps_error *err);

/* Replaces 'bytes' with a payload's entries.  The errors are -EBADMSG, -E2BIG and -ENOMEM. */
int dps_chunk_unpack(const char *payload, size_t len, ZSTD_DCtx *zstd, struct dps_buf *bytes);
