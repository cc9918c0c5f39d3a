#include "store/chunk.h"

#define ZSTD_LEVEL 1

int dps_chunk_pack(struct dps_chunk *chunk, ZSTD_CCtx *zstd, struct dps_buf *record,
                   struct dps_error *err)
{
    const struct dps_buf *raw = &chunk->bytes;
    size_t bound = ZSTD_compressBound(raw->len);
    if (bound > DPS_MAX_CHUNK_BYTES)
        return dps_reject(err, -E2BIG, "one sample takes more than the limit of %zu MiB",
                          DPS_MAX_CHUNK_BYTES >> 20);
    dps_buf_clear(record);
    if (raw->failed || !dps_buf_reserve(record, DPS_RECORD_HEADER_BYTES + bound))
        return dps_no_memory(err);

    char *payload = record->data + DPS_RECORD_HEADER_BYTES;
    size_t len = ZSTD_compressCCtx(zstd, payload, bound, raw->data, raw->len, ZSTD_LEVEL);
    if (ZSTD_isError(len))
        return dps_reject(err, -ENOMEM, "cannot compress: %s", ZSTD_getErrorName(len));

    chunk->header.length = (uint32_t)len;
    chunk->header.payload_crc = dps_crc(payload, len);
    dps_record_header_pack(&chunk->header, record->data);
    record->len = DPS_RECORD_HEADER_BYTES + len;
    return 0;
}

int dps_chunk_unpack(const char *payload, size_t len, ZSTD_DCtx *zstd, struct dps_buf *bytes)
{
    unsigned long long size = ZSTD_getFrameContentSize(payload, len);
    if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR)
        return -EBADMSG;
    if (size > DPS_MAX_CHUNK_BYTES)
        return -E2BIG;
    dps_buf_clear(bytes);
    if (!dps_buf_reserve(bytes, size))
        return -ENOMEM;
    if (ZSTD_decompressDCtx(zstd, bytes->data, size, payload, len) != size)
        return -EBADMSG;
    bytes->len = size;
    return 0;
}
