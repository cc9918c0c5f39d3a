/* The interposer's backoff, on a clock that the test turns: how often a query fails, and when a
 * counter is read again. */
#include "preload/backoff.h"

#include <string.h>

#include "../support/unit.h"

#define SECOND 1000000000L
#define HOUR 3600
#define N_COUNTERS 200

struct pipe {
    struct spy_backoff backoff;
    enum spy_outlook outlooks[N_COUNTERS];
    bool fails[N_COUNTERS];
    size_t n_counters, n_read; /* The second in the last snapshot. */
};

static struct spy_attempt now;

/* Each test starts long after the one before, so that the token bucket is full. */
static void make_pipe(struct pipe *pipe, size_t n_counters, enum spy_outlook outlook, bool fails)
{
    now.now_ns += SECOND * 2 * HOUR;
    *pipe = (struct pipe){ .n_counters = n_counters };
    for (size_t i = 0; i < n_counters; i++) {
        pipe->outlooks[i] = outlook;
        pipe->fails[i] = fails;
    }
}

static size_t read_pipe(struct pipe *pipe)
{
    size_t n_failures = pipe->n_read = 0;
    for (now.place = 0; now.place < pipe->n_counters; now.place++) {
        now.outlook = pipe->outlooks[now.place];
        if (!spy_backoff_allows(&pipe->backoff, &now))
            continue;
        bool fails = pipe->fails[now.place];
        pipe->outlooks[now.place] = spy_backoff_note(&pipe->backoff, &now, !fails);
        n_failures += fails;
        pipe->n_read += !fails;
    }
    return n_failures;
}

/* Takes a snapshot each second, and returns how many queries have failed. */
static size_t watch(struct pipe *pipes, size_t n_pipes, int seconds)
{
    size_t n_failures = 0;
    for (int i = 0; i < seconds; i++) {
        now.now_ns += SECOND;
        now.snapshot++;
        for (size_t j = 0; j < n_pipes; j++)
            n_failures += read_pipe(&pipes[j]);
    }
    return n_failures;
}

/* They are at 0, 1, 3, 7 and so on to 2,047 seconds, and then at 4,095. */
static void a_doubtful_pipe_fails_once_each_time_that_the_time_doubles(void **state)
{
    struct pipe pipe;
    make_pipe(&pipe, N_COUNTERS, SPY_DOUBTFUL, true);
    assert_int_equal(watch(&pipe, 1, HOUR), 12);
    assert_int_equal(watch(&pipe, 1, HOUR), 1);
}

static void counters_are_back_after_as_long_as_they_have_failed(void **state)
{
    for (int outage = 1; outage < HOUR; outage = outage * 3 / 2 + 1) {
        struct pipe pipe;
        make_pipe(&pipe, N_COUNTERS, SPY_NEW, false);
        watch(&pipe, 1, 1);
        memset(pipe.fails, true, sizeof pipe.fails);
        assert_in_range(watch(&pipe, 1, outage), 1, 32 + 3 * 12);
        memset(pipe.fails, false, sizeof pipe.fails);
        watch(&pipe, 1, outage + 3);
        assert_int_equal(pipe.n_read, N_COUNTERS);
    }
}

static void counters_that_always_fail_cost_no_other_its_readings(void **state)
{
    for (size_t blip = 1; blip < N_COUNTERS; blip += 50) {
        struct pipe pipe;
        make_pipe(&pipe, N_COUNTERS, SPY_NEW, false);
        pipe.fails[0] = pipe.fails[100] = true;
        for (int i = 0; i < HOUR; i++) {
            watch(&pipe, 1, 1);
            assert_int_equal(pipe.n_read, N_COUNTERS - 2);
        }
        pipe.fails[blip] = true;
        watch(&pipe, 1, 1);
        pipe.fails[blip] = false;
        watch(&pipe, 1, 1);
        assert_int_equal(pipe.n_read, N_COUNTERS - 2);
    }
}

static void many_pipes_that_never_answer_share_one_limit(void **state)
{
    static struct pipe pipes[1001];
    for (size_t i = 0; i < 1000; i++)
        make_pipe(&pipes[i], 1, SPY_DOUBTFUL, true);
    make_pipe(&pipes[1000], 5, SPY_NEW, false);
    assert_int_equal(watch(pipes, 1001, 1), 64);
    assert_int_equal(pipes[1000].n_read, 5);
    assert_int_equal(watch(pipes, 1001, HOUR), 60);
}

static void retries_leave_a_new_pipe_its_first_try(void **state)
{
    static struct pipe pipes[41];
    for (size_t i = 0; i < 41; i++)
        make_pipe(&pipes[i], 1, SPY_DOUBTFUL, i < 40);
    watch(pipes, 40, 100);
    watch(pipes, 41, 1);
    assert_int_equal(pipes[40].n_read, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_doubtful_pipe_fails_once_each_time_that_the_time_doubles),
        cmocka_unit_test(counters_are_back_after_as_long_as_they_have_failed),
        cmocka_unit_test(counters_that_always_fail_cost_no_other_its_readings),
        cmocka_unit_test(many_pipes_that_never_answer_share_one_limit),
        cmocka_unit_test(retries_leave_a_new_pipe_its_first_try),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
