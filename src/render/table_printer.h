/* Prints a result table as text, Markdown, HTML or flat JSON.  A table that holds its cells is
 * printed whole.  One that is too long to hold is streamed, a row at a time. */
#pragma once

#include "render/result_table.h"

enum dps_print_format {
    DPS_AS_TEXT, /* With style marks: see render/text.h. */
    DPS_AS_MARKDOWN,
    DPS_AS_HTML,
    DPS_AS_JSON, /* An object for each row.  Streaming leaves the brackets to the caller. */
};

/* Set 'out', and leave zero whatever does not apply. */
struct dps_table_printer {
    struct dps_buf *out;
    enum dps_print_format format;
    int width;             /* Text: longer lines are wrapped or cut.  0 is no limit. */
    int indent;            /* Text: the blanks before each row's first cell. */
    bool is_roomy;         /* Text: there are two blanks between columns rather than one. */
    bool is_at_top;        /* Text: the next table needs no blank line before it. */
    bool is_folded;        /* HTML: only the title shows until it is clicked. */
    size_t max_rows;       /* Further rows are only counted.  0 is no limit. */
    const char *more_hint; /* Up to 24 bytes after "and 12 more", to say where those rows are. */

    /* The title, columns and note of the table that is being streamed; its cells are not used. */
    struct dps_result_table table;

    size_t n_rows; /* The rows of that table so far. */
};

/* Prints a row, which has a cell for each column.  The title and the headings precede the first
 * row, so a table without rows prints nothing. */
void dps_print_row(struct dps_table_printer *printer, const struct dps_result_cell *cells);

/* The arguments are initialisers of cells, so they may use the text of a struct dps_human. */
#define DPS_PRINT_ROW(printer, ...) \
    dps_print_row(printer, (const struct dps_result_cell[]){ __VA_ARGS__ })

/* Whether the next row would only be counted, so that its cells need no text. */
static inline bool dps_print_is_full(const struct dps_table_printer *printer)
{
    return printer->max_rows && printer->n_rows >= printer->max_rows;
}

/* Ends the streamed table, after which the printer can take another. */
void dps_print_table_end(struct dps_table_printer *printer);

/* Prints a paragraph of small print, as a table's note is printed.  JSON has none. */
void dps_print_note(const struct dps_table_printer *printer, const char *note);

/* Prints a table that holds its cells, with each column as wide as it needs to be.  In JSON that is
 * an array under the table's key. */
void dps_print_table(const struct dps_table_printer *printer, const struct dps_result_table *table);
