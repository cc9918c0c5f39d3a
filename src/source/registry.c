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

static bool is_usual(const struct dps_source_class *class, const struct dps_source_opts *opts)
{
    return class->by_default ||
           (opts->diagnoses && class->for_diagnosis && (!class->is_present || class->is_present()));
}

static bool is_chosen(const dps_choices *choices, const char *name)
{
    DPS_EACH (choice, choices) {
        if (!strcmp(choice->class->name, name))
            return true;
    }
    return false;
}

/* Rows of namespaces that the user did not name come with the source that says whose those are. */
static int choose_namespaces(struct dps_source_opts *opts, dps_choices *choices,
                             struct dps_error *err)
{
    if (opts->diagnoses && !opts->namespaces.n && !dps_names_add(&opts->namespaces, DPS_NETNS_ALL))
        return dps_no_memory(err);
    opts->explains_losses = is_chosen(choices, "drop");
    bool has_names = is_chosen(choices, "netns");
    opts->finds_namespaces = has_names || opts->explains_losses || is_chosen(choices, "follow") ||
                             dps_netns_is_all(&opts->namespaces);
    struct dps_choice names = { dps_source_named("netns"), .is_default = true };
    if (opts->finds_namespaces && !has_names && !dps_array_push(choices, names))
        return dps_no_memory(err);
    return 0;
}

int dps_sources_choose(struct dps_source_opts *opts, dps_choices *choices, struct dps_error *err)
{
    const dps_names *words = &opts->sources;
    bool defaults = !words->n || *words->at[0] == '+';
    for (size_t i = 0; i < words->n; i++) {
        int rc = check_word(without_plus(words->at[i]), err);
        if (rc)
            return rc;
    }
    opts->all_processes |= has_word(words, "process");

    for (size_t i = 0; dps_sources[i]; i++) {
        const struct dps_source_class *class = dps_sources[i];
        struct dps_choice choice = { class, .named = has_word(words, class->name) ||
                                                     (class->wanted && class->wanted(opts)) };
        choice.is_default = !choice.named && (class->needs_option || !has_word(words, "all"));
        if ((!choice.is_default || (defaults && is_usual(class, opts))) &&
            !dps_array_push(choices, choice))
            return dps_no_memory(err);
    }
    return choose_namespaces(opts, choices, err);
}
