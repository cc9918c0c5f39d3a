/* What the fuzz targets share. */
#pragma once

#include "ovs/flow/dump.h"

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Reads 'text' as a dump that lies on the heap, where a sanitizer sees every step beyond it. */
void fuzz_dump_read(struct dps_dump *dump, struct dps_slice text);
void fuzz_dump_free(struct dps_dump *dump);
