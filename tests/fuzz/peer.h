/* For the targets of the gRPC client: a stand-in for a server, whose words are all there at once.
 */
#pragma once

#include "compat/counter_spy/client.h"
#include "serve/grpc/watch.h"

struct fuzz_peer {
    struct dps_client client;
    int fd;
    int32_t stream;
    struct dps_encoder *recording;
};

void fuzz_peer_open(struct fuzz_peer *peer);
void fuzz_peer_close(struct fuzz_peer *peer);

/* What the client gets in one read: bytes of HTTP/2, or a good response with this body. */
void fuzz_peer_say(struct fuzz_peer *peer, struct dps_slice bytes);
void fuzz_peer_respond(struct fuzz_peer *peer, struct dps_slice body);
void fuzz_peer_hang_up(struct fuzz_peer *peer);

/* Does with a frame what record does. */
void fuzz_peer_record(struct fuzz_peer *peer, const struct dps_frame *frame);
