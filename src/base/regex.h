/* Perl-compatible regular expressions, in which ^ and $ match at each line. */
#pragma once

#include "base/slice.h"

/* For one thread at a time.  All zeros may be freed. */
struct dps_regex {
    struct pcre2_real_code_8 *code;
    struct pcre2_real_match_data_8 *scratch;
};

/* Returns -EINVAL for a bad pattern.  Call dps_regex_free() even after a failure. */
int dps_regex_compile(struct dps_regex *regex, const char *pattern, struct dps_error *err);
void dps_regex_free(struct dps_regex *regex);

/* Returns 1 if a part of 'text' matches, 0 if none does, or -EINVAL if PCRE2 has given up. */
int dps_regex_match(struct dps_regex *regex, struct dps_slice text, struct dps_error *err);
