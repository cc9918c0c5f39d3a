/* The rules of the metrics page that take minutes, or a million rows, to show. */
#include "export/prometheus/prometheus.h"

#include <pthread.h>
#include <stdio.h>

#include "../support/unit.h"

enum {
    PACKETS,
    BUSY,
    SKEW,
    LOAD
};

static const struct dps_metric metrics[] = {
    [PACKETS] = { "t.packets", DPS_COUNTER, "packets", "a\\b\n\"c\"" },
    [BUSY] = { "t.busy_ns", DPS_COUNTER, "ns", "Busy" },
    [SKEW] = { "t.skew_ns", DPS_GAUGE, "ns", "Skew" },
    [LOAD] = { "t.load", DPS_FLOAT_GAUGE, "tasks", "Load" },
};
static const struct dps_metric note_metrics[] = { { "t.info", DPS_GAUGE, "info", "Always 1" } };
static const char *const labels[] = { "id", "job" };
static const struct dps_table rows_table = { "t", "t.rows", 0, labels, 1, 0, DPS_METRICS(metrics) };
static const struct dps_table notes_table = { "t", "t.notes", DPS_LABELS(labels),
                                              DPS_METRICS(note_metrics), .annotates = "t.rows" };

struct rig {
    struct dps_prometheus *prometheus;
    struct dps_block rows, notes;
    int64_t now_ns;
    struct dps_buf page;
};

static struct dps_row *add_row(struct rig *rig, size_t id)
{
    char text[24];
    snprintf(text, sizeof text, "%zu", id);
    struct dps_row *row = dps_block_add(&rig->rows, (const char *[]){ text });
    dps_values_set(dps_block_values(&rig->rows, row), PACKETS, 0);
    return row;
}

static struct rig start(size_t max_series, size_t n_rows)
{
    struct rig rig = { .rows.table = &rows_table, .notes.table = &notes_table };
    struct dps_error err;
    assert_int_equal(dps_prometheus_new(max_series, &rig.prometheus, &err), 0);
    for (size_t i = 0; i < n_rows; i++)
        add_row(&rig, i);
    return rig;
}

static void finish(struct rig *rig)
{
    dps_prometheus_free(rig->prometheus);
    dps_block_free(&rig->rows);
    dps_block_free(&rig->notes);
    dps_buf_free(&rig->page);
}

static uint64_t *packets(struct rig *rig, size_t index)
{
    return &dps_block_at(&rig->rows, index)->raw[PACKETS];
}

static void scrape(struct rig *rig, int64_t now_ns)
{
    struct dps_error err;
    dps_buf_clear(&rig->page);
    assert_int_equal(
        dps_prometheus_render(rig->prometheus, DPS_FULL_AUDIENCE, now_ns, &rig->page, &err), 0);
}

static void tick(struct rig *rig)
{
    rig->now_ns += DPS_SECOND;
    dps_block_end(&rig->rows);
    struct dps_block *blocks[] = { &rig->rows, &rig->notes };
    dps_prometheus_add(rig->prometheus, &(struct dps_frame){ .time_ns = rig->now_ns,
                                                             .period_ns = DPS_SECOND,
                                                             .blocks = blocks,
                                                             .n_blocks = 2 });
    scrape(rig, rig->now_ns);
}

static size_t count(struct rig *rig, const char *text)
{
    size_t n_found = 0;
    for (const char *at = dps_buf_str(&rig->page); (at = strstr(at, text)); at++)
        n_found++;
    return n_found;
}

static bool shows(struct rig *rig, size_t id)
{
    char text[64];
    snprintf(text, sizeof text, "\ndpscope_t_packets_total{id=\"%zu\"}", id);
    return count(rig, text);
}

#define assert_line(rig, line) assert_int_equal(count(rig, "\n" line "\n"), 1)
#define OMITTED "dpscope_omitted_series{metric=\"dpscope_t_packets_total\"} "

static void numbers_keep_every_digit(void **state)
{
    struct rig rig = start(10, 1);
    struct dps_values *values = dps_block_at(&rig.rows, 0);
    dps_values_set(values, PACKETS, UINT64_MAX);
    dps_values_set(values, BUSY, UINT64_C(18000000000000000001));
    dps_values_set(values, SKEW, (uint64_t)-5);
    dps_values_set_float(values, LOAD, 0.1 + 0.2);
    tick(&rig);
    assert_line(&rig, "dpscope_t_packets_total{id=\"0\"} 18446744073709551615");
    assert_line(&rig, "dpscope_t_busy_seconds_total{id=\"0\"} 18000000000.000000001");
    assert_line(&rig, "dpscope_t_skew_seconds{id=\"0\"} -0.000000005");
    assert_line(&rig, "dpscope_t_load{id=\"0\"} 0.30000000000000004");
    assert_line(&rig, "# HELP dpscope_t_packets_total a\\\\b\\n\"c\"");
    finish(&rig);
}

static void totals_absent_values_and_old_rows_are_left_out(void **state)
{
    struct rig rig = start(3, 4);
    rig.rows.rows.at[0]->flags = DPS_ROW_TOTAL;
    tick(&rig);
    assert_true(!shows(&rig, 0) && shows(&rig, 1) && shows(&rig, 2) && shows(&rig, 3));
    dps_block_at(&rig.rows, 1)->present = dps_block_at(&rig.rows, 2)->present = 0;
    dps_block_retire(&rig.rows, rig.rows.rows.at[2]);
    tick(&rig);
    assert_true(!shows(&rig, 1) && !shows(&rig, 2) && shows(&rig, 3));
    assert_int_equal(count(&rig, "busy") + count(&rig, "omitted"), 0);
    finish(&rig);
}

static void the_newest_of_equal_rows_stands(void **state)
{
    struct rig rig = start(10, 0);
    const char *const texts[] = { "a\xff", "a\xfe", "b", "b" };
    for (size_t i = 0; i < DPS_COUNT(texts); i++)
        dps_values_set(dps_block_values(&rig.rows, dps_block_add(&rig.rows, &texts[i])), PACKETS,
                       i);
    tick(&rig);
    assert_int_equal(count(&rig, "\ndpscope_t_packets_total"), 2);
    assert_line(&rig, "dpscope_t_packets_total{id=\"a\ufffd\"} 1");
    assert_line(&rig, "dpscope_t_packets_total{id=\"b\"} 3");
    assert_line(&rig, OMITTED "2");
    finish(&rig);
}

static void an_overdue_source_is_withheld(void **state)
{
    struct rig rig = start(10, 1);
    tick(&rig);
    scrape(&rig, rig.now_ns + 8 * DPS_SECOND);
    assert_true(shows(&rig, 0));
    assert_line(&rig, "dpscope_source_stale{source=\"t\"} 0");
    scrape(&rig, rig.now_ns + 8 * DPS_SECOND + 1);
    assert_false(shows(&rig, 0));
    assert_line(&rig, "dpscope_source_stale{source=\"t\"} 1");
    assert_line(&rig, "dpscope_source_age_seconds{source=\"t\"} 8.000000001");
    finish(&rig);
}

static void zeros_of_a_link_that_is_down_are_no_reset(void **state)
{
    struct rig rig = start(10, 1);
    const uint64_t readings[] = { 0, 900, 0, 0, 901, 0, 3 };
    for (size_t i = 0; i < DPS_COUNT(readings); i++) {
        *packets(&rig, 0) = readings[i];
        tick(&rig);
        assert_int_equal(shows(&rig, 0), !i || readings[i]);
    }
    finish(&rig);
}

static void noise_replaces_no_row_but_a_flood_does(void **state)
{
    enum {
        N_ROWS = 200
    };
    struct rig rig = start(20, N_ROWS);
    uint64_t seed = 1;
    bool was_shown[N_ROWS];
    for (int second = 0; second < 900; second++) {
        for (size_t i = 0; i < N_ROWS; i++)
            *packets(&rig, i) += random_below(&seed, 200);
        tick(&rig);
        for (size_t i = 0; i < N_ROWS && second >= 30 && second % 15 == 0; i++) {
            assert_true(second == 30 || was_shown[i] == shows(&rig, i));
            was_shown[i] = shows(&rig, i);
        }
    }
    size_t outsider = 0;
    while (was_shown[outsider])
        outsider++;
    *packets(&rig, outsider) += 100000;
    tick(&rig);
    size_t n_changes = 0;
    for (size_t i = 0; i < N_ROWS; i++)
        n_changes += was_shown[i] != shows(&rig, i);
    assert_true(shows(&rig, outsider));
    assert_int_equal(n_changes, 2);
    finish(&rig);
}

static void an_old_burst_fades(void **state)
{
    struct rig rig = start(1, 2);
    tick(&rig);
    *packets(&rig, 0) = 1000000;
    for (int second = 0; second < 1800; second++) {
        *packets(&rig, 1) += 100;
        tick(&rig);
        assert_true(second > 600 || shows(&rig, 0));
    }
    assert_true(shows(&rig, 1));
    finish(&rig);
}

static void what_is_left_out_is_counted(void **state)
{
    struct rig rig = start(1, 3);
    *packets(&rig, 0) = 40;
    *packets(&rig, 1) = 50;
    tick(&rig);
    assert_true(shows(&rig, 1));
    assert_line(&rig, OMITTED "2");
    assert_line(&rig, "dpscope_omitted_t_packets_total 0");

    *packets(&rig, 0) += 7;
    *packets(&rig, 1) += 1000;
    add_row(&rig, 3)->born_ns = rig.now_ns;
    *packets(&rig, 3) = 20;
    add_row(&rig, 4); /* Of unknown age. */
    *packets(&rig, 4) = 300;
    tick(&rig);
    assert_line(&rig, OMITTED "4");
    assert_line(&rig, "dpscope_omitted_t_packets_total 27");

    for (size_t i = 0; i < 4; i++) {
        dps_block_at(&rig.rows, i)->present = 0;
        dps_block_retire(&rig.rows, rig.rows.rows.at[i]);
    }
    tick(&rig);
    assert_line(&rig, "dpscope_t_packets_total{id=\"4\"} 300");
    assert_line(&rig, OMITTED "0");
    assert_line(&rig, "dpscope_omitted_t_packets_total 27");
    finish(&rig);
}

static void notes_go_with_their_rows(void **state)
{
    struct rig rig = start(1, 3);
    DPS_EACH (row, &rig.rows.rows) {
        struct dps_row *note = dps_block_add(&rig.notes, (const char *[]){ (*row)->labels, "x" });
        dps_values_set(dps_block_values(&rig.notes, note), 0, 1);
    }
    tick(&rig);
    *packets(&rig, 2) = 5;
    tick(&rig);
    assert_int_equal(count(&rig, "\ndpscope_t_info"), 1);
    assert_line(&rig, "dpscope_t_info{id=\"2\",exported_job=\"x\"} 1");
    finish(&rig);
}

static void the_busiest_of_a_million_are_found(void **state)
{
    struct rig rig = start(100, 1000000);
    tick(&rig);
    for (size_t i = 0; i < 1000000; i++)
        *packets(&rig, i) = i % 10000 == 9999 ? 1000 : i % 400;
    tick(&rig);
    for (size_t i = 9999; i < 1000000; i += 10000)
        assert_true(shows(&rig, i));
    assert_line(&rig, OMITTED "999900");
    assert_in_range(rig.page.len, 1, 10000);
    finish(&rig);
}

/* A scrape by the only scraper there is. */
static void scrape_again(struct rig *rig, uint64_t *had)
{
    dps_prometheus_settle(rig->prometheus, *had);
    *had = dps_prometheus_serial(rig->prometheus);
    scrape(rig, rig->now_ns);
}

static struct rig start_scraped(size_t max_series, size_t n_rows, uint64_t *had)
{
    struct rig rig = start(max_series, n_rows);
    tick(&rig);
    *had = UINT64_MAX;
    scrape_again(&rig, had);
    return rig;
}

static void add_burst(struct rig *rig, size_t id, uint64_t n_packets)
{
    add_row(rig, id)->born_ns = rig->now_ns;
    *packets(rig, rig->rows.rows.n - 1) = n_packets;
}

static void end_row(struct rig *rig, size_t index)
{
    dps_block_at(&rig->rows, index)->present = 0;
    dps_block_retire(&rig->rows, rig->rows.rows.at[index]);
}

static void a_new_series_is_scraped_at_its_start_first(void **state)
{
    uint64_t had;
    struct rig rig = start_scraped(10, 0, &had);
    add_burst(&rig, 0, 4908);
    dps_values_set(dps_block_at(&rig.rows, 0), SKEW, 7);
    add_row(&rig, 1); /* Of unknown age. */
    *packets(&rig, 1) = 300;
    tick(&rig);
    *packets(&rig, 1) = 350;
    for (int second = 0; second < 600; second++)
        tick(&rig);
    scrape_again(&rig, &had);
    assert_line(&rig, "dpscope_t_packets_total{id=\"0\"} 0");
    assert_line(&rig, "dpscope_t_skew_seconds{id=\"0\"} 0.000000007");
    assert_line(&rig, "dpscope_t_packets_total{id=\"1\"} 300");
    assert_int_equal(count(&rig, "busy"), 0);
    scrape_again(&rig, &had);
    assert_line(&rig, "dpscope_t_packets_total{id=\"0\"} 4908");
    assert_line(&rig, "dpscope_t_packets_total{id=\"1\"} 350");
    finish(&rig);
}

static void an_expected_row_has_its_zero_already(void **state)
{
    uint64_t had;
    struct rig rig = start_scraped(2, 1, &had);
    struct dps_block expected = { &rows_table };
    for (const char *const *id = (const char *[]){ "1", "2", NULL }; *id; id++)
        dps_values_set(dps_block_values(&expected, dps_block_add(&expected, id)), PACKETS, 0);
    rig.rows.expected = &expected;
    tick(&rig);
    scrape_again(&rig, &had);
    assert_line(&rig, "dpscope_t_packets_total{id=\"1\"} 0");
    assert_int_equal(shows(&rig, 2) + count(&rig, "omitted"), 0);
    add_burst(&rig, 1, 4908);
    tick(&rig);
    scrape_again(&rig, &had);
    assert_line(&rig, "dpscope_t_packets_total{id=\"1\"} 4908");
    dps_block_free(&expected);
    finish(&rig);
}

/* The value after 'name' on the page, or -1. */
static long long value_of(struct rig *rig, const char *name)
{
    const char *at = strstr(dps_buf_str(&rig->page), name);
    return at ? strtoll(at + strlen(name), NULL, 10) : -1;
}

/* Each row has one burst, and most end before the next scrape.  Added up as Prometheus does it, the
 * series' increases and that of the omitted ones are all packets, under a low limit or a high one.
 */
static void no_burst_is_lost(void **state)
{
    enum {
        N_ROWS = 120
    };
    for (uint64_t round = 1; round <= 12; round++) {
        uint64_t seed = round, had, n_sent = 0, n_seen = 0, bursts[N_ROWS] = { 0 };
        long long last[N_ROWS + 1];
        memset(last, -1, sizeof last);
        size_t n_rows = 0, max_series = round % 2 ? 6 : 1000;
        struct rig rig = start_scraped(max_series, 0, &had);
        for (int second = 0; second < 500; second++) {
            if (rig.rows.rows.n && (rig.rows.rows.n == 6 || !random_below(&seed, 3)))
                end_row(&rig, random_below(&seed, rig.rows.rows.n));
            if (n_rows < N_ROWS && random_below(&seed, 2)) {
                n_sent += bursts[n_rows] = 1 + random_below(&seed, 5000);
                add_burst(&rig, n_rows, bursts[n_rows]);
                n_rows++;
            }
            tick(&rig);
            if (random_below(&seed, 2 * round) && second < 490)
                continue;
            scrape_again(&rig, &had);
            assert_in_range(count(&rig, "\ndpscope_t_packets_total"), 0, max_series);
            for (size_t i = 0; i <= N_ROWS; i++) {
                char name[64] = "\ndpscope_omitted_t_packets_total ";
                if (i < N_ROWS)
                    snprintf(name, sizeof name, "\ndpscope_t_packets_total{id=\"%zu\"} ", i);
                long long value = value_of(&rig, name);
                if (value < 0)
                    continue;
                assert_true(value >= last[i] &&
                            (i == N_ROWS || !value || (uint64_t)value == bursts[i]));
                n_seen += last[i] < 0 ? 0 : (uint64_t)(value - last[i]);
                last[i] = value;
            }
        }
        assert_int_equal(n_seen, n_sent);
        assert_int_equal(count(&rig, "\ndpscope_t_packets_total"), 0);
        finish(&rig);
    }
}

static void *churn(void *arg)
{
    struct rig *rig = arg;
    for (size_t i = 10; i < 2000; i++) {
        end_row(rig, 0);
        add_row(rig, i);
        tick(rig);
    }
    return NULL;
}

static void pages_are_whole_while_rows_come_and_go(void **state)
{
    struct rig rig = start(5, 10);
    tick(&rig);
    struct rig reader = { rig.prometheus };
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, churn, &rig), 0);
    while (pthread_tryjoin_np(thread, NULL)) {
        scrape(&reader, 0);
        assert_int_equal(count(&reader, "\ndpscope_t_packets_total"), 5);
    }
    dps_buf_free(&reader.page);
    finish(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_keep_every_digit),
        cmocka_unit_test(totals_absent_values_and_old_rows_are_left_out),
        cmocka_unit_test(the_newest_of_equal_rows_stands),
        cmocka_unit_test(an_overdue_source_is_withheld),
        cmocka_unit_test(zeros_of_a_link_that_is_down_are_no_reset),
        cmocka_unit_test(noise_replaces_no_row_but_a_flood_does),
        cmocka_unit_test(an_old_burst_fades),
        cmocka_unit_test(what_is_left_out_is_counted),
        cmocka_unit_test(notes_go_with_their_rows),
        cmocka_unit_test(the_busiest_of_a_million_are_found),
        cmocka_unit_test(a_new_series_is_scraped_at_its_start_first),
        cmocka_unit_test(an_expected_row_has_its_zero_already),
        cmocka_unit_test(no_burst_is_lost),
        cmocka_unit_test(pages_are_whole_while_rows_come_and_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
