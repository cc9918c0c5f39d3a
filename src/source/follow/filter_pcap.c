#include "source/follow/filter_pcap.h"

#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

#define SNAP_LENGTH 262144

_Static_assert(sizeof(struct bpf_insn) == sizeof(struct sock_filter), "both are classic BPF");

static int copy_program(const struct bpf_program *compiled, struct sock_fprog *program,
                        struct dps_error *err)
{
    if (compiled->bf_len > USHRT_MAX)
        return dps_reject(err, -EINVAL, "the filter is too long");
    struct sock_filter *copy = calloc(compiled->bf_len, sizeof *copy);
    if (!copy)
        return dps_no_memory(err);
    memcpy(copy, compiled->bf_insns, compiled->bf_len * sizeof *copy);
    *program = (struct sock_fprog){ (unsigned short)compiled->bf_len, copy };
    return 0;
}

static int compile(const char *text, struct sock_fprog *program, struct dps_error *err)
{
    pcap_t *pcap = pcap_open_dead(DLT_EN10MB, SNAP_LENGTH);
    if (!pcap)
        return dps_no_memory(err);
    struct bpf_program compiled = { 0 };
    int rc = pcap_compile(pcap, &compiled, text, 1, PCAP_NETMASK_UNKNOWN)
                 ? dps_reject(err, -EINVAL, "%s", pcap_geterr(pcap))
                 : copy_program(&compiled, program, err);
    pcap_freecode(&compiled);
    pcap_close(pcap);
    return rc;
}

__attribute__((visibility("default"))) const struct dps_pcap_module dps_module = {
    .head = DPS_MODULE_HEAD,
    .compile = compile,
};
