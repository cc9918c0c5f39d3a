/* DOCA Flow Counter-Spy's gRPC service, for the clients that were written for it. */
#pragma once

#include "metric/frame.h"
#include "net/grpc/server.h"

/* Reads the doca source now, on any thread.  The frame lasts until the next call. */
typedef int dps_read_doca_fn(void *context, const struct dps_frame **framep, struct dps_error *err);

/* Without 'read_doca' the service refuses every call.  False if memory ran out. */
bool dps_counts_service_add(struct dps_server *server, dps_read_doca_fn *read_doca, void *context);
