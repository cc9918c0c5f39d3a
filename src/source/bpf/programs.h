/* The BPF programs that are loaded, by id.  A descriptor would keep a program alive after its
 * owner has left, so none is held beyond one look. */
#pragma once

#include <linux/bpf.h>

#include "source/source.h"

struct dps_program {
    uint32_t id;
    uint32_t type;
    bool chosen;
    char id_label[12], name[128], type_label[32];
};

/* All zeros, but for 'patterns', is an empty list. */
struct dps_programs {
    const dps_names *patterns;
    DPS_ARRAY(struct dps_program) list, fresh; /* By id.  A refresh fills the second, and swaps. */
};

typedef void dps_program_fn(void *context, const struct dps_program *program,
                            const struct bpf_prog_info *info);

/* Brings the list up to date, and calls 'seen', unless that is NULL, for each chosen program. */
int dps_programs_refresh(struct dps_programs *programs, dps_program_fn *seen, void *context,
                         struct dps_error *err);

/* NULL unless the program is known and chosen. */
const struct dps_program *dps_programs_find(const struct dps_programs *programs, uint32_t id);

void dps_programs_free(struct dps_programs *programs);
