/* The memory that filter-judge.bpf.c shares with filter-judge.c. */
#pragma once

#include <linux/types.h>

#define MAX_PACKETS 1024

enum judge_hook {
    QUEUED,
    TRANSMITTED,
    RECEIVED,
    DROPPED,
    N_HOOKS
};

struct judgements {
    __u32 netns;
    __u32 n_packets[N_HOOKS];
    __u8 verdicts[N_HOOKS][MAX_PACKETS];
};
