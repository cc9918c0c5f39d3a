/* What both ends of gRPC need: paths, statuses, and the framing of messages. */
#pragma once

#include <nghttp2/nghttp2.h>
#include <protobuf-c/protobuf-c.h>
#include <sys/time.h>

#include "base/slice.h"

#define DPS_SERVICE_COUNTS "doca_flow_counter_spy.CounterSpy"
#define DPS_SERVICE_FRAMES "dpscope.v1.Frames"
#define DPS_SERVICE_HEALTH "grpc.health.v1.Health"

#define DPS_PATH_COUNTS "/" DPS_SERVICE_COUNTS "/getFlowCounts"
#define DPS_PATH_WATCH "/" DPS_SERVICE_FRAMES "/Watch"

/* In the response to Watch: how long the first sample may be in coming. */
#define DPS_HEADER_INTERVAL "dpscope-interval-ns"

/* A byte that says whether it is compressed, and its length. */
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

/* Reads the value of the header grpc-timeout, such as "250m".  False if it is none. */
bool dps_grpc_parse_timeout(struct dps_slice text, struct timeval *timeout);

static inline nghttp2_nv dps_grpc_header(const char *name, const char *value)
{
    return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value) };
}
