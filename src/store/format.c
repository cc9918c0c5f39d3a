#include "store/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Either header is stored as its marker, the members of its struct, and a checksum of those. */
#define CRC_BYTES sizeof(uint32_t)
#define RECORD_FIELD_BYTES (DPS_RECORD_HEADER_BYTES - DPS_SYNC_BYTES - CRC_BYTES)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "recordings are little-endian");
_Static_assert(DPS_MAGIC_BYTES + sizeof(struct dps_file_header) + CRC_BYTES ==
                   DPS_FILE_HEADER_BYTES,
               "no padding");
_Static_assert(offsetof(struct dps_record_header, payload_crc) + CRC_BYTES == RECORD_FIELD_BYTES,
               "no padding");

uint32_t dps_crc(const void *data, size_t len)
{
    return (uint32_t)crc32_z(0, data, len);
}

static void put_checksum(char *header, size_t size)
{
    uint32_t crc = dps_crc(header, size - CRC_BYTES);
    memcpy(header + size - CRC_BYTES, &crc, CRC_BYTES);
}

void dps_file_header_pack(const struct dps_file_header *header, char *bytes)
{
    memcpy(mempcpy(bytes, DPS_MAGIC, DPS_MAGIC_BYTES), header, sizeof *header);
    put_checksum(bytes, DPS_FILE_HEADER_BYTES);
}

bool dps_file_header_has_checksum(const char *bytes, const struct dps_file_header *header)
{
    char packed[DPS_FILE_HEADER_BYTES];
    dps_file_header_pack(header, packed);
    return !memcmp(bytes + sizeof packed - CRC_BYTES, packed + sizeof packed - CRC_BYTES,
                   CRC_BYTES);
}

bool dps_file_header_unpack(const char *bytes, struct dps_file_header *header)
{
    memcpy(header, bytes + DPS_MAGIC_BYTES, sizeof *header);
    return !memcmp(bytes, DPS_MAGIC, DPS_MAGIC_BYTES) &&
           dps_file_header_has_checksum(bytes, header);
}

void dps_record_header_pack(const struct dps_record_header *header, char *bytes)
{
    memcpy(mempcpy(bytes, DPS_SYNC, DPS_SYNC_BYTES), header, RECORD_FIELD_BYTES);
    put_checksum(bytes, DPS_RECORD_HEADER_BYTES);
}

bool dps_record_header_unpack(const char *bytes, struct dps_record_header *header)
{
    if (memcmp(bytes, DPS_SYNC, DPS_SYNC_BYTES) != 0)
        return false;
    char packed[DPS_RECORD_HEADER_BYTES];
    memcpy(header, bytes + DPS_SYNC_BYTES, RECORD_FIELD_BYTES);
    dps_record_header_pack(header, packed);
    return !memcmp(bytes, packed, sizeof packed);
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
