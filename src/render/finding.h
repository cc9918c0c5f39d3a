/* The one finding type, and its printers.  A finding says what limited a run, what was lost, or
 * what is wrong in a flow table.  docs/findings.md has the kinds and their rules. */
#pragma once

#include "base/buf.h"
#include "base/names.h"
#include "render/facts.h"
#include "render/units.h"

#define DPS_FINDING_METRICS 6

enum dps_severity {
    DPS_HINT,  /* Worth a look. */
    DPS_LIMIT, /* Something had no room left. */
    DPS_LOSS,  /* Packets were lost. */
};

#define DPS_FINDING_CHANGES 8

/* A change of the host, on the timeline of a finding. */
struct dps_finding_change {
    int64_t time_ns, unix_ns;
    char *text;
};

/* The texts are plain sentences.  Names from outside are not escaped: the printers do that. */
struct dps_finding {
    const char *kind; /* Scripts depend on it: never renamed. */
    enum dps_severity severity;
    char *subject; /* Tells the findings of one kind apart: a core, a cause, a name. */
    char *title, *evidence;
    const char *advice; /* May be NULL. */

    /* The command that follows its packets, or NULL.  It has only digits, letters and the
     * punctuation of a filter, and is printed unwrapped so that it can be pasted. */
    char *follow;

    int64_t start_unix_ns, end_unix_ns;
    const char *metrics[DPS_FINDING_METRICS]; /* The metrics that show it, then NULLs. */

    double packets; /* How many were lost, or 0 in a finding of another kind. */
    struct dps_facts where, whose;

    /* The labels of the place, by which changes are matched to it.  NULL if it has none; our own
     * namespace is "". */
    const char *netns, *interface;

    /* In order of time.  The first 'n_changes_before' were seen no later than its beginning. */
    struct dps_finding_change changes[DPS_FINDING_CHANGES];
    size_t n_changes, n_changes_before;
    size_t n_more_changes; /* Those that found no room. */

    int64_t start_ns, end_ns; /* Monotonic.  Both are 0 in a finding that has no time. */
    double score;             /* A finding with a higher score is ranked first. */
};

/* All zeros is empty. */
struct dps_findings {
    DPS_ARRAY(struct dps_finding) list; /* After dps_findings_rank(): the gravest first. */
    dps_names remarks;                  /* Sentences on what is no finding, such as idleness. */

    struct dps_buf subject, title, evidence; /* The texts for the next dps_findings_add(). */
    struct dps_buf follow;                   /* The same; it may stay empty. */
    struct dps_facts where, whose;           /* The same. */
    bool failed;                             /* Memory ran out. */
};

/* Adds 'finding', with what has been put into the four buffers and the two sets of facts, and
 * empties those.  Its 'netns', 'interface', 'advice' and changes are copied. */
void dps_findings_add(struct dps_findings *findings, struct dps_finding finding);

/* Appends a copy of 'finding', whose title is what 'findings->title' holds followed by its own. */
void dps_findings_add_copy(struct dps_findings *findings, const struct dps_finding *finding);

/* Adds what has been put into 'evidence' as a remark. */
void dps_findings_remark(struct dps_findings *findings);

void dps_findings_rank(struct dps_findings *findings);
void dps_findings_free(struct dps_findings *findings);

/* In the printers, 'zero_ns' is the monotonic time from which spans are counted, such as the start
 * of a recording.
 *
 * Returns "1.00 s to 4.20 s".  The ends are rounded outwards, so that --from and --to with these
 * times choose all of the finding's samples. */
struct dps_human dps_finding_span(const struct dps_finding *finding, int64_t zero_ns);

/* Appends the title and the evidence on one line, with style marks but without a newline. */
void dps_finding_put_line(struct dps_buf *out, const struct dps_finding *finding);

/* Appends the numbered findings and then the remarks, as lines with style marks (render/text.h)
 * that are at most 'width' columns wide, but for a command.  A 'width' of 0 is no limit. */
void dps_findings_put_text(struct dps_buf *out, const struct dps_findings *findings,
                           int64_t zero_ns, int width);
void dps_finding_put_text(struct dps_buf *out, const struct dps_finding *finding, size_t number,
                          int64_t zero_ns, int width);
void dps_findings_put_markdown(struct dps_buf *out, const struct dps_findings *findings,
                               int64_t zero_ns);

/* Appends an <li> for an <ol class="findings">.  'link' is markup that follows the title. */
void dps_finding_put_html(struct dps_buf *out, const struct dps_finding *finding, int64_t zero_ns,
                          const char *link);

/* Appends the members "findings" and "remarks" of a JSON object, without a line break. */
void dps_findings_put_json(struct dps_buf *out, const struct dps_findings *findings);
