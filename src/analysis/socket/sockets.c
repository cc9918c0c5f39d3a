#include "analysis/socket/sockets.h"

bool dps_socket_find_holder(const struct dps_analyzer *analyzer, const char *netns,
                            const char *protocol, const char *address, const char *port,
                            struct dps_socket_holder *holder)
{
    return false;
}

const struct dps_analysis_class dps_sockets_analysis = { 0 };
