#include "base/array.h"

#include <string.h>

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
