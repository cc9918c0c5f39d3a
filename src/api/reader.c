/* Hands out a recording's frames one value or event at a time. */
#include "store/reader.h"

#include <locale.h>

#include "api/api.h"
#include "metric/select.h"
#include "series/zeros.h"

struct dpscope_reader {
    struct dps_reader *frames;
    dps_names patterns;
    dps_names damage; /* Messages, of which the first 'n_told' have been handed out. */
    size_t n_told;
    bool out_of_memory;

    /* Where we are. */
    const struct dps_frame *frame;
    size_t block, next_row;
    uint64_t chosen, left; /* Metrics of that block, and of the row before 'next_row'. */
    struct dps_cursor events;
    struct dps_zeros zeros; /* The frame's zeros come before its values. */
    size_t next_zero;
    const struct dps_zero *zero; /* NULL unless 'left' is of one. */

    struct dpscope_item item;
    DPS_ARRAY(struct dpscope_label) labels;
    struct dps_buf numbers; /* The texts of an event's numbers, each terminated. */
};

static void note_damage(void *context, const char *message)
{
    struct dpscope_reader *reader = context;
    reader->out_of_memory |= !dps_names_add(&reader->damage, message);
}

static void add_label(struct dpscope_reader *reader, const char *name, const char *value)
{
    reader->out_of_memory |=
        !dps_array_push(&reader->labels, (struct dpscope_label){ name, value });
}

static void begin_item(struct dpscope_reader *reader, const char *name, int64_t time_ns)
{
    reader->item = (struct dpscope_item){
        .name = name,
        .unit = "",
        .time_ns = time_ns + (reader->frame ? reader->frame->clock.wall_ns : 0),
        .monotonic_ns = time_ns,
    };
}

/* It has the time of the frame that follows it; at the end, of the item before. */
static bool next_damage(struct dpscope_reader *reader)
{
    if (reader->n_told == reader->damage.n)
        return false;
    struct dpscope_item before = reader->item;
    begin_item(reader, DPS_EVENT_WARNING,
               reader->frame ? reader->frame->time_ns : before.monotonic_ns);
    if (!reader->frame)
        reader->item.time_ns = before.time_ns;
    reader->labels.n = 0;
    add_label(reader, "message", reader->damage.at[reader->n_told++]);
    return true;
}

static void enter_row(struct dpscope_reader *reader, const struct dps_block *block, size_t index,
                      uint64_t metrics)
{
    const char *label = block->rows.at[index]->labels;
    reader->left = metrics;
    reader->labels.n = 0;
    for (size_t i = 0; reader->left && i < block->table->n_labels; i++) {
        if (*label)
            add_label(reader, block->table->labels[i], label);
        label += strlen(label) + 1;
    }
}

static bool find_row(struct dpscope_reader *reader)
{
    while (!reader->left && reader->next_zero < reader->zeros.found.n) {
        const struct dps_zero *zero = reader->zero = &reader->zeros.found.at[reader->next_zero++];
        enter_row(reader, zero->block, zero->index,
                  zero->counters & dps_table_select(zero->block->table, &reader->patterns));
    }
    if (!reader->left)
        reader->zero = NULL;
    while (!reader->left && reader->block < reader->frame->n_blocks) {
        const struct dps_block *block = reader->frame->blocks[reader->block];
        if (!reader->next_row)
            reader->chosen = dps_table_select(block->table, &reader->patterns);
        if (reader->chosen && reader->next_row < block->rows.n) {
            size_t index = reader->next_row++;
            enter_row(reader, block, index, dps_block_at(block, index)->present & reader->chosen);
        } else {
            reader->block++;
            reader->next_row = 0;
        }
    }
    return reader->left;
}

static bool next_value(struct dpscope_reader *reader)
{
    static const enum dpscope_item_kind kinds[] = {
        [DPS_COUNTER] = DPSCOPE_ITEM_COUNTER,
        [DPS_GAUGE] = DPSCOPE_ITEM_GAUGE,
        [DPS_FLOAT_GAUGE] = DPSCOPE_ITEM_FLOAT_GAUGE,
    };
    if (!find_row(reader))
        return false;
    const struct dps_zero *zero = reader->zero;
    const struct dps_block *block = zero ? zero->block : reader->frame->blocks[reader->block];
    int index = __builtin_ctzll(reader->left);
    reader->left &= reader->left - 1;
    const struct dps_metric *metric = &block->table->metrics[index];
    uint64_t raw = zero ? 0 : dps_block_at(block, reader->next_row - 1)->raw[index];

    begin_item(reader, metric->name, zero ? zero->time_ns : reader->frame->time_ns);
    reader->item.kind = kinds[metric->kind];
    reader->item.unit = metric->unit;
    reader->item.value = dps_metric_number(metric, raw);
    reader->item.exact.count = metric->kind == DPS_FLOAT_GAUGE ? 0 : raw;
    return true;
}

/* The program's locale may have a decimal comma. */
static void put_real(struct dps_buf *out, double value)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain) {
        out->failed = true;
        return;
    }
    locale_t former = uselocale(plain);
    dps_buf_printf(out, "%.17g", value);
    uselocale(former);
    freelocale(plain);
}

/* The label gets its value when the buffer has stopped moving. */
static void add_number(struct dpscope_reader *reader, const struct dps_field *field)
{
    if (field->kind == DPS_FIELD_UINT)
        dps_buf_put_u64(&reader->numbers, field->uint);
    else if (field->kind == DPS_FIELD_INT)
        dps_buf_put_i64(&reader->numbers, field->sint);
    else
        put_real(&reader->numbers, field->real);
    dps_buf_putc(&reader->numbers, '\0');
    add_label(reader, field->name, NULL);
}

static void add_field(struct dpscope_reader *reader, struct dps_field *field)
{
    if (field->kind == DPS_FIELD_TEXT) {
        add_label(reader, field->name, field->text);
    } else if (field->kind == DPS_FIELD_TEXTS) {
        while (dps_cursor_left(&field->list))
            add_label(reader, field->name, dps_get_string(&field->list));
    } else if (field->kind == DPS_FIELD_UINTS) {
        while (dps_cursor_left(&field->list))
            add_number(reader, &(struct dps_field){ field->name, DPS_FIELD_UINT,
                                                    .uint = dps_get_varint(&field->list) });
    } else {
        add_number(reader, field);
    }
}

static void take_event(struct dpscope_reader *reader, struct dps_event *event)
{
    begin_item(reader, event->type, event->time_ns);
    reader->labels.n = 0;
    dps_buf_clear(&reader->numbers);
    for (struct dps_field field; dps_field_next(&event->fields, &field);)
        add_field(reader, &field);

    reader->out_of_memory |= reader->numbers.failed;
    const char *number = reader->numbers.data;
    DPS_EACH (label, &reader->labels) {
        if (!label->value && !reader->out_of_memory) {
            label->value = number;
            number += strlen(number) + 1;
        }
    }
}

static bool next_event(struct dpscope_reader *reader)
{
    for (struct dps_event event; dps_event_next(&reader->events, &event);) {
        bool wanted = !reader->patterns.n || !strcmp(event.type, DPS_EVENT_WARNING);
        DPS_EACH (pattern, &reader->patterns)
            wanted = wanted || dps_metric_matches(*pattern, event.type);
        if (wanted) {
            take_event(reader, &event);
            return true;
        }
    }
    return false;
}

static int next_item(struct dpscope_reader *reader, struct dps_error *err)
{
    while (!next_damage(reader)) {
        if (reader->frame && (next_value(reader) || next_event(reader)))
            break;
        dps_names_free(&reader->damage);
        reader->n_told = reader->block = reader->next_row = reader->next_zero = 0;

        const struct dps_frame *frame = NULL;
        int rc = dps_reader_next(reader->frames, &frame, err);
        reader->frame = rc > 0 ? frame : NULL;
        reader->out_of_memory |= rc > 0 && !dps_zeros_find(&reader->zeros, frame);
        if (rc > 0)
            reader->events = frame->events;
        else if (rc < 0 || !reader->damage.n)
            return rc;
    }
    return 1;
}

int dpscope_reader_next(struct dpscope_reader *reader, const struct dpscope_item **itemp,
                        struct dpscope_error *err)
{
    struct dps_error why;
    int rc = next_item(reader, &why);
    if (reader->out_of_memory)
        rc = dps_no_memory(&why);
    reader->item.labels = reader->labels.at;
    reader->item.n_labels = reader->labels.n;
    if (rc > 0)
        *itemp = &reader->item;
    return dps_api_outcome(rc, &why, err);
}

static int open_frames(struct dpscope_reader *reader, const char *path, const char *names,
                       struct dps_error *err)
{
    if (!path || !strcmp(path, "-"))
        return dps_reject(err, -EINVAL, "a recording needs a path (standard input is /dev/stdin)");
    if (!dps_names_split(&reader->patterns, names ?: ""))
        return dps_no_memory(err);
    return dps_reader_open(path, note_damage, reader, &reader->frames, err);
}

int dpscope_reader_open(const char *path, const char *names, struct dpscope_reader **readerp,
                        struct dpscope_error *err)
{
    struct dps_error why;
    struct dpscope_reader *reader = calloc(1, sizeof *reader);
    int rc = reader ? open_frames(reader, path, names, &why) : dps_no_memory(&why);
    if (rc)
        dpscope_reader_close(reader);
    else
        *readerp = reader;
    return dps_api_outcome(rc, &why, err);
}

void dpscope_reader_close(struct dpscope_reader *reader)
{
    if (!reader)
        return;
    dps_reader_close(reader->frames);
    dps_zeros_free(&reader->zeros);
    dps_names_free(&reader->patterns);
    dps_names_free(&reader->damage);
    dps_array_free(&reader->labels);
    dps_buf_free(&reader->numbers);
    free(reader);
}

const char *dpscope_item_label(const struct dpscope_item *item, const char *name)
{
    for (size_t i = 0; i < item->n_labels; i++) {
        if (!strcmp(item->labels[i].name, name))
            return item->labels[i].value;
    }
    return NULL;
}
