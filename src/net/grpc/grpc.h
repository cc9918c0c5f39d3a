/* What both ends of gRPC need: statuses, headers, and the framing of messages. */
#pragma once

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>
#include <protobuf-c/protobuf-c.h>
#include <sys/time.h>

#include "base/slice.h"

/* Before each message: a byte that says whether it is compressed, and its length. */
#define DPS_GRPC_PREFIX_BYTES 5

enum dps_grpc_status {
    DPS_GRPC_OK = 0,
    DPS_GRPC_DEADLINE_EXCEEDED = 4,
    DPS_GRPC_NOT_FOUND = 5,
    DPS_GRPC_RESOURCE_EXHAUSTED = 8,
    DPS_GRPC_FAILED_PRECONDITION = 9,
    DPS_GRPC_UNIMPLEMENTED = 12,
    DPS_GRPC_INTERNAL = 13,
    DPS_GRPC_UNAVAILABLE = 14,
};

void dps_grpc_put_message(struct dps_buf *buf, const ProtobufCMessage *message);

/* The length of the message whose prefix starts at 'prefix'. */
static inline size_t dps_grpc_message_len(const char *prefix)
{
    uint32_t len;
    memcpy(&len, prefix + 1, sizeof len);
    return ntohl(len);
}

/* Reads the value of the header grpc-timeout, such as "250m".  False if it is none. */
bool dps_grpc_parse_timeout(struct dps_slice text, struct timeval *timeout);

static inline nghttp2_nv dps_grpc_header(const char *name, const char *value)
{
    return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value) };
}
