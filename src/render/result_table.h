/* The one table type: titled columns of cells.  A table is described once, and
 * render/table_printer.h prints it in every format. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "render/text.h"
#include "render/units.h"

/* What becomes of a text that is wider than its column, on a terminal. */
enum dps_overflow {
    DPS_OVERFLOW_PUSH,  /* It pushes the next cells aside. */
    DPS_OVERFLOW_BREAK, /* The rest of the row moves to the next line, if the text is in its way. */
    DPS_OVERFLOW_CUT,   /* It is cut.  A last column may first use the rest of the line. */
    DPS_OVERFLOW_WRAP,  /* Only for a last column: it goes on in the lines below its start. */
    DPS_OVERFLOW_OWN_LINE, /* It always has a line of its own, which 'width' indents.  That line
                            * precedes the row for a first column, and else follows it. */
};

struct dps_result_column {
    const char *key;     /* In JSON.  NULL for a column that JSON leaves out. */
    const char *heading; /* NULL for a column that only JSON has. */

    /* Formats a number.  NULL in a column of text, which is aligned to the left. */
    struct dps_human (*format)(double number);

    /* For a terminal.  Only a table that is streamed needs to state its widths. */
    int width;
    enum dps_overflow overflow;
    enum dps_style style;
};

struct dps_result_cell {
    /* Not escaped, and perhaps from outside.  It may be NULL, which stands for 'number' in the
     * column's format, or for no text: null in JSON. */
    const char *text;
    double number;  /* NaN for what was not measured, which is printed as "-". */
    __int128 exact; /* If not 0, the number with every digit, for JSON.  Signed or not, 64 bits. */
    bool alert;     /* It is bad news. */

    /* The rest is for streamed rows only. */
    bool repeats;    /* The row above has the same text, so that only Markdown repeats it. */
    bool is_escaped; /* Terminal only: 'text' ends its line, is escaped, and may have styles. */
    enum dps_style style; /* In place of the column's. */
    const char *json;     /* If not NULL, the value as JSON; empty to leave out the key. */
    const char *link;     /* If not NULL, the id of the element that the cell links to in HTML. */
};

struct dps_result_table {
    const char *key; /* In JSON.  NULL for a table that JSON leaves out. */
    const char *title;
    const char *note; /* Sentences that go below the table, or NULL. */
    bool leads;       /* The table belongs on the first screen, after the findings. */

    const struct dps_result_column *columns;
    size_t n_fields; /* The number of columns, with those that only JSON has. */
    DPS_ARRAY(struct dps_result_cell) cells;
};

/* Initialises the two members that describe a table's columns. */
#define DPS_RESULT_COLUMNS(array) .columns = (array), .n_fields = DPS_COUNT(array)

/* All zeros is empty.  It owns all text of its tables. */
struct dps_result_tables {
    DPS_ARRAY(struct dps_result_table) list;
    struct dps_arena arena;
    bool failed;
};

void dps_result_tables_free(struct dps_result_tables *results);

/* To make a table, begin it, add its cells row by row, and end it.  A table without rows shows
 * only in JSON, as an empty array.  Running out of memory sets 'failed'. */
void dps_result_begin(struct dps_result_tables *results, const char *key, const char *title,
                      const struct dps_result_column *columns, size_t n_fields);
void dps_result_text(struct dps_result_tables *results, const char *text);
void dps_result_number(struct dps_result_tables *results, double number);
void dps_result_numbers(struct dps_result_tables *results, const double *numbers, size_t n);
void dps_result_figure(struct dps_result_tables *results, struct dps_human (*format)(double),
                       double number);

/* These add a number that has a text of its own.  dps_result_cell() replaces that text by "-" if
 * the number is NaN. */
void dps_result_cell(struct dps_result_tables *results, struct dps_result_cell cell);
void dps_result_cell_as_is(struct dps_result_tables *results, struct dps_result_cell cell);
void dps_result_end(struct dps_result_tables *results, bool leads, const char *note);

#define DPS_RESULT_NUMBERS(results, ...)                         \
    dps_result_numbers(results, (const double[]){ __VA_ARGS__ }, \
                       sizeof((const double[]){ __VA_ARGS__ }) / sizeof(double))

/* Text that lives as long as the tables; empty if memory ran out. */
const char *dps_result_printf(struct dps_result_tables *results, const char *format, ...)
    DPS_PRINTF(2, 3);

/* Formats for columns, besides those of units.h: 12345; -0.35; and "yes" or "no", which is a
 * boolean in JSON. */
struct dps_human dps_result_whole(double value);
struct dps_human dps_result_decimal(double value);
struct dps_human dps_result_flag(double value);
