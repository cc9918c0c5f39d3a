#include "render/finding.h"

static char *take(struct dps_buf *buf)
{
    char *text = buf->failed ? NULL : strdup(dps_buf_str(buf));
    dps_buf_clear(buf);
    return text;
}

static void free_finding(struct dps_finding *finding)
{
    free(finding->subject);
    free(finding->title);
    free(finding->evidence);
}

void dps_findings_add(struct dps_findings *findings, struct dps_finding finding)
{
    finding.subject = take(&findings->subject);
    finding.title = take(&findings->title);
    finding.evidence = take(&findings->evidence);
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
}

const char *dps_severity_name(enum dps_severity severity)
{
    return severity == DPS_LOSS ? "loss" : severity == DPS_LIMIT ? "limit" : "hint";
}
