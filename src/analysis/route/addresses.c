#include "analysis/route/addresses.h"

#include "analysis/ledger.h"

static const struct dps_watch watches[] = { DPS_LEDGER_WATCH("route.address_info") };

const struct dps_analysis_class dps_addresses_analysis = DPS_LEDGER_CLASS(watches);

bool dps_address_find(const struct dps_analyzer *analyzer, const char *address,
                      const char *near_netns, struct dps_address_home *home)
{
    struct dps_address_home found = { 0 };
    bool is_shared = false;
    DPS_EACH (entry, dps_ledger_entries(analyzer, &dps_addresses_analysis, watches)) {
        if (!dps_ledger_is(*entry, "address", address))
            continue;
        struct dps_address_home here = { dps_ledger_label(*entry, "netns"),
                                         dps_ledger_label(*entry, "interface") };
        if (near_netns && !strcmp(here.netns, near_netns)) {
            *home = here;
            return true;
        }
        is_shared |= found.netns && strcmp(found.netns, here.netns) != 0;
        found = here;
    }
    if (found.netns && !is_shared)
        *home = found;
    return found.netns && !is_shared;
}

void dps_address_put_home(struct dps_buf *out, struct dps_address_home home)
{
    dps_buf_printf(out, "%s in %s%s", *home.interface ? home.interface : "a link",
                   *home.netns ? "namespace " : "dpscope's own namespace", home.netns);
}
