#include "compat/abd/writer.h"

#include "compat/abd/cpu_files.h"
#include "compat/abd/ebpf_files.h"

struct dps_abd_writer {
    struct dps_abd_folder folder;
    struct dps_abd_cpu *cpu;
    struct dps_abd_ebpf *ebpf;
};

struct dps_abd_writer *dps_abd_writer_new(const char *directory,
                                          int (*check_path)(const char *path,
                                                            struct dps_error *err))
{
    struct dps_abd_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->folder.directory = *directory ? directory : ".";
    writer->folder.check_path = check_path;
    writer->cpu = dps_abd_cpu_new(&writer->folder);
    writer->ebpf = dps_abd_ebpf_new(&writer->folder);
    if (writer->cpu && writer->ebpf)
        return writer;
    dps_abd_writer_free(writer);
    return NULL;
}

void dps_abd_writer_free(struct dps_abd_writer *writer)
{
    if (!writer)
        return;
    dps_abd_cpu_free(writer->cpu);
    dps_abd_ebpf_free(writer->ebpf);
    dps_abd_folder_close(&writer->folder);
    free(writer);
}

int dps_abd_writer_add(struct dps_abd_writer *writer, const struct dps_frame *frame,
                       struct dps_error *err)
{
    /* A slow source's frame comes late, and must not move the start that records count from. */
    struct dps_span *span = &writer->folder.span;
    if (!span->end_ns || frame->time_ns >= span->start_ns)
        dps_span_include(span, frame);

    return dps_abd_cpu_add(writer->cpu, frame, err) ?: dps_abd_ebpf_add(writer->ebpf, frame, err);
}

int dps_abd_writer_finish(struct dps_abd_writer *writer, struct dps_error *err)
{
    int rc = dps_abd_cpu_finish(writer->cpu, err) ?: dps_abd_ebpf_finish(writer->ebpf, err);
    if (!rc && !dps_abd_writer_sets(writer))
        rc = dps_reject(
            err, -ENODATA,
            "nothing for ABD's files: there is no sample of cpu, memory, process or bpf");
    return rc ?: dps_abd_folder_publish(&writer->folder, err);
}

const dps_names *dps_abd_writer_paths(const struct dps_abd_writer *writer)
{
    return &writer->folder.paths;
}

unsigned dps_abd_writer_sets(const struct dps_abd_writer *writer)
{
    char *const *names = writer->folder.names;
    return (names[DPS_ABD_FILE_CPU] ? DPS_ABD_CPU : 0) |
           (names[DPS_ABD_FILE_EBPF] ? DPS_ABD_EBPF : 0);
}
