#include "preload/backoff.h"

#define SECOND_NS 1000000000L
#define FIRST_PAUSE_NS SECOND_NS
#define MAX_DOUBLINGS 30

/* This many counters of a pipe may fail, once each, before the others of their group have to wait.
 * Ten minutes without a failure reset that count. */
#define FREE_FAILURES 32
#define RECOVERY_NS (600 * SECOND_NS)

/* A program may have any number of pipes, so those that have never answered also share a token
 * bucket of failures.  Half of it is kept for first tries. */
#define BUCKET_TOKENS 64
#define TOKEN_NS (60 * SECOND_NS)

/* When the bucket will be full again. */
static long bucket_full_ns;

static bool has_tokens(int n_tokens, long now_ns)
{
    return bucket_full_ns - now_ns <= (BUCKET_TOKENS - n_tokens) * TOKEN_NS;
}

static void take_token(long now_ns)
{
    if (has_tokens(1, now_ns))
        bucket_full_ns = (bucket_full_ns > now_ns ? bucket_full_ns : now_ns) + TOKEN_NS;
}

static struct spy_delay *pause_of(struct spy_backoff *backoff, enum spy_outlook outlook)
{
    return outlook == SPY_READABLE ? &backoff->readable
           : outlook == SPY_NEW    ? &backoff->untried
                                   : &backoff->retries;
}

/* Retries go round robin, or a counter that always fails would use up every retry of its pipe. */
static bool has_turn(struct spy_backoff *backoff, const struct spy_attempt *attempt)
{
    if (attempt->place < backoff->next_place)
        return !backoff->later_retry_snapshot ||
               backoff->later_retry_snapshot + 1 < attempt->snapshot;
    backoff->later_retry_snapshot = attempt->snapshot;
    return true;
}

bool spy_backoff_allows(struct spy_backoff *backoff, const struct spy_attempt *attempt)
{
    const struct spy_delay *pause = pause_of(backoff, attempt->outlook);
    bool is_retry = pause == &backoff->retries;
    if ((is_retry && !has_turn(backoff, attempt)) || attempt->now_ns < pause->until_ns)
        return false;
    /* What fails in other pipes must not keep a new pipe from being read. */
    bool has_failed = pause->until_ns;
    if (backoff->has_answered || (!is_retry && !has_failed))
        return true;
    bool is_first_try = !is_retry || !has_failed;
    return has_tokens(is_first_try ? 1 : BUCKET_TOKENS / 2, attempt->now_ns);
}

static void start_pause(struct spy_delay *pause, long now_ns)
{
    pause->until_ns = now_ns + (FIRST_PAUSE_NS << pause->n_doublings);
    pause->n_doublings += pause->n_doublings < MAX_DOUBLINGS;
}

static void note_retry_failure(struct spy_backoff *backoff, const struct spy_attempt *attempt)
{
    backoff->next_place = attempt->place + 1;
    backoff->later_retry_snapshot = 0;
    start_pause(&backoff->retries, attempt->now_ns);
}

static void note_first_failure(struct spy_backoff *backoff, const struct spy_attempt *attempt)
{
    struct spy_delay *pause = pause_of(backoff, attempt->outlook), *retries = &backoff->retries;
    /* A counter that has worked is likely to again, whatever the retries of others have shown. */
    if (attempt->outlook == SPY_READABLE && !pause->n_doublings && retries->n_doublings > 1) {
        retries->n_doublings = 0;
        backoff->next_place = attempt->place;
        backoff->later_retry_snapshot = attempt->snapshot;
    }
    if (pause->n_failures < FREE_FAILURES) {
        pause->n_failures++;
        pause->until_ns = attempt->now_ns;
    } else {
        start_pause(pause, attempt->now_ns);
    }
    if (!retries->n_doublings)
        start_pause(retries, attempt->now_ns);
}

enum spy_outlook spy_backoff_note(struct spy_backoff *backoff, const struct spy_attempt *attempt,
                                  bool succeeded)
{
    struct spy_delay *pause = pause_of(backoff, attempt->outlook);
    if (succeeded) {
        backoff->has_answered = true;
        pause->n_doublings = 0;
        if (attempt->now_ns - pause->until_ns > RECOVERY_NS)
            pause->n_failures = 0;
        return SPY_READABLE;
    }
    if (!backoff->has_answered)
        take_token(attempt->now_ns);
    if (pause == &backoff->retries)
        note_retry_failure(backoff, attempt);
    else
        note_first_failure(backoff, attempt);
    return attempt->outlook == SPY_DOUBTFUL ? SPY_DOUBTFUL : SPY_FAILED;
}
