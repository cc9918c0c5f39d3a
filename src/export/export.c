/* The list of formats, and the calls that lead to them. */
#include <stdarg.h>
#include <stdio.h>

#include "base/paths.h"
#include "export/class.h"
#include "render/text.h"

static const struct dps_export_format *const formats[] = {
    &dps_export_jsonl,    &dps_export_csv,       &dps_export_parquet,
    &dps_export_perfetto, &dps_export_kernmlops, &dps_export_abd,
};

const struct dps_export_format *dps_export_find_format(const char *name)
{
    for (size_t i = 0; i < DPS_COUNT(formats); i++) {
        if (!strcasecmp(name, formats[i]->name))
            return formats[i];
    }
    return NULL;
}

const struct dps_export_format *dps_export_format_of_path(const char *path)
{
    for (size_t i = 0; i < DPS_COUNT(formats); i++) {
        if (dps_path_has_ending(path, formats[i]->endings))
            return formats[i];
    }
    return NULL;
}

struct dps_exporter *dps_exporter_new(const struct dps_export_opts *opts, struct dps_output *out)
{
    struct dps_exporter *exporter = calloc(1, opts->format->class->size);
    if (!exporter)
        return NULL;
    *exporter = (struct dps_exporter){ *opts, out };
    if (opts->format->class->start(exporter))
        return exporter;
    dps_exporter_free(exporter);
    return NULL;
}

void dps_exporter_free(struct dps_exporter *exporter)
{
    if (!exporter)
        return;
    exporter->opts.format->class->release(exporter);
    dps_zeros_free(&exporter->zeros);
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

int dps_export_raw_values(struct dps_exporter *exporter, const char *host,
                          const struct dps_frame *frame, dps_export_add_fn *add_values,
                          struct dps_error *err)
{
    if (!dps_zeros_find(&exporter->zeros, frame))
        return dps_no_memory(err);
    DPS_EACH (zero, &exporter->zeros.found) {
        struct dps_row *row = dps_zero_row(zero);
        uint64_t words[1 + DPS_MAX_METRICS] = { zero->counters };
        struct dps_block block = { zero->block->table, { &row, 1 }, { words, DPS_COUNT(words) } };
        struct dps_frame birth = { frame->source, .time_ns = zero->time_ns, .clock = frame->clock,
                                   .blocks = (struct dps_block *[]){ &block }, .n_blocks = 1 };
        int rc = add_values(exporter, host, &birth, err);
        if (rc)
            return rc;
    }
    return add_values(exporter, host, frame, err);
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
