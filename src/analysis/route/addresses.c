#include "analysis/route/addresses.h"

bool dps_address_find(const struct dps_analyzer *analyzer, const char *address,
                      const char *near_netns, struct dps_address_home *home)
{
    return false;
}

const struct dps_analysis_class dps_addresses_analysis = { 0 };
