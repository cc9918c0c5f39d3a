#include "export/export.h"

#include <stdarg.h>
#include <stdio.h>

#include "metric/select.h"
#include "render/text.h"

struct dps_exporter *dps_exporter_new(const struct dps_export_opts *opts, struct dps_output *out)
{
    struct dps_exporter *exporter = calloc(1, opts->format->class->size);
    if (!exporter)
        return NULL;
    *exporter = (struct dps_exporter){ .opts = *opts, .out = out };
    opts->format->class->start(exporter);
    return exporter;
}

void dps_exporter_free(struct dps_exporter *exporter)
{
    if (!exporter)
        return;
    exporter->opts.format->class->release(exporter);
    dps_zeros_free(&exporter->zeros);
    dps_map_free(&exporter->chosen);
    free(exporter);
}

int dps_exporter_add(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
                     struct dps_error *err)
{
    return exporter->opts.format->class->add(exporter, host, frame, err);
}

void dps_exporter_recall(struct dps_exporter *exporter, const struct dps_frame *frame)
{
    if (exporter->opts.format->class->recall)
        exporter->opts.format->class->recall(exporter, frame);
}

bool dps_exporter_lacks_past(const struct dps_exporter *exporter)
{
    const struct dps_export_class *class = exporter->opts.format->class;
    return class->lacks_past && class->lacks_past(exporter);
}

int dps_exporter_finish(struct dps_exporter *exporter, struct dps_error *err)
{
    const struct dps_export_class *class = exporter->opts.format->class;
    return class->finish ? class->finish(exporter, err) : 0;
}

static int put_block(struct dps_exporter *exporter, const char *host, int64_t unix_ns,
                     const struct dps_block *block, struct dps_error *err)
{
    const uint64_t *chosen = dps_map_add(&exporter->chosen, dps_table_key(block),
                                         dps_table_select(block->table, exporter->opts.metrics));
    if (!chosen)
        return dps_no_memory(err);
    const struct dps_export_class *class = exporter->opts.format->class;
    return *chosen ? class->put_block(exporter, host, unix_ns, block, *chosen, err) : 0;
}

int dps_export_rows(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
                    struct dps_error *err)
{
    int64_t wall_ns = frame->clock.wall_ns;
    int rc = 0;
    if (exporter->opts.events) {
        struct dps_cursor events = frame->events;
        for (struct dps_event event; !rc && dps_event_next(&events, &event);)
            rc = exporter->opts.format->class->put_event(exporter, host, event.time_ns + wall_ns,
                                                         &event, err);
        return rc;
    }
    if (!dps_zeros_find(&exporter->zeros, frame))
        return dps_no_memory(err);
    for (size_t i = 0; i < exporter->zeros.found.n && !rc; i++) {
        const struct dps_zero *zero = &exporter->zeros.found.at[i];
        struct dps_row *row = dps_zero_row(zero);
        uint64_t words[1 + DPS_MAX_METRICS] = { zero->counters };
        struct dps_block block = { .table = zero->block->table,
                                   .rows = { &row, 1 },
                                   .words = { words } };
        rc = put_block(exporter, host, zero->time_ns + wall_ns, &block, err);
    }
    for (size_t i = 0; i < frame->n_blocks && !rc; i++)
        rc = put_block(exporter, host, frame->time_ns + wall_ns, frame->blocks[i], err);
    return rc;
}

void dps_export_notice(const struct dps_exporter *exporter, const char *format, ...)
{
    char message[512];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (exporter->opts.notice)
        exporter->opts.notice(message);
}

void dps_export_put_utf8(struct dps_buf *buf, const char *text)
{
    const char *good = text;
    while (*text) {
        uint32_t code;
        size_t len = (unsigned char)*text < 0x80 ? 1 : dps_utf8_decode(text, &code);
        if (!len) {
            dps_buf_put_slice(buf, dps_slice_span(good, text));
            dps_buf_puts(buf, "\xef\xbf\xbd");
            good = text + 1;
        }
        text += len ?: 1;
    }
    dps_buf_put_slice(buf, dps_slice_span(good, text));
}
