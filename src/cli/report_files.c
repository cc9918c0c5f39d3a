#include "cli/report_files.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parallel.h"
#include "base/paths.h"
#include "cli/same_file.h"
#include "store/files.h"
#include "view/chart/figure.h"
#include "view/report/page/page.h"

static const char *const format_names[] = { "text", "json", "md", "html", "png", "pdf", "svg" };

/* A file of the directory: a document, or a figure in one format. */
struct report_file {
    enum cli_report_format format;
    const struct dps_figure *figure;
    char *path;
    bool is_written;
};

struct report_files_job {
    const struct cli_report_files *files;
    const struct dps_run *runs;
    size_t n_runs;
    const struct dps_plots_module *plots;
    dps_figures figures;

    DPS_ARRAY(struct report_file) pieces;
    atomic_size_t n_taken;
    atomic_int rc; /* Whoever sets it fills in 'err'. */
    struct dps_error *err;
};

static int add_format(uint64_t *formats, const char *name, struct dps_error *err)
{
    for (size_t i = 0; i < DPS_COUNT(format_names); i++) {
        if (!strcasecmp(name, format_names[i])) {
            *formats |= DPS_BIT(i);
            return 0;
        }
    }
    return dps_reject(err, -EINVAL, "'%s' is not text, json, md, html, png, pdf or svg", name);
}

int cli_add_report_formats(void *field, const char *value, struct dps_error *err)
{
    dps_names names = { 0 };
    int rc = dps_names_split(&names, value) ? 0 : dps_no_memory(err);
    if (!rc && !names.n)
        rc = add_format(field, value, err);
    for (size_t i = 0; i < names.n && !rc; i++)
        rc = add_format(field, names.at[i], err);
    dps_names_free(&names);
    return rc;
}

int cli_report_files_check(struct cli_report_files *files, const struct cli_command *command)
{
    if (files->directory && !strcmp(files->directory, "-"))
        files->directory = NULL;
    files->are_default = !files->formats;
    if (files->are_default)
        files->formats = files->directory
                             ? DPS_BIT(CLI_REPORT_N_FORMATS) - 1 - DPS_BIT(CLI_REPORT_TEXT)
                             : DPS_BIT(CLI_REPORT_TEXT);
    if (files->directory && access(files->directory, F_OK) &&
        dps_path_has_ending(files->directory, "txt json md html png pdf svg"))
        return cli_misuse(command, "-o takes a directory; for one file, give --format and > %s",
                          files->directory);
    if (files->directory)
        return CLI_PROCEED;
    if (files->formats & CLI_REPORT_PLOTS)
        return cli_misuse(command, "plots are several files: give -o DIR");
    if (__builtin_popcountll(files->formats) > 1)
        return cli_misuse(command, "several formats need a directory: give -o DIR");
    if (files->formats & DPS_BIT(CLI_REPORT_HTML) && isatty(STDOUT_FILENO))
        return cli_misuse(command, "a page is not for a terminal: give -o DIR, or redirect it");
    return CLI_PROCEED;
}

int cli_report_files_probe(const struct cli_report_files *files, struct dps_error *err)
{
    struct stat st;
    if (files->directory && !stat(files->directory, &st) && !S_ISDIR(st.st_mode))
        return dps_reject(err, -ENOTDIR, "%s is %s (-o takes a directory)", files->directory,
                          dps_is_recording(files->directory) ? "a recording" : "a file");
    return cli_declare_output(files->directory, "the report's directory", err);
}

static int write_one_run(const struct report_files_job *job, enum cli_report_format format,
                         const struct dps_report *report, struct dps_output *out,
                         struct dps_error *err)
{
    if (format == CLI_REPORT_JSON)
        return dps_report_write_json(report, out, err);
    return format == CLI_REPORT_MD ? dps_report_write_markdown(report, job->files->all, out, err)
                                   : dps_report_write_text(report, job->files->all, out, err);
}

/* Each run starts on an empty buffer, as if it were the only one. */
static int write_document(const struct report_files_job *job, enum cli_report_format format,
                          struct dps_output *out, struct dps_error *err)
{
    if (format == CLI_REPORT_HTML)
        return dps_page_write_report(job->runs, job->n_runs, job->files->all, out, err);
    bool is_list = format == CLI_REPORT_JSON && job->n_runs > 1;
    int rc = 0;
    for (size_t i = 0; i < job->n_runs && !rc; i++) {
        dps_buf_puts(&out->buf, is_list ? (i ? "," : "{\"runs\":[\n") : (i ? "\n" : ""));
        rc =
            dps_output_flush(out, err) ?: write_one_run(job, format, job->runs[i].report, out, err);
        rc = rc ?: dps_output_flush(out, err);
    }
    dps_buf_puts(&out->buf, is_list ? "]}\n" : "");
    return rc;
}

static int write_piece(const struct report_files_job *job, const struct report_file *piece,
                       struct dps_error *err)
{
    struct dps_output out;
    int rc = dps_output_open(&out, piece->path, err);
    out.color = job->files->color == CLI_COLOR_ALWAYS;
    if (!rc && piece->figure)
        rc = job->plots->render(piece->figure, (enum dps_picture)(piece->format - CLI_REPORT_PNG),
                                &out.buf, err);
    else if (!rc)
        rc = write_document(job, piece->format, &out, err);
    return cli_finish_output(&out, rc, err);
}

static void work(void *context, size_t worker)
{
    struct report_files_job *job = context;
    for (size_t i; !job->rc && (i = job->n_taken++) < job->pieces.n;) {
        struct dps_error err;
        int rc = write_piece(job, &job->pieces.at[i], &err);
        job->pieces.at[i].is_written = !rc;
        if (rc && atomic_compare_exchange_strong(&job->rc, &(int){ 0 }, rc))
            *job->err = err;
    }
}

static int plan_piece(struct report_files_job *job, enum cli_report_format format,
                      const struct dps_figure *figure)
{
    const char *directory = job->files->directory;
    struct report_file piece = { format, figure };
    if (asprintf(&piece.path, "%s%s%s.%s", directory,
                 directory[strlen(directory) - 1] == '/' ? "" : "/",
                 figure ? figure->name : "report",
                 format == CLI_REPORT_TEXT ? "txt" : format_names[format]) < 0)
        return dps_no_memory(job->err);
    if (!dps_array_push(&job->pieces, piece)) {
        free(piece.path);
        return dps_no_memory(job->err);
    }
    return 0;
}

static int plan(struct report_files_job *job)
{
    int rc = 0;
    for (size_t i = 0; job->plots && i < job->n_runs && !rc; i++)
        rc = dps_figures_add(&job->figures, &job->runs[i], job->err);
    DPS_EACH_BIT (format, job->files->formats & ~CLI_REPORT_PLOTS)
        rc = rc ?: plan_piece(job, format, NULL);
    DPS_EACH_BIT (format, job->files->formats & CLI_REPORT_PLOTS) {
        DPS_EACH (figure, &job->figures)
            rc = rc ?: plan_piece(job, format, figure);
    }
    return rc;
}

static int check_piece(const struct report_file *piece, struct dps_error *err)
{
    int rc = cli_declare_output(piece->path, "a file of the report", err);
    if (!rc && dps_is_recording(piece->path))
        return dps_reject(err, -EEXIST, "%s is a recording (choose another directory)",
                          piece->path);
    return rc;
}

static int prepare_directory(struct report_files_job *job)
{
    char inside[PATH_MAX + 1];
    snprintf(inside, sizeof inside, "%s/", job->files->directory);
    dps_names made = { 0 };
    int rc = dps_paths_make_parents(&made, inside, job->err);
    DPS_EACH (piece, &job->pieces)
        rc = rc ?: check_piece(piece, job->err);
    if (rc)
        dps_paths_take_back(&made);
    dps_names_free(&made);
    return rc;
}

static void say_written(const struct report_files_job *job)
{
    size_t n_plots[CLI_REPORT_N_FORMATS] = { 0 };
    DPS_EACH (piece, &job->pieces) {
        if (piece->is_written && !piece->figure)
            cli_say("wrote %s", piece->path);
        n_plots[piece->format] += piece->is_written && piece->figure;
    }
    struct dps_buf list = { 0 };
    for (size_t i = 0; i < DPS_COUNT(n_plots); i++) {
        if (n_plots[i])
            dps_buf_printf(&list, "%s%zu .%s", list.len ? ", " : "", n_plots[i], format_names[i]);
    }
    if (list.len)
        cli_say("wrote plots in %s: %s", job->files->directory, dps_buf_str(&list));
    else if (job->plots && !job->rc)
        cli_say("wrote no plots: there is no value but zero to draw");
    dps_buf_free(&list);
}

static int fill_directory(struct report_files_job *job)
{
    const struct dps_module *module = NULL;
    struct dps_error absence;
    int missing =
        job->files->formats & CLI_REPORT_PLOTS ? dps_module_load("plots", &module, &absence) : 0;
    job->plots = (const struct dps_plots_module *)module;

    int rc = plan(job) ?: prepare_directory(job);
    if (rc)
        return rc;
    dps_parallel(dps_count_workers(job->pieces.n, 1), work, job);
    if (job->plots)
        job->plots->finish();
    say_written(job);
    if (job->rc || !missing)
        return job->rc;

    /* That is a failure only for one who has asked for them by name. */
    if (!job->files->are_default)
        return dps_reject(job->err, missing, "wrote no plots: %s", absence.text);
    cli_say("wrote no plots: %s", absence.text);
    return 0;
}

int cli_report_files_write(const struct cli_report_files *files, const struct dps_run *runs,
                           size_t n_runs, struct dps_error *err)
{
    struct report_files_job job = { files, runs, n_runs, .err = err };
    if (!files->directory) {
        struct dps_output out;
        int rc = dps_output_open(&out, NULL, err);
        out.color = cli_use_color(files->color, out.fd);
        rc = rc ?: write_document(&job, __builtin_ctzll(files->formats), &out, err);
        return cli_finish_output(&out, rc, err);
    }

    int rc = fill_directory(&job);
    DPS_EACH (piece, &job.pieces)
        free(piece->path);
    dps_array_free(&job.pieces);
    dps_figures_free(&job.figures);
    return rc;
}
