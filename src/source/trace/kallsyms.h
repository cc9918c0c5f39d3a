/* The names of the kernel's functions. */
#pragma once

#include "base/array.h"
#include "base/buf.h"

struct dps_kernel_symbol {
    uint64_t start;
    const char *name; /* Empty where code ends. */
};

/* All zeros is an empty table. */
struct dps_kallsyms {
    struct dps_buf text;
    DPS_ARRAY(struct dps_kernel_symbol) symbols; /* None if the kernel hides its addresses. */
    uint64_t base;
};

/* Reads /proc/kallsyms, which takes some 60 ms.  A failure leaves the table empty. */
void dps_kallsyms_read(struct dps_kallsyms *kallsyms);

/* The name of the function at 'address', or "".  'offset' counts from the start of the kernel's
 * code, or is 0 if that is hidden: a trace gets passed around, and must not defeat KASLR. */
const char *dps_kallsyms_function(const struct dps_kallsyms *kallsyms, uint64_t address,
                                  uint64_t *offset);
void dps_kallsyms_free(struct dps_kallsyms *kallsyms);
