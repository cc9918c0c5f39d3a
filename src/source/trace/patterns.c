#include "source/trace/patterns.h"

#include "source/trace/image.h"

int dps_patterns_compile(struct dps_patterns *patterns, const dps_names *regexes,
                         struct dps_error *err)
{
    DPS_EACH (text, regexes) {
        struct dps_regex regex = { 0 };
        int rc = dps_regex_compile(&regex, *text, err);
        if (!rc && dps_array_push(&patterns->regexes, regex))
            continue;
        dps_regex_free(&regex);
        if (!rc)
            return dps_no_memory(err);
        dps_error_prefix(err, *text);
        dps_error_prefix(err, "bad regular expression");
        return rc;
    }
    return 0;
}

static bool match_text(struct dps_patterns *patterns, const char *text)
{
    int found = 0;
    for (size_t i = 0; text && !found && !patterns->rc && i < patterns->regexes.n; i++) {
        found = dps_regex_match(&patterns->regexes.at[i], dps_slice_of(text), &patterns->failure);
        patterns->rc = DPS_MIN(found, 0);
    }
    return found > 0;
}

bool dps_patterns_match(struct dps_patterns *patterns, const char *symbol)
{
    bool matches = match_text(patterns, symbol);
    for (int form = 0; form < 2 && !matches && patterns->regexes.n; form++) {
        char *name = dps_demangle(symbol, form);
        matches = match_text(patterns, name);
        free(name);
    }
    return matches;
}

int dps_patterns_check(const struct dps_patterns *patterns, struct dps_error *err)
{
    if (!patterns->rc)
        return 0;
    return dps_reject(err, patterns->rc, "cannot match a function's name: %s",
                      patterns->failure.text);
}

void dps_patterns_free(struct dps_patterns *patterns)
{
    DPS_EACH (regex, &patterns->regexes)
        dps_regex_free(regex);
    dps_array_free(&patterns->regexes);
}
