/* JSON-RPC 1.0 as ovsdb-server and ovs-vswitchd's control socket speak it, one call at a time. */
#pragma once

#include <jansson.h>

#include "ovs/client/stream.h"

/* Sends a request.  Frees 'params', which is NULL if memory ran out. */
int dps_jsonrpc_request(struct dps_stream *stream, const char *method, json_t *params,
                        struct dps_error *err);

/* Waits for the reply, and answers the server's echo requests meanwhile.  The caller frees
 * '*resultp', also after a failure.  What is not JSON is -EPROTO. */
int dps_jsonrpc_reply(struct dps_stream *stream, json_t **resultp, struct dps_error *err);

/* If a reply, or the result of an OVSDB operation, has an error: returns -EREMOTEIO, with the first
 * line of the server's text as the message. */
int dps_jsonrpc_check_error(const json_t *outcome, struct dps_error *err);
