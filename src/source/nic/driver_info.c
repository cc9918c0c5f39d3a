#include "source/nic/driver_info.h"

#include <errno.h>
#include <stdio.h>

#include "source/nic/driver.h"

void dps_driver_info_ask(struct dps_driver_info *info, int socket, const char *interface)
{
    if (info->is_asked)
        return;
    struct ethtool_drvinfo reply = { .cmd = ETHTOOL_GDRVINFO };

    /* ENODEV says that it has just been renamed, and the next tick will know its name. */
    info->is_asked = dps_ethtool_ask(socket, interface, &reply) != -ENODEV;
    snprintf(info->name, sizeof info->name, "%.*s", (int)sizeof info->name - 1, reply.driver);
    snprintf(info->version, sizeof info->version, "%.*s", (int)sizeof info->version - 1,
             reply.version);
}

bool dps_driver_info_note(struct dps_driver_info *info, const struct dps_row *link,
                          struct dps_block *notes)
{
    if (!link || link->id != info->link_id) {
        dps_block_retire(notes, info->note);
        info->note = NULL;
    }
    if (!link || !*info->name)
        return true;
    if (!info->note) {
        info->note =
            dps_block_add_under(notes, link, (const char *[]){ info->name, info->version });
        info->link_id = link->id;
    }
    if (info->note)
        dps_values_set(dps_block_values(notes, info->note), 0, 1);
    return info->note != NULL;
}
