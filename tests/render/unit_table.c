/* Tables and findings in each format, and the wrapping of their lines. */
#include <jansson.h>
#include <math.h>

#include "../support/unit.h"
#include "render/finding.h"
#include "render/json.h"
#include "render/table_printer.h"
#include "render/wrap.h"

static const struct dps_result_column columns[] = {
    { "name", "port" },
    { "bytes", "in all", dps_human_bytes },
    { "up", NULL, dps_result_flag },
};

static void expect_text(struct dps_buf *styled, const char *expected)
{
    struct dps_buf plain = { 0 };
    dps_text_paint(&plain, styled, false);
    assert_string_equal(dps_buf_str(&plain), expected);
    dps_buf_free(&plain);
    dps_buf_free(styled);
}

static void print_ports(struct dps_table_printer printer, const char *long_name)
{
    struct dps_result_tables tables = { 0 };
    dps_result_begin(&tables, "ports", "Ports", columns, DPS_COUNT(columns));
    dps_result_text(&tables, long_name);
    DPS_RESULT_NUMBERS(&tables, 1536, 1);
    dps_result_text(&tables, "b");
    DPS_RESULT_NUMBERS(&tables, NAN, 0);
    dps_result_end(&tables, false, NULL);
    dps_print_table(&printer, tables.list.at);
    dps_result_tables_free(&tables);
}

static void one_table_prints_in_every_format(void **state)
{
    struct dps_buf out = { 0 };
    print_ports((struct dps_table_printer){ &out, .width = 80 }, "<a|\033");
    expect_text(&out, "\nPorts\n"
                      "port       in all\n"
                      "<a|\\x1b  1.50 KiB\n"
                      "b               -\n");
    print_ports((struct dps_table_printer){ &out, DPS_AS_MARKDOWN }, "<a|");
    expect_text(&out, "\n## Ports\n\n| port | in all |\n|---|--:|\n"
                      "| \\<a\\| | 1.50 KiB |\n| b | - |\n");
    print_ports((struct dps_table_printer){ &out, DPS_AS_JSON }, "\"");
    expect_text(&out, "\"ports\":[\n{\"name\":\"\\\"\",\"bytes\":1536,\"up\":true},\n"
                      "{\"name\":\"b\",\"bytes\":null,\"up\":false}]");
    print_ports((struct dps_table_printer){ &out, DPS_AS_HTML }, "<a>");
    assert_non_null(strstr(dps_buf_str(&out), ">&lt;a&gt;<td>1.50 KiB\n"));
    dps_buf_free(&out);
}

static void a_long_name_gets_its_own_line_and_further_rows_are_counted(void **state)
{
    struct dps_buf out = { 0 };
    print_ports((struct dps_table_printer){ &out, .width = 24, .max_rows = 1, .more_hint = "!" },
                "a-name-of-twenty-chr");
    expect_text(&out, "\nPorts\n"
                      "port              in all\n"
                      "a-name-of-twenty-chr\n"
                      "                1.50 KiB\n"
                      "and 1 more!\n");
}

static void streamed_json_survives_draining_and_keeps_every_digit(void **state)
{
    struct dps_buf out = { 0 }, all = { 0 };
    struct dps_table_printer printer = { &out, DPS_AS_JSON,
                                         .table = { DPS_RESULT_COLUMNS(columns) } };
    dps_buf_putc(&all, '[');
    for (int64_t i = 0; i < 3; i++) {
        DPS_PRINT_ROW(&printer, { NULL }, { .exact = INT64_MAX - i }, { .json = "" });
        dps_buf_puts(&all, dps_scratch_take(&out));
    }
    dps_buf_putc(&all, ']');
    json_t *rows = json_loads(dps_buf_str(&all), 0, NULL);
    json_t *last = json_pack("{s:n,s:I}", "name", "bytes", (json_int_t)INT64_MAX - 2);
    assert_true(json_array_size(rows) == 3 && json_equal(json_array_get(rows, 2), last));
    json_decref(rows);
    json_decref(last);
    dps_buf_free(&all);

    dps_json_sum(&out, NULL, (unsigned __int128)1 << 100, true);
    expect_text(&out, "1267650600228229401496703205376");
}

static void a_finding_is_wrapped_at_the_given_width(void **state)
{
    struct dps_findings findings = { 0 };
    dps_buf_puts(&findings.title, "The ring was full");
    dps_buf_puts(&findings.evidence, "It dropped 1,000 packets.");
    dps_findings_add(&findings, (struct dps_finding){ .kind = "ring",
                                                      .advice = "More.",
                                                      .start_ns = 6000000000,
                                                      .end_ns = 7001000000 });
    struct dps_buf out = { 0 };
    dps_findings_put_text(&out, &findings, 5000000000, 28);
    expect_text(&out, "1. The ring was full\n"
                      "   From 1.00 s to 2.01 s. It\n"
                      "   dropped 1,000 packets.\n"
                      "   Try: More.\n");
    dps_findings_free(&findings);
}

static void a_flow_breaks_after_a_comma_and_keeps_its_colour(void **state)
{
    struct dps_buf out = { 0 };
    dps_wrap(&out, "\033[0;31moutput:1,output:2,output:3",
             &(struct dps_wrap_opts){ .width = 20, .indent = 2, .margin = "| ", .is_code = true });
    expect_text(&out, "\033[0;31moutput:1,output:2,\033[0m\n| \033[0;31moutput:3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_table_prints_in_every_format),
        cmocka_unit_test(a_long_name_gets_its_own_line_and_further_rows_are_counted),
        cmocka_unit_test(streamed_json_survives_draining_and_keeps_every_digit),
        cmocka_unit_test(a_finding_is_wrapped_at_the_given_width),
        cmocka_unit_test(a_flow_breaks_after_a_comma_and_keeps_its_colour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
