/* Finds the real library behind us, however it was loaded. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "preload/release.h"

struct library_choice {
    size_t n_skipped;
    char path[PATH_MAX];
};

/* Copies the path of one loaded object.  dlopen() must not be called from this callback: it takes
 * the loader's locks in the other order. */
static int choose_object(struct dl_phdr_info *info, size_t size, void *arg)
{
    struct library_choice *choice = arg;
    if (choice->n_skipped--)
        return 0;
    snprintf(choice->path, sizeof choice->path, "%s", info->dlpi_name);
    return 1;
}

static bool is_ours(const void *address)
{
    Dl_info ours, theirs;
    return dladdr(address, &theirs) && dladdr(&spy_release, &ours) &&
           ours.dli_fbase == theirs.dli_fbase;
}

/* What a plugin has brought along is not in the global scope, where RTLD_NEXT looks. */
static void *search_all_objects(const char *name)
{
    struct library_choice choice = { 0 };
    for (size_t i = 1; dl_iterate_phdr(choose_object, &choice); choice.n_skipped = i++) {
        void *object = *choice.path ? dlopen(choice.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *found = object ? dlsym(object, name) : NULL;
        if (object)
            dlclose(object);
        if (found && !is_ours(found))
            return found;
    }
    return NULL;
}

void *spy_find_real(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name) ?: search_all_objects(name);
    Dl_info info;
    /* We keep the address for good, so this reference keeps its library from being unloaded. */
    if (found && dladdr(found, &info))
        dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    dlerror(); /* The program's next dlerror() must not report our lookups. */
    return found;
}

void spy_library_path(const void *address, char *path)
{
    Dl_info info;
    if (!dladdr(address, &info) || !realpath(info.dli_fname, path))
        *path = '\0';
}
