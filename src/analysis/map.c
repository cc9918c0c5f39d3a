#include "analysis/map.h"

#include <stdarg.h>
#include <stdio.h>

void *dps_map_get(struct dps_map *map, size_t item_size, bool adds, bool *failed,
                  const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    *failed |= len < 0;
    if (len < 0)
        return NULL;

    struct dps_slice key = { text, (size_t)len + 1 };
    uint32_t id = dps_intern_find(&map->keys, key);
    if (id == DPS_NO_ID && adds) {
        if (map->n < map->cap || dps_array_grow(&map->at, &map->cap, map->n + 1, item_size))
            id = dps_intern(&map->keys, key);
        if (id != DPS_NO_ID)
            memset((char *)map->at + map->n++ * item_size, 0, item_size);
        *failed |= id == DPS_NO_ID;
    }
    free(text);
    return id == DPS_NO_ID ? NULL : (char *)map->at + id * item_size;
}
