/* The code of one function, with the parts that the compiler has moved elsewhere. */
#pragma once

#include "base/map.h"
#include "source/trace/decode.h"
#include "source/trace/frames.h"

/* The address ranges of a function.  The first begins at its entry. */
typedef DPS_ARRAY(struct dps_range) dps_parts;

/* One body is reused for function after function; each load replaces the last. */
struct dps_body {
    struct dps_image *image;
    dps_parts parts;
    dps_insns insns;                  /* By address. */
    bool has_indirect_jump, has_call; /* Among the instructions that sites.c has reached. */
    bool out_of_memory;

    struct dps_buf bytes;
    DPS_MAP(struct dps_cold) colds; /* By the name of the function that each is a part of. */
};

/* 'body' is all zeros.  False if memory ran out. */
bool dps_body_init(struct dps_body *body, struct dps_image *image);
void dps_body_free(struct dps_body *body);

/* These are false if the code cannot be read.  'function' is the first of its aliases. */
bool dps_body_load(struct dps_body *body, const struct dps_symbol *function);
bool dps_body_load_range(struct dps_body *body, struct dps_range range);

/* NULL unless an instruction starts there. */
struct dps_insn *dps_body_insn(const struct dps_body *body, uint64_t address);

bool dps_parts_contain(const dps_parts *parts, uint64_t address);

/* Whether the symbol names only a ".cold" part of a function. */
bool dps_symbol_is_cold(const struct dps_symbol *symbol);

/* The next symbol of the same start, or NULL. */
const struct dps_symbol *dps_symbol_alias(const struct dps_image *image,
                                          const struct dps_symbol *symbol);
