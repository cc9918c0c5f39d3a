/* The files of a profile: opened before COMMAND starts, and filled from the recording after it. */
#include <inttypes.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/safe_open.h"
#include "cli/input.h"
#include "cli/profile/interrupt.h"
#include "cli/profile/job.h"
#include "cli/progress.h"
#include "cli/same_file.h"
#include "compat/rocm/naming.h"
#include "export/export.h"
#include "render/text.h"
#include "render/units.h"
#include "view/profile/print.h"

enum {
    TRACE,
    TEXT,
    JSON,
    N_FILES
};

struct result_file {
    struct dps_buf path; /* Empty if it is not wanted. */
    struct dps_output out;
};

struct results {
    struct cli_job *job;
    struct result_file files[N_FILES];
    dps_names directories;    /* The directories that we made, outermost first. */
    struct dps_buf recording; /* The path of the recording, if that is a temporary one. */
    struct dps_profile profile;
    struct cli_interrupt interrupt;
};

static void name_as_configured(struct results *results, const bool *wanted)
{
    const struct cli_job *job = results->job;
    const char *const names[N_FILES] = { job->plan.trace_file, "wall_clock.txt",
                                         "wall_clock.json" };
    struct dps_naming naming = { &job->config, &job->plan, job->recorder.command,
                                 job->sources.opts.command_pid, dps_clock_ns(CLOCK_REALTIME) };
    for (size_t i = 0; i < N_FILES; i++) {
        if (wanted[i])
            dps_naming_put(&naming, names[i], &results->files[i].path);
    }
    if (naming.hashed)
        cli_say("the hash in the output's name is a CRC-32, where ROCm has an MD5");
}

/* The summary goes beside the trace, unless that is a pipe or a device. */
static void name_after(struct results *results, const char *trace, const bool *wanted)
{
    dps_buf_puts(&results->files[TRACE].path, trace);
    struct stat st;
    if (dps_target_is_stdout(&(struct dps_target_opts){ trace }) ||
        (!stat(trace, &st) && !S_ISREG(st.st_mode)))
        return;
    const char *dot = strrchr(basename(trace), '.');
    int stem = (int)(dot && dot > basename(trace) ? (size_t)(dot - trace) : strlen(trace));
    for (size_t i = TEXT; i < N_FILES; i++) {
        if (wanted[i])
            dps_buf_printf(&results->files[i].path, "%.*s.summary.%s", stem, trace,
                           i == TEXT ? "txt" : "json");
    }
}

/* A configured name may hold COMMAND's pid, so this runs after the fork and before the exec. */
static int declare_files(struct results *results, bool make_parents, struct dps_error *err)
{
    static const char *const whats[N_FILES] = { "the trace", "the summary", "the JSON summary" };
    int rc = 0;
    for (size_t i = 0; i < N_FILES && !rc; i++) {
        const char *path = dps_buf_str(&results->files[i].path);
        if (results->files[i].path.failed)
            return dps_no_memory(err);
        if (*path && make_parents)
            rc = dps_paths_make_parents(&results->directories, path, err);
        if (*path && !rc)
            rc = cli_declare_output(path, whats[i], err);
    }
    return rc ?: cli_declare_output(results->job->recorder.target.path, "the recording", err);
}

static int open_files(void *context, struct dps_error *err)
{
    struct results *results = context;
    const struct cli_job *job = results->job;
    const bool wanted[N_FILES] = { job->plan.trace, job->plan.text, job->plan.json };
    struct dps_human name =
        dps_human_time(dps_clock_ns(CLOCK_REALTIME), "dpscope-%Y%m%d-%H%M%S.pftrace");
    bool is_configured = job->plan.configured && !job->trace_path;
    if (is_configured)
        name_as_configured(results, wanted);
    else
        name_after(results, job->trace_path ?: name.text, wanted);

    int rc = declare_files(results, is_configured, err);
    for (struct result_file *file = results->files; file < results->files + N_FILES && !rc;
         file++) {
        if (file->path.len)
            rc = cli_open_output(&file->out, dps_buf_str(&file->path), job->recorder.target.force,
                                 err);
    }
    if (!rc && results->files[TRACE].path.len && isatty(results->files[TRACE].out.fd))
        return dps_reject(err, -EINVAL, "a trace is not for a terminal (give -o a file)");
    return rc;
}

static int read_recording(struct results *results, struct dps_error *err)
{
    struct result_file *trace = &results->files[TRACE];
    struct dps_input_run run = { (char *)results->job->recorder.target.path };
    struct cli_input input = { .run = &run, .show_progress = true };
    struct dps_export_opts opts = { &dps_export_perfetto, &results->job->metrics,
                                    .notice = cli_notice };
    struct dps_exporter *exporter = trace->path.len ? dps_exporter_new(&opts, &trace->out) : NULL;
    int rc = trace->path.len && !exporter ? dps_no_memory(err) : cli_input_open(&input, err);
    const struct dps_frame *frame;
    while (!rc && (rc = cli_input_next(&input, &frame, err)) > 0) {
        rc = dps_profile_add(&results->profile, frame, err);
        if (!rc && exporter)
            rc = dps_exporter_add(exporter, dps_reader_origin(input.reader)->host, frame, err);
        if (!rc && frame->flags & DPS_FRAME_ENDS_TICK)
            rc = cli_interrupt_check(&results->interrupt, err);
    }
    if (!rc && exporter)
        rc = dps_exporter_finish(exporter, err);
    dps_exporter_free(exporter);
    rc = rc ?: dps_profile_finish(&results->profile, err);
    cli_input_close(&input);
    return rc;
}

static int write_files(struct results *results, struct dps_error *err)
{
    int rc = read_recording(results, err);
    /* COMMAND may have written one of our files, as in "profile -o prog -- make".  The command line
     * cannot tell that beforehand. */
    for (size_t i = 0; i < N_FILES && !rc; i++) {
        const struct dps_output *out = &results->files[i].out;
        if (dps_output_target_changed(out))
            rc = dps_reject(err, -EEXIST, "%s was written while COMMAND ran, and is left as it is",
                            out->name);
    }
    for (size_t i = 0; i < N_FILES && !rc; i++) {
        struct result_file *file = &results->files[i];
        if (!file->path.len)
            continue;
        if (i == TEXT)
            dps_profile_put_text(&file->out.styled, &results->profile);
        if (i == JSON)
            dps_profile_put_json(&file->out.buf, &results->profile);
        rc = dps_output_commit(&file->out, err);
    }
    if (rc || !results->job->plan.prints_summary)
        return rc;
    struct dps_output out = { .fd = results->job->recorder.stdout_taken ? STDERR_FILENO
                                                                        : STDOUT_FILENO,
                              .name = "the summary" };
    dps_profile_put_text(&out.styled, &results->profile);
    return cli_finish_output(&out, 0, err);
}

static void put_why_no_stacks(struct dps_buf *out, const struct cli_job *job,
                              const struct dps_profile *profile)
{
    if (job->trace.stack_hz == 0 && job->stack_hz != 0)
        dps_buf_puts(out,
                     "No stacks: the configuration does not set USE_SAMPLING (or add -F 300)\n");
    else if (job->trace.stack_delay_ns >= profile->end_ns - profile->start_ns)
        dps_buf_printf(out, "No stacks: it was over within SAMPLING_DELAY, %s\n",
                       dps_human_ns((double)job->trace.stack_delay_ns).text);
    else if (job->trace.stack_hz > 0 && profile->ended &&
             (double)profile->cpu_ns * job->trace.stack_hz < 3.0 * DPS_SECOND)
        dps_buf_printf(out, "No stacks: one is taken after each %s of CPU time (-F)\n",
                       dps_human_ns(DPS_SECOND / job->trace.stack_hz).text);
}

static void put_path(struct dps_buf *out, const char *what, const char *path, const char *remark)
{
    dps_buf_printf(out, "%-11s", what);
    dps_text_put_styled(out, DPS_BOLD, path);
    dps_buf_printf(out, "%s\n", remark);
}

static void put_paths(struct dps_buf *out, struct results *results)
{
    static const char *const whats[N_FILES] = { "Trace", "Summary", "As JSON" };
    size_t len_before = out->len;
    for (size_t i = 0; i < N_FILES; i++) {
        if (results->files[i].path.len)
            put_path(out, whats[i], results->files[i].out.name,
                     i == TRACE ? " (for ui.perfetto.dev)" : "");
    }
    if (!results->recording.len)
        put_path(out, "Recording", results->job->recorder.target.path, "");
    if (out->len == len_before)
        dps_buf_puts(out, "The configuration asks for no file\n");
}

static void print_head(struct results *results)
{
    const struct cli_job *job = results->job;
    struct dps_error err;
    struct dps_output out = { .fd = STDERR_FILENO,
                              .color = cli_use_color(job->recorder.color, STDERR_FILENO) };
    dps_buf_putc(&out.styled, '\n');
    dps_profile_put_head(&out.styled, &results->profile, cli_terminal_width(STDERR_FILENO) ?: 120);
    dps_buf_putc(&out.styled, '\n');
    if (!results->profile.functions.n_stacks)
        put_why_no_stacks(&out.styled, job, &results->profile);
    if (!results->profile.called.n && (job->trace.instrument.n || job->trace.caller_include.n))
        dps_buf_puts(&out.styled, "No call of the chosen functions was traced\n");
    put_paths(&out.styled, results);
    dps_output_flush(&out, &err);
    dps_output_close(&out);
}

/* If the trace cannot be written, the recording is kept, so that COMMAND need not run again. */
static void say_kept(void *context)
{
    const struct cli_job *job = context;
    cli_say("the recording is kept: 'dpscope export %s -o FILE.pftrace' makes the trace",
            job->recorder.target.path);
}

static int conclude(void *context, bool recorded)
{
    struct results *results = context;
    struct dps_error err;
    results->interrupt = (struct cli_interrupt){ .before_exit = say_kept, .context = results->job };
    cli_interrupt_begin(&results->interrupt);
    int rc = recorded ? write_files(results, &err) : 0;
    cli_interrupt_end(&results->interrupt);
    int status = cli_outcome(rc, &err);
    if (status)
        say_kept(results->job);
    else if (results->recording.len)
        dps_paths_remove(results->job->recorder.target.path);
    if (recorded && !rc && !results->job->quiet)
        print_head(results);

    for (size_t i = 0; i < N_FILES; i++)
        dps_output_close(&results->files[i].out);
    dps_paths_take_back(&results->directories);
    return status;
}

/* The recording is in a directory of its own, which only its owner can enter. */
static int make_room_for_recording(struct results *results, struct dps_error *err)
{
    const char *parent = results->job->plan.temporary_dir;
    uint64_t serial;
    if (getrandom(&serial, sizeof serial, 0) < 0)
        return dps_fail(err, -errno, "cannot name a directory in %s", parent);
    dps_buf_printf(&results->recording, "%s/dpscope-%012" PRIx64, parent, serial >> 16);
    struct dps_dirent entry;
    int rc = dps_safe_find(&entry, AT_FDCWD, dps_buf_str(&results->recording),
                           O_WRONLY | O_NOFOLLOW, err);
    if (!rc && mkdirat(entry.dir_fd, entry.name, 0700))
        rc = dps_fail(err, -errno, "cannot write %s", parent);
    dps_close(&entry.dir_fd);
    if (rc) {
        dps_error_prefix(err, "no directory for the recording");
        dps_error_remedy(err, "set TMPDIR, or give --recording");
        return rc;
    }
    dps_names_add(&results->directories, results->recording.data);
    dps_buf_puts(&results->recording, "/profile.dps");
    results->job->recorder.target.path = dps_buf_str(&results->recording);
    return results->recording.failed ? dps_no_memory(err) : 0;
}

int cli_job_run(struct cli_job *job)
{
    struct results results = { job, .profile = DPS_PROFILE_EMPTY };
    job->recorder.beforehand = open_files;
    job->recorder.afterwards = conclude;
    job->recorder.context = &results;
    job->recorder.stdout_taken =
        job->trace_path && dps_target_is_stdout(&(struct dps_target_opts){ job->trace_path });

    struct dps_error err;
    int rc = job->recorder.target.path ? 0 : make_room_for_recording(&results, &err);
    int status = rc ? cli_outcome(rc, &err) : cli_recorder_run(&job->recorder);

    job->recorder.context = NULL;
    for (size_t i = 0; i < N_FILES; i++)
        dps_buf_free(&results.files[i].path);
    dps_names_free(&results.directories);
    dps_buf_free(&results.recording);
    dps_profile_free(&results.profile);
    return status;
}
