/* The sampler with stand-ins: a source that hangs, one that fails, and a wall clock that is set. */
#include <semaphore.h>
#include <unistd.h>

#include "../support/unit.h"
#include "source/sampler/sampler.h"

#define STEP_SECONDS 3600

static atomic_int wall_shift_s, n_counted_reads;

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int rc = __real_clock_gettime(clock, time);
    if (clock == CLOCK_REALTIME)
        time->tv_sec += wall_shift_s;
    return rc;
}

static const struct dps_metric metrics[] = { { "standin.reads", DPS_COUNTER, "reads", "" } };
static const struct dps_table tables[] = { { "standin", "standin.reads", DPS_METRICS(metrics) } };

static sem_t hanging, released, ticked;

static int standin_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                        struct dps_error *err)
{
    return dps_block_add(sample->blocks, NULL) ? 0 : dps_no_memory(err);
}

static int hang_on_second_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    uint64_t *n_reads = state;
    if (++*n_reads == 2) {
        sem_post(&hanging);
        sem_wait(&released);
    }
    dps_values_set(dps_block_at(sample->blocks, 0), 0, *n_reads);
    return 0;
}

static int fail_after_first_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    if (sample->previous_ns)
        return dps_reject(err, -EIO, "it broke");
    dps_values_set(dps_block_at(sample->blocks, 0), 0, 1);
    return 0;
}

static void standin_close(void *state)
{
}

struct seen {
    uint64_t n_ticks, n_values, last_value;
    int n_warnings;
    int64_t step_ns;
    int64_t first_wall_ns, last_wall_ns;
};

static void note_events(struct seen *seen, struct dps_cursor events)
{
    for (struct dps_event event; dps_event_next(&events, &event);) {
        struct dps_field field;
        seen->n_warnings += !strcmp(dps_event_warning(&event) ?: "", "standin: it broke");
        if (!strcmp(event.type, "clock.step") && dps_field_next(&event.fields, &field))
            seen->step_ns = field.sint;
    }
}

static void take_frame(void *context, const struct dps_frame *frame)
{
    struct seen *seen = context;
    seen->n_values += dps_frame_find(frame, "standin.reads", &seen->last_value);
    seen->first_wall_ns = seen->first_wall_ns ?: frame->clock.wall_ns;
    seen->last_wall_ns = frame->clock.wall_ns;
    note_events(seen, frame->events);
    if (frame->flags & DPS_FRAME_ENDS_TICK) {
        seen->n_ticks++;
        sem_post(&ticked);
    }
}

static struct dps_source_opts chosen;

static struct dps_sampler *start(const struct dps_source_class *class, struct seen *seen)
{
    sem_init(&hanging, 0, 0);
    sem_init(&released, 0, 0);
    sem_init(&ticked, 0, 0);
    struct dps_error err;
    struct dps_sampler *sampler = NULL;
    assert_int_equal(dps_sampler_new(DPS_MS, take_frame, seen, &sampler, &err), 0);
    assert_int_equal(dps_sampler_add(sampler, class, &chosen, &err), 0);
    dps_sampler_begin(sampler);
    assert_int_equal(dps_sampler_run(sampler, INT64_MAX, &err), 0);
    return sampler;
}

static void await_new_ticks(int count)
{
    while (!sem_trywait(&ticked))
        continue;
    while (count--)
        sem_wait(&ticked);
}

#define STANDIN                                                                                  \
    .name = "standin", DPS_TABLES(tables), .state_size = sizeof(uint64_t), .open = standin_open, \
    .close = standin_close

static void ticks_go_on_while_a_slow_source_hangs(void **state)
{
    static const struct dps_source_class class = { STANDIN, .read = hang_on_second_read,
                                                   .slow_period_ns = DPS_MS };
    struct seen seen = { 0 };
    struct dps_sampler *sampler = start(&class, &seen);
    sem_wait(&hanging);
    await_new_ticks(20);
    sem_post(&released);
    dps_sampler_end(sampler);
    dps_sampler_free(sampler);

    assert_true(seen.n_ticks > 20);
    /* The first, the one that hung, and a last one to complete its totals. */
    assert_true(seen.last_value >= 3);
    assert_int_equal(seen.n_values, seen.last_value);
}

static int open_nothing(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                        struct dps_error *err)
{
    return 0;
}

static int count_reads(void *state, struct dps_sample *sample, struct dps_error *err)
{
    n_counted_reads++;
    return 0;
}

/* A link to our own namespace stands in for a name in /run/netns. */
static void a_deleted_namespace_ends_the_rest_of_its_reader(void **state)
{
    static const struct dps_source_class class = {
        .name = "standin",
        DPS_TABLES(tables),
        .netns_state_size = 1,
        .slow_period_ns = 3600 * DPS_SECOND,
        .state_size = 1,
        .open = open_nothing,
        .read = count_reads,
        .close = standin_close,
    };
    char path[] = "/tmp/dpscope-netns-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(symlink("/proc/self/ns/net", path), 0);
    assert_true(dps_names_add(&chosen.namespaces, path));
    struct seen seen = { 0 };
    struct dps_sampler *sampler = start(&class, &seen);
    await_new_ticks(200);
    assert_int_equal(unlink(path), 0);
    while (n_counted_reads < 2)
        await_new_ticks(1);
    await_new_ticks(200);
    dps_sampler_free(sampler);
    dps_names_free(&chosen.namespaces);
    assert_int_equal(n_counted_reads, 2);
}

static void a_failing_source_warns_once_and_has_no_values(void **state)
{
    static const struct dps_source_class class = { STANDIN, .read = fail_after_first_read };
    struct seen seen = { 0 };
    struct dps_sampler *sampler = start(&class, &seen);
    await_new_ticks(5);
    dps_sampler_end(sampler);
    dps_sampler_free(sampler);
    assert_int_equal(seen.n_warnings, 1);
    assert_int_equal(seen.n_values, 1);
}

static void a_step_of_the_wall_clock_is_followed_and_told(void **state)
{
    static const struct dps_source_class class = { STANDIN, .read = fail_after_first_read };
    struct seen seen = { 0 };
    struct dps_sampler *sampler = start(&class, &seen);
    wall_shift_s = STEP_SECONDS;
    await_new_ticks(3);
    dps_sampler_end(sampler);
    dps_sampler_free(sampler);
    assert_in_range(seen.step_ns, STEP_SECONDS * DPS_SECOND - DPS_MS,
                    STEP_SECONDS * DPS_SECOND + DPS_MS);
    assert_int_equal(seen.last_wall_ns - seen.first_wall_ns, seen.step_ns);
}

int main(void)
{
    /* A sampler that waits for the hung source would hang this test. */
    alarm(60);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_go_on_while_a_slow_source_hangs),
        cmocka_unit_test(a_deleted_namespace_ends_the_rest_of_its_reader),
        cmocka_unit_test(a_failing_source_warns_once_and_has_no_values),
        cmocka_unit_test(a_step_of_the_wall_clock_is_followed_and_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
