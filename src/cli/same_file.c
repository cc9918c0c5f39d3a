#include "cli/same_file.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/safe_open.h"
#include "store/files.h"
#include "store/segments.h"

struct use {
    enum cli_role role;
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
    return use->role < CLI_OUTPUT;
}

/* 'a' has the role that comes first in the enum.  A stream may share its file with the other
 * stream, with an argument of COMMAND such as its log, and with an output such as /dev/stdout. */
static bool clash(const struct use *a, const struct use *b)
{
    if (a->device != b->device || a->inode != b->inode ||
        strcmp(a->new_name ?: "", b->new_name ?: "") != 0)
        return false;
    /* A script may well name the recording that --force is about to renew, in order to watch it. */
    if (a->role == CLI_INNER_WORD && dps_is_recording(a->path))
        return false;
    return b->role != CLI_STREAM || a->role == CLI_INPUT ||
           (a->role == CLI_OUTPUT && !a->is_descriptor);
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
    if (use.role == CLI_ARGUMENT || use.role == CLI_INNER_WORD || !S_ISDIR(st->st_mode) ||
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

int cli_declare_path(enum cli_role role, const char *path, const char *what, struct dps_error *err)
{
    struct stat st;
    return stat(path, &st) ? 0 : add_existing((struct use){ role, what, (char *)path }, &st, err);
}

int cli_declare_stdin(enum cli_role role, struct dps_error *err)
{
    return add_descriptor((struct use){ role, "standard input" }, STDIN_FILENO, err);
}

int cli_declare_streams(struct dps_error *err)
{
    return add_descriptor((struct use){ CLI_STREAM, STANDARD_ERROR }, STDERR_FILENO, err)
               ?: add_descriptor((struct use){ CLI_STREAM, "standard output" }, STDOUT_FILENO, err);
}

int cli_declare_input(const char *path, const char *what, struct dps_error *err)
{
    if (path && !strcmp(path, "-"))
        return cli_declare_stdin(CLI_INPUT, err);
    return path ? cli_declare_path(CLI_INPUT, path, what, err) : 0;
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
        return add_descriptor((struct use){ CLI_OUTPUT, what, .is_descriptor = true },
                              STDOUT_FILENO, err);

    /* The walk follows a link whose target does not exist yet, as the writing will. */
    struct dps_dirent entry;
    if (!path || dps_safe_find(&entry, AT_FDCWD, path, O_WRONLY, &(struct dps_error){ 0 }))
        return 0;
    struct use use = { CLI_OUTPUT, what, (char *)path, .is_descriptor = entry.is_proc_link };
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
