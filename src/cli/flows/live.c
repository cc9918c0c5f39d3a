#include "cli/flows/live.h"

#include <glob.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "ovs/client/snapshot.h"

/* ssh and cron leave a pipe open that nothing will ever come through. */
#define PIPE_PATIENCE_MS 2000

/* Whether the pipe is the standard output of some command, which may take its time. */
static bool has_command_before(const struct stat *pipe)
{
    char wanted[64];
    snprintf(wanted, sizeof wanted, "pipe:[%ju]", (uintmax_t)pipe->st_ino);
    glob_t outputs = { 0 };
    bool is_found = false;
    glob("/proc/[0-9]*/fd/1", GLOB_NOSORT, NULL, &outputs);
    for (size_t i = 0; !is_found && i < outputs.gl_pathc; i++) {
        char link[sizeof wanted] = { 0 };
        is_found =
            readlink(outputs.gl_pathv[i], link, sizeof link - 1) > 0 && !strcmp(link, wanted);
    }
    globfree(&outputs);
    return is_found;
}

static bool has_piped_input(void)
{
    struct stat input;
    int n_bytes = 0;
    if (isatty(STDIN_FILENO) || fstat(STDIN_FILENO, &input))
        return false;
    if (S_ISFIFO(input.st_mode) && has_command_before(&input))
        return true;
    return poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, PIPE_PATIENCE_MS) > 0 &&
           !ioctl(STDIN_FILENO, FIONREAD, &n_bytes) && n_bytes;
}

bool cli_flows_wants_switch(const struct cli_flows_run *run)
{
    const struct cli_flows_args *args = &run->args;
    if (args->inputs.n || !args->chosen->reads_switch)
        return false;
    return (args->trace.file && !strcmp(args->trace.file, "-")) || !has_piped_input();
}

static int add_member(void *session, const char *command, struct dps_slice bridge,
                      struct dps_loaded *text, struct dps_error *err)
{
    return dps_flow_session_add_member(session, command, bridge, text, err);
}

int cli_flows_read_switch(struct cli_flows_run *run, struct dps_error *err)
{
    int rc = dps_take_snapshot(run->session.keeps_datapaths, add_member, &run->session, err);
    if (rc == -ENODEV)
        dps_error_remedy(err, "-i names a dump or a bundle, and -i - the standard input");
    if (rc)
        return rc;
    cli_say("read the switch of this host (-i names another input)");

    /* A chassis names a central server in ovn-remote, but nobody has asked us to load that. */
    struct cli_ovn_args *ovn = &run->args.ovn;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/ovnsb_db.sock", dps_getenv_or("OVN_RUNDIR", "/var/run/ovn"));
    if (!cli_flows_wants_ovn(run) && !access(path, W_OK))
        ovn->places.south = DPS_OVN_DEFAULT_SOUTH;
    return 0;
}
