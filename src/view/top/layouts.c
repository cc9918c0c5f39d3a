#include "view/top/layouts.h"

static const struct {
    const struct dps_tab_layout *layout;
    size_t state_offset;
} layouts[] = {
    { &dps_doca_layout, offsetof(struct dps_layout_states, doca) },
    { &dps_findings_layout, offsetof(struct dps_layout_states, findings) },
};

bool dps_tab_choose_layout(struct dps_tab *tab, struct dps_layout_states *states)
{
    for (size_t i = 0; tab->name && i < DPS_COUNT(layouts); i++) {
        if (layouts[i].layout->fits(tab)) {
            tab->layout = layouts[i].layout;
            tab->state = (char *)states + layouts[i].state_offset;
            return true;
        }
    }
    return false;
}

void dps_layout_states_free(struct dps_layout_states *states)
{
    dps_doca_tab_free(&states->doca);
}
