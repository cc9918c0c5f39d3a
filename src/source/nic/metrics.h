/* The tables of the nic source. */
#pragma once

#include "metric/table.h"

enum {
    DPS_NIC_LINKS,
    DPS_NIC_DRIVER,
    DPS_NIC_NOTES,
    DPS_NIC_DRIVER_NOTES,
    DPS_NIC_XDP_NOTES,
    DPS_NIC_N_TABLES
};

/* A driver's counter has the labels of its link, and then this one. */
#define DPS_NIC_COUNTER 3

/* The links' metrics stand in the order of struct rtnl_link_stats64. */
extern const struct dps_table dps_nic_tables[DPS_NIC_N_TABLES];
