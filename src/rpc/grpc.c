#include "rpc/grpc.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "base/slice.h"
#include "rpc/rpc.h"

static void split(struct dps_slice text, struct dps_slice *host, struct dps_slice *port)
{
    const char *colon = dps_slice_chr(text, ':');
    if (dps_slice_eat(&text, "[")) {
        *host = dps_slice_cut(&text, ']');
        dps_slice_eat(&text, ":");
    } else if (colon && dps_slice_chr(dps_slice_span(colon + 1, dps_slice_end(text)), ':')) {
        *host = dps_slice_cut(&text, '\0');
    } else {
        *host = dps_slice_only(text, "0123456789") ? DPS_SLICE("") : dps_slice_cut(&text, ':');
    }
    *host = host->len ? *host : DPS_SLICE("127.0.0.1");
    *port = text.len ? text : DPS_SLICE(DPS_GRPC_PORT);
}

int dps_grpc_resolve(const char *address, struct addrinfo **listp, struct dps_error *err)
{
    struct dps_slice host, port;
    split(dps_slice_trim(dps_slice_of(address)), &host, &port);
    char name[NI_MAXHOST], number[8];
    snprintf(name, sizeof name, "%.*s", DPS_SLICE_ARGS(host));
    snprintf(number, sizeof number, "%.*s", DPS_SLICE_ARGS(port));
    if (!dps_slice_only(port, "0123456789") || port.len > 5 ||
        strtoul(number, NULL, 10) > UINT16_MAX)
        return dps_reject(err, -EINVAL, "'%s' is not HOST or HOST:PORT, with a port up to 65535",
                          address);
    int rc = getaddrinfo(name, number, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, listp);
    return rc ? dps_reject(err, -EHOSTUNREACH, "cannot find %s: %s", name, gai_strerror(rc)) : 0;
}

void dps_grpc_put_message(struct dps_buf *buf, const ProtobufCMessage *message)
{
    size_t len = protobuf_c_message_get_packed_size(message);
    uint32_t prefix = htonl((uint32_t)len);
    dps_buf_putc(buf, 0);
    dps_buf_add(buf, &prefix, sizeof prefix);
    if (dps_buf_reserve(buf, len))
        buf->len += protobuf_c_message_pack(message, (uint8_t *)buf->data + buf->len);
}
