#include "net/grpc/grpc.h"

#include <stdlib.h>

#define MAX_TIMEOUT_DIGITS 8

void dps_grpc_put_message(struct dps_buf *buf, const ProtobufCMessage *message)
{
    size_t len = protobuf_c_message_get_packed_size(message);
    uint32_t prefix = htonl((uint32_t)len);
    dps_buf_putc(buf, 0);
    dps_buf_add(buf, &prefix, sizeof prefix);
    if (dps_buf_reserve(buf, len))
        buf->len += protobuf_c_message_pack(message, (uint8_t *)buf->data + buf->len);
}

bool dps_grpc_parse_timeout(struct dps_slice text, struct timeval *timeout)
{
    /* In microseconds, since the longest timeout would overflow in nanoseconds. */
    static const char units[] = "HMSmun";
    static const int64_t unit_us[] = { 3600000000, 60000000, 1000000, 1000, 1, 1 };
    char unit = dps_slice_last(text);
    struct dps_slice digits = dps_slice_take(text, text.len - 1);
    if (!dps_is_one_of(unit, units) || !digits.len || digits.len > MAX_TIMEOUT_DIGITS ||
        !dps_slice_only(digits, "0123456789"))
        return false;

    /* The unit ends the number. */
    int64_t number = strtoll(digits.at, NULL, 10);
    int64_t us =
        unit == 'n' ? (number + 999) / 1000 : number * unit_us[strchr(units, unit) - units];
    *timeout = (struct timeval){ us / 1000000, us % 1000000 };
    return true;
}
