#include "peer.h"

#include <unistd.h>

#include "fuzz.h"
#include "store/encoder.h"

static void put_frame(struct dps_buf *out, uint8_t type, uint8_t flags, int32_t stream,
                      struct dps_slice payload)
{
    const uint8_t head[9] = { 0,     (uint8_t)(payload.len >> 8), (uint8_t)payload.len, type,
                              flags, [8] = (uint8_t)stream };
    dps_buf_add(out, head, sizeof head);
    dps_buf_put_slice(out, payload);
}

void fuzz_peer_open(struct fuzz_peer *peer)
{
    struct dps_error err;
    int fds[2];
    REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, fds));
    *peer = (struct fuzz_peer){ .fd = fds[0], .stream = 1 };
    peer->recording = dps_encoder_new(&(struct dps_origin){ "", "", "", "", DPS_SECOND });
    REQUIRE(!dps_client_open(&peer->client, "stand-in", &(struct dps_tls_files){ 0 }, NULL, &err));
    peer->client.socket.fd = fds[1];
    REQUIRE(!dps_client_greet(&peer->client, &err));
}

void fuzz_peer_close(struct fuzz_peer *peer)
{
    dps_client_close(&peer->client);
    dps_encoder_free(peer->recording);
    close(peer->fd);
}

void fuzz_peer_say(struct fuzz_peer *peer, struct dps_slice bytes)
{
    REQUIRE(write(peer->fd, bytes.at, bytes.len) == (ssize_t)bytes.len);
}

void fuzz_peer_respond(struct fuzz_peer *peer, struct dps_slice body)
{
    struct dps_buf out = { 0 };
    if (peer->stream == 1)
        put_frame(&out, NGHTTP2_SETTINGS, 0, 0, DPS_SLICE(""));
    /* In HPACK: ":status: 200", and "grpc-status: 0". */
    put_frame(&out, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, peer->stream, DPS_SLICE("\x88"));
    put_frame(&out, NGHTTP2_DATA, 0, peer->stream, dps_slice_take(body, 16384));
    put_frame(&out, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_END_STREAM,
              peer->stream, DPS_SLICE("\0\13grpc-status\0010"));
    peer->stream += 2;
    fuzz_peer_say(peer, dps_buf_slice(&out));
    dps_buf_free(&out);
}

void fuzz_peer_hang_up(struct fuzz_peer *peer)
{
    REQUIRE(!shutdown(peer->fd, SHUT_WR));
}

void fuzz_peer_record(struct fuzz_peer *peer, const struct dps_frame *frame)
{
    for (size_t i = 0; i < frame->n_blocks; i++) {
        for (size_t row = 1; row < frame->blocks[i]->rows.n; row++)
            REQUIRE(frame->blocks[i]->rows.at[row - 1]->id < frame->blocks[i]->rows.at[row]->id);
    }
    dps_encoder_add(peer->recording, frame);
}
