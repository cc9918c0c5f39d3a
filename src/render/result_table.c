#include "render/result_table.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

const char *dps_result_printf(struct dps_result_tables *results, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = len < 0 ? NULL : dps_arena_alloc(&results->arena, (size_t)len + 1);
    results->failed |= !text;
    if (!text)
        return "";
    va_start(args, format);
    vsnprintf(text, (size_t)len + 1, format, args);
    va_end(args);
    return text;
}

/* Returns the table that is being made, or NULL once memory has run out. */
static struct dps_result_table *current(struct dps_result_tables *results)
{
    return results->failed ? NULL : &results->list.at[results->list.n - 1];
}

void dps_result_begin(struct dps_result_tables *results, const char *key, const char *title,
                      const struct dps_result_column *columns, size_t n_fields)
{
    struct dps_result_column *copy = dps_arena_alloc(&results->arena, n_fields * sizeof *copy);
    struct dps_result_table result = {
        .key = key, .title = title, .columns = copy, .n_fields = n_fields
    };
    if (copy && dps_array_push(&results->list, result))
        memcpy(copy, columns, n_fields * sizeof *copy);
    else
        results->failed = true;
}

void dps_result_cell_as_is(struct dps_result_tables *results, struct dps_result_cell cell)
{
    if (cell.text)
        cell.text = dps_result_printf(results, "%s", cell.text);
    struct dps_result_table *result = current(results);
    if (result && !dps_array_push(&result->cells, cell))
        results->failed = true;
}

void dps_result_text(struct dps_result_tables *results, const char *text)
{
    dps_result_cell_as_is(results, (struct dps_result_cell){ text, NAN });
}

void dps_result_cell(struct dps_result_tables *results, struct dps_result_cell cell)
{
    dps_result_cell_as_is(results,
                          isfinite(cell.number) ? cell : (struct dps_result_cell){ "-", NAN });
}

void dps_result_figure(struct dps_result_tables *results, struct dps_human (*format)(double),
                       double number)
{
    struct dps_human text = format(isfinite(number) ? number : 0);
    dps_result_cell(results, (struct dps_result_cell){ text.text, number });
}

void dps_result_number(struct dps_result_tables *results, double number)
{
    dps_result_cell_as_is(results, (struct dps_result_cell){ .number = number });
}

void dps_result_numbers(struct dps_result_tables *results, const double *numbers, size_t n)
{
    for (size_t i = 0; i < n; i++)
        dps_result_number(results, numbers[i]);
}

void dps_result_end(struct dps_result_tables *results, bool leads, const char *note)
{
    struct dps_result_table *result = current(results);
    if (!result)
        return;
    result->leads = leads;
    result->note = note && *note ? dps_result_printf(results, "%s", note) : NULL;
}

void dps_result_tables_free(struct dps_result_tables *results)
{
    DPS_EACH (result, &results->list)
        dps_array_free(&result->cells);
    dps_array_free(&results->list);
    dps_arena_free(&results->arena);
}

struct dps_human dps_result_whole(double value)
{
    return dps_human_printf("%.17g", value);
}

struct dps_human dps_result_decimal(double value)
{
    return dps_human_printf(fabs(value) < 1e6 ? "%.2f" : "%.2e", value);
}

struct dps_human dps_result_flag(double value)
{
    return dps_human_printf(value != 0 ? "yes" : "no");
}
