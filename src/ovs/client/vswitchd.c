#include "ovs/client/vswitchd.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/paths.h"
#include "base/safe_open.h"
#include "ovs/client/jsonrpc.h"

#define LONGEST_VISIT_S 60
#define MOST_CONTROL_BYTES ((size_t)16 << 20)

/* The kernel adds to the time of a running thread once a tick, and the slowest tick is 10 ms. */
#define CPU_TIME_LAG_NS (10 * DPS_MS)

/* When ovs-vswitchd last timed out.  The source's threads share this, or at the end of a run each
 * would wait for a silent switch in turn. */
static _Atomic int64_t silent_ns;

/* All exchanges of a visit share its time. */
static void allow(const struct dps_vswitchd *vswitchd, struct dps_stream *stream, size_t bytes)
{
    dps_stream_allow(stream, LONGEST_VISIT_S, bytes);
    stream->allowance.since_ns = vswitchd->since_ns;
}

static int connect_to(const struct dps_vswitchd *vswitchd, const char *name, const char *suffix,
                      struct dps_stream *stream, struct dps_error *err)
{
    char remote[2 * PATH_MAX];
    snprintf(remote, sizeof remote, "unix:%s/%s%s", vswitchd->directory, name, suffix);
    int rc = dps_stream_open(stream, remote, NULL, err);
    if (rc)
        dps_error_prefix(err, remote + strlen("unix:"));
    if (rc == -EACCES)
        dps_error_remedy(err, "run as root, or as the user of ovs-vswitchd");
    return rc;
}

int dps_vswitchd_connect(const struct dps_vswitchd *vswitchd, const char *bridge,
                         struct dps_stream *stream, struct dps_error *err)
{
    *stream = (struct dps_stream){ .socket.fd = -1 };
    /* The name is the peer's word, and must not lead us to any other socket of the host. */
    if (strchr(bridge, '/'))
        return dps_reject(err, -EPROTO, "that is not the name of a bridge");
    int rc = connect_to(vswitchd, bridge, ".mgmt", stream, err);
    allow(vswitchd, stream, DPS_MOST_OPENFLOW_BYTES);
    return rc;
}

/* Tries every control socket: a killed ovs-vswitchd leaves its own behind, and another user's must
 * not hide the real one. */
static int find_control(struct dps_vswitchd *vswitchd, struct dps_error *err)
{
    const char *directory = dps_vswitch_directory(vswitchd->directory);
    int dir_fd = dps_safe_open(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY, 0, err);
    if (dir_fd < 0 && dir_fd != -ENOENT)
        return dir_fd;
    int outcome = dps_reject(err, -ENODEV, "no ovs-vswitchd is running in %s", directory);
    dps_error_remedy(err, "OVS_RUNDIR names another directory");
    if (dir_fd < 0)
        return outcome;

    dps_names names = { 0 };
    if (dps_directory_list(dir_fd, &names) == -ENOMEM)
        outcome = dps_no_memory(err);
    for (size_t i = 0; i < names.n && outcome && outcome != -ETIMEDOUT; i++) {
        struct stat st;
        if (fnmatch("ovs-vswitchd*.ctl", names.at[i], 0) ||
            fstatat(dir_fd, names.at[i], &st, AT_SYMLINK_NOFOLLOW))
            continue;
        vswitchd->instance = st.st_mtim.tv_sec * DPS_SECOND + st.st_mtim.tv_nsec;
        struct dps_error failure = { "" };
        int rc = connect_to(vswitchd, names.at[i], "", &vswitchd->control, &failure);
        if (rc)
            dps_stream_close(&vswitchd->control);
        if (rc != -ECONNREFUSED && rc != -ENOENT)
            outcome = dps_reject(err, rc, "%s", failure.text);
    }
    dps_names_free(&names);
    close(dir_fd);
    return outcome;
}

/* The CPU time of the main thread, or 0.  That thread does all that we ask; the others may poll. */
static int64_t cpu_time_ns(pid_t pid)
{
    char path[64], text[32] = { 0 };
    snprintf(path, sizeof path, "/proc/%d/schedstat", pid);
    return pid && dps_safe_peek(AT_FDCWD, path, text, sizeof text - 1) ? strtoll(text, NULL, 10)
                                                                       : 0;
}

static int receive(struct dps_stream *stream, struct dps_buf *reply, struct dps_error *err)
{
    json_t *result;
    int rc = dps_jsonrpc_reply(stream, &result, err);
    if (!rc && !json_is_string(result))
        rc = dps_reject(err, -EPROTO, "the reply makes no sense");
    dps_buf_clear(reply);
    dps_buf_puts(reply, json_string_value(result) ?: "");
    dps_buf_str(reply);
    json_decref(result);
    return rc ?: reply->failed ? dps_no_memory(err) : 0;
}

static int send_question(struct dps_vswitchd *vswitchd, const char *command, const char *option,
                         const char *argument, struct dps_error *err)
{
    allow(vswitchd, &vswitchd->control, vswitchd->most_bytes);
    int rc = dps_jsonrpc_request(&vswitchd->control, command, json_pack("[s*s*]", option, argument),
                                 err);
    vswitchd->owes_answer = !rc;
    return rc;
}

int dps_vswitchd_ask(struct dps_vswitchd *vswitchd, const char *command, const char *argument,
                     struct dps_buf *reply, struct dps_error *err)
{
    return dps_vswitchd_ask_with(vswitchd, command, NULL, argument, reply, err);
}

int dps_vswitchd_ask_with(struct dps_vswitchd *vswitchd, const char *command, const char *option,
                          const char *argument, struct dps_buf *reply, struct dps_error *err)
{
    int rc = send_question(vswitchd, command, option, argument, err)
                 ?: receive(&vswitchd->control, reply, err);
    vswitchd->owes_answer &= rc == -ETIMEDOUT;
    if (rc)
        dps_error_prefix(err, command);
    return rc;
}

/* Reads and discards the answer that is owed, since ovs-vswitchd would otherwise log a reset. */
static bool stays_silent(struct dps_vswitchd *vswitchd)
{
    if (!poll(&(struct pollfd){ vswitchd->control.socket.fd, POLLIN }, 1, 0))
        return true;
    json_t *answer;
    dps_stream_allow(&vswitchd->control, DPS_STREAM_PATIENCE_S, MOST_CONTROL_BYTES);
    dps_jsonrpc_reply(&vswitchd->control, &answer, &(struct dps_error){ 0 });
    json_decref(answer);
    dps_stream_close(&vswitchd->control);
    return false;
}

int dps_vswitchd_visit(struct dps_vswitchd *vswitchd, bool is_last, struct dps_error *err)
{
    bool is_hopeless = is_last && silent_ns && dps_now_ns() - silent_ns < DPS_SECOND;
    if (vswitchd->owes_answer ? stays_silent(vswitchd) : is_hopeless) {
        vswitchd->since_ns = 0;
        return -ETIMEDOUT;
    }
    *vswitchd = (struct dps_vswitchd){ .control.socket.fd = -1,
                                       .since_ns = dps_now_ns(),
                                       .most_bytes = MOST_CONTROL_BYTES,
                                       .last_cost_ns = vswitchd->last_cost_ns,
                                       .last_went_well = vswitchd->last_went_well };
    int rc = find_control(vswitchd, err);
    vswitchd->cpu_ns = rc ? 0 : cpu_time_ns(vswitchd->control.pid);
    return rc;
}

/* The cost is an upper bound, which includes what else ovs-vswitchd did meanwhile.  The smaller of
 * the last two counts, or a burst of its own work would be followed by minutes without a sample. */
static int64_t assess_cost(struct dps_vswitchd *vswitchd)
{
    int64_t cost_ns = DPS_MAX(dps_now_ns() - vswitchd->since_ns, 1);
    if (vswitchd->cpu_ns && cost_ns > CPU_TIME_LAG_NS) {
        int64_t used_ns = DPS_MAX(cpu_time_ns(vswitchd->control.pid) - vswitchd->cpu_ns, 0);
        cost_ns = DPS_MIN(cost_ns, used_ns + CPU_TIME_LAG_NS);
    }
    int64_t before_ns = vswitchd->last_cost_ns ?: cost_ns;
    vswitchd->last_cost_ns = cost_ns;
    return DPS_MIN(cost_ns, before_ns);
}

int dps_vswitchd_leave(struct dps_vswitchd *vswitchd, int rc, int64_t *cost_ns,
                       struct dps_error *err)
{
    struct dps_error ignored;
    if (rc == -ETIMEDOUT && vswitchd->since_ns)
        silent_ns = dps_now_ns();
    if (rc == -ETIMEDOUT && vswitchd->since_ns && !vswitchd->owes_answer)
        send_question(vswitchd, "version", NULL, NULL, &ignored);
    if (!vswitchd->owes_answer)
        dps_stream_close(&vswitchd->control);
    *cost_ns = vswitchd->since_ns ? assess_cost(vswitchd) : 1;
    if (rc == -ETIMEDOUT)
        dps_reject(err, rc, "ovs-vswitchd has not answered within %d s", DPS_STREAM_PATIENCE_S);

    /* A bridge may be deleted under us.  Anything worse is still there at the next visit. */
    bool is_excused = vswitchd->last_went_well &&
                      (rc == -ENOENT || rc == -ECONNREFUSED || rc == -ECONNRESET || rc == -EPIPE);
    vswitchd->last_went_well = !rc;
    return is_excused ? 0 : rc;
}

void dps_vswitchd_close(struct dps_vswitchd *vswitchd)
{
    if (vswitchd->owes_answer)
        dps_stream_close(&vswitchd->control);
}
