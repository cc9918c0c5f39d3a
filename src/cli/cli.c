#include "cli/cli.h"

#include <elf.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/safe_open.h"
#include "cli/progress.h"
#include "cli/same_file.h"
#include "render/text.h"
#include "store/files.h"

/* Longer lines are hard to read. */
#define MAX_PROSE_WIDTH 120

bool cli_use_color(enum cli_color color, int fd)
{
    if (color != CLI_COLOR_AUTO)
        return color == CLI_COLOR_ALWAYS;
    return isatty(fd) && !*(getenv("NO_COLOR") ?: "") &&
           strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

int cli_terminal_width(int fd)
{
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

int cli_prose_width(int fd)
{
    return DPS_MIN(cli_terminal_width(fd), MAX_PROSE_WIDTH);
}

static DPS_PRINTF(1, 0) void say(const char *format, va_list args)
{
    char message[2 * sizeof(struct dps_error)];
    vsnprintf(message, sizeof message, format, args);

    struct dps_buf line = { 0 };
    dps_buf_puts(&line, "dpscope: ");
    dps_text_put(&line, message);
    dps_buf_putc(&line, '\n');
    cli_progress_clear();
    if (line.failed)
        fputs("dpscope: out of memory\n", stderr);
    else
        dps_write_all(STDERR_FILENO, line.data, line.len);
    dps_buf_free(&line);
}

void cli_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
}

void cli_warn(void *unused, const char *message)
{
    cli_notice(message);
}

void cli_notice(const char *message)
{
    cli_say("%s", message);
}

void cli_say_warnings(const struct dps_frame *frame)
{
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        const char *message = dps_event_warning(&event);
        if (message)
            cli_say("%s", message);
    }
}

int cli_misuse(const struct cli_command *command, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
    fprintf(stderr, "See 'dpscope %s%s--help'.\n", command ? command->name : "",
            command ? " " : "");
    return CLI_MISUSED;
}

int cli_outcome(int rc, const struct dps_error *err)
{
    /* Whoever closed the pipe has seen enough. */
    if (!rc || rc == -EPIPE)
        return CLI_OK;
    cli_say("%s", err->text);
    return rc == CLI_SAME_OUTPUT ? CLI_MISUSED : CLI_FAILED;
}

static bool is_program(const char *path)
{
    char head[SELFMAG] = { 0 };
    dps_safe_peek(AT_FDCWD, path, head, sizeof head);
    return !memcmp(head, ELFMAG, SELFMAG) || !memcmp(head, "#!", 2);
}

/* The command line does not show which programs and libraries a COMMAND such as make will use. */
int cli_check_replaceable(const char *path, struct dps_error *err)
{
    const char *what = dps_is_recording(path) ? "a recording"
                       : is_program(path)     ? "a program or a library"
                                              : NULL;
    return what ? dps_reject(err, -EEXIST, "%s is %s (choose another name, or add --force)", path,
                             what)
                : 0;
}

int cli_open_output(struct dps_output *out, const char *path, bool force, struct dps_error *err)
{
    *out = (struct dps_output){ .fd = -1 };
    int rc = path && !force && strcmp(path, "-") != 0 ? cli_check_replaceable(path, err) : 0;
    return rc ?: dps_output_open(out, path, err);
}

int cli_finish_output(struct dps_output *out, int rc, struct dps_error *err)
{
    if (!rc)
        rc = dps_output_commit(out, err);
    dps_output_close(out);
    return rc;
}

int cli_print(struct dps_buf *text)
{
    struct dps_error err;
    struct dps_output out;
    int rc = dps_output_open(&out, NULL, &err);
    dps_buf_append(&out.buf, text);
    dps_buf_free(text);
    return cli_outcome(cli_finish_output(&out, rc, &err), &err);
}
