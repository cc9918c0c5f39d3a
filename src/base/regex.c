#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

static int reject(int problem, struct dps_error *err)
{
    PCRE2_UCHAR text[200];
    pcre2_get_error_message(problem, text, sizeof text);
    return dps_reject(err, -EINVAL, "%s", (const char *)text);
}

int dps_regex_compile(struct dps_regex *regex, const char *pattern, struct dps_error *err)
{
    int problem;
    PCRE2_SIZE offset;
    regex->scratch = pcre2_match_data_create(1, NULL);
    regex->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_MULTILINE,
                                &problem, &offset, NULL);
    if (regex->code)
        return regex->scratch ? 0 : dps_no_memory(err);
    reject(problem, err);
    dps_error_remedy(err, "after %zu characters", offset);
    return -EINVAL;
}

void dps_regex_free(struct dps_regex *regex)
{
    pcre2_match_data_free(regex->scratch);
    pcre2_code_free(regex->code);
}

int dps_regex_match(struct dps_regex *regex, struct dps_slice text, struct dps_error *err)
{
    int result =
        pcre2_match(regex->code, (PCRE2_SPTR)text.at, text.len, 0, 0, regex->scratch, NULL);
    return result < PCRE2_ERROR_NOMATCH ? reject(result, err) : result >= 0;
}
