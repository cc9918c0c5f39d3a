/* Real programs for the kernel to run and count. */
#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_helpers.h>

SEC("xdp")
int dps_xdp_pass(struct xdp_md *packet)
{
    return XDP_PASS;
}

SEC("xdp")
int dps_xdp_drop_everything(struct xdp_md *packet)
{
    return XDP_DROP;
}

SEC("tc")
int dps_tc_pass(struct __sk_buff *packet)
{
    return TC_ACT_OK;
}

char program_license[] SEC("license") = "GPL";
