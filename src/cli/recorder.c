#include "cli/recorder.h"

#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/shell.h"
#include "cli/child.h"
#include "cli/command_files.h"
#include "cli/same_file.h"
#include "render/text.h"
#include "render/units.h"
#include "store/writer.h"
#include "view/report/summary.h"

/* A signal that comes this long into the final write says that it hangs, as on a stalled pipe. */
#define FINAL_WRITE_TIMEOUT_NS (2 * DPS_SECOND)

struct recorder {
    const struct cli_recorder_opts *opts;
    struct cli_sources *sources;
    int signal_fd;
    struct cli_spool *spool; /* NULL if the command has none. */
    bool watches_stdout;
    int last_signal; /* The latest that asked us or COMMAND to end. */
    struct cli_child child;
    struct dps_origin origin;
    struct dps_writer *writer; /* NULL if no recording is kept. */
    struct dps_run_summary summary;
    struct dps_buf command_line;
};

enum wakeup {
    NOT_WOKEN,
    SIGNALLED,
    COMMAND_ENDED,
    WRITER_DONE,
    OUTPUT_FAILED,
    TIME_UP,
};

/* How many words of COMMAND are recorded: its arguments may hold passwords. */
static size_t count_kept_words(const struct cli_recorder_opts *opts)
{
    size_t n_words = 0;
    while (opts->command[n_words] && (!n_words || opts->sources->opts.arguments))
        n_words++;
    return n_words;
}

static const char *quote_command_line(const struct cli_recorder_opts *opts, struct dps_buf *out)
{
    dps_shell_add_word(out, "dpscope");
    char **end = opts->command + count_kept_words(opts);
    for (char **word = opts->argv; word < end && dps_shell_add_word(out, *word);)
        word++;
    return dps_buf_str(out);
}

static void take_frame(void *context, const struct dps_frame *frame)
{
    struct recorder *recorder = context;
    if (recorder->writer)
        dps_writer_add(recorder->writer, frame);
    if (!recorder->opts->quiet)
        dps_run_summary_add(&recorder->summary, frame);
    if (recorder->opts->observe)
        recorder->opts->observe(recorder->opts->context, frame);
    else
        cli_say_warnings(frame);
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

/* Stores the mask that we were started with in 'original'. */
static int catch_signals(struct recorder *recorder, sigset_t *original, struct dps_error *err)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD };
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < DPS_COUNT(numbers); i++) {
        if (numbers[i] != SIGHUP || !is_ignored(SIGHUP))
            sigaddset(&signals, numbers[i]);
    }
    sigaddset(&signals, CLI_RELAY_FENCE);
    recorder->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (recorder->signal_fd < 0)
        return dps_fail(err, -errno, "cannot catch signals");

    /* A failed write must be an error that we can tell, not our death and COMMAND's loss. */
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &signals, original);
    return 0;
}

/* If there is a COMMAND, signals go to COMMAND, and the recording ends when COMMAND does. */
static enum wakeup take_signal(struct recorder *recorder)
{
    struct signalfd_siginfo info;
    if (read(recorder->signal_fd, &info, sizeof info) != sizeof info)
        return NOT_WOKEN;
    if (info.ssi_signo == SIGCHLD)
        return cli_child_ended(&recorder->child) ? COMMAND_ENDED : NOT_WOKEN;
    cli_child_forward(&recorder->child, &info);
    bool asks_to_end = info.ssi_signo != SIGUSR1 && info.ssi_signo != SIGUSR2 &&
                       (int)info.ssi_signo != CLI_RELAY_FENCE;
    if (asks_to_end)
        recorder->last_signal = (int)info.ssi_signo;
    return asks_to_end && !recorder->child.pid ? SIGNALLED : NOT_WOKEN;
}

/* 'writer_fd' may be -1. */
static enum wakeup wait_for_wakeup(struct recorder *recorder, int writer_fd, int64_t deadline_ns)
{
    for (;;) {
        struct pollfd fds[] = { { recorder->signal_fd, POLLIN },
                                { writer_fd, POLLIN },
                                { recorder->spool ? cli_spool_done_fd(recorder->spool) : -1,
                                  POLLIN },
                                { STDOUT_FILENO } };
        int64_t left_ns = deadline_ns - dps_now_ns();
        if (left_ns <= 0)
            return TIME_UP;
        /* The kernel lets a long poll run late by a thousandth, so aim a little short. */
        struct timespec timeout =
            dps_timespec(left_ns > 100 * DPS_MS ? left_ns - left_ns / 50 : left_ns);
        ppoll(fds, recorder->watches_stdout ? 4 : 2, deadline_ns == INT64_MAX ? NULL : &timeout,
              NULL);
        enum wakeup wakeup = fds[0].revents ? take_signal(recorder) : NOT_WOKEN;
        if (wakeup || fds[1].revents)
            return wakeup ?: WRITER_DONE;
        if (fds[2].revents || fds[3].revents)
            return OUTPUT_FAILED;
    }
}

static void post_command_start(struct recorder *recorder, int64_t time_ns)
{
    size_t n_words = count_kept_words(recorder->opts);
    struct dps_buf events = { 0 };
    size_t start = dps_event_begin(&events, "command.start", time_ns);
    dps_event_int(&events, "pid", recorder->child.pid);
    dps_event_texts(&events, "argv", (const char *const *)recorder->child.argv, n_words);
    dps_event_end(&events, start);
    cli_sources_post(recorder->sources, &events);
    dps_buf_free(&events);
}

static void post_command_exit(struct recorder *recorder, int64_t time_ns)
{
    const struct cli_child *child = &recorder->child;
    struct dps_buf events = { 0 };
    size_t start = dps_event_begin(&events, DPS_EVENT_COMMAND_EXIT, time_ns);
    dps_event_int(&events, "pid", recorder->sources->opts.command_pid);
    dps_event_int(&events, "status", child->status);
    if (child->signal)
        dps_event_int(&events, "signal", child->signal);
    dps_event_int(&events, "user_ns", child->user_ns);
    dps_event_int(&events, "system_ns", child->system_ns);
    dps_event_int(&events, "max_rss_bytes", child->max_rss_bytes);
    dps_event_end(&events, start);
    cli_sources_post(recorder->sources, &events);
    dps_buf_free(&events);
}

/* The sources come before the file, so that a failure among them replaces nothing. */
static int prepare(struct recorder *recorder, struct dps_error *err)
{
    const struct cli_recorder_opts *opts = recorder->opts;
    struct cli_sources *sources = recorder->sources;
    sigset_t mask;
    int rc = catch_signals(recorder, &mask, err);
    if (!rc && *opts->command)
        rc = cli_child_fork(
            &recorder->child, opts->command, &mask,
            opts->stdout_taken || (opts->target.path && dps_target_is_stdout(&opts->target)), err);
    sources->opts.command_pid = recorder->child.pid;
    sources->opts.command_path = *opts->command;
    sources->opts.relay_pid = recorder->child.relay.pid;
    if (!rc && opts->spoolp && !(rc = cli_spool_open(&recorder->spool, err)))
        *opts->spoolp = recorder->spool;
    if (!rc)
        rc = cli_sources_open(sources, take_frame, recorder, err);
    if (rc)
        return rc;

    recorder->origin = sources->origin;
    recorder->origin.writer = "dpscope " DPS_VERSION;
    recorder->origin.command = quote_command_line(opts, &recorder->command_line);
    /* Opening a FIFO waits for its reader, and Ctrl-C must still work then. */
    sigset_t blocked;
    sigaddset(&mask, SIGPIPE);
    sigaddset(&mask, SIGXFSZ);
    sigaddset(&mask, SIGCHLD);
    sigaddset(&mask, CLI_RELAY_FENCE);
    sigprocmask(SIG_SETMASK, &mask, &blocked);
    rc = opts->beforehand ? opts->beforehand(opts->context, err) : 0;
    if (!rc && opts->target.path)
        rc = dps_writer_open(&opts->target, &recorder->origin, &recorder->writer, err);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    return rc;
}

/* The first sample is on disk before COMMAND starts, so that it does not run for nothing. */
static int begin(struct recorder *recorder, int64_t *end_ns, struct dps_error *err)
{
    const struct cli_recorder_opts *opts = recorder->opts;
    int64_t start_ns = cli_sources_begin(recorder->sources);
    *end_ns = opts->duration_ns ? start_ns + opts->duration_ns : INT64_MAX;
    int rc = recorder->writer ? dps_writer_flush(recorder->writer, err) : 0;
    if (rc)
        return rc;

    if (recorder->child.pid) {
        int64_t release_ns = dps_now_ns();
        rc = cli_child_release(&recorder->child, err);
        if (!rc)
            post_command_start(recorder, release_ns);
    } else if (!opts->duration_ns && !opts->quiet) {
        cli_say("recording to %s; Ctrl-C ends it", dps_target_name(&opts->target));
    }
    return rc;
}

static void wait_for_writer(struct recorder *recorder)
{
    dps_writer_finish(recorder->writer);
    int64_t since_ns = dps_now_ns();
    for (;;) {
        enum wakeup wakeup =
            wait_for_wakeup(recorder, dps_writer_done_fd(recorder->writer), INT64_MAX);
        if (wakeup == WRITER_DONE)
            return;
        if (wakeup == COMMAND_ENDED)
            cli_child_reap(&recorder->child);
        if (wakeup == SIGNALLED && dps_now_ns() - since_ns > FINAL_WRITE_TIMEOUT_NS) {
            cli_say("gave up waiting for %s: the end of the recording is lost",
                    dps_target_name(&recorder->opts->target));
            _exit(CLI_FAILED);
        }
    }
}

static void print_summary(struct recorder *recorder)
{
    const struct cli_recorder_opts *opts = recorder->opts;
    struct dps_error err;
    struct dps_output out = { .fd = STDERR_FILENO,
                              .color = cli_use_color(opts->color, STDERR_FILENO) };
    dps_buf_puts(&out.styled, "\nWrote ");
    dps_text_style(&out.styled, DPS_BOLD);
    dps_text_put(&out.styled, dps_target_name(&opts->target));
    dps_text_style(&out.styled, DPS_PLAIN);
    dps_buf_printf(&out.styled, ", %s",
                   dps_human_bytes((double)dps_writer_totals(recorder->writer).n_bytes).text);
    if (opts->target.keep_ns)
        dps_buf_printf(&out.styled, " since the start; what is older than %s is deleted",
                       dps_human_ns((double)opts->target.keep_ns).text);
    dps_buf_putc(&out.styled, '\n');

    if (!dps_run_summary_finish(&recorder->summary, &err)) {
        dps_summary_put_extent(&out.styled, &recorder->summary);
        dps_summary_put_rows(&out.styled, &recorder->summary);
    }
    dps_output_flush(&out, &err);
    dps_output_close(&out);
}

/* From COMMAND's start to the end of the recording. */
static int record(struct recorder *recorder, int64_t end_ns, struct dps_error *err)
{
    int rc = cli_sources_run(recorder->sources, end_ns, err);
    int writer_fd = recorder->writer ? dps_writer_done_fd(recorder->writer) : -1;
    recorder->watches_stdout = recorder->opts->ends_with_stdout;
    enum wakeup wakeup = rc ? NOT_WOKEN : wait_for_wakeup(recorder, writer_fd, end_ns);
    recorder->watches_stdout = false;
    int64_t woken_ns = dps_now_ns();
    cli_sources_end(recorder->sources);

    if (wakeup == COMMAND_ENDED) {
        cli_child_reap(&recorder->child);
        post_command_exit(recorder, woken_ns);
    }
    if (!recorder->writer)
        return rc;
    wait_for_writer(recorder);
    rc = rc ?: dps_writer_status(recorder->writer, err);
    uint64_t n_lost = dps_writer_totals(recorder->writer).n_lost_frames;
    if (!rc && n_lost)
        cli_say("lost %s frames: the output could not keep up", dps_human_exact(n_lost).text);
    return rc;
}

/* A pager may take its time, also after the Ctrl-C that has ended the run.  After any other signal,
 * or a further one, a reader that takes nothing is given up. */
static void wait_for_spool(struct recorder *recorder)
{
    cli_spool_finish(recorder->spool);
    if (recorder->last_signal == SIGINT)
        recorder->last_signal = 0;
    for (;;) {
        uint64_t progress = cli_spool_progress(recorder->spool);
        enum wakeup wakeup = wait_for_wakeup(recorder, cli_spool_done_fd(recorder->spool),
                                             dps_now_ns() + FINAL_WRITE_TIMEOUT_NS);
        if (wakeup == WRITER_DONE)
            return;
        if (wakeup == COMMAND_ENDED)
            cli_child_reap(&recorder->child);
        if (wakeup != TIME_UP || !recorder->last_signal || recorder->child.pid ||
            cli_spool_progress(recorder->spool) != progress)
            continue;
        /* Standard error may be the same pipe. */
        if (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, 0) > 0)
            cli_say("gave up waiting for the reader of standard output");
        _exit(CLI_FAILED);
    }
}

static void wait_for_command(struct recorder *recorder)
{
    if (!recorder->child.pid)
        return;
    cli_say("no longer recording; waiting for %s to end", recorder->child.argv[0]);
    while (!cli_child_ended(&recorder->child))
        wait_for_wakeup(recorder, -1, INT64_MAX);
    cli_child_reap(&recorder->child);
}

int cli_check_command(char **words, const struct cli_command *command)
{
    if (!*words || !dps_slice_ends(dps_slice_of(*words), ".dps"))
        return CLI_PROCEED;
    return cli_misuse(command, "'%s' would be run as COMMAND (did you mean -o %s?)", *words,
                      *words);
}

int cli_recorder_declare_files(const struct cli_recorder_opts *opts, struct dps_error *err)
{
    int rc = cli_declare_command(opts->command, err);
    if (!rc && opts->target.path)
        rc = cli_declare_output(opts->target.path, "the recording", err);
    return rc;
}

int cli_recorder_run(const struct cli_recorder_opts *opts)
{
    struct recorder recorder = { .opts = opts, .sources = opts->sources, .signal_fd = -1 };
    struct dps_error err;
    int64_t end_ns = 0;
    int rc = prepare(&recorder, &err) ?: begin(&recorder, &end_ns, &err);
    bool started = !rc;
    int status = recorder.child.status;
    if (started) {
        if (recorder.writer)
            dps_writer_confirm(recorder.writer);
        rc = record(&recorder, end_ns, &err);
    }

    if (rc && started && recorder.writer)
        dps_error_remedy(&err, "what was recorded before can be read");
    int own_status = cli_outcome(rc, &err);
    /* What was seen is worth telling even if the disk could not keep it. */
    if (started && opts->conclude)
        own_status =
            cli_outcome(opts->conclude(opts->context, &recorder.origin, &err), &err) ?: own_status;
    if (!rc && !opts->quiet)
        print_summary(&recorder);
    dps_writer_close(recorder.writer, !started);
    dps_run_summary_free(&recorder.summary);
    dps_buf_free(&recorder.command_line);

    /* The sources and their side effects need not last as long as a pager or COMMAND. */
    if (started)
        cli_sources_close(recorder.sources);
    if (started && recorder.spool)
        wait_for_spool(&recorder);
    own_status = cli_outcome(cli_spool_close(recorder.spool, &err), &err) ?: own_status;
    if (started) {
        wait_for_command(&recorder);
        status = recorder.child.status;
    }
    if (opts->afterwards)
        own_status = opts->afterwards(opts->context, started) ?: own_status;
    cli_child_reap(&recorder.child);
    dps_close(&recorder.signal_fd);
    cli_child_share_fate(&recorder.child);
    return status ? status : own_status;
}
