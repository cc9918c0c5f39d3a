/* What all commands share.  This layer alone prints errors and chooses exit statuses. */
#pragma once

#include "metric/frame.h"
#include "render/output.h"

enum {
    CLI_OK = 0,
    CLI_FAILED = 1,
    CLI_MISUSED = 2,
};

struct cli_command {
    const char *name;
    const char *summary;
    const char *usage;   /* What follows the name. */
    const char *about;   /* For --help. */
    const char *example; /* For its end. */

    /* 'argv' starts with the command's name.  Returns the exit status. */
    int (*run)(const struct cli_command *command, char **argv);
};

extern const struct cli_command cli_diagnose, cli_follow, cli_top, cli_record, cli_report,
    cli_export, cli_list, cli_flows, cli_serve, cli_compare, cli_profile;

enum cli_color {
    CLI_COLOR_AUTO,
    CLI_COLOR_ALWAYS,
    CLI_COLOR_NEVER,
};

bool cli_use_color(enum cli_color color, int fd);

/* The terminal's width, or 0 if 'fd' is none. */
int cli_terminal_width(int fd);

/* The same, but no more than a line of prose should have. */
int cli_prose_width(int fd);

/* Prints a line on stderr, with whatever is unprintable escaped. */
void cli_say(const char *format, ...) DPS_PRINTF(1, 2);

/* cli_say() as a callback, with and without a context. */
void cli_warn(void *unused, const char *message);
void cli_notice(const char *message);

/* Prints the warnings among a frame's events. */
void cli_say_warnings(const struct dps_frame *frame);

/* Says what is wrong with a command line, and returns CLI_MISUSED. */
int cli_misuse(const struct cli_command *command, const char *format, ...) DPS_PRINTF(2, 3);

/* The exit status for 'rc', after printing the error if there is one. */
int cli_outcome(int rc, const struct dps_error *err);

/* Fails if 'path' is a recording or a program, which an output replaces only with --force. */
int cli_check_replaceable(const char *path, struct dps_error *err);

/* Opens 'path', or stdout for NULL.  Makes that check first, unless 'force' is set. */
int cli_open_output(struct dps_output *out, const char *path, bool force, struct dps_error *err);

/* Commits the output if 'rc' is 0, closes it, and returns the first error. */
int cli_finish_output(struct dps_output *out, int rc, struct dps_error *err);

/* Writes 'text' to stdout, frees it, and returns the exit status. */
int cli_print(struct dps_buf *text);
