/* Durations and times as people type them.  The Unix times here come from date(1). */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/unit.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/when.h"

/* 2026-03-01T14:30:05Z */
#define MOMENT (INT64_C(1772375405) * DPS_SECOND)

static int64_t duration(const char *text)
{
    struct dps_error err;
    int64_t ns;
    return dps_parse_duration(text, &ns, &err) ? -1 : ns;
}

static void durations_in_every_spelling(void **state)
{
    static const char *const tenth[] = {
        "100ms",    "0.1",      ".1s",           " 100 ms ",      "100MS",
        "100000us", "100000µs", "100000\u03bcs", "100\u00a0ms\r", "“100 milliseconds”"
    };
    for (size_t i = 0; i < DPS_COUNT(tenth); i++)
        assert_int_equal(duration(tenth[i]), 100 * DPS_MS);
    static const char *const ninety[] = { "1h30m", "1.5h", "90min", "1 hour 30 minutes", "5400" };
    for (size_t i = 0; i < DPS_COUNT(ninety); i++)
        assert_int_equal(duration(ninety[i]), 5400 * DPS_SECOND);
    static const char *const bad[] = {
        "",
        "ms",
        ".",
        "-1s",
        "1h30",
        "0,1",
        "1e3",
        "nan",
        "1.2.3",
        "5 parsecs",
        "99999999999999999999999d",
    };
    for (size_t i = 0; i < DPS_COUNT(bad); i++)
        assert_int_equal(duration(bad[i]), -1);
}

static void a_printed_duration_reads_back_exactly(void **state)
{
    uint64_t seed = 0;
    for (int round = 0; round < 10000; round++) {
        long long ns = (long long)(random_magnitude(&seed) % DPS_TIME_MAX);
        char text[48];
        snprintf(text, sizeof text, "%lld.%09lld", ns / DPS_SECOND, ns % DPS_SECOND);
        assert_int_equal(duration(text), ns);
    }
}

static struct dps_instant resolve(const char *text, int64_t start_unix_ns)
{
    const int64_t length_ns = 12 * 3600 * DPS_SECOND;
    struct dps_span span = { 500, 500 + length_ns, start_unix_ns, start_unix_ns + length_ns };
    struct dps_error err;
    struct dps_when when;
    assert_int_equal(dps_parse_when(text, &when, &err), 0);
    return dps_when_resolve(when, &span);
}

static void one_moment_in_every_spelling(void **state)
{
    static const char *const spellings[] = {
        "2026-03-01T14:30:05Z",
        "2026-03-01 14:30:05 UTC",
        "2026-03-01T16:30:05+02:00",
        "2026-03-01 09:30:05 -0500",
        "2026-03-01 15:30:05",
        "2026-03-01T15:30:05,000000000+01:00",
        "2026/03/01 14:30:05 GMT",
        "2026\u201103\u201101\u00a015:30:05",
        "15:30:05",
        "1772375405",
        "@1772375405.0",
        "1772375405000",
        "1772375405000000000",
    };
    setenv("TZ", "CET-1", 1);
    tzset();
    for (size_t i = 0; i < DPS_COUNT(spellings); i++) {
        struct dps_instant instant = resolve(spellings[i], MOMENT - 600 * DPS_SECOND);
        assert_true(instant.wall);
        assert_int_equal(instant.ns, MOMENT);
    }
    /* The recording runs past midnight. */
    assert_int_equal(resolve("01:30:05.5", MOMENT).ns, MOMENT + 36000 * DPS_SECOND + 500 * DPS_MS);
    assert_int_equal(resolve("90s", MOMENT).ns, 500 + 90 * DPS_SECOND);
    assert_int_equal(resolve("\u201311h", MOMENT).ns, 500 + 3600 * DPS_SECOND);
    assert_int_equal(resolve("-11h", MOMENT).ns, 500 + 3600 * DPS_SECOND);
}

static void impossible_times_are_refused(void **state)
{
    static const char *const bad[] = { "2026-02-30",
                                       "25:00",
                                       "12:30 pm",
                                       "01/03/2026",
                                       "now",
                                       "",
                                       "26-03-01",
                                       "01-03-26",
                                       "20260301",
                                       "202603011430",
                                       "20260301143005",
                                       "14:30.5",
                                       "14:30:61",
                                       "1,5s" };
    for (size_t i = 0; i < DPS_COUNT(bad); i++) {
        struct dps_error err;
        struct dps_when when;
        assert_int_equal(dps_parse_when(bad[i], &when, &err), -EINVAL);
    }
}

static void random_text_gives_a_time_or_a_message(void **state)
{
    static const char alphabet[] = "0123456789999-:.+@TZ smh";
    uint64_t seed = 0;
    for (int round = 0; round < 100000; round++) {
        char text[32] = { 0 };
        for (size_t i = random_below(&seed, sizeof text); i--;)
            text[i] = alphabet[random_below(&seed, sizeof alphabet - 1)];
        struct dps_error err;
        struct dps_when when;
        if (dps_parse_when(text, &when, &err))
            assert_non_null(strstr(err.text, text));
        else
            assert_true(when.ns >= 0 && (when.kind == DPS_WHEN_WALL || when.ns <= DPS_TIME_MAX));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_in_every_spelling),
        cmocka_unit_test(a_printed_duration_reads_back_exactly),
        cmocka_unit_test(one_moment_in_every_spelling),
        cmocka_unit_test(impossible_times_are_refused),
        cmocka_unit_test(random_text_gives_a_time_or_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
