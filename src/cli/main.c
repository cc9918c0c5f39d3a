/* The entry point: finds the command and runs it. */
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "cli/flows/args.h"
#include "cli/options.h"
#include "cli/same_file.h"
#include "store/format.h"

static const struct cli_command *const commands[] = { &cli_diagnose, &cli_follow,  &cli_top,
                                                      &cli_record,   &cli_profile, &cli_report,
                                                      &cli_compare,  &cli_export,  &cli_serve,
                                                      &cli_list,     &cli_flows };

static void put_help(struct dps_buf *out)
{
    dps_buf_puts(out, "Usage: dpscope COMMAND [OPTIONS]\n\n"
                      "Shows where packets go in this host's dataplane, and what they cost.\n\n"
                      "Commands:\n");
    for (size_t i = 0; i < DPS_COUNT(commands); i++)
        dps_buf_printf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    dps_buf_puts(out,
                 "\n'dpscope COMMAND --help' lists its options; --version gives the version.\n\n"
                 "Example:\n  sudo dpscope diagnose\n");
}

static int dispatch(char **argv)
{
    struct dps_guess guess = { .typed = argv[0] };
    for (size_t i = 0; i < DPS_COUNT(commands); i++) {
        if (!strcmp(argv[0], commands[i]->name))
            return commands[i]->run(commands[i], argv);
        dps_guess_offer(&guess, commands[i]->name);
    }
    if (cli_is_flow_view(argv[0]))
        return cli_misuse(NULL, "unknown command '%s' (did you mean 'flows %s'?)", argv[0],
                          argv[0]);
    if (guess.best)
        return cli_misuse(NULL, "unknown command '%s' (did you mean '%s'?)", argv[0], guess.best);
    return cli_misuse(NULL, "unknown command '%s'", argv[0]);
}

/* Otherwise a recording could get the descriptor of a closed stderr, and our messages with it.
 * Opened for reading, the stand-ins still fail every write. */
static void reserve_standard_fds(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

int main(int argc, char **argv)
{
    /* The character set only: numbers must not depend on the language. */
    setlocale(LC_CTYPE, "");
    reserve_standard_fds();
    struct dps_error err;
    int rc = cli_declare_streams(&err);
    if (rc)
        return cli_outcome(rc, &err);

    if (argc && !strcmp(basename(argv[0]), "ovs-flowviz"))
        return cli_flows.run(&cli_flows, argv);
    if (argc > 2 && !strcmp(argv[1], "help"))
        return dispatch((char *[]){ argv[2], "--help", NULL });
    struct dps_buf text = { 0 };
    if (argc < 2 || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") ||
        !strcmp(argv[1], "help")) {
        put_help(&text);
    } else if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version")) {
        dps_buf_printf(&text, "dpscope %s (recording format %d)\n", DPS_VERSION,
                       DPS_FORMAT_VERSION);
    } else if (!strcmp(argv[1], CLI_TABLE_OPTION)) {
        for (size_t i = 0; i < DPS_COUNT(commands); i++)
            dps_buf_printf(&text, "%s\n", commands[i]->name);
    } else {
        return dispatch(argv + 1);
    }
    return cli_print(&text);
}
