#include "ovs/flow/read/cells.h"

#include "ovs/flow/parse/parse.h"
#include "ovs/flow/read/lines.h"
#include "ovs/flow/read/locate.h"

/* Whether the cell that 'text' starts with is more of the flow, rather than a remark or empty. */
static bool is_action_cell(enum dps_flow_kind kind, struct dps_slice text)
{
    struct dps_slice cell = dps_slice_trim_right(dps_slice_cut(&text, '\t'));
    if (!dps_is_alnum(dps_slice_first(cell)))
        return dps_slice_starts(cell, " dp-");
    struct dps_slice word = dps_first_word(cell);
    return dps_keyword_find(dps_actions_of(kind), word)
               ? word.len == cell.len || !dps_is_blank(cell.at[word.len])
               : !dps_slice_chr(cell, ' ') &&
                     (kind == DPS_DATAPATH || word.len < cell.len || dps_is_digit(*cell.at));
}

static void restore_flow(enum dps_flow_kind kind, struct dps_slice flow)
{
    const char *label = dps_slice_find(flow, kind == DPS_OPENFLOW ? "actions=" : "actions:");
    /* A tab that only follows the flow starts another column of a table. */
    if (!label ||
        !(dps_slice_chr(dps_slice_span(flow.at, label), '\t') || dps_slice_find(flow, "(\t")))
        return;
    int depth = 0;
    for (char *at = (char *)flow.at; at < dps_slice_end(flow); at++) {
        depth += (*at == '(') - (*at == ')');
        if (*at != '\t')
            continue;
        if (at > label && depth <= 0 && !is_action_cell(kind, dps_slice_from(flow, at + 1)))
            return;
        *at = ',';
    }
}

void dps_restore_commas(char *text, size_t len)
{
    if (!memchr(text, '\t', len))
        return;
    struct dps_lines lines = { text, text + len };
    struct dps_flow_start start;
    for (struct dps_slice line; dps_lines_next(&lines, &line);) {
        if (dps_slice_chr(line, '\t') && !dps_slice_chr(line, ',') &&
            dps_locate(line, line.at, &start))
            restore_flow(start.kind, dps_slice_from(line, start.at));
    }
}
