#include "cli/report_files.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "cli/same_file.h"
#include "compat/abd/figures.h"
#include "store/files.h"

static int add_format(uint64_t *formats, const char *name, struct dps_error *err)
{
    for (size_t i = 0; i < DPS_REPORT_N_FORMATS; i++) {
        if (!strcasecmp(name, dps_report_format_names[i])) {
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
                             ? DPS_BIT(DPS_REPORT_N_FORMATS) - 1 - DPS_BIT(DPS_REPORT_TEXT)
                             : DPS_BIT(DPS_REPORT_TEXT);
    if (files->directory && access(files->directory, F_OK) &&
        dps_path_has_ending(files->directory, "txt json md html png pdf svg"))
        return cli_misuse(command, "-o takes a directory; for one file, give --format and > %s",
                          files->directory);
    if (files->directory)
        return CLI_PROCEED;
    if (files->formats & DPS_REPORT_PLOTS)
        return cli_misuse(command, "plots are several files: give -o DIR");
    if (__builtin_popcountll(files->formats) > 1)
        return cli_misuse(command, "several formats need a directory: give -o DIR");
    if (files->formats & DPS_BIT(DPS_REPORT_HTML) && isatty(STDOUT_FILENO))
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

static int check_file(const char *path, struct dps_error *err)
{
    int rc = cli_declare_output(path, "a file of the report", err);
    if (!rc && dps_is_recording(path))
        return dps_reject(err, -EEXIST, "%s is a recording (choose another directory)", path);
    return rc;
}

static int prepare_directory(const char *directory, const struct dps_report_files *job,
                             struct dps_error *err)
{
    char inside[PATH_MAX + 1];
    snprintf(inside, sizeof inside, "%s/", directory);
    dps_names made = { 0 };
    int rc = dps_paths_make_parents(&made, inside, err);
    DPS_EACH (file, &job->list)
        rc = rc ?: check_file(file->path, err);
    if (rc)
        dps_paths_take_back(&made);
    dps_names_free(&made);
    return rc;
}

static void say_written(const char *directory, const struct dps_report_files *job, bool has_failed)
{
    size_t n_plots[DPS_REPORT_N_FORMATS] = { 0 };
    DPS_EACH (file, &job->list) {
        if (file->is_written && !file->figure)
            cli_say("wrote %s", file->path);
        n_plots[file->format] += file->is_written && file->figure;
    }
    struct dps_buf list = { 0 };
    for (size_t i = 0; i < DPS_COUNT(n_plots); i++) {
        if (n_plots[i])
            dps_buf_printf(&list, "%s%zu .%s", list.len ? ", " : "", n_plots[i],
                           dps_report_format_names[i]);
    }
    if (list.len)
        cli_say("wrote plots in %s: %s", directory, dps_buf_str(&list));
    else if (job->plots && !has_failed)
        cli_say("wrote no plots: there is no value but zero to draw");
    dps_buf_free(&list);
}

static int fill_directory(const struct cli_report_files *files, struct dps_report_files *job,
                          struct dps_error *err)
{
    const struct dps_module *module = NULL;
    struct dps_error absence;
    int missing =
        files->formats & DPS_REPORT_PLOTS ? dps_module_load("plots", &module, &absence) : 0;
    job->plots = (const struct dps_plots_module *)module;
    job->add_figures = dps_abd_add_figures;

    int rc = dps_report_files_plan(job, files->directory, files->formats, err)
                 ?: prepare_directory(files->directory, job, err);
    if (rc)
        return rc;
    rc = dps_report_files_write(job, err);
    say_written(files->directory, job, rc);
    if (rc || !missing)
        return rc;

    /* Missing plots are a failure only if the user has asked for them by name. */
    if (!files->are_default)
        return dps_reject(err, missing, "wrote no plots: %s", absence.text);
    cli_say("wrote no plots: %s", absence.text);
    return 0;
}

int cli_report_files_write(const struct cli_report_files *files, const struct dps_run *runs,
                           size_t n_runs, struct dps_error *err)
{
    struct dps_report_files job = { runs, n_runs, .all = files->all,
                                    .color = files->color == CLI_COLOR_ALWAYS };
    if (!files->directory) {
        struct dps_output out;
        int rc = dps_output_open(&out, NULL, err);
        out.color = cli_use_color(files->color, out.fd);
        rc = rc ?: dps_report_write_document(&job, __builtin_ctzll(files->formats), &out, err);
        return cli_finish_output(&out, rc, err);
    }
    int rc = fill_directory(files, &job, err);
    dps_report_files_free(&job);
    return rc;
}
