/* The reader thread.  DOCA's queries need the program's descriptors, for the device and the log,
 * but the service thread has a table of its own.  So the reader makes the queries for it.  The two
 * take turns, and never run at once. */
#include <semaphore.h>

#include "preload/service.h"

static struct {
    sem_t reader, service; /* Each is posted when it is that thread's turn. */
    const void *bytes;     /* NULL after the last piece of a snapshot. */
    size_t len;
    bool wanted, ends;
} turn;

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore))
        continue;
}

static bool hand_over(void *arg, const void *bytes, size_t len)
{
    turn.bytes = bytes;
    turn.len = len;
    sem_post(&turn.service);
    await(&turn.reader);
    return turn.wanted;
}

void spy_reader_prepare(void)
{
    sem_init(&turn.reader, 0, 0);
    sem_init(&turn.service, 0, 0);
}

void spy_reader_run(void)
{
    for (await(&turn.reader); !turn.ends; hand_over(NULL, NULL, 0))
        spy_take_snapshot(hand_over, NULL);
}

void spy_reader_ask(spy_sender *send, void *arg)
{
    for (;;) {
        sem_post(&turn.reader);
        await(&turn.service);
        if (!turn.bytes)
            return;
        turn.wanted = send(arg, turn.bytes, turn.len);
    }
}

void spy_reader_end(void)
{
    turn.ends = true;
    sem_post(&turn.reader);
}
