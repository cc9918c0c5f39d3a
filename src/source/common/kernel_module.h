/* A netlink request for a part of the kernel that is a module makes the kernel load it, even for a
 * user without privilege.  A source asks here first, so that it changes nothing on the host. */
#pragma once

#include <stdbool.h>

/* Whether the module, such as "tcp_diag", is loaded or built in; or the kernel has no modules, and
 * so cannot load it.  A module that is not loaded costs the reading of a file of some 10 KiB. */
bool dps_kernel_module_is_in(const char *name);
