/* libpcap's compiler of filters, as the module "follow". */
#pragma once

#include <linux/filter.h>

#include "base/module.h"

struct dps_pcap_module {
    struct dps_module head;

    /* Compiles for Ethernet, or returns -EINVAL with libpcap's message.  The caller frees the
     * program's instructions. */
    int (*compile)(const char *text, struct sock_fprog *program, struct dps_error *err);
};
