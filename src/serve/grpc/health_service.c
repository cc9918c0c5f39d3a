/* grpc.health.v1.Health, which load balancers and Kubernetes' probes ask.  No status changes while
 * the server runs, so Watch sends one message and then stays open. */
#include <arpa/inet.h>
#include <health.pb-c.h>

#include "net/grpc/server.h"

#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

typedef Grpc__Health__V1__HealthCheckRequest request_message;
typedef Grpc__Health__V1__HealthCheckResponse response_message;

/* NULL unless 'bytes' are exactly one message.  They hold at least its prefix. */
static request_message *unpack_request(struct dps_slice bytes)
{
    uint32_t len;
    memcpy(&len, bytes.at + 1, sizeof len);
    struct dps_slice body = dps_slice_skip(bytes, DPS_GRPC_PREFIX_BYTES);
    if (ntohl(len) != body.len)
        return NULL;
    return grpc__health__v1__health_check_request__unpack(NULL, body.len, (const uint8_t *)body.at);
}

static response_message make_response(const struct dps_served_host *host, const char *service)
{
    response_message response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    if (!*service || !strcmp(service, DPS_SERVICE_FRAMES) || !strcmp(service, DPS_SERVICE_HEALTH))
        response.status = STATUS(SERVING);
    else if (!strcmp(service, DPS_SERVICE_COUNTS))
        response.status = host->read_doca ? STATUS(SERVING) : STATUS(NOT_SERVING);
    else
        response.status = STATUS(SERVICE_UNKNOWN);
    return response;
}

void dps_health_asked(struct dps_grpc_call *call)
{
    if (*call->request.data) {
        dps_call_end(call, DPS_GRPC_UNIMPLEMENTED, "the request must not be compressed");
        return;
    }
    request_message *request = unpack_request(dps_buf_slice(&call->request));
    if (!request) {
        dps_call_end(call, DPS_GRPC_INTERNAL, "the request is malformed");
        return;
    }
    response_message response = make_response(call->connection->server->host, request->service);
    grpc__health__v1__health_check_request__free_unpacked(request, NULL);

    bool is_check = call->method == DPS_METHOD_HEALTH_CHECK;
    dps_grpc_put_message(&call->first_message, &response.base);
    if (is_check && response.status == STATUS(SERVICE_UNKNOWN)) {
        dps_call_end(call, DPS_GRPC_NOT_FOUND, "there is no such service");
    } else if (call->first_message.failed) {
        dps_call_end(call, DPS_GRPC_RESOURCE_EXHAUSTED, "out of memory");
    } else {
        dps_call_send(call, dps_buf_slice(&call->first_message));
        if (is_check)
            dps_call_end(call, DPS_GRPC_OK, "");
    }
}
