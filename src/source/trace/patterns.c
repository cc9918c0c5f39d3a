#include "source/trace/patterns.h"

#include "source/trace/image.h"

int dps_patterns_add(struct dps_patterns *patterns, const char *regex, struct dps_error *err)
{
    if (!dps_array_push(&patterns->regexes, (struct dps_regex){ 0 }))
        return dps_no_memory(err);
    int rc = dps_regex_compile(&patterns->regexes.at[patterns->regexes.n - 1], regex, err);
    if (rc) {
        dps_regex_free(&patterns->regexes.at[--patterns->regexes.n]);
        dps_error_prefix(err, regex);
        dps_error_prefix(err, "bad regular expression");
    }
    return rc;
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
