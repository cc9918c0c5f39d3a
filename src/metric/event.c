#include "metric/event.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

size_t dps_event_begin(struct dps_buf *events, const char *type, int64_t time_ns)
{
    size_t start = events->len;
    dps_put_string(events, type);
    dps_put_varint(events, (uint64_t)time_ns);
    return start;
}

void dps_event_end(struct dps_buf *events, size_t start)
{
    dps_close_part(events, start);
}

static size_t begin_field(struct dps_buf *events, const char *name, enum dps_field_kind kind)
{
    dps_put_string(events, name);
    dps_put_varint(events, kind);
    return events->len;
}

static void put_numbers(struct dps_buf *events, const char *name, enum dps_field_kind kind,
                        const uint64_t *values, size_t n)
{
    size_t start = begin_field(events, name, kind);
    for (size_t i = 0; i < n; i++)
        dps_put_varint(events, values[i]);
    dps_close_part(events, start);
}

static void put_strings(struct dps_buf *events, const char *name, enum dps_field_kind kind,
                        const char *const *texts, size_t n)
{
    size_t start = begin_field(events, name, kind);
    for (size_t i = 0; i < n; i++)
        dps_put_string(events, texts[i]);
    dps_close_part(events, start);
}

void dps_event_uint(struct dps_buf *events, const char *name, uint64_t value)
{
    put_numbers(events, name, DPS_FIELD_UINT, &value, 1);
}

void dps_event_int(struct dps_buf *events, const char *name, int64_t value)
{
    uint64_t coded = dps_zigzag((uint64_t)value);
    put_numbers(events, name, DPS_FIELD_INT, &coded, 1);
}

void dps_event_text(struct dps_buf *events, const char *name, const char *text)
{
    put_strings(events, name, DPS_FIELD_TEXT, &text, 1);
}

void dps_event_uints(struct dps_buf *events, const char *name, const uint64_t *values, size_t n)
{
    put_numbers(events, name, DPS_FIELD_UINTS, values, n);
}

void dps_event_texts(struct dps_buf *events, const char *name, const char *const *texts, size_t n)
{
    put_strings(events, name, DPS_FIELD_TEXTS, texts, n);
}

size_t dps_event_begin_change(struct dps_buf *events, const char *type, int64_t time_ns,
                              const char *netns, const char *interface, const char *change)
{
    size_t start = dps_event_begin(events, type, time_ns);
    dps_event_text(events, DPS_FIELD_CHANGE, change);
    if (*netns)
        dps_event_text(events, "netns", netns);
    if (*interface)
        dps_event_text(events, "interface", interface);
    return start;
}

size_t dps_event_vbegin_change(struct dps_buf *events, const char *type, int64_t time_ns,
                               const char *netns, const char *interface, const char *format,
                               va_list arguments)
{
    char change[512];
    vsnprintf(change, sizeof change, format, arguments);
    return dps_event_begin_change(events, type, time_ns, netns, interface, change);
}

void dps_event_warn(struct dps_buf *events, const char *message)
{
    size_t start = dps_event_begin(events, DPS_EVENT_WARNING, dps_now_ns());
    dps_event_text(events, "message", message);
    dps_event_end(events, start);
}

void dps_event_warnf(struct dps_buf *events, const char *format, ...)
{
    struct dps_error message;
    va_list args;
    va_start(args, format);
    vsnprintf(message.text, sizeof message.text, format, args);
    va_end(args);
    dps_event_warn(events, message.text);
}

void dps_event_copy(struct dps_buf *events, const struct dps_event *event)
{
    size_t start = dps_event_begin(events, event->type, event->time_ns);
    dps_buf_add(events, event->fields.at, dps_cursor_left(&event->fields));
    dps_event_end(events, start);
}

bool dps_event_next(struct dps_cursor *events, struct dps_event *event)
{
    if (!dps_cursor_left(events))
        return false;
    event->fields = dps_get_part(events);
    event->type = dps_get_string(&event->fields);
    event->time_ns = (int64_t)dps_get_bounded(&event->fields, DPS_TIME_MAX);
    if (event->fields.bad)
        dps_cursor_spoil(events);
    return !events->bad;
}

/* Consumes 'value', which is bad afterwards if it was malformed. */
static void read_value(struct dps_cursor *value, struct dps_field *field)
{
    switch (field->kind) {
    case DPS_FIELD_UINT:
    case DPS_FIELD_FLOAT:
        field->uint = dps_get_varint(value);
        break;
    case DPS_FIELD_INT:
        field->uint = dps_unzigzag(dps_get_varint(value));
        break;
    case DPS_FIELD_TEXT:
        field->text = dps_get_string(value);
        break;
    case DPS_FIELD_UINTS:
        for (field->list = *value; dps_cursor_left(value);)
            dps_get_varint(value);
        break;
    case DPS_FIELD_TEXTS:
        for (field->list = *value; dps_cursor_left(value);)
            dps_get_string(value);
        break;
    }
}

bool dps_field_next(struct dps_cursor *fields, struct dps_field *field)
{
    while (dps_cursor_left(fields)) {
        field->name = dps_get_string(fields);
        uint64_t kind = dps_get_varint(fields);
        struct dps_cursor value = dps_get_part(fields);
        if (kind > DPS_FIELD_TEXTS)
            continue;
        field->kind = (enum dps_field_kind)kind;
        read_value(&value, field);
        if (value.bad)
            dps_cursor_spoil(fields);
        return !fields->bad;
    }
    return false;
}

bool dps_event_find(const struct dps_event *event, const char *name, enum dps_field_kind kind,
                    struct dps_field *field)
{
    for (struct dps_cursor fields = event->fields; dps_field_next(&fields, field);) {
        if (field->kind == kind && !strcmp(field->name, name))
            return true;
    }
    return false;
}

int64_t dps_event_int_of(const struct dps_event *event, const char *name)
{
    struct dps_field field;
    return dps_event_find(event, name, DPS_FIELD_INT, &field) ? field.sint : 0;
}

const char *dps_event_text_of(const struct dps_event *event, const char *name)
{
    struct dps_field field;
    return dps_event_find(event, name, DPS_FIELD_TEXT, &field) ? field.text : "";
}

const char *dps_event_warning(const struct dps_event *event)
{
    struct dps_field field;
    bool found = !strcmp(event->type, DPS_EVENT_WARNING) &&
                 dps_event_find(event, "message", DPS_FIELD_TEXT, &field);
    return found ? field.text : NULL;
}

bool dps_events_valid(struct dps_cursor events)
{
    struct dps_event event;
    while (dps_event_next(&events, &event)) {
        struct dps_field field;
        while (dps_field_next(&event.fields, &field))
            continue;
        if (event.fields.bad)
            return false;
    }
    return !events.bad;
}
