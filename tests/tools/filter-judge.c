/* Tells what follow's filter makes of each packet in this network namespace.  It tries a filter in
 * a fraction of the time that follow takes to start and to end.
 *
 *     filter-judge OBJECT
 *
 * The commands are lines, and so are the answers:
 *
 *     load FILTER     Answers with the ports that it names.
 *     copy FILTER     The same, but packets are read with a helper, as on Linux 6.1.
 *     tell            Answers with a word for each hook, with a digit for each packet so far. */
#include "filter-judge.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "source/follow/filter.h"
#include "source/follow/filter_pcap.h"

static struct bpf_object *object;
static struct bpf_link *links[N_HOOKS];

/* The module is linked in, since this program is not beside it. */
extern const struct dps_pcap_module dps_module;

int dps_module_load(const char *name, const struct dps_module **modulep, struct dps_error *err)
{
    *modulep = &dps_module.head;
    return 0;
}

static void unload(void)
{
    for (size_t i = 0; i < N_HOOKS; i++)
        bpf_link__destroy(links[i]);
    bpf_object__close(object);
}

static int shared_memory(void)
{
    return bpf_object__find_map_fd_by_name(object, ".bss");
}

static void attach(void)
{
    struct stat netns;
    if (stat("/proc/self/ns/net", &netns))
        err(1, "cannot find our namespace");
    struct judgements judgements = { .netns = (__u32)netns.st_ino };
    if (bpf_map_update_elem(shared_memory(), &(int){ 0 }, &judgements, BPF_ANY))
        err(1, "cannot set the namespace");
    struct bpf_program *program = NULL;
    for (size_t i = 0; i < N_HOOKS; i++) {
        program = bpf_object__next_program(object, program);
        links[i] = bpf_program__attach(program);
        if (!links[i])
            err(1, "cannot attach");
    }
}

static void load(const char *path, const char *text, const struct btf *kernel)
{
    unload();
    object = bpf_object__open(path);
    if (!object)
        err(1, "%s", path);
    struct dps_error error;
    struct dps_packet_filter *filter;
    if (dps_packet_filter_new(text, &filter, &error) ||
        dps_packet_filter_install(filter, object, kernel, &error))
        errx(1, "%s", error.text);
    if (bpf_object__load(object))
        err(1, "cannot load");
    attach();
    for (uint16_t port = 0; port < 1024; port++) {
        if (dps_packet_filter_names_port(filter, port))
            printf("%d ", port);
    }
    dps_packet_filter_free(filter);
}

static void tell(void)
{
    struct judgements judgements;
    if (bpf_map_lookup_elem(shared_memory(), &(int){ 0 }, &judgements))
        err(1, "cannot read the verdicts");
    for (size_t hook = 0; hook < N_HOOKS; hook++) {
        for (size_t i = 0; i < judgements.n_packets[hook] && i < MAX_PACKETS; i++)
            putchar('0' + judgements.verdicts[hook][i]);
        putchar(' ');
    }
}

int main(int argc, char **argv)
{
    struct btf *kernel = btf__load_vmlinux_btf(), *without_cast = btf__new_empty();
    if (argc != 2 || !kernel || !without_cast)
        errx(2, "needs an object, and the kernel's BTF");
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        if (*line == 't')
            tell();
        else
            load(argv[1], line + strlen("load"), *line == 'l' ? kernel : without_cast);
        putchar('\n');
        fflush(stdout);
    }
    free(line);
    unload();
    btf__free(kernel);
    btf__free(without_cast);
    return 0;
}
