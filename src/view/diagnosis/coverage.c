#include "view/diagnosis/coverage.h"

#include <stdio.h>

#include "analysis/netns/namespaces.h"
#include "render/json.h"
#include "render/text.h"
#include "render/wrap.h"

#define MAX_WARNINGS 20

static const struct {
    const char *table, *words;
    bool is_optional; /* Most hosts do not have it, so only a warning tells that it was missed. */
} topics[] = {
    { "drop.places", "the kernel's drops" },
    { "drop.protocols", "protocol counters" },
    { "nic.links", "links" },
    { "qdisc.queues", "qdiscs" },
    { "tc.filters", "tc filters" },
    { "firewall.chains", "firewall" },
    { "route.addresses", "routes" },
    { "socket.udp", "sockets" },
    { "cgroup.cpu", "cgroups" },
    { "cpu.cores", "CPUs" },
    { "ovs.drops", "Open vSwitch", true },
    { "dpdk.ports", "DPDK", true },
    { "doca.pipes", "DOCA Flow", true },
};

static void add_warning(struct dps_coverage *coverage, const char *message)
{
    DPS_EACH (known, &coverage->warnings) {
        if (!strcmp(*known, message))
            return;
    }
    if (coverage->warnings.n < MAX_WARNINGS)
        coverage->failed |= !dps_names_add(&coverage->warnings, message);
    else
        coverage->n_more_warnings++;
}

void dps_coverage_add(struct dps_coverage *coverage, const struct dps_frame *frame)
{
    for (size_t block = 0; block < frame->n_blocks; block++) {
        for (size_t i = 0; i < DPS_COUNT(topics); i++) {
            if (!(coverage->topics & DPS_BIT(i)) &&
                !strcmp(frame->blocks[block]->table->name, topics[i].table))
                coverage->topics |= DPS_BIT(i);
        }
    }
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        const char *message = dps_event_warning(&event);
        if (message)
            add_warning(coverage, message);
    }
}

/* Room for every topic, and for the two counts of namespaces. */
struct topic_list {
    const char *words[DPS_COUNT(topics) + 2];
    size_t n;
    char unreadable[96], left_out[96];
};

static void list_topics(struct topic_list *list, const struct dps_coverage *coverage, bool seen)
{
    list->n = 0;
    for (size_t i = 0; i < DPS_COUNT(topics); i++) {
        bool is_seen = coverage->topics & DPS_BIT(i);
        if (is_seen == seen && (seen || !topics[i].is_optional))
            list->words[list->n++] = topics[i].words;
    }
}

static void list_missed(struct topic_list *list, const struct dps_coverage *coverage,
                        const struct dps_analyzer *analyzer)
{
    list_topics(list, coverage, false);
    size_t n_unreadable = dps_netns_count_unreadable(analyzer),
           n_left_out = dps_netns_count_left_out(analyzer);
    snprintf(list->unreadable, sizeof list->unreadable, "at least %s (needs root)",
             dps_human_counted(n_unreadable, "other namespace").text);
    snprintf(list->left_out, sizeof list->left_out, "%s (raise the limit of open files)",
             dps_human_counted(n_left_out, "more namespace").text);
    if (n_unreadable)
        list->words[list->n++] = list->unreadable;
    if (n_left_out)
        list->words[list->n++] = list->left_out;
}

static void put_list(struct dps_buf *out, const struct topic_list *list)
{
    for (size_t i = 0; i < list->n; i++)
        dps_buf_printf(out, "%s%s", i ? ", " : "", list->words[i]);
    dps_buf_puts(out, ".\n");
}

void dps_coverage_put_text(struct dps_buf *out, const struct dps_coverage *coverage,
                           const struct dps_analyzer *analyzer, int width)
{
    size_t start = out->len, n_namespaces = dps_netns_count(analyzer);
    struct topic_list list;
    dps_text_style(out, DPS_DIM);
    dps_buf_printf(
        out, "Looked for %s%s%s at ", dps_human_ns(dps_analysis_run_ns(analyzer)).text,
        n_namespaces ? ", in " : "",
        n_namespaces
            ? dps_human_printf("%s,", dps_human_counted(n_namespaces, "namespace").text).text
            : "");
    list_topics(&list, coverage, true);
    put_list(out, &list);
    list_missed(&list, coverage, analyzer);
    if (list.n) {
        dps_buf_puts(out, "Did not look at ");
        put_list(out, &list);
    }
    dps_wrap_since(out, start, width, 2);
    DPS_EACH (warning, &coverage->warnings)
        dps_wrap_paragraph(out, "  ", *warning, width, 4);
    if (coverage->n_more_warnings)
        dps_buf_printf(out, "  %s\n", dps_human_more(coverage->n_more_warnings).text);
}

void dps_coverage_put_json(struct dps_buf *out, const struct dps_coverage *coverage,
                           const struct dps_analyzer *analyzer)
{
    struct topic_list list;
    dps_json_sum(out, "namespaces", dps_netns_count(analyzer), dps_netns_count(analyzer));
    list_topics(&list, coverage, true);
    dps_json_strings(out, "looked_at", list.words, list.n);
    list_missed(&list, coverage, analyzer);
    dps_json_strings(out, "not_looked_at", list.words, list.n);
    dps_json_names(out, "warnings", &coverage->warnings);
}

void dps_coverage_free(struct dps_coverage *coverage)
{
    dps_names_free(&coverage->warnings);
}
