/* Runs the main() of a plugin, which alone has DOCA among its libraries. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*run)(void) = plugin ? dlsym(plugin, "main") : NULL;
    return run ? run() : 2;
}
