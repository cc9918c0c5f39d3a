#include "store/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static void put_le(char *bytes, uint64_t value, int width)
{
    for (int i = 0; i < width; i++)
        bytes[i] = (char)(value >> 8 * i);
}

static uint64_t get_le(const char *bytes, int width)
{
    uint64_t value = 0;
    for (int i = 0; i < width; i++)
        value |= (uint64_t)(uint8_t)bytes[i] << 8 * i;
    return value;
}

uint32_t dps_crc(const void *data, size_t len)
{
    return (uint32_t)crc32_z(0, data, len);
}

void dps_file_header_pack(const struct dps_file_header *header, char *bytes)
{
    /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): bytes, not a string. */
    memcpy(bytes, DPS_MAGIC, DPS_MAGIC_BYTES);
    put_le(bytes + 8, header->version, 4);
    put_le(bytes + 12, header->segment, 4);
    put_le(bytes + 16, header->id, 8);
    put_le(bytes + 24, dps_crc(bytes, 24), 4);
}

bool dps_file_header_unpack(const char *bytes, struct dps_file_header *header)
{
    header->version = (uint32_t)get_le(bytes + 8, 4);
    header->segment = (uint32_t)get_le(bytes + 12, 4);
    header->id = get_le(bytes + 16, 8);
    return !memcmp(bytes, DPS_MAGIC, DPS_MAGIC_BYTES) &&
           get_le(bytes + 24, 4) == dps_crc(bytes, 24);
}

bool dps_file_header_has_checksum(const char *bytes, const struct dps_file_header *header)
{
    char packed[DPS_FILE_HEADER_BYTES];
    dps_file_header_pack(header, packed);
    return get_le(bytes + 24, 4) == get_le(packed + 24, 4);
}

void dps_record_header_pack(const struct dps_record_header *header, char *bytes)
{
    /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): bytes, not a string. */
    memcpy(bytes, DPS_SYNC, DPS_SYNC_BYTES);
    put_le(bytes + 4, header->type, 2);
    put_le(bytes + 6, header->flags, 2);
    put_le(bytes + 8, header->length, 4);
    put_le(bytes + 12, (uint64_t)header->time_ns, 8);
    put_le(bytes + 20, (uint64_t)header->unix_ns, 8);
    put_le(bytes + 28, header->payload_crc, 4);
    put_le(bytes + 32, dps_crc(bytes, 32), 4);
}

bool dps_record_header_unpack(const char *bytes, struct dps_record_header *header)
{
    if (memcmp(bytes, DPS_SYNC, DPS_SYNC_BYTES) != 0 || get_le(bytes + 32, 4) != dps_crc(bytes, 32))
        return false;
    header->type = (uint16_t)get_le(bytes + 4, 2);
    header->flags = (uint16_t)get_le(bytes + 6, 2);
    header->length = (uint32_t)get_le(bytes + 8, 4);
    header->time_ns = (int64_t)get_le(bytes + 12, 8);
    header->unix_ns = (int64_t)get_le(bytes + 20, 8);
    header->payload_crc = (uint32_t)get_le(bytes + 28, 4);
    return true;
}

void dps_segment_name(uint32_t segment, char *name)
{
    snprintf(name, DPS_SEGMENT_NAME_BYTES, "%08u.dps", segment);
}

uint32_t dps_segment_number(const char *name)
{
    uint32_t segment = (uint32_t)strtoul(name, NULL, 10);
    char expected[DPS_SEGMENT_NAME_BYTES];
    dps_segment_name(segment, expected);
    return strcmp(name, expected) ? 0 : segment;
}
