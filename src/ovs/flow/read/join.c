/* Gathers the lines that continuation.c takes for one flow, and keeps the result if it parses. */
#include "ovs/flow/read/join.h"

#include "ovs/flow/read/continuation.h"
#include "ovs/flow/read/locate.h"
#include "ovs/flow/read/pager.h"

#define MOST_BLANK_LINES 2

/* Without counters or actions, so many lines are not one flow. */
#define MOST_WEAK_LINES 64

static struct dps_slice without_backslash(struct dps_slice piece)
{
    piece.len -= dps_slice_last(piece) == '\\';
    return dps_slice_trim_right(piece);
}

/* As in a shell, a blank before the backslash of the 'previous' piece ends a word, unless
 * punctuation ties it to the next. */
static bool ends_word(const struct dps_continuation *continuation, struct dps_slice previous)
{
    return without_backslash(previous).len + 1 < previous.len && continuation->depth <= 0 &&
           !dps_is_one_of(dps_slice_last(continuation->text), ",=:>/") &&
           !dps_is_one_of(*continuation->piece.at, ",(=") &&
           !dps_slice_starts(continuation->piece, "->");
}

/* The next line that has more than decoration, unless it is too far away.  '*line' lacks the
 * margin. */
static bool next_piece(struct dps_lines *lines, const struct dps_margin *margin,
                       struct dps_slice *line, struct dps_slice *piece, bool *after_gap)
{
    for (int n_blank = 0; n_blank <= MOST_BLANK_LINES && dps_lines_next_unpaged(lines, line);
         n_blank++) {
        if (!dps_margin_skip(margin, line, lines->n_passed))
            return false;
        *piece = dps_strip_quoting(*line);
        *after_gap = n_blank > 0;
        if (piece->len && !dps_slice_is(*piece, "\\"))
            return true;
    }
    return false;
}

static void note_width(struct dps_continuation *continuation, struct dps_slice line)
{
    continuation->width = line.len;
    continuation->padded = dps_slice_ends(line, "   ");
    continuation->widest = DPS_MAX(continuation->widest, line.len);
    continuation->fell_short =
        dps_slice_trim_right(line).len < continuation->widest && dps_slice_last(line) != '-';
}

/* Appends the lines that continue the flow to the joiner's text, and returns their number.
 * 'previous' is the flow's first piece.  '*last' is where the last line before the actions starts.
 */
static size_t gather(struct dps_joiner *joiner, struct dps_continuation *continuation,
                     struct dps_lines *lines, const struct dps_margin *margin,
                     struct dps_slice previous, struct dps_lines *last)
{
    struct dps_buf *text = &joiner->text;
    size_t n_added = 0;
    const char *halfway = NULL;
    struct dps_slice line, piece;
    bool after_gap;
    for (struct dps_lines ahead = *lines; next_piece(&ahead, margin, &line, &piece, &after_gap);) {
        dps_continuation_scan(continuation, dps_buf_slice(text), piece);
        if (dps_continuation_is_chopped(continuation))
            break;
        if (n_added == MOST_WEAK_LINES / 2)
            halfway = line.at;
        if (!continuation->flow.dumped && !continuation->actions && n_added == MOST_WEAK_LINES) {
            joiner->give_up_until = halfway;
            break;
        }
        bool continued =
            dps_slice_last(previous) == '\\' &&
            !((after_gap || continuation->actions) && dps_continuation_is_ended(continuation));
        if (text->failed || !(continued || dps_continuation_goes_on(continuation, after_gap)))
            break;
        if (dps_continuation_needs_blank(continuation) || ends_word(continuation, previous))
            dps_buf_putc(text, ' ');
        else if (!continued && dps_is_word_char(dps_slice_last(dps_buf_slice(text))) &&
                 (!continuation->actions || continuation->depth > 0))
            joiner->wrap_width = continuation->wrap_width = continuation->width;
        if (!continuation->actions)
            *last = *lines;
        previous = text->len <= DPS_MAX_FLOW_BYTES ? piece : DPS_SLICE("");
        dps_buf_put_slice(text, without_backslash(previous));
        note_width(continuation, line);
        *lines = ahead;
        n_added++;
    }
    return n_added;
}

/* Whether a line that we took for the rest of a damaged flow is a dumped flow of its own. */
static bool stands_alone(struct dps_lines lines, const struct dps_margin *margin,
                         struct dps_dissector *dissector)
{
    struct dps_slice line, piece;
    struct dps_parsed parsed;
    bool after_gap;
    return next_piece(&lines, margin, &line, &piece, &after_gap) &&
           dps_parse_line(piece, dissector, &parsed) && parsed.flow.dumped && !parsed.flow.headless;
}

/* A quick test of whether the next line may continue the flow.  Most start another flow. */
static bool may_go_on(struct dps_lines lines, struct dps_slice line,
                      const struct dps_parsed *parsed)
{
    struct dps_slice next = dps_slice_trim_left(dps_lines_rest(&lines));
    if (!next.len || parsed->status)
        return next.len;
    if (dps_starts_like_dump(next) || dps_slice_starts(next, "recirc_id("))
        return false;

    dps_lines_next(&lines, &next);
    const char *label =
        dps_slice_find(next, parsed->flow.kind == DPS_OPENFLOW ? "actions=" : "actions:");
    bool has_actions = label && label > next.at && dps_is_one_of(label[-1], " ,");
    return !has_actions || dps_slice_last(dps_slice_trim_right(line)) == '\\';
}

/* A flow that fills the last line above a pager's last prompt may go on below it. */
static void check_end_of_screen(const struct dps_continuation *continuation, struct dps_lines after,
                                struct dps_parsed *parsed)
{
    if (!parsed->status && continuation->width == continuation->wrap_width &&
        !continuation->padded && dps_pager_has_more(after))
        dps_parse_fail(parsed, DPS_DAMAGED, "it may go on below the pager's prompt",
                       dps_slice_take(dps_flow_text(&parsed->flow), 0));
}

void dps_join(struct dps_joiner *joiner, struct dps_lines *lines, struct dps_slice line,
              struct dps_dissector *dissector, struct dps_parsed *parsed)
{
    if (!may_go_on(*lines, line, parsed) ||
        (joiner->give_up_until && line.at < joiner->give_up_until))
        return;
    char *start = (char *)parsed->flow.text;
    struct dps_slice prefix = dps_skip_pager_prompt(dps_slice_span(line.at, start));
    struct dps_slice first = dps_slice_trim_right(dps_slice_from(line, start));
    dps_buf_clear(&joiner->text);
    dps_buf_put_slice(&joiner->text,
                      dps_slice_take(without_backslash(first), DPS_MAX_FLOW_BYTES + 1));

    struct dps_margin margin = dps_margin_of(prefix, *lines, joiner->style);
    struct dps_continuation continuation = { .flow.kind = parsed->flow.kind,
                                             .wrap_width = joiner->wrap_width };
    const char *left = margin.repeats ? dps_slice_end(dps_slice_trim_right(prefix)) : prefix.at;
    note_width(&continuation, dps_slice_from(line, left));
    struct dps_lines after = *lines, last = *lines;
    size_t n_added = gather(joiner, &continuation, &after, &margin, first, &last);
    dissector->failed |= joiner->text.failed;
    if (!n_added) {
        check_end_of_screen(&continuation, after, parsed);
        return;
    }

    struct dps_parsed joined;
    dps_parse_flow(continuation.flow.kind, dps_buf_slice(&joiner->text), dissector, &joined);
    bool worse = !parsed->status && continuation.width != joiner->wrap_width && n_added == 1;
    if (joined.status && (worse || (!joined.flow.dumped && joined.status != DPS_DAMAGED)))
        return;
    if (joined.status && !parsed->flow.actions && stands_alone(last, &margin, dissector)) {
        *lines = last;
        return;
    }
    if (!margin.is_ambiguous)
        joiner->style = margin.repeats ? DPS_MARGIN_ON_EACH_LINE : DPS_MARGIN_ON_FIRST_LINE;
    /* The flow fits where its lines were: each has lost a newline, and gained at most a blank. */
    memcpy(start, joiner->text.data, joiner->text.len);
    /* What is left of those lines must not pass for text between the flows. */
    for (char *stale = start + joiner->text.len; stale < after.next - 1; stale++)
        *stale = ' ';
    joined.flow.text = start;
    joined.culprit.at = joined.status ? start + (joined.culprit.at - joiner->text.data) : NULL;
    joined.after = dps_slice_end(line);
    joined.ends_early = false;
    *parsed = joined;
    *lines = after;
    if (margin.is_ambiguous && !parsed->status)
        dps_parse_fail(parsed, DPS_DAMAGED,
                       "what starts its next line may or may not be decoration",
                       dps_slice_take(dps_flow_text(&parsed->flow), 0));
    check_end_of_screen(&continuation, after, parsed);
}
