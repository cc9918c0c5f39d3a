#include "serve/grpc/health_service.h"

#include <health.pb-c.h>

#define SERVICE "grpc.health.v1.Health"
#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

typedef Grpc__Health__V1__HealthCheckRequest request_message;
typedef Grpc__Health__V1__HealthCheckResponse response_message;

/* NULL unless 'bytes' are exactly one message.  They hold at least its prefix. */
static request_message *unpack_request(struct dps_slice bytes)
{
    struct dps_slice body = dps_slice_skip(bytes, DPS_GRPC_PREFIX_BYTES);
    if (dps_grpc_message_len(bytes.at) != body.len)
        return NULL;
    return grpc__health__v1__health_check_request__unpack(NULL, body.len, (const uint8_t *)body.at);
}

static response_message make_response(const struct dps_server *server, const char *name)
{
    response_message response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status = *name ? STATUS(SERVICE_UNKNOWN) : STATUS(SERVING);
    for (size_t i = 0; i < server->n_services; i++) {
        if (!strcmp(name, server->services[i]->class->name))
            response.status =
                server->services[i]->is_unavailable ? STATUS(NOT_SERVING) : STATUS(SERVING);
    }
    return response;
}

/* No status changes while the server runs, so Watch sends one message and then stays open. */
static void asked(struct dps_grpc_call *call)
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
    response_message response = make_response(call->connection->server, request->service);
    grpc__health__v1__health_check_request__free_unpacked(request, NULL);

    bool is_check = dps_slice_ends(dps_slice_of(call->method->path), "/Check");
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

bool dps_health_service_add(struct dps_server *server)
{
    static const struct dps_grpc_service_class class = {
        .name = SERVICE,
        .methods = { { "/" SERVICE "/Check", asked, .reads_request = true },
                     { "/" SERVICE "/Watch", asked, .reads_request = true } },
    };
    return dps_server_add(server, &class, sizeof(struct dps_grpc_service));
}
