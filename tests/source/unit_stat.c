/* The parser of /proc/PID/stat, on names that could derail it. */
#include <stdio.h>

#include "../support/unit.h"
#include "base/array.h"
#include "source/process/stat.h"

#define REST                                                                                     \
    " 77 5 5 0 -1 4194304 111 0 222 0 9 9 30 4 20 -5 3 0 987654 1 1 18446744073709551615 0 0 0 " \
    "0 0 0 0 0 0 0 0 0 17 1 0 0 0 0 0 0 0 0 140 150 0 0 0\n"

static void any_name_leaves_the_fields_alone(void **state)
{
    static const char alphabet[] = "() \n-1Za";
    uint64_t seed = 0;
    for (int round = 0; round < 5000; round++) {
        char name[16] = { 0 };
        for (size_t i = random_below(&seed, sizeof name); i--;)
            name[i] = alphabet[random_below(&seed, sizeof alphabet - 1)];
        char text[256];
        snprintf(text, sizeof text, "12 (%s) S" REST, name);

        struct dps_process_stat stat;
        assert_true(dps_process_stat_parse(text, &stat));
        assert_string_equal(stat.name, name);
        assert_int_equal(stat.parent, 77);
        assert_int_equal(stat.minor_faults, 111);
        assert_int_equal(stat.major_faults, 222);
        assert_int_equal(stat.children_ticks, 34);
        assert_int_equal(stat.n_threads, 3);
        assert_int_equal(stat.start_ticks, 987654);
        assert_false(stat.exited || stat.thread || stat.kernel_thread);
    }
}

static void a_dead_main_thread_is_no_exit(void **state)
{
    struct dps_process_stat stat;
    assert_true(dps_process_stat_parse("12 (a) Z" REST, &stat));
    assert_false(stat.exited);
}

static void text_that_ends_before_the_start_time_is_refused(void **state)
{
    static const char whole[] = "12 (a) S" REST;
    size_t needed = (size_t)(strstr(whole, "987654") - whole);
    for (size_t len = 0; len <= needed; len++) {
        char text[sizeof whole] = { 0 };
        memcpy(text, whole, len);
        struct dps_process_stat stat;
        assert_false(dps_process_stat_parse(text, &stat));
    }
}

/* As the clock of a process that is waited for between two readings. */
static int64_t read_vanishing_clock(int *n_readings)
{
    return (*n_readings)++ ? -1 : 7;
}

static void a_clock_within_a_bound_is_read_once(void **state)
{
    int n_readings = 0;
    int64_t bounded = DPS_CLAMP(read_vanishing_clock(&n_readings), 5, 9);
    assert_int_equal(bounded, 7);
    assert_int_equal(n_readings, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_name_leaves_the_fields_alone),
        cmocka_unit_test(a_dead_main_thread_is_no_exit),
        cmocka_unit_test(text_that_ends_before_the_start_time_is_refused),
        cmocka_unit_test(a_clock_within_a_bound_is_read_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
