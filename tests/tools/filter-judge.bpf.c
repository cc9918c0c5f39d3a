/* Notes the verdict of follow's filter on each packet of one namespace, wherever follow runs it. */
#include <linux/if_ether.h>
#include <linux/in.h>

#include "filter-judge.h"
#include "source/follow/filter.bpf.h"

char LICENSE[] SEC("license") = "GPL";

struct judgements judgements;

#define JUDGE(tracepoint, hook, find_frame)                                                  \
    SEC("tp_btf/" #tracepoint)                                                               \
    int judge_##tracepoint(const struct sk_buff *const *arguments)                           \
    {                                                                                        \
        const struct sk_buff *skb = arguments[0];                                            \
        if (skb->dev->nd_net.net->ns.inum != judgements.netns)                               \
            return 0;                                                                        \
        struct frame frame = find_frame(skb);                                                \
        enum verdict verdict = run_filter(skb, &frame);                                      \
        judgements.verdicts[hook][below(judgements.n_packets[hook], MAX_PACKETS)] = verdict; \
        __sync_fetch_and_add(&judgements.n_packets[hook], 1);                                \
        return 0;                                                                            \
    }

JUDGE(net_dev_queue, QUEUED, frame_sent)
JUDGE(net_dev_start_xmit, TRANSMITTED, frame_sent)
JUDGE(netif_receive_skb, RECEIVED, frame_received)
JUDGE(kfree_skb, DROPPED, frame_anywhere)
