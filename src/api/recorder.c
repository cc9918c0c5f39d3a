/* A recorder in another's process.  One thread of ours opens, runs and closes everything, so
 * that no signal, descriptor or CPU time of ours falls to a thread of the program. */
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "api/api.h"
#include "api/counters.h"
#include "api/in_process.h"
#include "api/marks.h"
#include "api/settings.h"
#include "base/shell.h"
#include "base/thread.h"
#include "render/units.h"
#include "source/sampler/sampler.h"
#include "store/writer.h"

/* However long the interval, marks wait no longer than this for the writer. */
#define COLLECT_NS (500 * DPS_MS)

struct dpscope_recorder {
    struct dps_settings settings;
    pid_t pid;
    pthread_t thread;
    sem_t started, wakeup;
    atomic_bool stopping;

    /* These belong to that thread.  The caller reads the outcome after 'started', or after the
     * join. */
    struct dps_sampler *sampler;
    struct dps_writer *writer;
    struct dps_inbox inbox;
    struct dps_buf marks;
    bool has_begun;
    int status;
    struct dps_error error;
};

/* Sources may set up what the whole process shares, as libpfm4's tables are. */
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

static void forget_opening(void)
{
    pthread_mutex_init(&opening, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_opening);
}

/* Marks go before the first frame that follows them, so that a reader meets all in order. */
static void take_frame(void *context, const struct dps_frame *frame)
{
    struct dpscope_recorder *recorder = context;
    if (!(frame->flags & DPS_FRAME_SLOW)) {
        dps_inbox_take(&recorder->inbox, &recorder->marks);
        struct dps_frame marks = {
            .source = dps_app_source.name,
            .time_ns = frame->time_ns,
            .clock = frame->clock,
            .events = dps_cursor_over(recorder->marks.data, recorder->marks.len),
        };
        if (recorder->marks.len)
            dps_writer_add(recorder->writer, &marks);
    }
    if (frame->n_blocks || dps_cursor_left(&frame->events))
        dps_writer_add(recorder->writer, frame);
}

static int open_sources(struct dpscope_recorder *recorder, struct dps_error *err)
{
    const struct dps_settings *settings = &recorder->settings;
    const struct dps_source_opts *opts = &settings->opts;
    int rc = dps_sampler_new(opts->interval_ns, take_frame, recorder, &recorder->sampler, err);
    if (rc)
        return rc;
    pthread_mutex_lock(&opening);
    rc = dps_sampler_add_chosen(recorder->sampler, &settings->choices, opts, err);
    pthread_mutex_unlock(&opening);
    return rc ?: dps_sampler_add(recorder->sampler, &dps_app_source, opts, err);
}

/* The path that was given to exec is safe from a title that the program writes over its argv. */
static const char *quote_command_line(bool arguments, struct dps_buf *line)
{
    struct dps_buf words = { 0 };
    if (!arguments || dps_proc_readf(&words, "/proc/self/cmdline") || !words.len)
        dps_buf_puts(&words, (const char *)getauxval(AT_EXECFN) ?: ""); /* NOLINT(*-int-to-ptr) */
    const char *all = dps_buf_str(&words);
    for (size_t at = 0; !words.failed && at < words.len && dps_shell_add_word(line, all + at);)
        at += strlen(all + at) + 1;
    dps_buf_free(&words);
    return dps_buf_str(line);
}

static int open_file(struct dpscope_recorder *recorder, struct dps_error *err)
{
    const struct dps_target_opts *target = &recorder->settings.target;
    struct utsname system;
    uname(&system);
    struct dps_buf line = { 0 };
    struct dps_origin origin = { system.nodename, system.release, "libdpscope " DPS_VERSION,
                                 quote_command_line(recorder->settings.opts.arguments, &line),
                                 recorder->settings.opts.interval_ns };
    int rc = dps_writer_open(target, &origin, &recorder->writer, err);
    dps_buf_free(&line);
    if (rc == -EEXIST && !target->force)
        dps_reject(err, rc, "%s exists (choose another name, or set DPSCOPE_RECORDER_FORCE)",
                   target->path);
    return rc;
}

/* The sources come before the file, so that a failure among them replaces nothing. */
static int begin(struct dpscope_recorder *recorder, struct dps_error *err)
{
    int rc = dps_in_process_leave_descriptors(err) ?: open_sources(recorder, err);
    rc = rc ?: open_file(recorder, err);
    if (!rc) {
        dps_sampler_begin(recorder->sampler);
        dps_inbox_open(&recorder->inbox);
        rc = dps_writer_flush(recorder->writer, err)
                 ?: dps_sampler_run(recorder->sampler, INT64_MAX, err);
    }
    if (!rc)
        dps_writer_confirm(recorder->writer);
    return rc;
}

/* Returns when the recorder is stopped, or when the file has failed and sampling is useless. */
static void collect_marks(struct dpscope_recorder *recorder)
{
    while (!recorder->stopping && !dps_writer_status(recorder->writer, &recorder->error)) {
        struct timespec deadline = dps_timespec(dps_now_ns() + COLLECT_NS);
        sem_clockwait(&recorder->wakeup, CLOCK_MONOTONIC, &deadline);
        dps_sampler_post(recorder->sampler, &(struct dps_buf){ 0 });
    }
}

static int end(struct dpscope_recorder *recorder, struct dps_error *err)
{
    dps_sampler_end(recorder->sampler);
    dps_writer_finish(recorder->writer);
    int rc = dps_writer_wait(recorder->writer, err);
    uint64_t n_lost = dps_writer_totals(recorder->writer).n_lost_frames;
    if (rc)
        dps_error_remedy(err, "what was recorded before can be read");
    else if (n_lost)
        rc = dps_reject(err, -ENOBUFS, "%s lacks %s frames: the output could not keep up",
                        recorder->settings.path, dps_human_exact(n_lost).text);
    return rc;
}

static void *run_recorder(void *arg)
{
    struct dpscope_recorder *recorder = arg;
    recorder->status = begin(recorder, &recorder->error);
    recorder->has_begun = !recorder->status;
    sem_post(&recorder->started);
    if (recorder->has_begun)
        collect_marks(recorder);
    dps_inbox_close(&recorder->inbox);
    if (recorder->has_begun)
        recorder->status = end(recorder, &recorder->error);
    dps_sampler_free(recorder->sampler);
    dps_writer_close(recorder->writer, !recorder->has_begun);
    return NULL;
}

static void free_recorder(struct dpscope_recorder *recorder)
{
    dps_settings_free(&recorder->settings);
    dps_buf_free(&recorder->inbox.events);
    dps_buf_free(&recorder->marks);
    sem_destroy(&recorder->started);
    sem_destroy(&recorder->wakeup);
    free(recorder);
}

static int stop(struct dpscope_recorder *recorder, struct dps_error *err)
{
    /* A forked child lacks the recorder's threads, which may have been changing its state. */
    if (recorder->pid != getpid())
        return dps_reject(err, -ESRCH, "only process %d, which started the recorder, can stop it",
                          recorder->pid);
    recorder->stopping = true;
    sem_post(&recorder->wakeup);
    pthread_join(recorder->thread, NULL);
    int rc = recorder->status;
    *err = recorder->error;
    free_recorder(recorder);
    return rc;
}

static int start(const char *path, const struct dpscope_recorder_opts *opts,
                 struct dpscope_recorder **recorderp, struct dps_error *err)
{
    struct dpscope_recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder)
        return dps_no_memory(err);
    recorder->pid = getpid();
    recorder->inbox.filling = &recorder->wakeup;
    sem_init(&recorder->started, 0, 0);
    sem_init(&recorder->wakeup, 0, 0);
    int rc =
        dps_settings_take(&recorder->settings, path, opts, err)
            ?: dps_thread_start(&recorder->thread, "dps-recorder", run_recorder, recorder, err);
    if (rc) {
        free_recorder(recorder);
        return rc;
    }
    while (sem_wait(&recorder->started))
        continue;
    if (!recorder->has_begun)
        return stop(recorder, err);
    *recorderp = recorder;
    return 0;
}

/* A thread that was cancelled while it waits here would leave a recorder that nobody can stop. */
int dpscope_recorder_start(const char *path, const struct dpscope_recorder_opts *opts,
                           struct dpscope_recorder **recorderp, struct dpscope_error *err)
{
    int cancel;
    struct dps_error why;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    int rc = start(path, opts, recorderp, &why);
    pthread_setcancelstate(cancel, NULL);
    return dps_api_outcome(rc, &why, err);
}

int dpscope_recorder_stop(struct dpscope_recorder *recorder, struct dpscope_error *err)
{
    int cancel;
    struct dps_error why;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    int rc = recorder ? stop(recorder, &why) : 0;
    pthread_setcancelstate(cancel, NULL);
    return dps_api_outcome(rc, &why, err);
}
