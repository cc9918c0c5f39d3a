/* The BPF program that counts each drop under its reason.  reasons.c loads it and reads the map. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* What we need of the kernel's types.  libbpf matches them by name with the running kernel's. */
enum skb_drop_reason {
    SKB_DROP_REASON_NOT_SPECIFIED
};

struct trace_event_raw_kfree_skb {
    enum skb_drop_reason reason;
} __attribute__((preserve_access_index));

/* The number of drops, by the kernel's number for their reason. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_HASH);
    __uint(max_entries, 512);
    __type(key, __u32);
    __type(value, __u64);
} dpscope_reasons SEC(".maps");

/* The tracepoint's arguments are the packet, the caller and, since Linux 5.17, the reason.  On an
 * older kernel all drops are counted under 0. */
SEC("raw_tp/kfree_skb")
int dpscope_drops(struct bpf_raw_tracepoint_args *context)
{
    const struct trace_event_raw_kfree_skb *event = NULL;
    __u32 reason = bpf_core_field_exists(event->reason) ? context->args[2] : 0;
    __u64 one = 1, *count = bpf_map_lookup_elem(&dpscope_reasons, &reason);

    /* If another CPU adds the key in between, the update still sets only this CPU's value. */
    if (count)
        __sync_fetch_and_add(count, 1);
    else
        bpf_map_update_elem(&dpscope_reasons, &reason, &one, BPF_ANY);
    return 0;
}
