/* The printers of render/finding.h: findings as text, Markdown, HTML and JSON. */
#include <math.h>

#include "render/finding.h"
#include "render/json.h"
#include "render/markup.h"
#include "render/text.h"
#include "render/wrap.h"

static const char *severity_name(enum dps_severity severity)
{
    return severity == DPS_LOSS ? "loss" : severity == DPS_LIMIT ? "limit" : "hint";
}

struct dps_human dps_finding_span(const struct dps_finding *finding, int64_t zero_ns)
{
    return dps_human_printf("%s to %s", dps_human_offset(finding->start_ns - zero_ns, false).text,
                            dps_human_offset(finding->end_ns - zero_ns, true).text);
}

static enum dps_style title_style(const struct dps_finding *finding)
{
    return finding->severity == DPS_HINT ? DPS_BOLD : DPS_ALERT;
}

void dps_finding_put_line(struct dps_buf *out, const struct dps_finding *finding)
{
    dps_text_put_styled(out, title_style(finding), finding->title);
    if (*finding->evidence)
        dps_text_printf(out, "; %s", finding->evidence);
}

/* A line of a finding's timeline: one of its changes, or the finding itself among them. */
struct timeline_line {
    struct dps_human time;
    const char *text;
};

struct finding_timeline {
    struct timeline_line lines[DPS_FINDING_CHANGES + 2];
    size_t n;
    struct dps_human more;
};

/* Within one sample, it is not known what came first.  So the line of the losses has no time. */
static void make_timeline(struct finding_timeline *timeline, const struct dps_finding *finding,
                          int64_t zero_ns)
{
    timeline->n = 0;
    for (size_t i = 0; finding->n_changes && i <= finding->n_changes; i++) {
        if (i == finding->n_changes_before && finding->packets > 0)
            timeline->lines[timeline->n++] =
                (struct timeline_line){ { "" }, "the losses have begun by now" };
        if (i < finding->n_changes)
            timeline->lines[timeline->n++] =
                (struct timeline_line){ dps_human_offset(finding->changes[i].time_ns - zero_ns,
                                                         false),
                                        finding->changes[i].text ?: "" };
    }
    timeline->more = dps_human_more(finding->n_more_changes);
    if (finding->n_more_changes)
        timeline->lines[timeline->n++] = (struct timeline_line){ { "" }, timeline->more.text };
}

static void put_timeline_text(struct dps_buf *out, const struct dps_finding *finding,
                              int64_t zero_ns, int width)
{
    struct finding_timeline timeline;
    make_timeline(&timeline, finding, zero_ns);
    for (size_t i = 0; i < timeline.n; i++) {
        struct dps_human lead =
            dps_human_printf("   %s%8s  ", i ? "     " : "When:", timeline.lines[i].time.text);
        dps_wrap_paragraph(out, lead.text, timeline.lines[i].text, width, (int)strlen(lead.text));
    }
}

void dps_finding_put_text(struct dps_buf *out, const struct dps_finding *finding, size_t number,
                          int64_t zero_ns, int width)
{
    size_t start = out->len;
    dps_text_style(out, title_style(finding));
    dps_text_printf(out, "%zu. %s\n", number, finding->title);
    dps_wrap_since(out, start, width, 3);
    if (finding->where.words.len)
        dps_wrap_paragraph(out, "   Where: ", dps_facts_words(&finding->where), width, 10);
    if (finding->whose.words.len)
        dps_wrap_paragraph(out, "   Whose: ", dps_facts_words(&finding->whose), width, 10);
    put_timeline_text(out, finding, zero_ns, width);
    start = out->len;
    dps_text_printf(out, "   From %s. %s\n", dps_finding_span(finding, zero_ns).text,
                    finding->evidence);
    dps_wrap_since(out, start, width, 3);
    if (finding->advice)
        dps_wrap_paragraph(out, "   Try: ", finding->advice, width, 3);
    if (finding->follow)
        dps_text_printf(out, "   %s\n", finding->follow);
}

void dps_findings_put_text(struct dps_buf *out, const struct dps_findings *findings,
                           int64_t zero_ns, int width)
{
    for (size_t i = 0; i < findings->list.n; i++) {
        dps_finding_put_text(out, &findings->list.at[i], i + 1, zero_ns, width);
        if (i + 1 < findings->list.n || findings->remarks.n)
            dps_buf_putc(out, '\n');
    }
    DPS_EACH (remark, &findings->remarks)
        dps_wrap_paragraph(out, "", *remark, width, 0);
}

void dps_findings_put_markdown(struct dps_buf *out, const struct dps_findings *findings,
                               int64_t zero_ns)
{
    DPS_EACH (finding, &findings->list) {
        dps_buf_printf(out, "%td. ", finding - findings->list.at + 1);
        dps_markdown_put(out, "**", finding->title, "");
        dps_buf_printf(out, " (%s)**\n", dps_finding_span(finding, zero_ns).text);
        if (finding->where.words.len)
            dps_markdown_put(out, "    - Where: ", dps_facts_words(&finding->where), "\n");
        if (finding->whose.words.len)
            dps_markdown_put(out, "    - Whose: ", dps_facts_words(&finding->whose), "\n");
        struct finding_timeline timeline;
        make_timeline(&timeline, finding, zero_ns);
        for (size_t i = 0; i < timeline.n; i++) {
            const char *time = timeline.lines[i].time.text;
            dps_buf_printf(out, "%s        - %s%s", i ? "" : "    - When:\n", time,
                           *time ? ": " : "");
            dps_markdown_put(out, "", timeline.lines[i].text, "\n");
        }
        dps_markdown_put(out, "    - Evidence: ", finding->evidence, "\n");
        if (finding->advice)
            dps_markdown_put(out, "    - Try: ", finding->advice, "\n");
        if (finding->follow) /* A code block within the last item, where nothing is markup. */
            dps_buf_printf(out, "\n          %s\n\n", finding->follow);
    }
    DPS_EACH (remark, &findings->remarks)
        dps_markdown_put(out, "\n", *remark, "\n");
}

void dps_finding_put_html(struct dps_buf *out, const struct dps_finding *finding, int64_t zero_ns,
                          const char *link)
{
    const char *severity = severity_name(finding->severity);
    dps_buf_printf(out, "<li class=\"%s\"><h3><span class=\"severity\">%s</span> ", severity,
                   severity);
    dps_html_put(out, "", finding->title, "</h3>\n");
    dps_buf_puts(out, link);
    if (finding->where.words.len)
        dps_html_put(out, "<p><b>Where:</b> ", dps_facts_words(&finding->where), "</p>\n");
    if (finding->whose.words.len)
        dps_html_put(out, "<p><b>Whose:</b> ", dps_facts_words(&finding->whose), "</p>\n");
    struct finding_timeline timeline;
    make_timeline(&timeline, finding, zero_ns);
    for (size_t i = 0; i < timeline.n; i++) {
        dps_buf_printf(out, "%s%s</dt>", i ? "<dt>" : "<dl class=\"timeline\"><dt><b>When:</b> ",
                       timeline.lines[i].time.text);
        dps_html_put(out, "<dd>", timeline.lines[i].text,
                     i + 1 < timeline.n ? "</dd>" : "</dd></dl>\n");
    }
    dps_html_put(out, "<p>", finding->evidence, "</p>\n");
    if (finding->advice)
        dps_html_put(out, "<p class=\"advice\"><b>Try:</b> ", finding->advice, "</p>");
    if (finding->follow)
        dps_html_put(out, "\n<pre class=\"scroll\">", finding->follow, "</pre>");
    dps_buf_puts(out, "</li>\n");
}

static void put_changes_json(struct dps_buf *out, const struct dps_finding *finding)
{
    dps_json_open(out, "changes", '[');
    for (size_t i = 0; i < finding->n_changes; i++) {
        dps_json_open(out, NULL, '{');
        dps_json_i64(out, "time_ns", finding->changes[i].unix_ns);
        dps_json_string(out, "change", finding->changes[i].text);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
}

/* A program that shows only the advice still shows the command. */
static void put_advice_json(struct dps_buf *out, const struct dps_finding *finding)
{
    struct dps_buf advice = { 0 };
    if (finding->follow)
        dps_buf_printf(&advice, "%s%sTo see their path: %s", finding->advice ?: "",
                       finding->advice ? " " : "", finding->follow);
    dps_json_string(out, "advice", finding->follow ? dps_buf_str(&advice) : finding->advice);
    dps_json_string(out, "follow", finding->follow);
    dps_scratch_free(&advice, out);
}

void dps_findings_put_json(struct dps_buf *out, const struct dps_findings *findings)
{
    dps_json_open(out, "findings", '[');
    DPS_EACH (finding, &findings->list) {
        dps_json_open(out, NULL, '{');
        dps_json_string(out, "kind", finding->kind);
        dps_json_string(out, "subject", *finding->subject ? finding->subject : NULL);
        dps_json_string(out, "severity", severity_name(finding->severity));
        dps_json_string(out, "title", finding->title);
        dps_json_sum(out, "packets", (uint64_t)round(finding->packets), finding->packets > 0);
        dps_facts_put_json(out, "where", &finding->where);
        dps_facts_put_json(out, "whose", &finding->whose);
        dps_json_i64(out, "start_ns", finding->start_unix_ns);
        dps_json_i64(out, "end_ns", finding->end_unix_ns);
        put_changes_json(out, finding);
        dps_json_string(out, "evidence", finding->evidence);
        put_advice_json(out, finding);
        dps_json_strings(out, "metrics", finding->metrics, DPS_FINDING_METRICS);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
    dps_json_names(out, "remarks", &findings->remarks);
}
