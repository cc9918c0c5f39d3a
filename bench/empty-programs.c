/* Keeps a BPF program that does nothing on each tracepoint, until its input ends:
 * empty-programs TRACEPOINT...  What they cost is the least that any tool on those can cost. */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const struct bpf_insn return_zero[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
                                                   { BPF_JMP | BPF_EXIT } };
    static union bpf_attr load, attach;
    load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    load.insns = (uintptr_t)return_zero;
    load.insn_cnt = sizeof return_zero / sizeof *return_zero;
    load.license = (uintptr_t) "GPL";
    for (int i = 1; i < argc; i++) {
        long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
        attach.raw_tracepoint.name = (uintptr_t)argv[i];
        attach.raw_tracepoint.prog_fd = (uint32_t)program;
        if (program < 0 || syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof attach) < 0)
            err(1, "cannot attach a program to %s", argv[i]);
    }
    fputs("ready\n", stderr);
    getchar();
    return 0;
}
