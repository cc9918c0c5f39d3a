#include "view/report/files.h"

#include <stdio.h>

#include "base/parallel.h"
#include "view/report/page/page.h"

const char *const dps_report_format_names[] = { "text", "json", "md", "html", "png", "pdf", "svg" };

static int write_run(const struct dps_report *report, enum dps_report_format format, bool all,
                     struct dps_output *out, struct dps_error *err)
{
    if (format == DPS_REPORT_JSON)
        return dps_report_write_json(report, out, err);
    return format == DPS_REPORT_MD ? dps_report_write_markdown(report, all, out, err)
                                   : dps_report_write_text(report, all, out, err);
}

/* Each run starts on an empty buffer, as if it were the only one. */
int dps_report_write_document(const struct dps_report_files *files, enum dps_report_format format,
                              struct dps_output *out, struct dps_error *err)
{
    if (format == DPS_REPORT_HTML)
        return dps_page_write_report(files->runs, files->n_runs, files->all, out, err);
    bool is_list = format == DPS_REPORT_JSON && files->n_runs > 1;
    int rc = 0;
    for (size_t i = 0; i < files->n_runs && !rc; i++) {
        dps_buf_puts(&out->buf, is_list ? (i ? "," : "{\"runs\":[\n") : (i ? "\n" : ""));
        rc = dps_output_flush(out, err)
                 ?: write_run(files->runs[i].report, format, files->all, out, err);
        rc = rc ?: dps_output_flush(out, err);
    }
    dps_buf_puts(&out->buf, is_list ? "]}\n" : "");
    return rc;
}

static int plan_file(struct dps_report_files *files, const char *directory,
                     enum dps_report_format format, const struct dps_figure *figure,
                     struct dps_error *err)
{
    struct dps_report_file file = { format, figure };
    if (!dps_array_reserve(&files->list, files->list.n + 1) ||
        asprintf(&file.path, "%s%s%s.%s", directory,
                 directory[strlen(directory) - 1] == '/' ? "" : "/",
                 figure ? figure->name : "report",
                 format == DPS_REPORT_TEXT ? "txt" : dps_report_format_names[format]) < 0)
        return dps_no_memory(err);
    files->list.at[files->list.n++] = file;
    return 0;
}

int dps_report_files_plan(struct dps_report_files *files, const char *directory, uint64_t formats,
                          struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; files->plots && i < files->n_runs && !rc; i++)
        rc = files->add_figures(&files->figures, &files->runs[i]) &&
                     dps_figures_add_paths(&files->figures, &files->runs[i]) &&
                     dps_figures_add_tables(&files->figures, &files->runs[i])
                 ? 0
                 : dps_no_memory(err);
    DPS_EACH_BIT (format, formats & ~DPS_REPORT_PLOTS)
        rc = rc ?: plan_file(files, directory, format, NULL, err);
    DPS_EACH_BIT (format, formats & DPS_REPORT_PLOTS) {
        DPS_EACH (figure, &files->figures)
            rc = rc ?: plan_file(files, directory, format, figure, err);
    }
    return rc;
}

static int write_file(const struct dps_report_files *files, const struct dps_report_file *file,
                      struct dps_error *err)
{
    struct dps_output out;
    int rc = dps_output_open(&out, file->path, err);
    out.color = files->color;
    if (!rc && file->figure)
        rc = files->plots->render(file->figure, (enum dps_picture)(file->format - DPS_REPORT_PNG),
                                  &out.buf, err);
    else if (!rc)
        rc = dps_report_write_document(files, file->format, &out, err);
    rc = rc ?: dps_output_commit(&out, err);
    dps_output_close(&out);
    return rc;
}

struct report_writing {
    struct dps_report_files *files;
    atomic_size_t n_taken;
    atomic_int rc; /* The thread that sets it fills in 'err'. */
    struct dps_error *err;
};

static void work(void *context, size_t worker)
{
    struct report_writing *writing = context;
    struct dps_report_files *files = writing->files;
    for (size_t i; !writing->rc && (i = writing->n_taken++) < files->list.n;) {
        struct dps_error err;
        int rc = write_file(files, &files->list.at[i], &err);
        files->list.at[i].is_written = !rc;
        if (rc && atomic_compare_exchange_strong(&writing->rc, &(int){ 0 }, rc))
            *writing->err = err;
    }
}

int dps_report_files_write(struct dps_report_files *files, struct dps_error *err)
{
    struct report_writing writing = { files, .err = err };
    dps_parallel(dps_count_workers(files->list.n, 1), work, &writing);
    if (files->plots)
        files->plots->finish();
    return writing.rc;
}

void dps_report_files_free(struct dps_report_files *files)
{
    DPS_EACH (file, &files->list)
        free(file->path);
    dps_array_free(&files->list);
    dps_figures_free(&files->figures);
}
