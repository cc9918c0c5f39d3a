/* grpc.health.v1.Health, which load balancers and Kubernetes' probes ask about the server's other
 * services. */
#pragma once

#include "net/grpc/server.h"

/* False if memory ran out. */
bool dps_health_service_add(struct dps_server *server);
