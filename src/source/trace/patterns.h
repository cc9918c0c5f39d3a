/* Regular expressions for the names of functions. */
#pragma once

#include "base/names.h"
#include "base/regex.h"

/* All zeros matches nothing. */
struct dps_patterns {
    DPS_ARRAY(struct dps_regex) regexes;
    int rc; /* Set once a match could not be decided; nothing matches after that. */
    struct dps_error failure;
};

/* Call dps_patterns_free() even after a failure. */
int dps_patterns_compile(struct dps_patterns *patterns, const dps_names *regexes,
                         struct dps_error *err);

/* Tries the symbol as it is, and demangled with and without its parameters. */
bool dps_patterns_match(struct dps_patterns *patterns, const char *symbol);

/* Fails if a match could not be decided. */
int dps_patterns_check(const struct dps_patterns *patterns, struct dps_error *err);
void dps_patterns_free(struct dps_patterns *patterns);
