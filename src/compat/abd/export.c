/* The format "abd": the JSON files of ABD's monitoring package.  Its output is their paths. */
#include "compat/abd/writer.h"
#include "export/class.h"
#include "render/text.h"

struct abd {
    struct dps_exporter base;
    struct dps_abd_writer *writer;
};

static bool start(struct dps_exporter *exporter)
{
    struct abd *abd = (struct abd *)exporter;
    abd->writer = dps_abd_writer_new(exporter->opts.directory, exporter->opts.check_path);
    return abd->writer;
}

static int add(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
               struct dps_error *err)
{
    return dps_abd_writer_add(((struct abd *)exporter)->writer, frame, err);
}

static int finish(struct dps_exporter *exporter, struct dps_error *err)
{
    struct dps_abd_writer *writer = ((struct abd *)exporter)->writer;
    int rc = dps_abd_writer_finish(writer, err);
    if (rc)
        return rc;
    if (!(dps_abd_writer_sets(writer) & DPS_ABD_CPU))
        dps_export_notice(exporter, "no CPU files: cpu, memory and process were not recorded");
    if (!(dps_abd_writer_sets(writer) & DPS_ABD_EBPF))
        dps_export_notice(exporter, "no eBPF files: bpf was not recorded (record with -s +bpf)");
    DPS_EACH (path, dps_abd_writer_paths(writer)) {
        dps_text_put(&exporter->out->buf, *path);
        dps_buf_putc(&exporter->out->buf, '\n');
    }
    return 0;
}

static void release(struct dps_exporter *exporter)
{
    dps_abd_writer_free(((struct abd *)exporter)->writer);
}

static const struct dps_export_class class = { sizeof(struct abd), start, add, finish, release };

const struct dps_export_format dps_export_abd = { "abd", "", .class = &class };
