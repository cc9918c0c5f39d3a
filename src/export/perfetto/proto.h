/* The part of Perfetto's protobuf schema that we write, and the means to write it.
 *
 * It is encoded here and not with protobuf-c, which is optional and would have to be loaded as a
 * module.  Nothing is ever parsed, and these few functions are less than it takes to fill in the
 * generated structures. */
#pragma once

#include <endian.h>

#include "base/wire.h"
#include "export/export.h"

/* Field numbers, as MESSAGE_FIELD. */
enum {
    TRACE_PACKET = 1,

    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK_DESCRIPTOR = 60,
    PACKET_PERF_SAMPLE = 66,

    DEFAULTS_PERF_SAMPLE = 12,
    DEFAULTS_CLOCK_ID = 58,
    SAMPLE_DEFAULTS_TIMEBASE = 1,
    TIMEBASE_NAME = 10,

    SNAPSHOT_CLOCK = 1,
    SNAPSHOT_PRIMARY_CLOCK = 2,
    SNAPSHOT_CLOCK_ID = 1,
    SNAPSHOT_CLOCK_TIMESTAMP = 2,

    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT_UUID = 5,
    TRACK_COUNTER = 8,
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,

    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_IID = 10,
    EVENT_TRACK_UUID = 11,
    EVENT_NAME = 23,
    EVENT_DOUBLE_VALUE = 44,

    ANNOTATION_UINT = 3,
    ANNOTATION_INT = 4,
    ANNOTATION_DOUBLE = 5,
    ANNOTATION_STRING = 6,
    ANNOTATION_NAME = 10,
    ANNOTATION_ITEM = 12,

    INTERNED_EVENT_NAME = 2,
    INTERNED_FUNCTION_NAME = 5,
    INTERNED_FRAME = 6,
    INTERNED_CALLSTACK = 7,
    INTERNED_MAPPING_PATH = 17,
    INTERNED_MAPPING = 19,
    ENTRY_IID = 1, /* Of each of those. */
    ENTRY_TEXT = 2,
    MAPPING_PATH_IID = 7,
    FRAME_FUNCTION_IID = 2,
    FRAME_MAPPING_IID = 3,
    FRAME_OFFSET = 4,
    CALLSTACK_FRAME_IID = 2,

    SAMPLE_CPU = 1,
    SAMPLE_PID = 2,
    SAMPLE_TID = 3,
    SAMPLE_CALLSTACK_IID = 4,
    SAMPLE_CPU_MODE = 5,
    SAMPLE_TIMEBASE_COUNT = 6,
};

enum dps_pb_event_type {
    TYPE_BEGIN = 1,
    TYPE_END = 2,
    TYPE_INSTANT = 3,
    TYPE_COUNTER = 4,
};

/* Other values. */
enum {
    STATE_CLEARED = 1,
    NEEDS_STATE = 2,

    BUILTIN_REALTIME = 1,
    BUILTIN_MONOTONIC = 3,
    BUILTIN_BOOTTIME = 6,

    MODE_KERNEL = 1,
    MODE_USER = 2,
};

static inline void dps_pb_uint(struct dps_buf *buf, unsigned field, uint64_t value)
{
    dps_put_varint(buf, field << 3);
    dps_put_varint(buf, value);
}

static inline void dps_pb_double(struct dps_buf *buf, unsigned field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = htole64(bits);
    dps_put_varint(buf, field << 3 | 1);
    dps_buf_add(buf, &bits, sizeof bits);
}

/* Begins a message, and returns what dps_pb_close() needs. */
static inline size_t dps_pb_open(struct dps_buf *buf, unsigned field)
{
    dps_put_varint(buf, field << 3 | 2);
    dps_buf_putc(buf, 0); /* Nearly every length fits this byte. */
    return buf->len;
}

static inline void dps_pb_close(struct dps_buf *buf, size_t start)
{
    size_t len = buf->len - start;
    if (buf->failed)
        return;
    if (len < 0x80) {
        buf->data[start - 1] = (char)len;
    } else {
        memmove(buf->data + start - 1, buf->data + start, len);
        buf->len--;
        dps_close_part(buf, start - 1);
    }
}

static inline void dps_pb_text(struct dps_buf *buf, unsigned field, const char *text)
{
    size_t start = dps_pb_open(buf, field);
    dps_export_put_utf8(buf, text);
    dps_pb_close(buf, start);
}
