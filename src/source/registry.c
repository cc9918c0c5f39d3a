#include "source/registry.h"

#include <strings.h>

const struct dps_source_class *dps_source_named(const char *name)
{
    size_t i = 0;
    while (dps_sources[i] && strcmp(dps_sources[i]->name, name) != 0)
        i++;
    return dps_sources[i];
}

static const char *without_plus(const char *word)
{
    return word + (*word == '+');
}

static bool has_word(const dps_names *words, const char *name)
{
    for (size_t i = 0; i < words->n; i++) {
        if (!strcasecmp(without_plus(words->at[i]), name))
            return true;
    }
    return false;
}

static int check_word(const char *word, struct dps_error *err)
{
    struct dps_guess guess = { .typed = word };
    for (size_t i = 0; dps_sources[i]; i++) {
        if (!strcasecmp(word, dps_sources[i]->name))
            return 0;
        dps_guess_offer(&guess, dps_sources[i]->name);
    }
    if (!strcasecmp(word, "all"))
        return 0;

    dps_reject(err, -EINVAL, "unknown source '%s'", word);
    if (guess.best)
        dps_error_remedy(err, "did you mean '%s'?", guess.best);
    else
        dps_error_remedy(err, "'dpscope list sources' names them");
    return -EINVAL;
}

int dps_sources_choose(struct dps_source_opts *opts, dps_choices *choices, struct dps_error *err)
{
    const dps_names *words = &opts->sources;
    bool defaults = true;
    for (size_t i = 0; i < words->n; i++) {
        int rc = check_word(without_plus(words->at[i]), err);
        if (rc)
            return rc;
        defaults &= *words->at[i] == '+';
    }
    opts->all_processes |= has_word(words, "process");

    for (size_t i = 0; dps_sources[i]; i++) {
        const struct dps_source_class *class = dps_sources[i];
        struct dps_choice choice = { class, .named = has_word(words, class->name) ||
                                                     (class->wanted && class->wanted(opts)) };
        choice.is_default = !choice.named && !has_word(words, "all");
        bool is_usual = class->by_default || (opts->diagnoses && class->for_diagnosis);
        if ((!choice.is_default || (defaults && is_usual)) && !dps_array_push(choices, choice))
            return dps_no_memory(err);
    }
    return 0;
}
