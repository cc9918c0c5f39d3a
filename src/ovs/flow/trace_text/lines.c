#include "ovs/flow/trace_text/lines.h"

#include "ovs/flow/flow.h"
#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/read/clean.h"

#define TAB_WIDTH 8
#define NARROWEST_TERMINAL 40
#define LONGEST_MATCH 4096

/* So much of a text is searched for the first lookup. */
#define MOST_BYTES_BEFORE_LOOKUP (64 << 10)

static const struct {
    const char *label;
    enum dps_trace_line_kind kind;
} labels[] = {
    { "Flow:", DPS_LINE_FLOW },
    { "bridge(", DPS_LINE_BRIDGE },
    { "--. ", DPS_LINE_ACTION_SET },
    { "bucket ", DPS_LINE_BUCKET },
    { "-> ", DPS_LINE_DETAIL },
    { ">>>> ", DPS_LINE_ERROR },
    { ">> ", DPS_LINE_WARNING },
    { "Final flow:", DPS_LINE_FINAL_FLOW },
    { "Megaflow:", DPS_LINE_FINAL_FLOW },
    { "Datapath actions:", DPS_LINE_DATAPATH_ACTIONS },
    { "Translation failed (", DPS_LINE_FAILURE },
    { "recirc(", DPS_LINE_RECIRCULATION },
};

/* "20. tcp,tp_dst=25, priority 700, cookie 0x22bb" or "68. No match." */
static bool read_lookup(struct dps_trace_line *line, struct dps_slice text)
{
    struct dps_slice digits = dps_slice_cut_while(&text, dps_is_digit);
    uint64_t table, priority;
    if (!dps_read_u64(digits, &table) || table > UINT8_MAX || !dps_slice_eat(&text, ". "))
        return false;
    line->text = text = dps_slice_trim(text);
    if (!dps_slice_starts(text, "No match") && !dps_slice_starts(text, "Packets are IP frag")) {
        line->text = dps_slice_strip_right(dps_slice_cut_at(&text, "priority "), ", ");
        if (!dps_read_u64(dps_slice_cut_while(&text, dps_is_digit), &priority) ||
            priority > UINT16_MAX)
            return false;
        line->has_flow = true;
        line->priority = (uint16_t)priority;
        if (dps_slice_eat(&text, ", cookie ") && !dps_read_u64(dps_first_word(text), &line->cookie))
            line->cookie = 0;
    }
    line->table = (uint8_t)table;
    line->column -= digits.len == 1 && line->column;
    return true;
}

static struct dps_trace_line read_line(struct dps_slice text, uint32_t number)
{
    struct dps_trace_line line = { DPS_LINE_OTHER, number };
    for (; dps_is_blank(dps_slice_first(text)); text = dps_slice_skip(text, 1))
        line.column += *text.at == '\t' ? TAB_WIDTH - line.column % TAB_WIDTH : 1;
    text = dps_slice_trim(text);
    line.kind = read_lookup(&line, text) ? DPS_LINE_LOOKUP : DPS_LINE_OTHER;
    for (size_t i = 0; !line.kind && i < DPS_COUNT(labels); i++)
        line.kind = dps_slice_eat(&text, labels[i].label) ? labels[i].kind : DPS_LINE_OTHER;
    if (line.kind != DPS_LINE_LOOKUP)
        line.text = dps_slice_trim(text);
    if (line.kind == DPS_LINE_BRIDGE)
        line.text = dps_unquote(dps_slice_strip_right(line.text, ")"));
    return line;
}

bool dps_is_trace_text(struct dps_slice text)
{
    struct dps_slice rest = dps_slice_take(text, MOST_BYTES_BEFORE_LOOKUP);
    bool has_lookup = false, has_label = false;
    /* Any margin may precede a lookup, so this starts from the point after its table. */
    for (struct dps_slice at = rest; !has_lookup && dps_slice_eat_through(&at, ". ");) {
        struct dps_slice after = dps_slice_take(at, LONGEST_MATCH);
        has_lookup =
            at.at - text.at > 2 && dps_is_digit(at.at[-3]) &&
            (dps_slice_starts(at, "No match") ||
             (dps_slice_eat_through(&after, "priority ") && dps_is_digit(dps_slice_first(after))));
    }
    static const char *const marks[] = { "Flow: ", "bridge(", "Datapath actions:", ", cookie 0x" };
    for (size_t i = 0; i < DPS_COUNT(marks); i++)
        has_label |= dps_slice_find(rest, marks[i]) != NULL;
    return has_lookup && has_label && !dps_slice_find(text, "n_packets=") &&
           !dps_slice_find(text, ", packets:");
}

/* Takes the next line off 'rest'.  One that a log has escaped ends without a new number. */
static struct dps_slice cut_line(struct dps_slice *rest, uint32_t *number)
{
    size_t len = 0;
    while (len < rest->len && rest->at[len] != '\n' && rest->at[len] != DPS_SOFT_BREAK)
        len++;
    struct dps_slice line = dps_slice_take(*rest, len);
    *number += len < rest->len && rest->at[len] == '\n';
    *rest = dps_slice_skip(*rest, len + 1);
    return line;
}

/* What a mail or a log has put before each line, and the width at which a terminal has broken them.
 * Both are 0 if there is none. */
struct paste_form {
    struct dps_slice margin;
    size_t width;
};

static struct paste_form find_form(struct dps_slice rest)
{
    struct paste_form form = { 0 };
    bool wraps = false;
    for (uint32_t number = 0; rest.len;) {
        struct dps_slice line = cut_line(&rest, &number), after = rest, text = line;
        const char *bridge = dps_slice_find(line, "bridge(\"");
        if (bridge && !form.margin.at)
            form.margin = dps_slice_span(line.at, bridge);
        /* A blank line follows the packet, unless that goes on there. */
        if (!form.width && dps_slice_eat(&text, "Flow: ") && line.len >= NARROWEST_TERMINAL) {
            struct dps_slice next = cut_line(&after, &number);
            wraps = next.len && !dps_slice_chr(next, ' ') && !dps_slice_starts(next, "bridge(");
            form.width = line.len;
        }
    }
    form.width = wraps ? form.width : 0;
    return form;
}

/* The digits of a margin, such as those of a time, may differ from line to line. */
static struct dps_slice skip_margin(struct dps_slice line, struct dps_slice margin)
{
    size_t len = 0;
    while (len < margin.len && len < line.len &&
           (line.at[len] == margin.at[len] ||
            (dps_is_digit(line.at[len]) && dps_is_digit(margin.at[len]))))
        len++;
    return len >= dps_slice_trim_right(margin).len ? dps_slice_skip(line, len) : line;
}

/* A line may happen to fill the terminal's width, and end there. */
static bool continues(struct dps_slice rest)
{
    uint32_t number = 0;
    struct dps_slice next = cut_line(&rest, &number);
    return next.len && !dps_slice_starts(next, "    ") && !read_line(next, 0).kind;
}

bool dps_split_trace_lines(dps_trace_lines *lines, struct dps_loaded *loaded)
{
    loaded->len = dps_clean(loaded->text, loaded->len);
    struct dps_slice rest = dps_loaded_slice(loaded);
    const struct paste_form form = find_form(rest);
    for (uint32_t next_number = 1; rest.len;) {
        const uint32_t number = next_number;
        struct dps_slice whole = cut_line(&rest, &next_number), piece = whole;
        while (form.width && piece.len == form.width && continues(rest)) {
            piece = cut_line(&rest, &next_number);
            memmove(loaded->text + (dps_slice_end(whole) - loaded->text), piece.at, piece.len);
            whole.len += piece.len;
        }
        whole = dps_slice_take(skip_margin(whole, form.margin), DPS_MAX_FLOW_BYTES);
        struct dps_trace_line line = read_line(whole, number);
        if ((line.kind || line.text.len) && !dps_array_push(lines, line))
            return false;
    }
    return true;
}
