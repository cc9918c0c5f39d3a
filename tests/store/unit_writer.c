/* The writer on an output that stalls: a FIFO whose reader goes on only when told. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/unit.h"
#include "base/file.h"
#include "store/reader.h"
#include "store/writer.h"

#define N_FRAMES 200
#define NUMBERS_A_FRAME 100000
#define HOUR_NS (3600 * DPS_SECOND)

static sem_t go_on;

static void *copy_when_told(void *arg)
{
    int from = open("stalled.fifo", O_RDONLY);
    int to = open("stalled.dps", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    sem_wait(&go_on);
    char bytes[65536];
    for (ssize_t n; (n = read(from, bytes, sizeof bytes)) > 0;)
        dps_write_all(to, bytes, (size_t)n);
    close(from);
    close(to);
    return NULL;
}

/* Each has about a megabyte that does not compress. */
static void add_frames(struct dps_writer *writer)
{
    static uint64_t numbers[NUMBERS_A_FRAME];
    uint64_t seed = 0;
    struct dps_buf events = { 0 };
    for (int i = 1; i <= N_FRAMES; i++) {
        for (size_t j = 0; j < NUMBERS_A_FRAME; j++)
            numbers[j] = next_random(&seed);
        dps_buf_clear(&events);
        size_t start = dps_event_begin(&events, "ballast", i);
        dps_event_uints(&events, "numbers", numbers, NUMBERS_A_FRAME);
        dps_event_end(&events, start);
        struct dps_frame frame = { "standin", .time_ns = i };
        frame.events = dps_cursor_over(events.data, events.len);
        dps_writer_add(writer, &frame);
    }
    dps_buf_free(&events);
}

static void check_recording(uint64_t n_lost)
{
    struct dps_error err;
    struct dps_reader *reader = NULL;
    assert_int_equal(dps_reader_open("stalled.dps", NULL, NULL, &reader, &err), 0);
    uint64_t n_kept = 0;
    uint64_t n_confessed = 0;
    for (const struct dps_frame *frame; dps_reader_next(reader, &frame, &err) > 0;) {
        struct dps_cursor events = frame->events;
        struct dps_event event;
        assert_true(dps_event_next(&events, &event));
        const char *warning = dps_event_warning(&event);
        n_kept += !warning;
        n_confessed += warning ? strtoul(warning + strlen("lost "), NULL, 10) : 0;
    }
    assert_true(dps_reader_health(reader).finished);
    assert_int_equal(n_confessed, n_lost);
    assert_int_equal(n_kept + n_lost, N_FRAMES);
    dps_reader_close(reader);
}

static void a_stalled_output_blocks_no_frame_and_its_losses_are_counted(void **state)
{
    assert_int_equal(mkfifo("stalled.fifo", 0600), 0);
    sem_init(&go_on, 0, 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, copy_when_told, NULL), 0);
    struct dps_error err;
    struct dps_writer *writer = NULL;
    struct dps_target_opts target = { "stalled.fifo" };
    assert_int_equal(dps_writer_open(&target, &(struct dps_origin){ 0 }, &writer, &err), 0);

    add_frames(writer);
    uint64_t n_lost = dps_writer_totals(writer).n_lost_frames;
    assert_in_range(n_lost, 1, N_FRAMES - 64);
    dps_writer_finish(writer);
    sem_post(&go_on);
    dps_writer_close(writer, false);
    pthread_join(thread, NULL);

    check_recording(n_lost);
    unlink("stalled.fifo");
    unlink("stalled.dps");
}

static void add_hours(struct dps_writer *writer, int first, int last)
{
    struct dps_error err;
    for (int64_t hour = first; hour <= last; hour++) {
        dps_writer_add(writer, &(struct dps_frame){ "standin", .time_ns = hour * HOUR_NS });
        assert_int_equal(dps_writer_flush(writer, &err), 0);
    }
}

static int64_t first_hour(const char *path)
{
    struct dps_error err;
    struct dps_reader *reader = NULL;
    struct dps_span span;
    assert_int_equal(dps_reader_open(path, NULL, NULL, &reader, &err), 0);
    assert_int_equal(dps_reader_span(reader, &span, &err), 0);
    dps_reader_close(reader);
    return span.start_ns / HOUR_NS;
}

/* As when the server of record -r is away, or the recorder is stopped. */
static void a_gap_within_a_run_does_not_push_out_what_led_up_to_it(void **state)
{
    struct dps_error err;
    struct dps_writer *writer = NULL;
    struct dps_target_opts target = { "gap.dps", true, 24 * HOUR_NS };
    struct dps_origin origin = { .interval_ns = HOUR_NS };
    assert_int_equal(dps_writer_open(&target, &origin, &writer, &err), 0);
    add_hours(writer, 1, 12);
    add_hours(writer, 1000, 1007);
    assert_int_equal(first_hour(target.path), 1);
    dps_writer_close(writer, false);

    target.force = false;
    assert_int_equal(dps_writer_open(&target, &origin, &writer, &err), 0);
    assert_int_equal(first_hour(target.path), 1);
    add_hours(writer, 2000, 2040);
    assert_in_range(first_hour(target.path), 2040 - 24 - 8, 2040 - 24);
    dps_writer_close(writer, false);
}

int main(void)
{
    /* A writer that waits for its output would hang this test. */
    alarm(60);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_output_blocks_no_frame_and_its_losses_are_counted),
        cmocka_unit_test(a_gap_within_a_run_does_not_push_out_what_led_up_to_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
