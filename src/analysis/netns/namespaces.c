#include "analysis/netns/namespaces.h"

void dps_netns_describe(const struct dps_analyzer *analyzer, const char *netns,
                        struct dps_facts *where)
{
    dps_facts_say(where, ", ", "namespace %s", netns);
    dps_facts_text(where, "netns", netns);
}

size_t dps_netns_count(const struct dps_analyzer *analyzer)
{
    return 0;
}

const struct dps_analysis_class dps_namespaces_analysis = { 0 };
