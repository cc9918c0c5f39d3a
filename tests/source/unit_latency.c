/* The buckets of follow's histograms, on times of every size. */
#include "../support/unit.h"
#include "metric/follow.h"
#include "source/follow/latency.h"

static uint64_t bound_of(const struct dps_row *row, size_t label)
{
    return strtoull(dps_row_label(row, label), NULL, 10);
}

static void check(uint64_t ns)
{
    struct dps_latency latency = { 0 };
    struct dps_block block = { .table = &dps_follow_tables[DPS_FOLLOW_PATH_LATENCY] };
    assert_true(dps_latency_add(&latency, ns));
    assert_true(dps_latency_set_rows(&latency, &block, (const char *[]){ "path", "0" }, 0));
    uint64_t min = bound_of(block.rows.at[0], 2), max = bound_of(block.rows.at[0], 3);
    assert_in_range(ns, min, max);
    assert_true((max - min) * 16 <= min);

    /* Prometheus gets the powers of two as bounds. */
    for (unsigned bit = 0; bit < 63; bit++)
        assert_false(min <= DPS_BIT(bit) && DPS_BIT(bit) < max);
    dps_block_free(&block);
    dps_latency_free(&latency);
}

static void a_time_is_in_a_narrow_bucket(void **state)
{
    uint64_t seed = 0;
    for (unsigned bit = 0; bit < 40; bit++) {
        check(DPS_BIT(bit) - 1);
        check(DPS_BIT(bit));
        check(DPS_BIT(bit) + 1);
        for (int round = 0; round < 50; round++)
            check(DPS_BIT(bit) + random_below(&seed, DPS_BIT(bit)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(a_time_is_in_a_narrow_bucket) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
