#include "base/module.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Beside the program in a build, or else where it is installed along with that. */
static int find_file(const char *name, char *path, size_t size, struct dps_error *err)
{
    char program[PATH_MAX] = { 0 };
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return dps_fail(err, -errno, "cannot find our own directory in /proc");
    const char *directory = dirname(program);
    snprintf(path, size, "%s/dpscope-%s.so", directory, name);
    if (access(path, F_OK))
        snprintf(path, size, "%s/" DPS_BIN_TO_MODULES "/dpscope-%s.so", directory, name);
    if (access(path, F_OK))
        return dps_reject(err, -ENOENT, "this needs %s (build with -D%s=enabled)", path, name);
    return 0;
}

int dps_module_load(const char *name, const struct dps_module **modulep, struct dps_error *err)
{
    char path[2 * PATH_MAX];
    int rc = find_file(name, path, sizeof path, err);
    if (rc)
        return rc;
    void *library = dlopen(path, RTLD_NOW);
    const struct dps_module *module = library ? dlsym(library, "dps_module") : NULL;
    if (!module)
        return dps_reject(err, -ELIBBAD, "%s", dlerror());
    if (strcmp(module->version, DPS_VERSION) != 0)
        return dps_reject(err, -ELIBBAD, "%s is of release %s, not " DPS_VERSION, path,
                          module->version);
    *modulep = module;
    return 0;
}
