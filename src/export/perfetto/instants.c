#include "export/perfetto/instants.h"

#include "metric/trace.h"

static void put_items(struct dps_buf *out, struct dps_field *field)
{
    while (dps_cursor_left(&field->list)) {
        size_t item = dps_pb_open(out, ANNOTATION_ITEM);
        if (field->kind == DPS_FIELD_UINTS)
            dps_pb_uint(out, ANNOTATION_UINT, dps_get_varint(&field->list));
        else
            dps_pb_text(out, ANNOTATION_STRING, dps_get_string(&field->list));
        dps_pb_close(out, item);
    }
}

void dps_pf_put_argument(struct dps_buf *out, struct dps_field field)
{
    size_t start = dps_pb_open(out, EVENT_ANNOTATION);
    dps_pb_text(out, ANNOTATION_NAME, *field.name ? field.name : "_");
    if (field.kind == DPS_FIELD_UINT)
        dps_pb_uint(out, ANNOTATION_UINT, field.uint);
    else if (field.kind == DPS_FIELD_INT)
        dps_pb_uint(out, ANNOTATION_INT, (uint64_t)field.sint);
    else if (field.kind == DPS_FIELD_FLOAT)
        dps_pb_double(out, ANNOTATION_DOUBLE, field.real);
    else if (field.kind == DPS_FIELD_TEXT)
        dps_pb_text(out, ANNOTATION_STRING, field.text);
    else
        put_items(out, &field);
    dps_pb_close(out, start);
}

/* 0 if there is none. */
static uint32_t find_task(const struct dps_event *event, const char *name)
{
    struct dps_field field;
    bool found = dps_event_find(event, name, DPS_FIELD_UINT, &field) ||
                 dps_event_find(event, name, DPS_FIELD_INT, &field);
    return found && dps_pf_is_task(field.uint) ? (uint32_t)field.uint : 0;
}

static uint64_t events_track(struct dps_pf_trace *trace, uint32_t pid)
{
    return dps_pf_group(trace, pid ? dps_pf_process(trace, pid, NULL) : 0, "Events");
}

static uint64_t choose_track(struct dps_pf_trace *trace, const struct dps_event *event)
{
    if (!strcmp(event->type, DPS_EVENT_WARNING))
        return dps_pf_group(trace, 0, "Warnings");
    if (!strcmp(event->type, DPS_EVENT_PERF_LOST))
        return dps_pf_group(trace, 0, "Lost records");
    if (*dps_event_text_of(event, DPS_FIELD_CHANGE))
        return dps_pf_group(trace, 0, "Changes");
    uint32_t pid = find_task(event, "pid"), tid = find_task(event, "tid");
    return pid && tid ? dps_pf_thread(trace, pid, tid, NULL) : events_track(trace, pid);
}

void dps_pf_instant_event(struct dps_pf_trace *trace, const struct dps_event *event)
{
    uint64_t track = choose_track(trace, event);
    struct dps_perfetto_packet packet =
        dps_pf_open_event(trace, TYPE_INSTANT, track, event->time_ns);
    dps_pb_text(trace->out, EVENT_NAME, event->type);
    struct dps_cursor fields = event->fields;
    for (struct dps_field field; dps_field_next(&fields, &field);)
        dps_pf_put_argument(trace->out, field);
    dps_pf_close(trace, packet);
}

void dps_pf_instant_note(struct dps_pf_trace *trace, uint32_t pid, int64_t time_ns,
                         const char *name, const struct dps_table *table, const struct dps_row *row)
{
    uint64_t track = events_track(trace, pid);
    struct dps_perfetto_packet packet = dps_pf_open_event(trace, TYPE_INSTANT, track, time_ns);
    dps_pb_text(trace->out, EVENT_NAME, name);
    const char *label = row->labels;
    for (size_t i = 0; i < table->n_labels; i++, label += strlen(label) + 1) {
        if (*label)
            dps_pf_put_argument(
                trace->out, (struct dps_field){ table->labels[i], DPS_FIELD_TEXT, .text = label });
    }
    dps_pf_close(trace, packet);
}
