/* A titled table of cells.  Each analysis is described once as such, and every format draws it. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/buf.h"
#include "render/units.h"

struct dps_result_column {
    const char *key;     /* In JSON. */
    const char *heading; /* NULL for a column that only JSON has; those come last. */

    /* NULL in a column of text, which is aligned to the left. */
    struct dps_human (*format)(double number);
};

struct dps_result_cell {
    const char *text; /* Plain, and perhaps from outside.  "-" for what was not measured. */
    double number;    /* NaN for that, and in a column of text. */
    int64_t exact;    /* If not 0, the number with every digit. */
    bool alert;       /* Bad news. */
};

struct dps_result_table {
    const char *key; /* In JSON; NULL if that leaves it out. */
    const char *title;
    const char *note; /* Sentences that go below it, or NULL. */
    bool leads;       /* It belongs on the first screen, after the findings. */

    const struct dps_result_column *columns;
    size_t n_columns; /* That have a heading. */
    size_t n_fields;  /* All of them. */
    DPS_ARRAY(struct dps_result_cell) cells;
};

/* All zeros is empty.  It owns all text. */
struct dps_result_tables {
    DPS_ARRAY(struct dps_result_table) list;
    DPS_ARRAY(const char *) empty; /* The keys of those that had no row. */
    struct dps_arena arena;
    bool failed;
};

static inline size_t dps_result_n_rows(const struct dps_result_table *result)
{
    return result->cells.n / result->n_fields;
}

static inline const struct dps_result_cell *dps_result_at(const struct dps_result_table *result,
                                                          size_t row, size_t column)
{
    return &result->cells.at[row * result->n_fields + column];
}

void dps_result_tables_free(struct dps_result_tables *results);

/* The rest is for their makers.  Begin a table, add its cells row by row, and end it, which drops
 * it if it has no row.  Running out of memory sets 'failed'. */
void dps_result_begin(struct dps_result_tables *results, const char *key, const char *title,
                      const struct dps_result_column *columns, size_t n_fields);
void dps_result_text(struct dps_result_tables *results, const char *text);
void dps_result_number(struct dps_result_tables *results, double number);
void dps_result_numbers(struct dps_result_tables *results, const double *numbers, size_t n);
void dps_result_figure(struct dps_result_tables *results, struct dps_human (*format)(double),
                       double number);

/* A number with a text of its own, which NaN gets only from the second. */
void dps_result_cell(struct dps_result_tables *results, struct dps_result_cell cell);
void dps_result_cell_as_is(struct dps_result_tables *results, struct dps_result_cell cell);
void dps_result_end(struct dps_result_tables *results, bool leads, const char *note);

#define DPS_RESULT_NUMBERS(results, ...)                         \
    dps_result_numbers(results, (const double[]){ __VA_ARGS__ }, \
                       sizeof((const double[]){ __VA_ARGS__ }) / sizeof(double))

/* Text that lives as long as the tables; empty if memory ran out. */
const char *dps_result_printf(struct dps_result_tables *results, const char *format, ...)
    DPS_PRINTF(2, 3);

/* Formats for columns, besides those of units.h: -0.35; and yes or no, a boolean in JSON. */
struct dps_human dps_result_decimal(double value);
struct dps_human dps_result_flag(double value);
