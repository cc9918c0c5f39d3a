/* The format "abd": the JSON files of ABD's monitoring package (docs/from/abd.md).  Its output is
 * their paths.  Samples go to disk as they come; memory goes with the number of processes and
 * programs. */
#include <math.h>

#include "compat/abd/cpu_files.h"
#include "compat/abd/ebpf_files.h"
#include "compat/formats.h"
#include "render/text.h"

struct abd {
    struct dps_exporter base;
    struct dps_abd_folder folder;
    struct dps_abd_cpu cpu;
    struct dps_abd_ebpf ebpf;
};

static void start(struct dps_exporter *exporter)
{
    struct abd *abd = (struct abd *)exporter;
    abd->folder.directory = *exporter->opts.directory ? exporter->opts.directory : ".";
    abd->folder.check_path = exporter->opts.check_path;
    abd->cpu.folder = abd->ebpf.folder = &abd->folder;
    abd->cpu.tick.cpu_percent = abd->cpu.processes.memory_bytes = NAN;
}

static int add(struct dps_exporter *exporter, const char *host, const struct dps_frame *frame,
               struct dps_error *err)
{
    struct abd *abd = (struct abd *)exporter;

    /* A slow source's frame comes late, and must not move the start that records count from. */
    struct dps_span *span = &abd->folder.span;
    if (!span->end_ns || frame->time_ns >= span->start_ns)
        dps_span_include(span, frame);
    return dps_abd_cpu_add(&abd->cpu, frame, err) ?: dps_abd_ebpf_add(&abd->ebpf, frame, err);
}

/* Gives the files their names: all of them, or none. */
static int finish(struct dps_exporter *exporter, struct dps_error *err)
{
    struct abd *abd = (struct abd *)exporter;
    int rc = dps_abd_cpu_finish(&abd->cpu, err) ?: dps_abd_ebpf_finish(&abd->ebpf, err);
    bool has_cpu = abd->folder.names[DPS_ABD_FILE_CPU],
         has_ebpf = abd->folder.names[DPS_ABD_FILE_EBPF];
    if (!rc && !has_cpu && !has_ebpf)
        rc = dps_reject(
            err, -ENODATA,
            "nothing for ABD's files: there is no sample of cpu, memory, process or bpf");
    if (rc || (rc = dps_abd_folder_publish(&abd->folder, err)))
        return rc;
    if (!has_cpu)
        dps_export_notice(exporter, "no CPU files: cpu, memory and process were not recorded");
    if (!has_ebpf)
        dps_export_notice(exporter, "no eBPF files: bpf was not recorded (record with -s +bpf)");
    DPS_EACH (path, &abd->folder.paths) {
        dps_text_put(&exporter->out->buf, *path);
        dps_buf_putc(&exporter->out->buf, '\n');
    }
    return 0;
}

static void release(struct dps_exporter *exporter)
{
    struct abd *abd = (struct abd *)exporter;
    dps_abd_cpu_free(&abd->cpu);
    dps_abd_ebpf_free(&abd->ebpf);
    dps_abd_folder_close(&abd->folder);
}

static const struct dps_export_class class = {
    .size = sizeof(struct abd), .start = start, .add = add, .finish = finish, .release = release
};

const struct dps_export_format dps_export_abd = { "abd", "", .class = &class };
