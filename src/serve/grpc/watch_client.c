#include <dpscope.pb-c.h>

#include "serve/grpc/watch.h"
#include "store/chunk.h"
#include "store/files.h"

/* Four times what our server sends.  Unknown fields take many times their size when unpacked. */
#define MAX_MESSAGE_BYTES ((size_t)1 << 20)

int dps_watch_client_start(struct dps_watch_client *watch, struct dps_client *client,
                           struct dps_error *err)
{
    watch->decoder = watch->decoder ?: dps_decoder_new();
    watch->zstd = watch->zstd ?: ZSTD_createDCtx();
    if (!watch->decoder || !watch->zstd)
        return dps_no_memory(err);
    dps_decoder_renew(watch->decoder);
    dps_buf_clear(&watch->stream);
    watch->has_header = false;
    client->interval_header = DPS_HEADER_INTERVAL;
    return dps_client_call(client, DPS_PATH_WATCH, err);
}

static int refuse(const struct dps_client *client, int rc, struct dps_error *err)
{
    if (rc == -ENOMEM)
        return dps_no_memory(err);
    return dps_reject(err, rc, "%s sends %s samples", client->address,
                      rc == -E2BIG ? "too large" : "damaged");
}

static int fill(struct dps_watch_client *watch, struct dps_client *client, size_t len,
                struct dps_error *err)
{
    while (watch->stream.len < len) {
        struct dps_slice message;
        int rc = dps_client_read(client, MAX_MESSAGE_BYTES, &message, err);
        if (rc <= 0)
            return rc ?: dps_reject(err, -ECONNRESET, "%s has ended the stream", client->address);
        Dpscope__V1__Piece *piece =
            dpscope__v1__piece__unpack(NULL, message.len, (const uint8_t *)message.at);
        if (!piece)
            return refuse(client, -EBADMSG, err);
        dps_buf_add(&watch->stream, piece->data.data, piece->data.len);
        dpscope__v1__piece__free_unpacked(piece, NULL);
        if (watch->stream.failed)
            return dps_no_memory(err);
    }
    return 0;
}

static int read_file_header(struct dps_watch_client *watch, struct dps_client *client,
                            struct dps_error *err)
{
    struct dps_file_header header;
    int rc = fill(watch, client, DPS_FILE_HEADER_BYTES, err);
    rc = rc
             ?: dps_file_identify(client->address, watch->stream.data, DPS_FILE_HEADER_BYTES,
                                  &header, err);
    if (!rc)
        dps_buf_drop(&watch->stream, DPS_FILE_HEADER_BYTES);
    watch->has_header = !rc;
    return rc;
}

static int read_record(struct dps_watch_client *watch, struct dps_client *client,
                       struct dps_error *err)
{
    struct dps_record_header header;
    int rc = fill(watch, client, DPS_RECORD_HEADER_BYTES, err);
    if (rc)
        return rc;
    if (!dps_record_header_unpack(watch->stream.data, &header) ||
        header.length > DPS_MAX_CHUNK_BYTES)
        return refuse(client, -EBADMSG, err);
    rc = fill(watch, client, DPS_RECORD_HEADER_BYTES + header.length, err);
    if (rc)
        return rc;

    const char *payload = watch->stream.data + DPS_RECORD_HEADER_BYTES;
    if (dps_crc(payload, header.length) != header.payload_crc)
        rc = -EBADMSG;
    else if (header.type == DPS_RECORD_CHUNK &&
             !(rc = dps_chunk_unpack(payload, header.length, watch->zstd, &watch->chunk)))
        dps_decoder_load(watch->decoder, watch->chunk.data, watch->chunk.len);
    dps_buf_drop(&watch->stream, DPS_RECORD_HEADER_BYTES + header.length);
    return rc ? refuse(client, rc, err) : 0;
}

int dps_watch_client_next(struct dps_watch_client *watch, struct dps_client *client,
                          const struct dps_frame **framep, struct dps_error *err)
{
    int rc = watch->has_header ? 0 : read_file_header(watch, client, err);
    while (!rc) {
        rc = dps_decoder_next(watch->decoder, framep);
        if (rc)
            return rc > 0 ? 0 : refuse(client, rc, err);
        rc = read_record(watch, client, err);
    }
    return rc;
}

void dps_watch_client_free(struct dps_watch_client *watch)
{
    dps_decoder_free(watch->decoder);
    ZSTD_freeDCtx(watch->zstd);
    dps_buf_free(&watch->stream);
    dps_buf_free(&watch->chunk);
}
