#include "base/deflate.h"

#include <limits.h>
#include <zlib.h>

#define STEP_BYTES 65536
#define DEFAULT_MEMORY_LEVEL 8

void dps_buf_deflate(struct dps_buf *out, struct dps_slice bytes, enum dps_deflate_wrapper wrapper)
{
    z_stream stream = { .next_in = (Bytef *)bytes.at, .avail_in = (uInt)bytes.len };
    int window_bits = MAX_WBITS + (wrapper == DPS_DEFLATE_GZIP ? 16 : 0);
    int status = bytes.len > UINT_MAX ? Z_BUF_ERROR
                                      : deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_bits,
                                                     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    while (status == Z_OK && dps_buf_reserve(out, STEP_BYTES)) {
        stream.next_out = (Bytef *)out->data + out->len;
        stream.avail_out = STEP_BYTES;
        status = deflate(&stream, Z_FINISH);
        out->len += STEP_BYTES - stream.avail_out;
    }
    deflateEnd(&stream);
    out->failed |= status != Z_STREAM_END;
}
