#include "analysis/route/addresses.h"

#include <arpa/inet.h>
#include <stdio.h>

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

int dps_address_in_prefix(const char *address, struct dps_slice prefix)
{
    char text[INET6_ADDRSTRLEN];
    uint8_t network[16], own[16];
    struct dps_slice base = dps_slice_cut(&prefix, '/');
    snprintf(text, sizeof text, "%.*s", DPS_SLICE_ARGS(base));
    int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    if (inet_pton(family, text, network) != 1 || !dps_slice_only(prefix, "0123456789"))
        return -1;
    if (inet_pton(family, address, own) != 1)
        return 0;
    size_t n_bits = family == AF_INET ? 32 : 128;
    if (prefix.len)
        n_bits = DPS_MIN(n_bits, strtoul(prefix.at, NULL, 10));
    for (size_t bit = 0; bit < n_bits; bit++) {
        if ((network[bit / 8] ^ own[bit / 8]) & 0x80 >> bit % 8)
            return 0;
    }
    return 1;
}
