#include "metric/frame.h"

bool dps_frame_find(const struct dps_frame *frame, const char *name, uint64_t *raw)
{
    for (size_t i = 0; i < frame->n_blocks; i++) {
        const struct dps_block *block = frame->blocks[i];
        if (block->table->n_labels || !block->rows.n)
            continue;
        const struct dps_values *values = dps_block_at(block, 0);
        DPS_EACH_BIT (metric, values->present) {
            if (!strcmp(block->table->metrics[metric].name, name)) {
                *raw = values->raw[metric];
                return true;
            }
        }
    }
    return false;
}

void dps_span_include(struct dps_span *span, const struct dps_frame *frame)
{
    if (!span->end_ns || frame->time_ns < span->start_ns) {
        span->start_ns = frame->time_ns;
        span->start_unix_ns = dps_frame_unix_ns(frame);
    }
    if (frame->time_ns >= span->end_ns) {
        span->end_ns = frame->time_ns;
        span->end_unix_ns = dps_frame_unix_ns(frame);
    }
}

struct dps_frame dps_frame_shifted(const struct dps_frame *frame, int64_t shift_ns,
                                   struct dps_buf *events)
{
    struct dps_cursor from = frame->events;
    for (struct dps_event event; dps_event_next(&from, &event);) {
        event.time_ns = DPS_CLAMP(event.time_ns + shift_ns, 0, DPS_TIME_MAX);
        dps_event_copy(events, &event);
    }
    struct dps_frame moved = *frame;
    moved.time_ns = DPS_CLAMP(frame->time_ns + shift_ns, 0, DPS_TIME_MAX);
    moved.clock.wall_ns -= shift_ns;
    moved.clock.boot_ns -= shift_ns;
    moved.events = dps_cursor_over(events->data, events->len);
    return moved;
}

bool dps_frame_starts_run(const struct dps_frame *frame, uint64_t *run)
{
    if (!frame->n_blocks || frame->blocks[0]->run == *run)
        return false;
    *run = frame->blocks[0]->run;
    return true;
}

int64_t dps_frame_pause_ns(const struct dps_frame *frame, const struct dps_span *before,
                           uint64_t *run)
{
    return dps_frame_starts_run(frame, run) && before->end_ns
               ? DPS_MAX(frame->time_ns - before->end_ns, 0)
               : 0;
}

bool dps_frame_has_values(const struct dps_frame *frame)
{
    for (size_t i = 0; i < frame->n_blocks; i++) {
        for (size_t row = 0; row < frame->blocks[i]->rows.n; row++) {
            if (dps_block_at(frame->blocks[i], row)->present)
                return true;
        }
    }
    return false;
}
