/* Programs that drop UDP to port 9000, over IPv4 or IPv6, and let all else pass. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>
#include <linux/udp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

static __always_inline int is_unwanted(void *data, void *end)
{
    struct ethhdr *ethernet = data;
    struct iphdr *ip = (void *)(ethernet + 1);
    struct ipv6hdr *ip6 = (void *)(ethernet + 1);
    struct udphdr *udp = (void *)(ip + 1), *udp6 = (void *)(ip6 + 1);
    if ((void *)(udp + 1) > end)
        return 0;
    if (ethernet->h_proto == bpf_htons(ETH_P_IP))
        return ip->protocol == IPPROTO_UDP && udp->dest == bpf_htons(9000);
    return ethernet->h_proto == bpf_htons(ETH_P_IPV6) && (void *)(udp6 + 1) <= end &&
           ip6->nexthdr == IPPROTO_UDP && udp6->dest == bpf_htons(9000);
}

/* The kernel hands a packet's bounds over as numbers. */
static __always_inline void *pointer(long address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

SEC("xdp")
int dps_xdp_drop_port_9000(struct xdp_md *packet)
{
    return is_unwanted(pointer(packet->data), pointer(packet->data_end)) ? XDP_DROP : XDP_PASS;
}

SEC("tc")
int dps_tc_drop_port_9000(struct __sk_buff *packet)
{
    return is_unwanted(pointer(packet->data), pointer(packet->data_end)) ? TC_ACT_SHOT
                                                                         : TC_ACT_UNSPEC;
}

SEC("classifier")
int dps_tc_next(struct __sk_buff *packet)
{
    return TC_ACT_UNSPEC;
}

char program_license[] SEC("license") = "GPL";
