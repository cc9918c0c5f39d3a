/* Times adding and removing entries of the DOCA stand-in, to be run with the interposer and
 * without.
 *
 *     doca-load QUEUES ENTRIES ROUNDS ordered|shuffled [hold]
 *
 * After a byte on stdin, each queue adds its share of ENTRIES and removes them, ROUNDS times.  It
 * prints the CPU time of an add and of a removal in ns, and with "hold" adds them once more and
 * waits for the end of stdin. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "app.h"

struct queue {
    _Alignas(128) uint16_t number;
    pipe_t pipe;
    size_t n_entries, n_rounds;
    bool shuffles;
    entry_t *entries;
    double add_ns, remove_ns;
    pthread_t thread;
};

/* Of this thread alone: with fewer cores than threads, the wall clock would count the others. */
static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void add_all(struct queue *queue)
{
    for (size_t i = 0; i < queue->n_entries; i++)
        app_add(queue->pipe, &(struct app_entry){ queue->number, PIPE_BASIC, 1 },
                &queue->entries[i]);
}

static void shuffle(struct queue *queue, unsigned *seed)
{
    for (size_t i = queue->n_entries; i > 1; i--) {
        size_t other = (size_t)rand_r(seed) % i;
        entry_t last = queue->entries[i - 1];
        queue->entries[i - 1] = queue->entries[other];
        queue->entries[other] = last;
    }
}

static void *run(void *arg)
{
    struct queue *queue = arg;
    unsigned seed = queue->number;
    for (size_t round = 0; round < queue->n_rounds; round++) {
        queue->add_ns -= cpu_ns();
        add_all(queue);
        queue->add_ns += cpu_ns();
        if (queue->shuffles)
            shuffle(queue, &seed);
        queue->remove_ns -= cpu_ns();
        for (size_t i = 0; i < queue->n_entries; i++)
            doca_flow_pipe_rm_entry(queue->number, NO_WAIT, queue->entries[i]);
        queue->remove_ns += cpu_ns();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static struct queue queues[STANDIN_QUEUES];
    size_t n_queues = argc > 4 ? strtoul(argv[1], NULL, 10) : 0;
    if (!n_queues || n_queues > STANDIN_QUEUES)
        return 2;
    app_init(NULL);
    pipe_t pipe = app_create_pipe(app_start_port(0),
                                  &(struct app_pipe){ "load", .counting = { COUNTER_OWN } });
    puts("ready");
    fflush(stdout);
    getchar();

    size_t n_entries = strtoul(argv[2], NULL, 10) / n_queues, n_rounds = strtoul(argv[3], NULL, 10);
    for (size_t i = 0; i < n_queues; i++) {
        queues[i] = (struct queue){ i,
                                    pipe,
                                    n_entries,
                                    n_rounds,
                                    !strcmp(argv[4], "shuffled"),
                                    calloc(n_entries, sizeof(entry_t)) };
        if (!queues[i].entries || pthread_create(&queues[i].thread, NULL, run, &queues[i]))
            return 1;
    }
    double add_ns = 0, remove_ns = 0, n_calls = (double)(n_queues * n_entries * n_rounds);
    for (size_t i = 0; i < n_queues; i++) {
        pthread_join(queues[i].thread, NULL);
        add_ns += queues[i].add_ns;
        remove_ns += queues[i].remove_ns;
        if (argc > 5)
            add_all(&queues[i]);
    }
    printf("%.1f %.1f\n", add_ns / n_calls, remove_ns / n_calls);
    fflush(stdout);
    while (argc > 5 && getchar() != EOF)
        continue;
    return 0;
}
