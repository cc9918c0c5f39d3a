#include "serve/module.h"

#include "serve/grpc/remote.h"

__attribute__((visibility("default"))) const struct dps_serve_module dps_module = {
    DPS_MODULE_HEAD,
    dps_serve,
    { dps_remote_new, dps_remote_free, dps_remote_connect, dps_remote_run, dps_remote_end },
};
