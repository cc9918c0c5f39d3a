#include "base/array.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* From this size on, huge pages save more in faults than they waste in memory. */
#define HUGE_BYTES ((size_t)4 << 20)

void dps_prefer_huge_pages(void *memory, size_t size)
{
    size_t offset = (uintptr_t)memory % (size_t)getpagesize();
    if (size >= HUGE_BYTES)
        madvise((char *)memory - offset, size + offset, MADV_HUGEPAGE);
}

bool dps_array_grow(void *itemsp, size_t *cap, size_t count, size_t item_size)
{
    void *items;
    memcpy(&items, itemsp, sizeof items);

    size_t new_cap = DPS_MAX(count, *cap + *cap / 2 + 4);
    items = reallocarray(items, new_cap, item_size);
    if (!items)
        return false;
    memcpy(itemsp, &items, sizeof items);
    *cap = new_cap;
    return true;
}
