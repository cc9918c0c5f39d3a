#include "source/dpdk/telemetry.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/peer.h"
#include "base/slice.h"

/* DPDK takes a service's RuntimeDirectory=; or else /run for root, and $XDG_RUNTIME_DIR or /tmp for
 * others.  Open vSwitch's unit on RHEL sets that variable to /run/openvswitch, and PrivateTmp=
 * gives a service a /tmp of its own. */
#define USUAL_DIRECTORIES \
    "/run/dpdk:/run/*/dpdk:/run/user/*/dpdk:/tmp/dpdk:/tmp/systemd-private-*/tmp/dpdk"

/* DPDK's own limit is 16 KiB. */
#define MAX_REPLY_BYTES 32768

#define DIGITS "0123456789"

/* A number of so many digits may be above INT64_MAX. */
#define LONG_NUMBER_DIGITS 19

int dps_telemetry_find(dps_names *paths, struct dps_error *err)
{
    struct dps_slice rest = dps_slice_of(getenv("DPSCOPE_DPDK_DIRS") ?: USUAL_DIRECTORIES);
    bool ok = true;
    while (ok && rest.len) {
        /* A directory for each --file-prefix; programs that share one add ":1" and so on. */
        struct dps_slice directory = dps_slice_cut(&rest, ':');
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%.*s/*/dpdk_telemetry.v2*", DPS_SLICE_ARGS(directory));
        glob_t found = { 0 };
        ok = !directory.len || glob(pattern, 0, NULL, &found) != GLOB_NOSPACE;
        for (size_t i = 0; ok && i < found.gl_pathc && paths->n <= DPS_MAX_DPDK_PROGRAMS; i++)
            ok = dps_names_add(paths, found.gl_pathv[i]);
        globfree(&found);
    }
    return ok ? 0 : dps_no_memory(err);
}

static int fail(struct dps_error *err, int code, const char *what)
{
    if (code == -EAGAIN)
        return dps_reject(err, -ETIMEDOUT, "no answer within %d s", DPS_TELEMETRY_TIMEOUT_S);
    return dps_fail(err, code == -EPIPE ? -ECONNRESET : code, "%s", what);
}

/* The length of the string or the number that 'text' starts with, or else 1. */
static size_t token_length(struct dps_slice text)
{
    size_t len = 0;
    if (*text.at == '"') {
        for (len = 1; len < text.len && text.at[len] != '"'; len++)
            len += text.at[len] == '\\';
        return len + 1;
    }
    while (len < text.len && dps_is_one_of(text.at[len], DIGITS "+-.eE"))
        len++;
    return len ?: 1;
}

/* DPDK's counters are unsigned, and Jansson refuses a whole text for one number above INT64_MAX.
 * So long numbers are put in quotes, and dps_telemetry_u64() reads them from there. */
static int parse(struct dps_slice text, json_t **messagep, struct dps_error *err)
{
    struct dps_buf quoted = { 0 };
    while (text.len) {
        struct dps_slice token = dps_slice_take(text, token_length(text));
        text = dps_slice_skip(text, token.len);
        if (token.len >= LONG_NUMBER_DIGITS && dps_slice_only(token, DIGITS))
            dps_buf_printf(&quoted, "\"%.*s\"", DPS_SLICE_ARGS(token));
        else
            dps_buf_put_slice(&quoted, token);
    }
    int rc = quoted.failed ? dps_no_memory(err) : 0;
    if (!rc && !(*messagep = json_loadb(quoted.data, quoted.len, 0, NULL)))
        rc = dps_reject(err, -EPROTO, "its reply is not JSON");
    dps_buf_free(&quoted);
    return rc;
}

bool dps_telemetry_u64(const json_t *json, uint64_t *value)
{
    if (json_is_integer(json) && json_integer_value(json) >= 0) {
        *value = (uint64_t)json_integer_value(json);
        return true;
    }
    struct dps_slice digits = dps_slice_of(json_string_value(json) ?: "");
    if (digits.len < LONG_NUMBER_DIGITS || !dps_slice_only(digits, DIGITS))
        return false;
    errno = 0;
    *value = strtoull(digits.at, NULL, 10);
    return !errno;
}

static int receive(struct dps_telemetry *telemetry, json_t **messagep, struct dps_error *err)
{
    char text[MAX_REPLY_BYTES];
    int flags = telemetry->is_late ? MSG_DONTWAIT : 0;
    ssize_t len = TEMP_FAILURE_RETRY(recv(telemetry->fd, text, sizeof text, flags));
    telemetry->is_late = len < 0 && errno == EAGAIN;
    if (len <= 0)
        return fail(err, len ? -errno : -ECONNRESET, "cannot receive");
    return parse((struct dps_slice){ text, (size_t)len }, messagep, err);
}

/* A version is like "DPDK 25.11.4" or "DPDK 22.07.0-rc1", and a vendor may change the name. */
static unsigned long parse_release(const char *version)
{
    unsigned long parts[3];
    const char *at = version + strcspn(version, DIGITS);
    for (size_t i = 0; i < DPS_COUNT(parts); i++) {
        if (i && *at++ != '.')
            return 0;
        size_t n_digits = strspn(at, DIGITS);
        /* A vendor may put a long number of its own in the place of the patch, which tells nothing.
         */
        if (!n_digits || (n_digits > 2 && i < 2))
            return 0;
        parts[i] = n_digits > 2 ? 0 : strtoul(at, NULL, 10);
        at += n_digits;
    }
    unsigned long release = DPS_DPDK_RELEASE(parts[0], parts[1], parts[2]);
    return release - (release && dps_slice_starts(dps_slice_of(at), "-rc"));
}

int dps_telemetry_open(struct dps_telemetry *telemetry, const char *path, struct dps_error *err)
{
    const struct timeval timeout = { DPS_TELEMETRY_TIMEOUT_S };
    struct ucred peer = { 0 };
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    bool failed = fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) ||
                  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    int rc =
        failed ? dps_fail(err, -errno, "cannot connect") : dps_peer_connect(fd, path, &peer, err);
    *telemetry = (struct dps_telemetry){ fd, peer.pid };
    json_t *greeting = NULL;
    rc = rc == -EAGAIN ? fail(err, rc, "cannot connect") : rc ?: receive(telemetry, &greeting, err);
    telemetry->release =
        parse_release(json_string_value(json_object_get(greeting, "version")) ?: "");
    json_decref(greeting);
    rc = telemetry->is_late ? 0 : rc;
    if (rc)
        dps_close(&telemetry->fd);
    if (rc == -EACCES)
        dps_error_remedy(err, "run as root, or as the program's user");
    if (rc == -ECONNRESET)
        dps_error_remedy(err, "DPDK takes ten clients at a time");
    return rc;
}

int dps_telemetry_ask(struct dps_telemetry *telemetry, const char *command, int port,
                      const char *options, json_t **resultp, struct dps_error *err)
{
    json_t *overdue = NULL;
    int rc = telemetry->is_late ? receive(telemetry, &overdue, err) : 0;
    json_decref(overdue);
    if (rc)
        return rc;
    char text[64];
    int len = snprintf(text, sizeof text, port < 0 ? "%s" : "%s,%d%s", command, port, options);
    if (send(telemetry->fd, text, (size_t)len, MSG_NOSIGNAL) < 0)
        return fail(err, -errno, "cannot send");
    json_t *reply = NULL;
    rc = receive(telemetry, &reply, err);
    if (!rc)
        *resultp = json_incref(json_object_get(reply, command)) ?: json_null();
    json_decref(reply);
    return rc;
}
