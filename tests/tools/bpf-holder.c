/* Loads one program of an object, attaches it through a link, prints its id, and holds it until
 * stdin ends.
 *
 *     bpf-holder OBJECT PROGRAM INTERFACE
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#define ATTACH_TCX_INGRESS 46

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: bpf-holder OBJECT PROGRAM INTERFACE");
    struct bpf_object *object = bpf_object__open(argv[1]);
    struct bpf_program *chosen = object ? bpf_object__find_program_by_name(object, argv[2]) : NULL;
    if (!chosen)
        errx(1, "no program %s in %s", argv[2], argv[1]);
    for (struct bpf_program *program = NULL; (program = bpf_object__next_program(object, program));)
        bpf_program__set_autoload(program, program == chosen);
    if (bpf_object__load(object))
        err(1, "cannot load %s", argv[2]);

    int fd = bpf_program__fd(chosen);
    int hook = bpf_program__type(chosen) == BPF_PROG_TYPE_XDP ? BPF_XDP : ATTACH_TCX_INGRESS;
    struct bpf_prog_info info = { 0 };
    unsigned len = sizeof info;
    if (bpf_link_create(fd, (int)if_nametoindex(argv[3]), hook, NULL) < 0 ||
        bpf_obj_get_info_by_fd(fd, &info, &len))
        err(1, "cannot attach %s to %s", argv[2], argv[3]);

    printf("%u\n", info.id);
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    bpf_object__close(object);
    return 0;
}
