#include "render/finding.h"

#include "render/json.h"
#include "render/markup.h"
#include "render/text.h"
#include "render/wrap.h"

static char *take(struct dps_buf *buf)
{
    return buf->failed ? NULL : strdup(dps_scratch_take(buf));
}

static void free_finding(struct dps_finding *finding)
{
    free(finding->subject);
    free(finding->title);
    free(finding->evidence);
    free((char *)finding->netns);
    free((char *)finding->interface);
    free((char *)finding->advice);
    dps_facts_free(&finding->where);
    dps_facts_free(&finding->whose);
}

static char *copy(struct dps_findings *findings, const char *text)
{
    char *copied = text ? strdup(text) : NULL;
    findings->failed |= text && !copied;
    return copied;
}

static struct dps_facts take_facts(struct dps_findings *findings, struct dps_facts *facts)
{
    struct dps_facts taken = *facts;
    *facts = (struct dps_facts){ 0 };
    dps_buf_str(&taken.words);
    findings->failed |= taken.words.failed || taken.json.failed;
    return taken;
}

void dps_findings_add(struct dps_findings *findings, struct dps_finding finding)
{
    finding.subject = take(&findings->subject);
    finding.title = take(&findings->title);
    finding.evidence = take(&findings->evidence);
    finding.netns = copy(findings, finding.netns);
    finding.interface = copy(findings, finding.interface);
    finding.advice = copy(findings, finding.advice);
    finding.where = take_facts(findings, &findings->where);
    finding.whose = take_facts(findings, &findings->whose);
    if (finding.subject && finding.title && finding.evidence &&
        dps_array_push(&findings->list, finding))
        return;
    free_finding(&finding);
    findings->failed = true;
}

void dps_findings_remark(struct dps_findings *findings)
{
    findings->failed |= findings->evidence.failed ||
                        !dps_names_add(&findings->remarks, dps_buf_str(&findings->evidence));
    dps_buf_clear(&findings->evidence);
}

static int compare_findings(const void *a, const void *b)
{
    const struct dps_finding *left = a, *right = b;
    int order = DPS_COMPARE(right->score, left->score);
    return order ?: strcmp(left->kind, right->kind) ?: strcmp(left->subject, right->subject);
}

void dps_findings_rank(struct dps_findings *findings)
{
    dps_array_sort(&findings->list, compare_findings);
}

void dps_findings_free(struct dps_findings *findings)
{
    DPS_EACH (finding, &findings->list)
        free_finding(finding);
    dps_array_free(&findings->list);
    dps_names_free(&findings->remarks);
    dps_buf_free(&findings->subject);
    dps_buf_free(&findings->title);
    dps_buf_free(&findings->evidence);
    dps_facts_free(&findings->where);
    dps_facts_free(&findings->whose);
}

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

void dps_findings_put_text(struct dps_buf *out, const struct dps_findings *findings,
                           int64_t zero_ns, int width)
{
    DPS_EACH (finding, &findings->list) {
        size_t start = out->len;
        dps_text_style(out, title_style(finding));
        dps_text_printf(out, "%td. %s\n", finding - findings->list.at + 1, finding->title);
        if (finding->where.words.len)
            dps_text_printf(out, "   Where: %s\n", dps_facts_words(&finding->where));
        if (finding->whose.words.len)
            dps_text_printf(out, "   Whose: %s\n", dps_facts_words(&finding->whose));
        dps_text_printf(out, "   From %s. %s\n", dps_finding_span(finding, zero_ns).text,
                        finding->evidence);
        dps_wrap_since(out, start, width, 3);
        if (finding->advice)
            dps_wrap_paragraph(out, "   Try: ", finding->advice, width, 3);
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
        dps_markdown_put(out, "    - Evidence: ", finding->evidence, "\n");
        if (finding->advice)
            dps_markdown_put(out, "    - Try: ", finding->advice, "\n");
    }
    DPS_EACH (remark, &findings->remarks)
        dps_markdown_put(out, "\n", *remark, "\n");
}

void dps_finding_put_html(struct dps_buf *out, const struct dps_finding *finding, const char *link)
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
    dps_html_put(out, "<p>", finding->evidence, "</p>\n");
    if (finding->advice)
        dps_html_put(out, "<p class=\"advice\"><b>Try:</b> ", finding->advice, "</p>");
    dps_buf_puts(out, "</li>\n");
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
        dps_json_sum(out, "packets", (uint64_t)(finding->packets + 0.5), finding->packets > 0);
        dps_facts_put_json(out, "where", &finding->where);
        dps_facts_put_json(out, "whose", &finding->whose);
        dps_json_i64(out, "start_ns", finding->start_unix_ns);
        dps_json_i64(out, "end_ns", finding->end_unix_ns);
        dps_json_string(out, "evidence", finding->evidence);
        dps_json_string(out, "advice", finding->advice);
        dps_json_strings(out, "metrics", finding->metrics, DPS_FINDING_METRICS);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
    dps_json_names(out, "remarks", &findings->remarks);
}
