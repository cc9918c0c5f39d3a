/* The BPF program that runs at each uprobe, and writes a record of the hit.  links.c loads it. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "source/trace/hit.h"

/* Words of struct pt_regs, whose layout is ABI.  None after the stack pointer is an operand. */
#if defined(__TARGET_ARCH_arm64)
#define SAVED_SP 31
#define SAVED_IP 32
#define SAVED_FLAGS 33
#else
#define SAVED_IP 16
#define SAVED_FLAGS 18
#define SAVED_SP 19
#endif

/* The kernel lets only programs under this licence write to perf rings. */
char licence[] SEC("license") = "GPL";

/* A perf ring for each CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(int));
    __uint(value_size, sizeof(int));
} dpscope_hits SEC(".maps");

/* The verifier allows only constant offsets into the context, hence the unrolled loop. */
static __always_inline __u64 read_register(const volatile __u64 *saved, int number)
{
    __u64 value = 0;
#pragma unroll
    for (int i = 0; i <= SAVED_SP; i++)
        value |= saved[i] & -(__u64)(i == number);
    return value;
}

SEC("uprobe")
int dpscope_calls(__u64 *saved)
{
    union dps_probe_cookie cookie = { .word = bpf_get_attach_cookie(saved) };
    struct dps_hit hit = {
        .cookie = cookie, .sp = saved[SAVED_SP], .ip = saved[SAVED_IP], .value = saved[SAVED_FLAGS]
    };
    if (cookie.is_indirect)
        hit.value = read_register(saved, cookie.base) +
                    (read_register(saved, cookie.index) << cookie.shift) + cookie.displacement;
    if (cookie.is_pointer) {
        hit.pointer = hit.value;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        bpf_probe_read_user(&hit.value, sizeof hit.value, (const void *)hit.pointer);
    }
    bpf_perf_event_output(saved, &dpscope_hits, BPF_F_CURRENT_CPU, &hit, sizeof hit);
    return 0;
}
