/* Where to connect or listen by TCP. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

#include "base/error.h"

#define DPS_LOOPBACK "127.0.0.1"

/* Takes HOST, HOST:PORT, [IPV6]:PORT, :PORT or PORT; the last two only if there is a
 * 'default_host'.  The caller frees '*listp' with freeaddrinfo(). */
int dps_address_resolve(const char *address, const char *default_host, const char *default_port,
                        struct addrinfo **listp, struct dps_error *err);

/* Whether 'address' has one of those forms, without looking it up.  NULL passes. */
int dps_address_check(const char *address, struct dps_error *err);

/* The name or IP address in such an 'address', as a certificate would have it. */
void dps_address_host(const char *address, const char *default_host, char host[NI_MAXHOST]);

struct dps_endpoint {
    char text[80]; /* IP:PORT or [IPV6]:PORT */
    bool is_loopback;
};

/* The near end of a socket, or the far one. */
struct dps_endpoint dps_endpoint_of(int fd, bool of_peer);
