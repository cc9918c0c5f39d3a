/* What the programs on packets need of the kernel's types.  libbpf matches them by name with the
 * running kernel's, and searches all of those once for each type here, so there are few. */
#pragma once

#include <linux/bpf.h>
#include <linux/in6.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

enum skb_drop_reason {
    SKB_DROP_REASON_NOT_SPECIFIED
};

/* It has a member for each argument of the tracepoint: 'reason' since Linux 5.17, and 'rx_sk' since
 * 6.11. */
struct trace_event_raw_kfree_skb {
    enum skb_drop_reason reason;
    void *rx_sk;
};

/* It has 'location' since Linux 6.3. */
struct trace_event_raw_consume_skb {
    void *location;
};

struct hlist_node {
    struct hlist_node *next;
};

struct net {
    struct {
        unsigned int inum;
    } ns;
    struct hlist_head *dev_index_head;
    struct net_device *loopback_dev;
    __u64 net_cookie;
};

struct Qdisc_ops {
    char id[16];
};

struct Qdisc {
    void *enqueue;
    unsigned int flags;
    const struct Qdisc_ops *ops;
    __u32 handle;
};

struct netdev_queue {
    struct Qdisc *qdisc;
};

struct rtnl_link_ops {
    const char *kind;
};

struct net_device {
    struct netdev_queue *_tx;
    unsigned long state;
    char name[16];
    int ifindex;
    unsigned int mtu;
    unsigned short type;
    const struct rtnl_link_ops *rtnl_link_ops;
    unsigned long long priv_flags;
    struct {
        struct net *net;
    } nd_net;
    struct hlist_node index_hlist;
};

struct sk_buff_head {
    struct sk_buff *next, *prev;
};

struct socket {
    struct file {
        struct inode {
            unsigned long i_ino;
        } * f_inode;
    } * file;
};

struct sock {
    struct {
        __be32 skc_daddr, skc_rcv_saddr;
        __be16 skc_dport;
        __u16 skc_num;
        unsigned short skc_family;
        struct {
            struct net *net;
        } skc_net;
        struct {
            __u32 words[4];
        } skc_v6_daddr, skc_v6_rcv_saddr;
    } __sk_common;
    struct sk_buff_head sk_receive_queue;
    __u16 sk_protocol;
    struct socket *sk_socket;
};

struct udp_sock {
    struct sk_buff_head reader_queue;
};

struct upid {
    int nr;
    struct pid_namespace {
        struct {
            unsigned int inum;
        } ns;
    } * ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[];
};

struct task_struct {
    struct task_struct *group_leader;
    struct pid *thread_pid;
    char comm[16];
    struct nsproxy {
        struct net *net_ns;
    } * nsproxy;
};

struct dst_entry {
    struct net_device *dev;
    unsigned long _metrics;
    void *input;
};

struct rtable {
    __u32 rt_pmtu;
};

struct skb_shared_info {
    unsigned short gso_size, gso_segs;
    unsigned int gso_type;
};

struct sk_buff {
    struct sk_buff *next, *prev;
    struct net_device *dev;
    struct sock *sk;
    unsigned long _skb_refdst;
    unsigned int len;
    int skb_iif;
    __be16 protocol;
    __be16 vlan_proto;
    __u16 vlan_tci, queue_mapping;
    __u8 pkt_type, encapsulation, cloned;
    __u8 vlan_present; /* Until Linux 6.1.  Since then, a 'vlan_proto' other than 0 says so. */
    __u16 inner_network_header, inner_transport_header, network_header, mac_header;
    unsigned int tail, end;
    unsigned char *head, *data;
};

#pragma clang attribute pop

/* Since Linux 6.2.  It costs nothing, and plain loads through its result give 0 for a bad address.
 * A call of bpf_probe_read_kernel() costs as much as all the rest of the counting. */
extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;
#define CAST(type, address) ((const type *)bpf_rdonly_cast(address, bpf_core_type_id_kernel(type)))

static __always_inline const void *as_pointer(__u64 address)
{
    return (const void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* Shows the verifier that an index is below a power of two.  Older ones forget a comparison once
 * the value has been on the stack, and the compiler would leave out a mask that changes nothing. */
static __always_inline __u64 below(__u64 index, __u64 limit)
{
    asm volatile("" : "+r"(index));
    return index & (limit - 1);
}

#define AF_INET 2
#define AF_INET6 10
#define AF_PACKET 17
#define ARPHRD_ETHER 1
#define ARPHRD_LOOPBACK 772
#define LINK_STATE_START 0x1
#define LINK_STATE_NOCARRIER 0x4
#define TCQ_F_BUILTIN 0x1
#define IFF_BRIDGE_PORT 0x200
#define IFF_OVS_DATAPATH 0x400
#define LOOPBACK_IFINDEX 1
#define NETDEV_HASHENTRIES 256
#define PACKET_BROADCAST 1
#define PACKET_MULTICAST 2
#define PACKET_OUTGOING 4
#define RTAX_MTU 2
#define SKB_GSO_UDP_L4 (1 << 17)
#define SKB_DST_NOREF 1UL
#define DST_METRICS_FLAGS 3UL
#define UNSET_OFFSET 0xffff
