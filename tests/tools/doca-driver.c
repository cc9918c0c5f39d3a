/* A DOCA Flow program on the stand-in that does what the lines on its stdin say, and answers each
 * with a number.  Ports, pipes and entries go by the number that their making has answered. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "app.h"

#define MAX_ARGS 8
#define CHURN_THREADS 3
#define CHURN_ENTRIES 300

static struct object {
    void *handle;
    uint32_t type; /* Of a pipe. */
} objects[4096];

static long n_objects = 1; /* 0 is NULL. */
static atomic_long n_completions, n_child_signals;
static atomic_bool removes_when_added;
static char name[512];

static long keep(void *handle, uint32_t type)
{
    objects[n_objects] = (struct object){ handle, type };
    return n_objects++;
}

static void on_completion(entry_t entry, uint16_t queue, int status, int operation, void *context)
{
    if (context && context != objects)
        abort();
    n_completions++;
    if (operation == OP_AGED || (status == STATUS_SUCCESS && removes_when_added))
        doca_flow_pipe_rm_entry(queue, NO_WAIT, entry);
}

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Each has a queue and a port.  It frees entries in every way there is, and reuses their addresses.
 */
static void *churn(void *arg)
{
    static atomic_uint n_started;
    static pthread_mutex_t ports_lock = PTHREAD_MUTEX_INITIALIZER;
    uint16_t queue = (uint16_t)(n_started++ % STANDIN_QUEUES);
    const struct app_pipe wanted = {
        "churn", PIPE_BASIC, false, true, { COUNTER_OWN, 0, AGING_ON }
    };
    for (unsigned round = 0, seed = queue; now_us() < *(long *)arg; round++) {
        pthread_mutex_lock(&ports_lock);
        port_t port = app_start_port(100 + queue);
        pthread_mutex_unlock(&ports_lock);
        pipe_t pipe = app_create_pipe(port, &wanted);
        entry_t entries[CHURN_ENTRIES] = { 0 };
        for (int i = 0; i < 10 * CHURN_ENTRIES; i++) {
            entry_t *entry = &entries[rand_r(&seed) % CHURN_ENTRIES];
            if (*entry)
                doca_flow_pipe_rm_entry((queue + i) % STANDIN_QUEUES, NO_WAIT, *entry);
            app_add(pipe, &(struct app_entry){ queue, PIPE_BASIC, 1 }, entry);
        }
        app_add(pipe, &(struct app_entry){ queue, PIPE_BASIC, STANDIN_BAD_PORT }, NULL);
        app_add(pipe, &(struct app_entry){ queue, PIPE_BASIC, 2, { COUNTER_OWN, 0, AGING_ON } },
                NULL);
        usleep(5000);
        doca_flow_entries_process(port, queue, 0, 0);
        doca_flow_aging_handle(port, queue, 0, 0);
        if (round % 3 == 0)
            doca_flow_pipe_destroy(pipe);
        if (round % 3 == 1)
            doca_flow_port_pipes_flush(port);
        doca_flow_port_stop(port);
    }
    return NULL;
}

static long do_churn(const long *args)
{
    long end_us = now_us() + 1000 * args[0];
    pthread_t threads[CHURN_THREADS];
    for (size_t i = 0; i < CHURN_THREADS; i++)
        pthread_create(&threads[i], NULL, churn, &end_us);
    for (size_t i = 0; i < CHURN_THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

/* Takes a pipe, a number of entries, and whether they wait for a batch.  Entry i of them, from 0,
 * gets i packets. */
static long do_fill(const long *args)
{
    const struct object *pipe = &objects[args[0]];
    for (long i = 0; i < args[1]; i++) {
        entry_t entry;
        app_add(pipe->handle, &(struct app_entry){ 0, pipe->type, 1, .is_batched = args[2] },
                &entry);
        standin_credit(entry, (uint64_t)i);
    }
    return 0;
}

/* Takes a port, the type, whether it is a root and counts misses, the three members of struct
 * app_counting, and whether its fwd_miss is null.  Answers 0 for a refusal. */
static long do_pipe(const long *args)
{
    struct app_pipe wanted = { *name ? name : NULL,           args[1], args[2], args[3],
                               { args[4], args[5], args[6] }, NULL,    args[7] };
    pipe_t pipe = app_create_pipe(objects[args[0]].handle, &wanted);
    return pipe ? keep(pipe, wanted.type) : 0;
}

/* Takes a pipe, a destination port, the three members of struct app_counting, whether OUT is null,
 * and whether it waits for a batch.  Answers a refusal with DOCA's error, negated. */
static long do_add(const long *args)
{
    const struct object *pipe = &objects[args[0]];
    struct app_entry wanted = { 0,    pipe->type, args[1], { args[2], args[3], args[4] },
                                NULL, objects,    args[6] };
    entry_t entry = NULL;
    errno = ENOTTY;
    int error = app_add(pipe->handle, &wanted, args[5] ? NULL : &entry);
    if (error ? entry != NULL : errno != ENOTTY)
        abort();
    return error ? -error : keep(entry, 0);
}

static long do_send(const long *args)
{
    for (long i = 0; i < args[2]; i++)
        standin_receive(NULL, objects[args[0]].handle, args[1], 100);
    return 0;
}

/* The child must be able to go on, and has to end for the answer to come. */
static long do_fork(const long *args)
{
    pid_t child = fork();
    if (!child) {
        doca_flow_pipe_rm_entry(0, NO_WAIT, objects[args[0]].handle);
        doca_flow_destroy();
        _exit(7);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}

static entry_t reused_entry;
static pipe_t reusing_pipe;

static void add_and_remove_at_reused_address(void)
{
    entry_t entry;
    standin_controls()->next_entry = reused_entry;
    app_add(reusing_pipe, &(struct app_entry){ 0, PIPE_BASIC, 1 }, &entry);
    doca_flow_pipe_rm_entry(0, NO_WAIT, entry);
}

static long do_reuse(const long *args)
{
    reused_entry = objects[args[0]].handle;
    reusing_pipe = objects[args[1]].handle;
    standin_controls()->after_freeing = add_and_remove_at_reused_address;
    return 0;
}

static long do_pin(const long *args)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(args[0], &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus);
}

static void on_child(int number)
{
    n_child_signals++;
}

#define ARG(i) (objects[args[i]].handle)
#define ON(word, ...)           \
    if (!strcmp(command, word)) \
    return __VA_ARGS__

static long obey_library(const char *command, const long *args)
{
    ON("init", app_init(args[0] ? NULL : on_completion), 0);
    ON("destroy", doca_flow_destroy(), 0);
    ON("port", keep(app_start_port(args[0]), 0));
    ON("switch", keep(doca_flow_port_switch_get(ARG(0)), 0));
    ON("stop", doca_flow_port_stop(ARG(0)));
    ON("flush", doca_flow_port_pipes_flush(ARG(0)), 0);
    ON("pipe", do_pipe(args));
    ON("destroy_pipe", doca_flow_pipe_destroy(ARG(0)), 0);
    ON("add", do_add(args));
    ON("update",
       app_update(ARG(0), objects[args[0]].type, (struct app_counting){ args[2], args[3] }, ARG(1)),
       0);
    ON("remove", doca_flow_pipe_rm_entry(args[1], NO_WAIT, ARG(0)) ? errno : 0);
    ON("complete", doca_flow_entries_process(ARG(0), 0, 0, 0), n_completions);
    ON("age", doca_flow_aging_handle(ARG(0), 0, 0, 0));
    ON("query", doca_flow_query_entry(ARG(0), &(struct doca_flow_query){ 0 }));
    ON("query_miss", doca_flow_query_pipe_miss(ARG(0), &(struct doca_flow_query){ 0 }));
    ON("bind", doca_flow_shared_resources_bind(args[2], &(uint32_t){ args[1] }, 1, ARG(0)));
    ON("connect",
       keep(app_add_connection(ARG(0), ARG(1), args[2] * CT_ORIGIN, args[3], args[4]), 0));
    ON("ct_query", app_query_connection(ARG(0), ARG(1), ARG(2)), 0);
    ON("disconnect", app_remove_connection(ARG(0), ARG(1), ARG(2)), 0);
#if STANDIN_F
    uint32_t id;
    ON("get", doca_flow_port_shared_resource_get(ARG(0), RESOURCE_COUNTER, &id), id);
    ON("put", doca_flow_port_shared_resource_put(ARG(0), RESOURCE_COUNTER, args[1]));
    ON("default_miss", doca_flow_port_update_default_miss(ARG(0), 0, true));
#endif
    abort();
}

static long obey(const char *command, const long *args)
{
    struct standin_controls *controls = standin_controls();
    ON("send", do_send(args));
    ON("fill", do_fill(args));
    ON("churn", do_churn(args));
    ON("credit", standin_credit(ARG(0), args[1]), 0);
    ON("refuse", atomic_store(&controls->refuses, true), 0);
    ON("reenter", atomic_store(&controls->reenters, true), 0);
    ON("at_once", atomic_store(&controls->completes_at_once, true), 0);
    ON("remove_when_added", atomic_store(&removes_when_added, true), 0);
    ON("lenient", atomic_store(&controls->is_lenient, true), 0);
    ON("fail_port", atomic_store(&controls->failing_port, args[0]), 0);
    ON("down", atomic_store(&controls->is_down, args[0]), 0);
    ON("slow", atomic_store(&controls->query_us, args[0]), 0);
    ON("log_queries", atomic_store(&controls->log_fd, dup(STDERR_FILENO)), 0);
    ON("queries", (long)controls->n_queries);
    ON("fork", do_fork(args));
    ON("reuse", do_reuse(args));
    ON("pin", do_pin(args));
    ON("children", waitpid(-1, NULL, WNOHANG | __WALL) >= 0 || n_child_signals);
    ON("close_all", close_range(3, ~0U, 0));
    ON("next_fd", dup(0));
    ON("buffer_stderr", setvbuf(stderr, NULL, _IOFBF, BUFSIZ), fputs(name, stderr));
    if (!strcmp(command, "end_thread"))
        pthread_exit(NULL);
    return obey_library(command, args);
}

int main(void)
{
    signal(SIGCHLD, on_child);
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        char *rest = line, *command = strsep(&rest, " \n");
        long args[MAX_ARGS] = { 0 };
        for (size_t i = 0; i < MAX_ARGS; i++)
            args[i] = strtol(rest, &rest, 10);
        /* A pipe's name follows an equals sign. */
        snprintf(name, sizeof name, "%.*s", (int)strcspn(rest + strspn(rest, " ="), "\n"),
                 rest + strspn(rest, " ="));
        printf("%ld\n", obey(command, args));
        fflush(stdout);
    }
    return 0;
}
