#include "metric/audience.h"

uint64_t dps_audience_metrics(struct dps_audience audience, const struct dps_table *table)
{
    if (audience.clearance == DPS_CLEARED_FOR_ALL || !dps_table_is_guarded(table))
        return dps_table_all(table);
    if (table->flags & DPS_TABLE_ADDRESSES)
        return 0;
    return audience.clearance == DPS_CLEARED_FOR_PUBLIC ? table->public_metrics : 0;
}

const char *dps_audience_notice(struct dps_audience audience)
{
    static const char *const notices[DPS_N_CLEARANCES] = {
        [DPS_CLEARED_FOR_NONE] = "processes, addresses and rules are left out for a client that is "
                                 "not known to see them itself (serve --tls-ca lifts that)",
        [DPS_CLEARED_FOR_PUBLIC] = "processes' I/O, descriptors, perf counts and BPF programs, and "
                                   "all addresses and rules, are left out for a client without "
                                   "privilege (serve --tls-ca lifts that)",
    };
    return notices[audience.clearance];
}

/* The words of a change may have anything that its source knows, such as a route or a rule. */
static bool may_see_changes(struct dps_audience audience, const struct dps_frame *frame)
{
    for (size_t i = 0; i < frame->n_blocks; i++) {
        if (!dps_audience_metrics(audience, frame->blocks[i]->table))
            return false;
    }
    return frame->n_blocks > 0;
}

/* A source's warnings say what it has found, such as that no process matches.  So its events are as
 * private as its first table. */
static bool may_see_event(struct dps_audience audience, const struct dps_frame *frame,
                          const struct dps_event *event)
{
    if (*dps_event_text_of(event, DPS_FIELD_CHANGE) && !may_see_changes(audience, frame))
        return false;
    if (frame->n_blocks && frame->blocks[0]->table->is_private)
        return dps_audience_metrics(audience, frame->blocks[0]->table) != 0;
    struct dps_field field;
    for (struct dps_cursor fields = event->fields; dps_field_next(&fields, &field);) {
        if (!strcmp(field.name, "pid"))
            return false;
    }
    return true;
}

static bool redact_events(struct dps_redactor *redactor, const struct dps_frame *frame)
{
    struct dps_buf *events = &redactor->events;
    dps_buf_clear(events);
    struct dps_cursor rest = frame->events;
    for (struct dps_event event; dps_event_next(&rest, &event);) {
        if (may_see_event(redactor->audience, frame, &event))
            dps_event_copy(events, &event);
    }
    if (redactor->owes_notice)
        dps_event_warn(events, dps_audience_notice(redactor->audience));
    redactor->owes_notice = false;
    redactor->frame.events = dps_cursor_over(events->data, events->len);
    return !events->failed;
}

/* The copy shares the rows.  There must be room for it and its words. */
static struct dps_block *mask_block(struct dps_redactor *redactor, const struct dps_block *block,
                                    uint64_t mask)
{
    struct dps_block *copy = &redactor->copies.at[redactor->copies.n++];
    *copy = *block;
    copy->words.at = redactor->words.at + redactor->words.n;
    redactor->words.n += block->words.n;
    for (size_t i = 0; i < block->rows.n; i++) {
        const struct dps_values *values = dps_block_at(block, i);
        struct dps_values *masked = dps_block_at(copy, i);
        masked->present = values->present & mask;
        for (size_t metric = 0; metric < block->table->n_metrics; metric++)
            masked->raw[metric] = mask & DPS_BIT(metric) ? values->raw[metric] : 0;
    }
    return copy;
}

static bool redact_blocks(struct dps_redactor *redactor, const struct dps_frame *frame)
{
    size_t n_words = 1;
    for (size_t i = 0; i < frame->n_blocks; i++) {
        const struct dps_block *block = frame->blocks[i];
        if (dps_audience_metrics(redactor->audience, block->table) != dps_table_all(block->table))
            n_words += block->words.n;
    }
    redactor->copies.n = redactor->blocks.n = redactor->words.n = 0;
    if (!dps_array_reserve(&redactor->copies, frame->n_blocks) ||
        !dps_array_reserve(&redactor->blocks, frame->n_blocks) ||
        !dps_array_reserve(&redactor->words, n_words))
        return false;

    for (size_t i = 0; i < frame->n_blocks; i++) {
        struct dps_block *block = frame->blocks[i];
        uint64_t mask = dps_audience_metrics(redactor->audience, block->table);
        if (mask)
            redactor->blocks.at[redactor->blocks.n++] =
                mask == dps_table_all(block->table) ? block : mask_block(redactor, block, mask);
    }
    redactor->frame.blocks = redactor->blocks.at;
    redactor->frame.n_blocks = redactor->blocks.n;
    return true;
}

const struct dps_frame *dps_redact(struct dps_redactor *redactor, const struct dps_frame *frame)
{
    if (redactor->audience.clearance == DPS_CLEARED_FOR_ALL)
        return frame;
    redactor->frame = *frame;
    return redact_blocks(redactor, frame) && redact_events(redactor, frame) ? &redactor->frame
                                                                            : NULL;
}

void dps_redactor_free(struct dps_redactor *redactor)
{
    dps_array_free(&redactor->copies);
    dps_array_free(&redactor->blocks);
    dps_array_free(&redactor->words);
    dps_buf_free(&redactor->events);
}
