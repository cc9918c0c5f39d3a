/* What the ethtool ioctl tells of one link: which driver it has, and that driver's counters. */
#pragma once

#include <linux/ethtool.h>

#include "metric/block.h"

/* All zeros is a driver that has not been asked. */
struct dps_driver {
    bool is_identified;
    char name[sizeof((struct ethtool_drvinfo){ 0 }.driver)]; /* Empty if it does not tell. */
    char version[sizeof((struct ethtool_drvinfo){ 0 }.version)];
    struct dps_note note;
    DPS_ARRAY(struct dps_row *) rows; /* Of its counters, in the driver's order. */
    uint64_t link_id;                 /* The link's row that they took their labels from. */
};

struct dps_driver_query {
    int socket; /* Any, in the interface's network namespace. */
    const char *interface;
    const struct dps_row *link; /* NULL for a last reading, after which the counters are retired. */
    char *space;                /* From dps_ethtool_space_map(). */
    struct dps_block *block;
};

/* Asks for the driver's name and version, unless that has been done. */
void dps_driver_identify(struct dps_driver *driver, const struct dps_driver_query *query);

/* Reads the counters.  Returns a negative errno; -EOPNOTSUPP if the driver has none. */
int dps_driver_read(struct dps_driver *driver, const struct dps_driver_query *query);
void dps_driver_retire(struct dps_driver *driver, struct dps_block *block);

/* Space for the kernel's replies, which all interfaces can share.  NULL if memory ran out. */
char *dps_ethtool_space_map(void);
void dps_ethtool_space_unmap(char *space);
