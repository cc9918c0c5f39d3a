/* The counters of the programs that run with the interposer, found by their sockets. */
#include "metric/doca.h"

#include "base/file.h"
#include "source/doca/program.h"

/* The kernel takes a while to list the sockets of a busy host. */
#define SEARCH_REST_FACTOR 50
#define MAX_PROGRAMS 256

/* As many as a recording can hold. */
#define MAX_OBJECTS 8000000

struct doca {
    pid_t only_pid; /* If not 0, the program whose interposer has started us as its server. */
    struct dps_proc_file sockets;
    struct dps_buf text, snapshot;
    DPS_ARRAY(struct dps_doca_program) programs;
    int64_t searched_ns, next_search_ns;
    struct dps_doca_budget budget;
    bool expects_some;
    bool has_left_out; /* The latest search has found too many. */
};

static bool note_socket(struct doca *doca, const char *name, size_t len)
{
    struct dps_doca_program program = {
        .fd = -1, .pid_is_fixed = doca->only_pid, .is_listed = true, .known_ns = doca->searched_ns
    };
    if (len + 1 >= sizeof program.socket)
        return true;
    memcpy(program.socket, name, len);
    program.pid = (pid_t)strtol(program.socket + strlen(DPS_SPY_SOCKET), NULL, 10);
    DPS_EACH (known, &doca->programs) {
        if (!strcmp(known->socket, program.socket))
            return known->is_listed = true;
    }
    if (doca->only_pid && program.pid != doca->only_pid)
        return true;
    doca->has_left_out |= doca->programs.n == MAX_PROGRAMS;
    return doca->programs.n == MAX_PROGRAMS || dps_array_push(&doca->programs, program);
}

static int search(struct doca *doca, int64_t start_ns, struct dps_error *err)
{
    int rc = dps_proc_read(&doca->sockets, &doca->text, err);
    if (rc)
        return rc;
    DPS_EACH (program, &doca->programs)
        program->is_listed = false;
    doca->has_left_out = false;
    for (const char *at = doca->text.data; (at = strstr(at, " @" DPS_SPY_SOCKET));) {
        at += strlen(" @");
        if (!note_socket(doca, at, strcspn(at, "\n")))
            return dps_no_memory(err);
    }
    doca->searched_ns = start_ns;
    doca->next_search_ns = start_ns + (dps_now_ns() - start_ns) * SEARCH_REST_FACTOR;
    return 0;
}

static int read_program(struct doca *doca, struct dps_doca_program *program,
                        struct dps_sample *sample, struct dps_error *err)
{
    if (program->is_refused)
        return program->is_listed ? 0 : -ESRCH;
    int64_t start_ns = dps_now_ns();
    int rc = dps_doca_fetch(program, &doca->budget, &doca->snapshot, err);
    if (rc == -ESRCH || program->is_refused)
        dps_doca_apply(program, &(struct dps_buf){ 0 }, sample->blocks, &(struct dps_error){ 0 });
    if (program->is_refused) {
        dps_event_warnf(&sample->events, "doca: %s", err->text);
        return 0;
    }
    if (rc)
        return rc;
    rc = dps_doca_apply(program, &doca->snapshot, sample->blocks, err);
    program->known_ns = rc ? 0 : start_ns;
    return rc;
}

static int doca_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct doca *doca = state;
    int rc = sample->time_ns < doca->next_search_ns ? 0 : search(doca, sample->time_ns, err);
    if (!rc && doca->has_left_out)
        rc = dps_reject(err, -E2BIG, "only %d programs are read", MAX_PROGRAMS);
    doca->budget.strangers_ns = DPS_DOCA_STRANGERS_S * DPS_SECOND;
    size_t n_kept = 0, n_objects = 0;
    DPS_EACH (program, &doca->programs)
        n_objects += program->objects.n;
    DPS_EACH (program, &doca->programs) {
        struct dps_error failure;
        n_objects -= program->objects.n;
        doca->budget.n_objects = MAX_OBJECTS - DPS_MIN(n_objects, MAX_OBJECTS);
        int own_rc = read_program(doca, program, sample, &failure);
        n_objects += program->objects.n;
        if (own_rc == -ESRCH)
            continue;
        if (own_rc && !rc) {
            rc = own_rc;
            *err = failure;
        }
        doca->programs.at[n_kept++] = *program;
    }
    doca->programs.n = n_kept;
    if (!n_kept && doca->expects_some)
        dps_event_warn(&sample->events, "doca: no program runs with LD_PRELOAD=libdpscope-doca.so "
                                        "in this network namespace yet");
    doca->expects_some = false;
    return rc;
}

static int doca_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                     struct dps_error *err)
{
    struct doca *doca = state;
    doca->only_pid = (pid_t)strtol(getenv(DPS_SPY_HOST_VARIABLE) ?: "0", NULL, 10);
    doca->expects_some = !opts->command_pid;
    doca->sockets = DPS_PROC_FILE("/proc/net/unix");
    doca->sockets.paged = true;
    return dps_proc_open(&doca->sockets, err);
}

static void doca_close(void *state)
{
    struct doca *doca = state;
    DPS_EACH (program, &doca->programs) {
        dps_close(&program->fd);
        dps_array_free(&program->objects);
    }
    dps_array_free(&doca->programs);
    dps_close(&doca->sockets.fd);
    dps_buf_free(&doca->text);
    dps_buf_free(&doca->snapshot);
}

const struct dps_source_class dps_doca_source = {
    .name = "doca",
    .help = "DOCA Flow programs that run with libdpscope-doca.so",
    DPS_TABLES(dps_doca_tables),
    .slow_period_ns = 50 * DPS_MS,
    .rest_factor = 1,
    .state_size = sizeof(struct doca),
    .open = doca_open,
    .read = doca_read,
    .close = doca_close,
};
