#include "rpc/remote.h"
#include "rpc/server.h"

__attribute__((visibility("default"))) const struct dps_rpc dps_module = {
    DPS_MODULE_HEAD,    dps_serve,      dps_remote_new, dps_remote_free,
    dps_remote_connect, dps_remote_run, dps_remote_end,
};
