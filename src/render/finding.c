#include "render/finding.h"

#include "render/text.h"

static char *take(struct dps_buf *buf)
{
    return buf->failed ? NULL : strdup(dps_scratch_take(buf));
}

static void free_finding(struct dps_finding *finding)
{
    free(finding->subject);
    free(finding->title);
    free(finding->evidence);
    free(finding->follow);
    free((char *)finding->netns);
    free((char *)finding->interface);
    free((char *)finding->advice);
    for (size_t i = 0; i < finding->n_changes; i++)
        free(finding->changes[i].text);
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
    finding.follow =
        copy(findings, findings->follow.len ? dps_scratch_take(&findings->follow) : NULL);
    findings->failed |= findings->follow.failed;
    finding.netns = copy(findings, finding.netns);
    finding.interface = copy(findings, finding.interface);
    finding.advice = copy(findings, finding.advice);
    for (size_t i = 0; i < finding.n_changes; i++)
        finding.changes[i].text = copy(findings, finding.changes[i].text);
    finding.where = take_facts(findings, &findings->where);
    finding.whose = take_facts(findings, &findings->whose);
    if (finding.subject && finding.title && finding.evidence &&
        dps_array_push(&findings->list, finding))
        return;
    free_finding(&finding);
    findings->failed = true;
}

void dps_findings_add_copy(struct dps_findings *findings, const struct dps_finding *finding)
{
    dps_buf_puts(&findings->subject, finding->subject);
    dps_buf_puts(&findings->title, finding->title);
    dps_buf_puts(&findings->evidence, finding->evidence);
    dps_buf_puts(&findings->follow, finding->follow ?: "");
    dps_facts_copy(&findings->where, &finding->where);
    dps_facts_copy(&findings->whose, &finding->whose);
    dps_findings_add(findings, *finding);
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
    order = order ?: strcmp(left->kind, right->kind) ?: strcmp(left->subject, right->subject);
    return order ?: strcmp(left->netns ?: "", right->netns ?: "") ?: strcmp(left->title, right->title);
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
    dps_buf_free(&findings->follow);
    dps_facts_free(&findings->where);
    dps_facts_free(&findings->whose);
}
