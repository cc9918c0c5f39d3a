#include "cli/command_files.h"

#include <ctype.h>
#include <string.h>

#include "base/command.h"
#include "cli/same_file.h"

/* An interpreter may be a script in its turn, and the kernel follows so many. */
#define MOST_INTERPRETERS 5

/* A wrapper such as nice or taskset names the real program among so many first words. */
#define WRAPPER_WORDS 32

static int add_program(enum cli_role role, const char *name, const char *what,
                       struct dps_error *err)
{
    char path[PATH_MAX];
    if (dps_command_find(name, path))
        return 0;
    int rc = cli_declare_path(role, path, what, err);
    for (int i = 0; !rc && i < MOST_INTERPRETERS && dps_command_find_interpreter(path); i++)
        rc = cli_declare_path(role, path, "COMMAND's interpreter", err);
    return rc;
}

/* A file that does not exist yet is left alone: the word may be no name, or COMMAND may be meant to
 * watch the recording.  Where our standard output is an output, COMMAND gets another. */
static int add_word(enum cli_role role, const char *word, bool may_be_program,
                    struct dps_error *err)
{
    if (!strcmp(word, "/dev/stdout") || !strcmp(word, "/dev/fd/1") ||
        !strcmp(word, "/proc/self/fd/1"))
        return 0;
    const char *what = role == CLI_ARGUMENT ? "an argument of COMMAND" : "named in COMMAND";
    int rc = cli_declare_path(role, word, what, err);
    return rc || !may_be_program ? rc : add_program(role, word, what, err);
}

/* Finds the names in such arguments as the script of "sh -c", "-fFILE", "@FILE" and "A,B". */
static int add_inner_words(const char *argument, size_t *n_words, struct dps_error *err)
{
    static const char separators[] = " \t\n;&|<>()`'\"=,:@";
    char *copy = strdup(argument), *rest = NULL;
    if (!copy)
        return dps_no_memory(err);
    int rc = 0;
    for (char *word = strtok_r(copy, separators, &rest); word && !rc;
         word = strtok_r(NULL, separators, &rest), ++*n_words) {
        if (word[0] == '-' && isalpha((unsigned char)word[1]))
            rc = add_word(CLI_INNER_WORD, word + 2, false, err);
        else if (strcmp(word, argument) != 0)
            rc = add_word(CLI_INNER_WORD, word, *n_words < WRAPPER_WORDS, err);
    }
    free(copy);
    return rc;
}

static int add_argument(const char *argument, size_t *n_words, struct dps_error *err)
{
    const char *equals = strchr(argument, '=');
    int rc = add_word(CLI_ARGUMENT, argument, *n_words < WRAPPER_WORDS, err);
    if (!rc && equals)
        rc = add_word(CLI_ARGUMENT, equals + 1, false, err);
    return rc ?: add_inner_words(argument, n_words, err);
}

int cli_declare_command(char *const *argv, struct dps_error *err)
{
    if (!*argv)
        return 0;
    int rc = add_program(CLI_INPUT, *argv, "COMMAND", err) ?: cli_declare_stdin(CLI_ARGUMENT, err);
    for (size_t i = 1, n_words = 1; argv[i] && !rc; i++)
        rc = add_argument(argv[i], &n_words, err);
    return rc;
}
