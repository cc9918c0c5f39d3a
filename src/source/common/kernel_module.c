#include "source/common/kernel_module.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "source/common/procfs.h"

bool dps_kernel_module_is_in(const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "/sys/module/%s", name);
    if (!access(path, F_OK) || access("/proc/modules", F_OK))
        return true;

    /* One that is built in has a directory only if it has parameters or a version. */
    struct utsname kernel;
    struct dps_buf text = { 0 };
    snprintf(path, sizeof path, "/%s.ko\n", name);
    bool is_built_in = !uname(&kernel) &&
                       !dps_proc_readf(&text, "/lib/modules/%s/modules.builtin", kernel.release) &&
                       strstr(text.data, path);
    dps_buf_free(&text);
    return is_built_in;
}
