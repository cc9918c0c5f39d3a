/* Numbers and outside text on their way to people. */
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <wchar.h>

#include "../support/unit.h"
#include "render/json.h"
#include "render/markup.h"
#include "render/text.h"
#include "render/units.h"

static void quantities_have_three_digits(void **state)
{
    assert_string_equal(dps_human_count(999).text, "999");
    assert_string_equal(dps_human_count(999.6).text, "1.00k");
    assert_string_equal(dps_human_count(0.001).text, "<0.01");
    assert_string_equal(dps_human_count(-12345).text, "-12.3k");
    assert_string_equal(dps_human_count(18446744073709551615.0).text, "18.4E");
    assert_string_equal(dps_human_bytes(1536).text, "1.50 KiB");
    assert_string_equal(dps_human_bytes(1023.5).text, "1.00 KiB");
    assert_string_equal(dps_human_bytes(1500).text, "1500 B");
    assert_string_equal(dps_human_ns(83).text, "83 ns");
    assert_string_equal(dps_human_ns(125e9).text, "2m05s");
    assert_string_equal(dps_human_ns(3599.7e9).text, "1h00m");
    assert_string_equal(dps_human_share(0.09999).text, "10.0%");
    assert_string_equal(dps_human_exact(1234567).text, "1,234,567");
}

/* Measured by libc, which also refuses broken UTF-8 and control characters. */
static int width_by_libc(const char *text)
{
    wchar_t wide[512];
    size_t n = mbstowcs(wide, text, 512);
    return n == (size_t)-1 ? -1 : wcswidth(wide, n);
}

static void any_bytes_fit_their_width_exactly(void **state)
{
    static const char *const pieces[] = {
        "a",    " ",        "é",    "漢",       "\033[2J",      "\n",
        "\x01", "\xc2\x9b", "\xff", "\xe6\xbc", "\xed\xa0\x80",
    };
    static const char *const locales[] = { "C", "C.UTF-8" };
    uint64_t seed = 0;
    for (int round = 0; round < 4000; round++) {
        assert_non_null(setlocale(LC_CTYPE, locales[round % 2]));
        struct dps_buf text = { 0 };
        struct dps_buf out = { 0 };
        for (uint64_t n = random_below(&seed, 8); n; n--)
            dps_buf_puts(&text, pieces[random_below(&seed, sizeof pieces / sizeof *pieces)]);
        int width = (int)random_below(&seed, 20);
        dps_text_fit(&out, dps_buf_str(&text), width, (enum dps_align)random_below(&seed, 2));
        assert_int_equal(width_by_libc(dps_buf_str(&out)), width);
        dps_buf_free(&text);
        dps_buf_free(&out);
    }
}

static void only_the_format_can_end_a_line(void **state)
{
    struct dps_buf out = { 0 };
    dps_text_printf(&out, "host %s", "a\n");
    dps_text_printf(&out, ", %s \n", "\033b");
    assert_string_equal(dps_buf_str(&out), "host a\\x0a, \\x1bb\n");
    dps_buf_free(&out);
}

/* The payload bits of both broken sequences spell an ASCII character that HTML reserves. */
static void markup_spells_out_broken_and_forbidden_characters(void **state)
{
    struct dps_buf out = { 0 };
    dps_markup_put(&out, DPS_SLICE("\xc0\xbc \xe0\xa6 \xef\xb7\x90 \xc3\xa9<"));
    assert_string_equal(dps_buf_str(&out), "\\xc0\\xbc \\xe0\\xa6 \\xef\\xb7\\x90 \xc3\xa9&lt;");
    dps_buf_free(&out);
}

static void doubles_read_back_from_json(void **state)
{
    uint64_t seed = 0;
    struct dps_buf out = { 0 };
    for (int round = 0; round < 20000; round++) {
        uint64_t bits = next_random(&seed);
        double value = (double)(int64_t)random_magnitude(&seed) / 100;
        if (round % 2)
            memcpy(&value, &bits, sizeof value);
        dps_buf_clear(&out);
        dps_json_put_double(&out, value);
        if (isfinite(value))
            assert_true(strtod(dps_buf_str(&out), NULL) == value);
        else
            assert_string_equal(dps_buf_str(&out), "null");
    }
    dps_buf_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_have_three_digits),
        cmocka_unit_test(any_bytes_fit_their_width_exactly),
        cmocka_unit_test(only_the_format_can_end_a_line),
        cmocka_unit_test(markup_spells_out_broken_and_forbidden_characters),
        cmocka_unit_test(doubles_read_back_from_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
