/* The one check that no output is the same file as an input or as another output, by any path or
 * link.  A command declares each file before it opens any output, and in any order; the second of
 * two that clash is refused.  The list is the whole process's, and is for the main thread.
 *
 * Only regular files, the directories of rotating recordings, and outputs that do not exist yet are
 * compared: devices, terminals and pipes can be shared.  A path that cannot be looked at is left
 * for its opening to complain of.  'what' is a constant that names the file's role in the message.
 */
#pragma once

#include "base/error.h"
#include "base/names.h"

/* The error for two outputs, which is a mistake in the command line. */
#define CLI_SAME_OUTPUT (-ENOTUNIQ)

#define CLI_RECORDING_READ "a recording to be read"

enum cli_role {
    CLI_INPUT,
    CLI_ARGUMENT,   /* COMMAND may read it or write it, so our standard output may go there too. */
    CLI_INNER_WORD, /* Like CLI_ARGUMENT, but its name is only a part of an argument. */
    CLI_OUTPUT,
    CLI_STREAM, /* Our standard output or error. */
};

/* These two take one of the roles before CLI_OUTPUT.  Here "-" is a name like any other. */
int cli_declare_path(enum cli_role role, const char *path, const char *what, struct dps_error *err);
int cli_declare_stdin(enum cli_role role, struct dps_error *err);

/* Declares standard output and error, which may be one file. */
int cli_declare_streams(struct dps_error *err);

/* "-" is standard input, and NULL is no file.  A rotating recording includes its segments. */
int cli_declare_input(const char *path, const char *what, struct dps_error *err);
int cli_declare_inputs(const dps_names *paths, const char *what, struct dps_error *err);

/* "-" is standard output, and NULL is no file.  Make the output's directory first. */
int cli_declare_output(const char *path, const char *what, struct dps_error *err);

/* Declares the files of TLS as inputs.  Each may be NULL. */
int cli_declare_tls_files(const char *certificate, const char *key, const char *ca,
                          struct dps_error *err);

/* Declares OVN's databases as inputs.  Each may be a remote, or NULL for the environment's. */
int cli_declare_ovn_databases(const char *south, const char *north, struct dps_error *err);
