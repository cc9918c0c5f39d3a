/* Option tables, which drive parsing, --help and the shell's completion; a test holds man/ against
 * them.  Names cannot be abbreviated: every abbreviation that worked would have to keep working. */
#pragma once

#include "base/option.h"
#include "cli/cli.h"

struct cli_group {
    const char *title;                /* NULL continues the group before. */
    const struct dps_option *options; /* Ends with an empty one. */
    void *target;
    const char *first_used; /* Set by parsing: the name of an option that was given. */
    bool unlisted;          /* Help leaves it out. */
    bool only_common;       /* Help shows only the options with 'is_common'. */
};

struct cli_parser {
    const struct cli_command *command;
    struct cli_group *groups;
    size_t n_groups;
    bool takes_command; /* Options end at the first operand, and 'argv' is left as it is. */

    /* May be NULL.  Appends what to do instead of giving the unknown option 'letter', or nothing.
     * The operands are those before it. */
    void (*advise)(struct dps_buf *out, const struct cli_parser *parser, char letter);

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

dps_option_setter cli_set_duration; /* int64_t, above 0 */
dps_option_setter cli_set_when;     /* struct dps_when */
dps_option_setter cli_set_color;    /* enum cli_color */

#define CLI_COLOR_OPTION(type)                                                             \
    {                                                                                      \
        0, "color", "WHEN", cli_set_color, offsetof(type, color), "auto, always or never", \
            "always"                                                                       \
    }
