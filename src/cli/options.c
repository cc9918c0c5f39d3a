#include "cli/options.h"

#include <stdio.h>

#define LEAST_HELP_COLUMN 26

int cli_set_duration(void *field, const char *value, struct dps_error *err)
{
    int rc = dps_parse_duration(value, field, err);
    if (!rc && !*(int64_t *)field)
        return dps_reject(err, -EINVAL, "'%s' is no time at all", value);
    return rc;
}

int cli_set_when(void *field, const char *value, struct dps_error *err)
{
    return dps_parse_when(value, field, err);
}

int cli_set_color(void *field, const char *value, struct dps_error *err)
{
    static const char *const names[] = { "auto", "always", "never" };
    for (size_t i = 0; i < DPS_COUNT(names); i++) {
        if (!strcmp(value, names[i])) {
            *(enum cli_color *)field = (enum cli_color)i;
            return 0;
        }
    }
    return dps_reject(err, -EINVAL, "'%s' is not auto, always or never", value);
}

static void put_spelling(struct dps_buf *out, const struct dps_option *option)
{
    if (option->letter)
        dps_buf_printf(out, "  -%c, --%s", option->letter, option->name);
    else
        dps_buf_printf(out, "      --%s", option->name);
    if (option->value)
        dps_buf_printf(out, " %s", option->value);
}

static bool is_in_help(const struct cli_group *group, const struct dps_option *option)
{
    return option->help && !group->unlisted && (option->is_common || !group->only_common);
}

/* Where the help starts in the section that 'first' opens: two blanks after its longest option. */
static size_t find_help_column(const struct cli_group *first, const struct cli_group *end)
{
    size_t column = LEAST_HELP_COLUMN;
    struct dps_buf spelling = { 0 };
    for (const struct cli_group *group = first; group < end && (group == first || !group->title);
         group++) {
        for (const struct dps_option *option = group->options; option->name; option++) {
            dps_buf_clear(&spelling);
            if (is_in_help(group, option))
                put_spelling(&spelling, option);
            column = DPS_MAX(column, spelling.len + 2);
        }
    }
    dps_buf_free(&spelling);
    return column;
}

static void put_options_help(struct dps_buf *out, const struct cli_parser *parser)
{
    const struct cli_group *end = parser->groups + parser->n_groups;
    size_t column = LEAST_HELP_COLUMN;
    for (const struct cli_group *group = parser->groups; group < end; group++) {
        if (group->title && !group->unlisted) {
            dps_buf_printf(out, "\n%s:\n", group->title);
            column = find_help_column(group, end);
        }
        for (const struct dps_option *option = group->options; option->name; option++) {
            if (!is_in_help(group, option))
                continue;
            size_t start = out->len;
            put_spelling(out, option);
            dps_buf_repeat(out, " ", (int)(start + column - out->len));
            dps_buf_printf(out, "%s\n", option->help);
        }
    }
}

static int print_help(const struct cli_parser *parser)
{
    const struct cli_command *command = parser->command;
    struct dps_buf text = { 0 };
    dps_buf_printf(&text, "Usage: dpscope %s %s\n\n%s\n", command->name, command->usage,
                   command->about);
    put_options_help(&text, parser);
    dps_buf_printf(&text, "\nExample:\n  %s\n", command->example);
    return cli_print(&text);
}

struct match {
    struct cli_group *group;
    const struct dps_option *option;
};

/* By 'name', or if that is NULL by 'letter'.  Offers every name to 'guess', if any. */
static struct match find_option(struct cli_parser *parser, const char *name, char letter,
                                struct dps_guess *guess)
{
    for (struct cli_group *group = parser->groups; group < parser->groups + parser->n_groups;
         group++) {
        for (const struct dps_option *option = group->options; option->name; option++) {
            if (option->is_internal)
                continue;
            if (name ? !strcmp(name, option->name) : letter == option->letter)
                return (struct match){ group, option };
            if (guess)
                dps_guess_offer(guess, option->name);
        }
    }
    return (struct match){ 0 };
}

/* An earlier group may have taken an option's name or its letter. */
static int print_table(struct cli_parser *parser)
{
    struct dps_buf text = { 0 };
    for (size_t i = 0; i < parser->n_groups; i++) {
        for (const struct dps_option *option = parser->groups[i].options; option->name; option++) {
            if (find_option(parser, option->name, 0, NULL).option != option)
                continue;
            bool has_letter =
                option->letter && find_option(parser, NULL, option->letter, NULL).option == option;
            dps_buf_printf(&text, "--%s -%.*s %s %s\n", option->name, has_letter, &option->letter,
                           option->value ?: "-", option->implied ? "optional" : "-");
        }
    }
    return cli_print(&text);
}

static bool is_number(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

/* 'attached' is a value in the same word; otherwise one that is needed is taken from '*nextp'. */
static int apply(struct cli_parser *parser, struct match match, const char *spelling,
                 const char *attached, char ***nextp)
{
    const struct dps_option *option = match.option;
    const char *value = attached;
    if (!option->value && attached)
        return cli_misuse(parser->command, "%s takes no value", spelling);
    void *field = (char *)match.group->target + option->offset;
    struct dps_error err;
    if (option->implied && !attached) {
        int refusal = **nextp ? option->set(field, **nextp, &err) : -EINVAL;
        value = refusal && refusal != -ERANGE ? option->implied : NULL;
    }
    if (option->value && !value) {
        if (!**nextp || !strcmp(**nextp, "--"))
            return cli_misuse(parser->command, "%s needs a value: %s", spelling, option->value);
        value = *(*nextp)++;
    }

    int rc = option->set(field, value, &err);
    while (!rc && option->takes_numbers && **nextp && is_number(**nextp))
        rc = option->set(field, *(*nextp)++, &err);
    if (rc)
        return cli_misuse(parser->command, "%s: %s", spelling, err.text);
    match.group->first_used = match.group->first_used ?: option->name;
    return CLI_PROCEED;
}

static int parse_long(struct cli_parser *parser, const char *word, char ***nextp)
{
    const char *equals = strchrnul(word, '=');
    char spelling[64];
    snprintf(spelling, sizeof spelling, "%.*s", (int)(equals - word), word);
    if (!strcmp(spelling, "--help"))
        return print_help(parser);
    if (!strcmp(spelling, CLI_TABLE_OPTION))
        return print_table(parser);

    struct dps_guess guess = { .typed = spelling + 2 };
    struct match match = find_option(parser, spelling + 2, 0, &guess);
    if (match.option)
        return apply(parser, match, spelling, *equals ? equals + 1 : NULL, nextp);
    if (guess.best)
        return cli_misuse(parser->command, "unknown option %s (did you mean --%s?)", spelling,
                          guess.best);
    return cli_misuse(parser->command, "unknown option %s", spelling);
}

static int refuse_letter(const struct cli_parser *parser, char letter)
{
    struct dps_buf advice = { 0 };
    if (parser->advise)
        parser->advise(&advice, parser, letter);
    int status = advice.len ? cli_misuse(parser->command, "unknown option -%c (%s)", letter,
                                         dps_buf_str(&advice))
                            : cli_misuse(parser->command, "unknown option -%c", letter);
    dps_buf_free(&advice);
    return status;
}

static int parse_letters(struct cli_parser *parser, const char *word, char ***nextp)
{
    for (const char *letter = word + 1; *letter; letter++) {
        const char spelling[] = { '-', *letter, '\0' };
        struct match match = find_option(parser, NULL, *letter, NULL);
        if (!match.option)
            return *letter == 'h' ? print_help(parser) : refuse_letter(parser, *letter);
        bool takes_rest = match.option->value && letter[1];
        int status = apply(parser, match, spelling, takes_rest ? letter + 1 : NULL, nextp);
        if (status != CLI_PROCEED || takes_rest)
            return status;
    }
    return CLI_PROCEED;
}

int cli_parse(struct cli_parser *parser, char **argv)
{
    parser->operands = argv + 1;
    bool options_ended = false;
    int status = CLI_PROCEED;
    for (char **next = argv + 1; *next && status == CLI_PROCEED;) {
        char *word = *next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            parser->operands[parser->n_operands++] = word;
            options_ended |= parser->takes_command;
        } else if (!strcmp(word, "--")) {
            options_ended = true;
        } else {
            status = word[1] == '-' ? parse_long(parser, word, &next)
                                    : parse_letters(parser, word, &next);
        }
        /* A COMMAND is all that follows the options, so it can stay where it is. */
        if (parser->takes_command && !parser->n_operands)
            parser->operands = next;
    }
    parser->operands[parser->n_operands] = NULL;
    return status;
}
