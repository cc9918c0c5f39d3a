#include "base/rank.h"

#include <stdbool.h>

static bool precedes(const struct dps_contender *a, const struct dps_contender *b)
{
    if (a->league != b->league)
        return a->league < b->league;
    if (a->key != b->key)
        return a->key > b->key;
    return a->tie != b->tie ? a->tie > b->tie : a->index < b->index;
}

static void swap(struct dps_contender *a, struct dps_contender *b)
{
    struct dps_contender first = *a;
    *a = *b;
    *b = first;
}

/* Quicksort's partition.  Returns the index of the pivot. */
static size_t partition(struct dps_contender *all, size_t n_all)
{
    /* Any order that real counters may have is as good as a random one for this pivot. */
    swap(&all[(n_all * UINT64_C(0x9e3779b97f4a7c15) >> 20) % n_all], &all[n_all - 1]);
    size_t low = 0;
    for (size_t high = n_all - 1; low < high;) {
        if (precedes(&all[low], &all[n_all - 1]))
            low++;
        else if (!precedes(&all[--high], &all[n_all - 1]))
            continue;
        else
            swap(&all[low++], &all[high]);
    }
    swap(&all[low], &all[n_all - 1]);
    return low;
}

void dps_rank_places(struct dps_contender *all, size_t n_all, size_t first, size_t end)
{
    while (n_all > 1 && first < end && first < n_all) {
        size_t middle = partition(all, n_all);
        if (end <= middle + 1) {
            n_all = middle;
            continue;
        }
        if (first < middle)
            dps_rank_places(all, middle, first, middle);
        all += middle + 1;
        n_all -= middle + 1;
        first = first > middle ? first - middle - 1 : 0;
        end -= middle + 1;
    }
}
