#include "ovs/flow/read/margin.h"

#include "ovs/flow/parse/keys.h"
#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/read/locate.h"
#include "ovs/flow/read/pager.h"

#define LONGEST_MARGIN 512
#define LONGEST_NUMBER 20

/* So many lines are looked at to see whether the margin repeats. */
#define LOOKAHEAD_LINES 8

/* Takes 'text' off 'line', where it may have other numbers and other widths of blanks. */
static bool eat_alike(struct dps_slice *line, struct dps_slice text)
{
    struct dps_slice rest = *line;
    while ((text = dps_slice_trim_left(text)).len) {
        rest = dps_slice_trim_left(rest);
        struct dps_slice expected = dps_slice_cut_while(&text, dps_is_digit),
                         found = dps_slice_cut_while(&rest, dps_is_digit);
        if (!expected.len != !found.len)
            return false;
        if (expected.len)
            continue;
        if (dps_slice_first(rest) != *text.at)
            return false;
        text = dps_slice_skip(text, 1);
        rest = dps_slice_skip(rest, 1);
    }
    *line = rest;
    return true;
}

/* Takes off a line's number, which is between 'least' and 'most'.  The flow's own digits may follow
 * it without a blank. */
static bool eat_number(struct dps_slice *line, uint64_t least, uint64_t most)
{
    struct dps_slice rest = dps_slice_trim_left(*line);
    uint64_t number;
    for (struct dps_slice digits =
             dps_slice_take(dps_slice_cut_while(&rest, dps_is_digit), LONGEST_NUMBER);
         digits.len; digits.len--) {
        if (dps_read_u64(digits, &number) && number >= least && number <= most) {
            *line = dps_slice_from(*line, dps_slice_end(digits));
            return true;
        }
    }
    return false;
}

static bool eat_terse(const struct dps_margin *margin, struct dps_slice *line, uint64_t least,
                      uint64_t most)
{
    struct dps_slice rest = *line;
    if (!eat_alike(&rest, margin->before) ||
        (margin->digits.len && !eat_number(&rest, least, most)))
        return false;
    /* grep -A has a dash in place of the colon. */
    if (!(dps_slice_is(margin->after, ":") && dps_slice_eat(&rest, "-")) &&
        !eat_alike(&rest, margin->after))
        return false;
    *line = rest;
    return true;
}

static size_t indent_of(struct dps_slice text)
{
    return text.len - dps_slice_trim_left(text).len;
}

/* Whether what precedes 'rest' on 'line' is such that no piece of a flow starts so: it is followed
 * by a tab, has a bar, or is a number that is aligned with the margin's. */
static bool is_unmistakable(const struct dps_margin *margin, struct dps_slice line,
                            struct dps_slice rest)
{
    struct dps_slice eaten = dps_slice_span(line.at, rest.at);
    if (dps_slice_first(rest) == '\t' || dps_slice_find(eaten, " |"))
        return true;
    if (!margin->digits.len)
        return dps_is_blank(dps_slice_first(rest));
    return indent_of(line) && eaten.len == dps_slice_trim_right(margin->text).len;
}

/* Whether the margin on 'line' is in another column.  A number that has grown by a digit moves by
 * one column at most. */
static bool is_misaligned(const struct dps_margin *margin, struct dps_slice line)
{
    size_t expected = indent_of(margin->text), found = indent_of(line);
    return dps_slice_chr(margin->text, '\t') || found > expected + 1 ||
           (margin->digits.len && found + 1 < expected);
}

/* Whether the seeming margin completes what the line before, which ends in 'last', has left open:
 * an arrow, a bracket, or a number. */
static bool completes_flow(const struct dps_margin *margin, char last, struct dps_slice line,
                           struct dps_slice rest)
{
    if (!margin->digits.len)
        return last == '-' && *line.at == '>' && dps_slice_first(rest) != '>';
    return !rest.len || (!margin->after.len && *rest.at == ')');
}

/* Whether the line makes sense both with and without its seeming margin. */
static bool reads_either_way(const struct dps_margin *margin, struct dps_slice line,
                             struct dps_slice rest)
{
    if (margin->digits.len)
        return !margin->after.len && !dps_is_blank(dps_slice_first(rest));
    return *line.at == '+' && dps_word_in(dps_first_word(rest), DPS_CT_STATES " " DPS_TCP_FLAGS);
}

static bool starts_dumped_flow(const struct dps_margin *margin, struct dps_slice line)
{
    return eat_terse(margin, &line, 0, UINT64_MAX) &&
           dps_starts_with_first_key(dps_slice_trim_left(line));
}

/* Whether the following lines have the terse margin too.  One line that starts with the next number
 * may do so by chance; several in a row do not.  Blank lines may or may not be counted. */
static bool find_whether_it_repeats(struct dps_margin *margin, struct dps_lines lines,
                                    enum dps_margin_style style)
{
    char last = lines.next[-2];
    size_t n_alike = 0;
    bool is_doubtful = false, is_either = false, completes = false;
    struct dps_slice line;
    for (uint64_t i = 0; i < LOOKAHEAD_LINES && dps_lines_next_unpaged(&lines, &line); i++) {
        struct dps_slice rest = line;
        uint64_t most = margin->number + i + 1;
        if (!dps_slice_trim(line).len)
            continue;
        /* less -N repeats the number of the first line. */
        bool has_margin = eat_terse(margin, &rest, margin->number, most);
        if (!n_alike && has_margin && is_unmistakable(margin, line, rest))
            return true;
        if (!n_alike && (!has_margin || is_misaligned(margin, line)))
            return false;
        rest = line;
        if (!eat_terse(margin, &rest, margin->number + n_alike + 1, most)) {
            /* grep skips lines, but no tool goes back to a number that it has used. */
            is_doubtful |=
                has_margin || !(starts_dumped_flow(margin, line) || dps_slice_is(line, "--"));
            break;
        }
        completes |= !n_alike && completes_flow(margin, last, line, rest);
        is_either |= !n_alike && reads_either_way(margin, line, rest);
        /* Each flow starts with the margin anyway, so only its number can tell something. */
        n_alike += !n_alike || margin->digits.len || !starts_dumped_flow(margin, line);
    }
    if (!n_alike || n_alike >= LOOKAHEAD_LINES / 2)
        return n_alike;
    is_doubtful |= completes && n_alike == 1;
    margin->is_ambiguous = !style && !is_doubtful && is_either && n_alike == 1;
    return style ? style == DPS_MARGIN_ON_EACH_LINE : !is_doubtful;
}

/* Takes off a margin that is not terse.  A time without a date, such as "10:00:01 ", looks like the
 * end of an address, so it must have the right hour, and a blank after it. */
static bool eat_wordy(const struct dps_margin *margin, struct dps_slice *line)
{
    struct dps_slice rest = *line, start = dps_slice_trim_left(*line);
    if (!eat_alike(&rest, margin->text))
        return false;
    uint64_t hour = 0;
    dps_read_u64(dps_slice_cut_while(&start, dps_is_digit), &hour);
    bool is_next = hour - margin->number <= 1 || (margin->number == 23 && !hour);
    bool is_set_off =
        !dps_is_blank(dps_slice_last(margin->text)) || !rest.len || dps_is_blank(*rest.at);
    if (dps_slice_only(margin->text, "0123456789:. ") && !(is_next && is_set_off))
        return false;
    *line = rest;
    return true;
}

static bool is_on_next_line(const struct dps_margin *margin, struct dps_lines lines)
{
    struct dps_slice line;
    for (int i = 0; i < LOOKAHEAD_LINES && dps_lines_next_unpaged(&lines, &line); i++) {
        if (dps_slice_trim(line).len)
            return eat_wordy(margin, &line);
    }
    return false;
}

struct dps_margin dps_margin_of(struct dps_slice prefix, struct dps_lines lines,
                                enum dps_margin_style style)
{
    /* A prefix with counters is an earlier flow on the same line. */
    if (prefix.len > LONGEST_MARGIN || dps_slice_find(prefix, "packets") ||
        !dps_slice_trim(prefix).len)
        return (struct dps_margin){ 0 };

    struct dps_margin margin = { prefix, .line = lines.n_passed };
    struct dps_slice rest = dps_slice_trim(prefix);
    margin.before = dps_slice_take(rest, 0);
    while (margin.before.len < rest.len && !dps_is_alnum(rest.at[margin.before.len]))
        margin.before.len++;
    rest = dps_slice_skip(rest, margin.before.len);
    margin.digits = dps_slice_cut_while(&rest, dps_is_digit);
    margin.after = dps_slice_trim_left(rest);
    margin.is_terse = !margin.digits.len || dps_read_u64(margin.digits, &margin.number);
    for (size_t i = 0; i < rest.len; i++)
        margin.is_terse &= !dps_is_alnum(rest.at[i]);
    margin.repeats = margin.is_terse ? find_whether_it_repeats(&margin, lines, style)
                                     : is_on_next_line(&margin, lines);
    return margin;
}

bool dps_margin_skip(const struct dps_margin *margin, struct dps_slice *line, uint32_t n_passed)
{
    if (!margin->is_terse)
        return !margin->text.len || !eat_wordy(margin, line) || margin->repeats;
    /* The last line of a text may lack its newline, and is then not counted. */
    uint64_t most = margin->number + (n_passed - margin->line) + 1;
    if (margin->repeats && eat_terse(margin, line, margin->number, most))
        return true;
    /* A gutter, as that of bat, goes on without the number. */
    struct dps_slice rest = *line;
    if (dps_slice_is(margin->after, "|") && eat_alike(&rest, margin->before) &&
        dps_is_blank(dps_slice_first(rest)) && eat_alike(&rest, margin->after))
        *line = rest;
    return true;
}

struct dps_slice dps_strip_quoting(struct dps_slice line)
{
    line = dps_slice_trim_left(line);
    for (struct dps_slice rest = line; dps_is_one_of(dps_slice_first(rest), ">*");) {
        if (!dps_slice_only(dps_slice_cut(&rest, ' '), ">*"))
            break;
        line = rest = dps_slice_trim_left(rest);
    }
    return dps_slice_trim(line);
}
