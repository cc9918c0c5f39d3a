#include "cli/same_file.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/command.h"
#include "base/file.h"
#include "base/guard.h"
#include "store/files.h"
#include "store/segments.h"

/* An interpreter may be a script in its turn, and the kernel follows so many. */
#define MOST_INTERPRETERS 5

/* A wrapper such as nice or taskset names the real program among so many first words. */
#define WRAPPER_WORDS 32

enum role {
    INPUT,
    ARGUMENT,   /* COMMAND may read it, or write it. */
    INNER_WORD, /* Likewise, but it is only a part of an argument. */
    OUTPUT,
    STREAM,
};

struct use {
    enum role role;
    const char *what;
    char *path;         /* NULL for a standard stream. */
    bool is_descriptor; /* An output that is already open, such as "-" or /dev/fd/3. */

    /* The file; or while it does not exist, its directory and its name in that. */
    dev_t device;
    ino_t inode;
    char *new_name;
};

typedef DPS_ARRAY(struct use) uses;

/* There are two lists because inputs, which may be thousands, need no comparing with each other. */
static uses inputs, outputs;

static const char STANDARD_ERROR[] = "standard error";

static bool is_input(const struct use *use)
{
    return use->role < OUTPUT;
}

/* 'a' has the role that comes first in the enum.  A stream may share its file with the other
 * stream, with an argument of COMMAND such as its log, and with an output such as /dev/stdout. */
static bool clash(const struct use *a, const struct use *b)
{
    if (a->device != b->device || a->inode != b->inode ||
        strcmp(a->new_name ?: "", b->new_name ?: "") != 0)
        return false;
    /* A script may well name the recording that --force is about to renew, in order to watch it. */
    if (a->role == INNER_WORD && dps_is_recording(a->path))
        return false;
    return b->role != STREAM || a->role == INPUT || (a->role == OUTPUT && !a->is_descriptor);
}

/* The refusal must not itself be appended to the input. */
static void move_stderr_away(void)
{
    int fd = open("/dev/tty", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(fd, STDERR_FILENO);
    dps_close(&fd);
}

static int refuse(const struct use *a, const struct use *b, struct dps_error *err)
{
    const char *name = a->path ?: b->path ?: "one file";
    bool has_alias = b->path && strcmp(name, b->path) != 0;
    if (is_input(a) && a->path)
        dps_reject(err, 0, "%s is %s, and cannot also be %s", name, a->what, b->what);
    else if (a->what == b->what)
        dps_reject(err, 0, "%s cannot be %s twice", name, a->what);
    else
        dps_reject(err, 0, "%s cannot be both %s and %s", name, a->what, b->what);
    if (has_alias)
        dps_error_remedy(err, "%s is the same file: choose another name", b->path);
    else
        dps_error_remedy(err, "choose another name");
    if (is_input(a) && b->what == STANDARD_ERROR)
        move_stderr_away();
    return is_input(a) ? -EEXIST : CLI_SAME_OUTPUT;
}

static int compare_with(const uses *others, const struct use *use, struct dps_error *err)
{
    DPS_EACH (other, others) {
        const struct use *a = use->role < other->role ? use : other;
        const struct use *b = a == use ? other : use;
        if (clash(a, b))
            return refuse(a, b, err);
    }
    return 0;
}

/* Keeps copies of the strings in 'use'. */
static int add(struct use use, const struct stat *st, struct dps_error *err)
{
    use.device = st->st_dev;
    use.inode = st->st_ino;
    int rc = is_input(&use) ? 0 : compare_with(&inputs, &use, err);
    rc = rc ?: compare_with(&outputs, &use, err);
    if (rc)
        return rc;
    uses *list = is_input(&use) ? &inputs : &outputs;
    if (!dps_array_push(list, use))
        return dps_no_memory(err);
    struct use *kept = &list->at[list->n - 1];
    kept->path = use.path ? strdup(use.path) : NULL;
    kept->new_name = use.new_name ? strdup(use.new_name) : NULL;
    return !kept->path == !use.path && !kept->new_name == !use.new_name ? 0 : dps_no_memory(err);
}

static int add_descriptor(struct use use, int fd, struct dps_error *err)
{
    struct stat st;
    return !fstat(fd, &st) && S_ISREG(st.st_mode) ? add(use, &st, err) : 0;
}

static int add_existing(struct use use, const struct stat *st, struct dps_error *err)
{
    if (S_ISREG(st->st_mode))
        return add(use, st, err);
    if (use.role == ARGUMENT || use.role == INNER_WORD || !S_ISDIR(st->st_mode) ||
        !dps_is_rotation(use.path))
        return 0;
    int rc = add(use, st, err);
    dps_files segments = { 0 };
    dps_files_open(&segments, use.path, NULL, NULL, &(struct dps_error){ 0 });
    DPS_EACH (segment, &segments) {
        use.path = segment->name;
        rc = rc ?: add_descriptor(use, segment->fd, err);
    }
    dps_files_close(&segments);
    return rc;
}

static int add_input(enum role role, const char *path, const char *what, struct dps_error *err)
{
    struct stat st;
    return stat(path, &st) ? 0 : add_existing((struct use){ role, what, (char *)path }, &st, err);
}

int cli_declare_streams(struct dps_error *err)
{
    return add_descriptor((struct use){ STREAM, STANDARD_ERROR }, STDERR_FILENO, err)
               ?: add_descriptor((struct use){ STREAM, "standard output" }, STDOUT_FILENO, err);
}

int cli_declare_input(const char *path, const char *what, struct dps_error *err)
{
    if (path && !strcmp(path, "-"))
        return add_descriptor((struct use){ INPUT, "standard input" }, STDIN_FILENO, err);
    return path ? add_input(INPUT, path, what, err) : 0;
}

int cli_declare_inputs(const dps_names *paths, const char *what, struct dps_error *err)
{
    int rc = 0;
    DPS_EACH (path, paths)
        rc = rc ?: cli_declare_input(*path, what, err);
    return rc;
}

int cli_declare_output(const char *path, const char *what, struct dps_error *err)
{
    if (path && !strcmp(path, "-"))
        return add_descriptor((struct use){ OUTPUT, what, NULL, true }, STDOUT_FILENO, err);

    /* The walk follows a link whose target does not exist yet, as the writing will. */
    struct dps_dirent entry;
    if (!path || dps_guard_find(&entry, AT_FDCWD, path, O_WRONLY, &(struct dps_error){ 0 }))
        return 0;
    struct use use = { OUTPUT, what, (char *)path, entry.is_proc_link };
    struct stat st;
    int rc = 0;
    if (!fstatat(entry.dir_fd, entry.name, &st, 0)) {
        rc = add_existing(use, &st, err);
    } else if (!fstat(entry.dir_fd, &st)) {
        use.new_name = entry.name;
        rc = add(use, &st, err);
    }
    close(entry.dir_fd);
    return rc;
}

int cli_declare_tls_files(const char *certificate, const char *key, const char *ca,
                          struct dps_error *err)
{
    int rc = cli_declare_input(certificate, "a certificate", err);
    rc = rc ?: cli_declare_input(key, "a private key", err);
    return rc ?: cli_declare_input(ca, "the CA's certificate", err);
}

int cli_declare_ovn_databases(const char *south, const char *north, struct dps_error *err)
{
    return cli_declare_input(south ?: getenv("OVN_SB_DB"), "the Southbound database", err)
               ?: cli_declare_input(north ?: getenv("OVN_NB_DB"), "the Northbound database", err);
}

static int add_program(enum role role, const char *name, const char *what, struct dps_error *err)
{
    char path[PATH_MAX];
    if (dps_command_find(name, path))
        return 0;
    int rc = add_input(role, path, what, err);
    for (int i = 0; !rc && i < MOST_INTERPRETERS && dps_command_find_interpreter(path); i++)
        rc = add_input(role, path, "COMMAND's interpreter", err);
    return rc;
}

/* A file that does not exist yet is left alone: the word may be no name, or COMMAND may be meant to
 * watch the recording.  Where our standard output is an output, COMMAND gets another. */
static int add_word(enum role role, const char *word, bool may_be_program, struct dps_error *err)
{
    if (!strcmp(word, "/dev/stdout") || !strcmp(word, "/dev/fd/1") ||
        !strcmp(word, "/proc/self/fd/1"))
        return 0;
    const char *what = role == ARGUMENT ? "an argument of COMMAND" : "named in COMMAND";
    int rc = add_input(role, word, what, err);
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
            rc = add_word(INNER_WORD, word + 2, false, err);
        else if (strcmp(word, argument) != 0)
            rc = add_word(INNER_WORD, word, *n_words < WRAPPER_WORDS, err);
    }
    free(copy);
    return rc;
}

static int add_argument(const char *argument, size_t *n_words, struct dps_error *err)
{
    const char *equals = strchr(argument, '=');
    int rc = add_word(ARGUMENT, argument, *n_words < WRAPPER_WORDS, err);
    if (!rc && equals)
        rc = add_word(ARGUMENT, equals + 1, false, err);
    return rc ?: add_inner_words(argument, n_words, err);
}

int cli_declare_command(char *const *argv, struct dps_error *err)
{
    if (!*argv)
        return 0;
    int rc = add_program(INPUT, *argv, "COMMAND", err)
                 ?: add_descriptor((struct use){ ARGUMENT, "standard input" }, STDIN_FILENO, err);
    for (size_t i = 1, n_words = 1; argv[i] && !rc; i++)
        rc = add_argument(argv[i], &n_words, err);
    return rc;
}
