#include "source/trace/patterns.h"

#include "source/trace/image.h"

static int reject(int pcre_error, const char *what, struct dps_error *err)
{
    PCRE2_UCHAR text[160];
    pcre2_get_error_message(pcre_error, text, sizeof text);
    return dps_reject(err, -EINVAL, "%s: %s", what, (const char *)text);
}

int dps_patterns_add(struct dps_patterns *patterns, const char *regex, struct dps_error *err)
{
    patterns->match_data = patterns->match_data ?: pcre2_match_data_create(1, NULL);
    if (!patterns->match_data || !dps_array_reserve(&patterns->codes, patterns->codes.n + 1))
        return dps_no_memory(err);
    int pcre_error;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)regex, PCRE2_ZERO_TERMINATED, 0, &pcre_error, &offset, NULL);
    if (!code) {
        reject(pcre_error, regex, err);
        dps_error_prefix(err, "bad regular expression");
        dps_error_remedy(err, "after %zu characters", offset);
        return -EINVAL;
    }
    patterns->codes.at[patterns->codes.n++] = code;
    return 0;
}

int dps_patterns_add_all(struct dps_patterns *patterns, const dps_names *regexes,
                         struct dps_error *err)
{
    int rc = 0;
    DPS_EACH (regex, regexes)
        rc = rc ?: dps_patterns_add(patterns, *regex, err);
    return rc;
}

static bool match_text(struct dps_patterns *patterns, const char *text)
{
    for (size_t i = 0; text && !patterns->pcre_error && i < patterns->codes.n; i++) {
        int result = pcre2_match(patterns->codes.at[i], (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0,
                                 0, patterns->match_data, NULL);
        if (result >= 0)
            return true;
        if (result != PCRE2_ERROR_NOMATCH)
            patterns->pcre_error = result;
    }
    return false;
}

bool dps_patterns_match(struct dps_patterns *patterns, const char *symbol)
{
    bool matches = match_text(patterns, symbol);
    for (int form = 0; form < 2 && !matches && patterns->codes.n; form++) {
        char *name = dps_demangle(symbol, form);
        matches = match_text(patterns, name);
        free(name);
    }
    return matches;
}

int dps_patterns_check(const struct dps_patterns *patterns, struct dps_error *err)
{
    return patterns->pcre_error
               ? reject(patterns->pcre_error, "cannot match a function's name", err)
               : 0;
}

void dps_patterns_free(struct dps_patterns *patterns)
{
    DPS_EACH (code, &patterns->codes)
        pcre2_code_free(*code);
    dps_array_free(&patterns->codes);
    pcre2_match_data_free(patterns->match_data);
}
