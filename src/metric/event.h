/* Events: timestamped records with a type and named fields.  They describe themselves, so a new
 * type needs no change elsewhere.  A frame carries its events packed, in the form in which
 * recordings store them. */
#pragma once

#include "base/wire.h"

/* The numbers are stored in recordings. */
enum dps_field_kind {
    DPS_FIELD_UINT = 0,
    DPS_FIELD_INT = 1,
    DPS_FIELD_FLOAT = 2,
    DPS_FIELD_TEXT = 3,
    DPS_FIELD_UINTS = 4,
    DPS_FIELD_TEXTS = 5,
};

/* Something that the user should be told, in the text field "message". */
#define DPS_EVENT_WARNING "warning"

/* How COMMAND ended, which summaries tell. */
#define DPS_EVENT_COMMAND_EXIT "command.exit"

/* An event with a text field of this name is a change of the host that may explain a loss.  The
 * field says what happened, as in "eth0 went down".  The fields "netns" and "interface" say where.
 */
#define DPS_FIELD_CHANGE "change"

/* Writing: begin an event, add its fields, end it with what begin returned. */
size_t dps_event_begin(struct dps_buf *events, const char *type, int64_t time_ns);
void dps_event_uint(struct dps_buf *events, const char *name, uint64_t value);
void dps_event_int(struct dps_buf *events, const char *name, int64_t value);
void dps_event_text(struct dps_buf *events, const char *name, const char *text);
void dps_event_uints(struct dps_buf *events, const char *name, const uint64_t *values, size_t n);
void dps_event_texts(struct dps_buf *events, const char *name, const char *const *texts, size_t n);
void dps_event_end(struct dps_buf *events, size_t start);

/* Begins an event that is a change.  'netns' and 'interface' are labels, and are left out if empty.
 * More fields may follow. */
size_t dps_event_begin_change(struct dps_buf *events, const char *type, int64_t time_ns,
                              const char *netns, const char *interface, const char *change);

/* The same with the words as a format.  They are cut at 511 bytes. */
size_t dps_event_vbegin_change(struct dps_buf *events, const char *type, int64_t time_ns,
                               const char *netns, const char *interface, const char *format,
                               va_list arguments) DPS_PRINTF(6, 0);

/* Appends a DPS_EVENT_WARNING.  The second cuts the message at the length of an error's. */
void dps_event_warn(struct dps_buf *events, const char *message);
void dps_event_warnf(struct dps_buf *events, const char *format, ...) DPS_PRINTF(2, 3);

/* Reading.  Strings and cursors point into the packed events. */
struct dps_event {
    const char *type;
    int64_t time_ns;
    struct dps_cursor fields;
};

struct dps_field {
    const char *name;
    enum dps_field_kind kind;
    union {
        uint64_t uint;
        int64_t sint;
        double real;
        const char *text;
        struct dps_cursor list; /* Varints or strings, to its end. */
    };
};

/* False at the end, and on malformed bytes, which also sets the cursor's 'bad'. */
bool dps_event_next(struct dps_cursor *events, struct dps_event *event);

/* Ends as dps_event_next() does.  Skips fields of kinds that it does not know. */
bool dps_field_next(struct dps_cursor *fields, struct dps_field *field);

/* Appends an event that was read from elsewhere. */
void dps_event_copy(struct dps_buf *events, const struct dps_event *event);

/* Finds a field by name and kind. */
bool dps_event_find(const struct dps_event *event, const char *name, enum dps_field_kind kind,
                    struct dps_field *field);

/* The value of a field; 0 or empty if the event has none of that name and kind. */
int64_t dps_event_int_of(const struct dps_event *event, const char *name);
const char *dps_event_text_of(const struct dps_event *event, const char *name);

/* The message of a warning, or NULL for any other event. */
const char *dps_event_warning(const struct dps_event *event);

/* Whether every event and field can be read. */
bool dps_events_valid(struct dps_cursor events);
