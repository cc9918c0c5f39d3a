/* Option tables, which drive parsing, --help and the shell's completion; a test holds man/ against
 * them.  Names cannot be abbreviated: every abbreviation that worked would have to keep working. */
#pragma once

#include "base/names.h"
#include "cli/cli.h"

/* Stores 'value', which is NULL for a flag, in 'field'. */
typedef int cli_setter(void *field, const char *value, struct dps_error *err);

struct cli_option {
    char letter; /* May be 0. */
    const char *name;
    const char *value; /* What help calls it; NULL for a flag. */
    cli_setter *set;
    size_t offset;       /* Of the field in the group's target. */
    const char *help;    /* NULL if that of another option names it. */
    const char *implied; /* May be NULL.  The value if the next word is not a valid one. */
    bool takes_numbers;  /* Numbers that follow are values too, as in -p $(pidof nginx). */
};

struct cli_group {
    const char *title;                /* NULL continues the group before. */
    const struct cli_option *options; /* Ends with an empty one. */
    void *target;
    const char *first_used; /* Set by parsing: the name of an option that was given. */
    bool unlisted;          /* Help leaves it out. */
};

struct cli_parser {
    const struct cli_command *command;
    struct cli_group *groups;
    size_t n_groups;
    bool takes_command; /* Options end at the first operand, and 'argv' is left as it is. */

    /* The result: ends with NULL, and lies within the 'argv' that was parsed. */
    char **operands;
    size_t n_operands;
};

/* Private to completion/ and the tests.  It makes a command print all its options, a line each,
 * with - for what one lacks: "--NAME -LETTER VALUE optional".  Without a command, the commands. */
#define CLI_TABLE_OPTION "--private-table"

/* Returned by cli_parse() when the command should run; anything else is an exit status. */
#define CLI_PROCEED (-1)

int cli_parse(struct cli_parser *parser, char **argv);

cli_setter cli_set_flag;         /* bool */
cli_setter cli_set_text;         /* const char * */
cli_setter cli_set_text_or_none; /* const char *; scripts pass an empty one for NULL */
cli_setter cli_set_duration;     /* int64_t, above 0 */
cli_setter cli_set_when;         /* struct dps_when */
cli_setter cli_set_color;        /* enum cli_color */
cli_setter cli_add_text;         /* dps_names */
cli_setter cli_add_list;         /* dps_names, from a list with commas */

#define CLI_COLOR_OPTION(type)                                                             \
    {                                                                                      \
        0, "color", "WHEN", cli_set_color, offsetof(type, color), "auto, always or never", \
            "always"                                                                       \
    }
