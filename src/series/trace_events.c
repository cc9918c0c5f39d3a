#include "series/trace_events.h"

struct wanted {
    const char *name;
    enum dps_field_kind kind;
    void *target;
};

static void store(const struct dps_field *field, void *target)
{
    if (field->kind == DPS_FIELD_UINT)
        *(uint64_t *)target = field->uint;
    else if (field->kind == DPS_FIELD_TEXT)
        *(const char **)target = field->text;
    else
        *(struct dps_cursor *)target = field->list;
}

/* Stores the wanted fields in one pass, since there may be millions of events.  Returns whether the
 * first 'n_needed' of them were there. */
static bool pick(const struct dps_event *event, const struct wanted *wanted, size_t n_wanted,
                 size_t n_needed)
{
    unsigned found = 0;
    struct dps_cursor fields = event->fields;
    for (struct dps_field field; dps_field_next(&fields, &field);) {
        for (size_t i = 0; i < n_wanted; i++) {
            if (!(found >> i & 1) && field.kind == wanted[i].kind &&
                !strcmp(field.name, wanted[i].name)) {
                store(&field, wanted[i].target);
                found |= 1U << i;
                break;
            }
        }
    }
    return !(~found & ((1U << n_needed) - 1));
}

bool dps_perf_reading_of(const struct dps_event *event, struct dps_perf_sample_event *reading)
{
    const struct wanted wanted[] = {
        { "cpu", DPS_FIELD_UINT, &reading->cpu },
        { "pid", DPS_FIELD_UINT, &reading->pid },
        { "tid", DPS_FIELD_UINT, &reading->tid },
        { "event", DPS_FIELD_TEXT, &reading->event },
        { "count", DPS_FIELD_UINT, &reading->count },
        { "enabled_ns", DPS_FIELD_UINT, &reading->enabled_ns },
        { "running_ns", DPS_FIELD_UINT, &reading->running_ns },
    };
    return pick(event, wanted, DPS_COUNT(wanted), DPS_COUNT(wanted));
}

static const struct dps_metric sample_metrics[] = {
    [DPS_SCALED_COUNT] = { .name = "perf.count", .kind = DPS_COUNTER, .unit = "events" },
    [DPS_SCALED_ENABLED] = { .name = "perf.enabled_ns", .kind = DPS_COUNTER },
    [DPS_SCALED_RUNNING] = { .name = "perf.running_ns", .kind = DPS_COUNTER },
};

const struct dps_table dps_perf_sample_table = {
    .source = "perf", .flags = DPS_TABLE_SCALED, .n_labels = 1, DPS_METRICS(sample_metrics)
};

/* The reading goes in as a block of one row. */
bool dps_perf_reading_feed(const struct dps_perf_sample_event *reading, uint64_t run,
                           int64_t time_ns, struct dps_intervals *intervals)
{
    uint64_t words[] = { dps_table_all(&dps_perf_sample_table), reading->count, reading->enabled_ns,
                         reading->running_ns };
    struct dps_row *row =
        intervals->states.n ? dps_row_ref(intervals->states.at[0]->row) : dps_row_new(1, "", 0);
    struct dps_block block = { .table = intervals->table,
                               .rows = { &row, 1 },
                               .words = { words },
                               .generation = run,
                               .run = run };
    intervals->spans_runs = true;
    bool ok =
        row && dps_intervals_add(intervals, &(struct dps_frame){ .time_ns = time_ns }, &block);
    dps_row_unref(row);
    return ok;
}

bool dps_thread_event_of(const struct dps_event *event, const char *text_name,
                         struct dps_thread_event *parts)
{
    const struct wanted wanted[] = {
        { "pid", DPS_FIELD_UINT, &parts->pid },
        { "tid", DPS_FIELD_UINT, &parts->tid },
        { text_name, DPS_FIELD_TEXT, &parts->text },
        { "how", DPS_FIELD_TEXT, &parts->how },
    };
    parts->how = NULL;
    return pick(event, wanted, DPS_COUNT(wanted), DPS_COUNT(wanted) - 1);
}

static bool have_one_length(struct dps_stack_event stack)
{
    while (dps_cursor_left(&stack.functions)) {
        dps_get_string(&stack.functions);
        dps_get_string(&stack.modules);
        dps_get_varint(&stack.offsets);
    }
    return !stack.modules.bad && !dps_cursor_left(&stack.modules) && !stack.offsets.bad &&
           !dps_cursor_left(&stack.offsets);
}

bool dps_stack_event_of(const struct dps_event *event, struct dps_stack_event *stack)
{
    const struct wanted wanted[] = {
        { "cpu", DPS_FIELD_UINT, &stack->cpu },
        { "pid", DPS_FIELD_UINT, &stack->pid },
        { "tid", DPS_FIELD_UINT, &stack->tid },
        { "period_ns", DPS_FIELD_UINT, &stack->period_ns },
        { "functions", DPS_FIELD_TEXTS, &stack->functions },
        { "modules", DPS_FIELD_TEXTS, &stack->modules },
        { "offsets", DPS_FIELD_UINTS, &stack->offsets },
    };
    return pick(event, wanted, DPS_COUNT(wanted), DPS_COUNT(wanted)) && have_one_length(*stack);
}

const char *dps_stack_frame_name(struct dps_buf *scratch, const char *function, const char *module)
{
    if (*function)
        return function;
    const char *file = basename(module);
    if (*file == '[')
        return file;
    scratch->len = 0;
    dps_buf_printf(scratch, "[%s]", *file ? file : "unknown");
    return dps_buf_str(scratch);
}

uint64_t dps_event_n_lost(const struct dps_event *event, const char *what)
{
    struct dps_field count;
    bool tells = !strcmp(event->type, DPS_EVENT_PERF_LOST) &&
                 !strcmp(dps_event_text_of(event, "what"), what) &&
                 dps_event_find(event, "count", DPS_FIELD_UINT, &count);
    return tells ? count.uint : 0;
}
