/* The sketch's quantiles against those of the sorted values. */
#include <math.h>

#include "../support/unit.h"
#include "base/array.h"
#include "series/sketch.h"

static const double shares[] = { 0, 0.5, 0.95, 0.99, 1 };

static int compare_doubles(const void *a, const void *b)
{
    return DPS_COMPARE(*(const double *)a, *(const double *)b);
}

/* Returns the number of bins that it took. */
static size_t check(double *values, size_t n, double tolerance)
{
    struct dps_sketch sketch = { 0 };
    for (size_t i = 0; i < n; i++)
        assert_true(dps_sketch_add(&sketch, values[i]));
    size_t capacity = sketch.capacity;
    double quantiles[DPS_COUNT(shares)];
    dps_sketch_finish(&sketch, shares, quantiles, DPS_COUNT(shares));

    qsort(values, n, sizeof *values, compare_doubles);
    for (size_t i = 0; i < DPS_COUNT(shares); i++) {
        double position = shares[i] * (double)(n - 1);
        double low = values[(size_t)floor(position)];
        double expected =
            low + (values[(size_t)ceil(position)] - low) * (position - floor(position));
        assert_true(fabs(quantiles[i] - expected) <= tolerance * fabs(expected));
    }
    return capacity;
}

static double values[200000];

static void few_distinct_values_are_exact(void **state)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t dice = seed;
        size_t n = 1 + random_below(&dice, 5000);
        uint64_t n_distinct = 1 + random_below(&dice, 1024);
        for (size_t i = 0; i < n; i++)
            values[i] = 1e9 + (double)random_below(&dice, n_distinct) / 3;
        check(values, n, 0);
    }
}

static void many_are_close_and_take_bounded_room(void **state)
{
    uint64_t dice = 1;
    for (size_t i = 0; i < DPS_COUNT(values); i++)
        values[i] = 1e6 + (double)random_below(&dice, 3000000);
    assert_in_range(check(values, DPS_COUNT(values), 0.004), 1, 2048);

    for (size_t i = 0; i < DPS_COUNT(values); i++)
        values[i] = -(double)random_magnitude(&dice);
    assert_in_range(check(values, DPS_COUNT(values), 0.004), 1, 2 * 64 * 256);
}

static void a_constant_takes_no_room(void **state)
{
    for (size_t i = 0; i < 1000; i++)
        values[i] = 42;
    assert_int_equal(check(values, 1000, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_distinct_values_are_exact),
        cmocka_unit_test(many_are_close_and_take_bounded_room),
        cmocka_unit_test(a_constant_takes_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
