#include "view/top/layouts.h"

#include "view/top/paths_tab.h"
#include "view/top/view.h"

bool dps_tab_choose_layout(struct dps_tab *tab, struct dps_layout_states *states)
{
    if (tab->name && dps_doca_tab_fits(tab)) {
        tab->layout = &dps_doca_layout;
        tab->state = &states->doca;
    } else if (tab->name && !strcmp(tab->name, DPS_FINDINGS_TAB)) {
        tab->layout = &dps_findings_layout;
        tab->state = &states->findings;
    } else if (tab->name && dps_paths_tab_fits(tab)) {
        tab->layout = &dps_paths_layout;
        tab->state = &states->paths;
    }
    return tab->layout;
}

void dps_layout_states_free(struct dps_layout_states *states)
{
    dps_doca_tab_free(&states->doca);
}
