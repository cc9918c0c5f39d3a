#include "base/module.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/slice.h"

/* Where a build has libdpscope.so.  Its modules are at the top. */
#define LIBRARY_IN_BUILD "/src/api"

/* Fills 'home', of PATH_MAX bytes, with the directory of the file that this code is in. */
static int find_home(char *home, bool *is_library, struct dps_error *err)
{
    Dl_info info;
    struct link_map *file = NULL;
    *is_library = dladdr1(find_home, &info, (void **)&file, RTLD_DL_LINKMAP) && *file->l_name;
    /* Unlike the file's name, its origin holds after a change of directory. */
    if (*is_library)
        return dlinfo(file, RTLD_DI_ORIGIN, home) ? dps_reject(err, -ENOENT, "%s", dlerror()) : 0;

    char program[PATH_MAX] = { 0 };
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return dps_fail(err, -errno, "cannot find our own directory in /proc");
    snprintf(home, PATH_MAX, "%s", dirname(program));
    return 0;
}

int dps_module_locate(const char *file, char path[DPS_MODULE_PATH_BYTES], struct dps_error *err)
{
    char home[PATH_MAX] = { 0 };
    bool is_library;
    int rc = find_home(home, &is_library, err);
    if (rc)
        return rc;
    bool in_build = is_library && dps_slice_ends(dps_slice_of(home), LIBRARY_IN_BUILD);
    snprintf(path, DPS_MODULE_PATH_BYTES, "%s%s/%s", home, in_build ? "/../.." : "", file);
    if (access(path, F_OK))
        snprintf(path, DPS_MODULE_PATH_BYTES, "%s/%s/%s", home,
                 is_library ? "dpscope" : DPS_BIN_TO_MODULES, file);
    return 0;
}

int dps_module_load(const char *name, const struct dps_module **modulep, struct dps_error *err)
{
    char file[NAME_MAX], path[DPS_MODULE_PATH_BYTES];
    snprintf(file, sizeof file, "dpscope-%s.so", name);
    int rc = dps_module_locate(file, path, err);
    if (rc)
        return rc;
    if (access(path, F_OK))
        return dps_reject(err, -ENOENT,
                          "the feature '%s' is missing: there is no %s (build with -D%s=enabled)",
                          name, path, name);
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
