#include "ovs/flow/read/pager.h"

#define LONGEST_PROMPT 160
#define MOST_PROMPT_LINES 8
#define SAMPLE_BYTES ((size_t)64 * 1024)

/* The length of the prompt of more or of a switch's shell that 'line' starts with, or 0:
 * --More--(4%), -- More --, ---(more 45%)---, <--- More --->. */
static size_t more_len(struct dps_slice line)
{
    struct dps_slice rest = line;
    dps_slice_eat(&rest, "<");
    size_t n_dashes = rest.len - dps_slice_skip_any(rest, "-").len;
    if (n_dashes < 2)
        return 0;
    rest = dps_slice_skip_any(dps_slice_skip(rest, n_dashes), " (");
    if (!dps_word_in(dps_slice_take(rest, 4), "more"))
        return 0;
    const char *dashes = dps_slice_find(rest, "--");
    if (!dashes)
        return 0;
    rest = dps_slice_skip(dps_slice_from(rest, dashes), n_dashes);
    if (*line.at == '<')
        dps_slice_eat(&rest, ">");
    struct dps_slice share = rest;
    if (dps_slice_eat(&share, "(") && dps_slice_chr(share, ')') &&
        dps_slice_ends(dps_slice_cut(&share, ')'), "%"))
        rest = share;
    if (dps_slice_starts(rest, " or (q)uit") || dps_slice_starts(rest, "[Press ") ||
        dps_slice_starts(rest, ", next page"))
        return line.len;
    return line.len - rest.len;
}

/* Whether 'line' is the status line at the bottom of less or vim. */
static bool is_status_line(struct dps_slice line)
{
    if (dps_slice_chr(line, '='))
        return false;
    bool is_file = dps_slice_chr(line, '.') && !dps_slice_chr(line, ',') &&
                   dps_word_in(dps_slice_after_last(line, '.'), "txt log out dump flows");
    const char *lines = dps_slice_find(line, "lines ");
    bool is_position = lines && dps_is_digit(lines[strlen("lines ")]);
    return is_file || is_position || dps_slice_ends(line, "(END)") ||
           dps_slice_starts(line, "byte ") || dps_word_in(line, ": @ @@@");
}

struct dps_slice dps_skip_pager_prompt(struct dps_slice line)
{
    struct dps_slice text = dps_slice_trim_left(line);
    size_t len = more_len(dps_slice_take(text, LONGEST_PROMPT));
    return len ? dps_slice_skip(text, len) : line;
}

bool dps_lines_next_unpaged(struct dps_lines *lines, struct dps_slice *line)
{
    bool after_prompt = false;
    for (int i = 0; i < MOST_PROMPT_LINES && dps_lines_next(lines, line); i++) {
        size_t len = line->len;
        *line = dps_skip_pager_prompt(*line);
        after_prompt |= line->len < len;
        struct dps_slice text = dps_slice_trim(*line);
        if (text.len ? text.len > LONGEST_PROMPT || !is_status_line(text) : !after_prompt)
            return true;
    }
    return false;
}

bool dps_pager_has_more(struct dps_lines lines)
{
    struct dps_slice rest = dps_lines_rest(&lines), line;
    if (!rest.len || rest.len > LONGEST_PROMPT || dps_slice_find(rest, "(END)") ||
        dps_slice_only(rest, " \t\n"))
        return false;
    while (dps_lines_next_unpaged(&lines, &line)) {
        if (dps_slice_trim(line).len)
            return false;
    }
    return true;
}

/* Whether the line could be a flow, or the header of a dump, and ends with "$". */
static bool has_dollar(struct dps_slice line)
{
    return dps_slice_last(line) == '$' && (dps_slice_chr(line, '=') || dps_slice_chr(line, '('));
}

void dps_unify_chop_marks(char *text, size_t len)
{
    struct dps_lines lines = { text, text + DPS_MIN(len, SAMPLE_BYTES) };
    if (!dps_slice_find(dps_slice_span(text, lines.end), "$\n"))
        return;
    /* Chopped lines are all as wide as the screen. */
    size_t width = 0, n_marked = 0;
    bool has_unmarked = false;
    struct dps_slice line;
    while (dps_lines_next(&lines, &line)) {
        if (!has_dollar(line)) {
            has_unmarked |= dps_slice_find(line, "actions") != NULL;
            continue;
        }
        if (n_marked++ && line.len != width)
            return;
        width = line.len;
    }
    if (n_marked + has_unmarked < 2)
        return;
    for (lines = (struct dps_lines){ text, text + len }; dps_lines_next(&lines, &line);) {
        if (line.len == width && has_dollar(line))
            ((char *)line.at)[line.len - 1] = '>';
    }
}
