#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/doca/program.h"

#define SILENCE_MS 3000
#define LONGEST_SNAPSHOT_S 120
#define READ_BYTES ((size_t)256 * 1024)

/* A socket's name could claim any pid, so we take the pid from SO_PEERCRED.  Where that is hidden,
 * as from a container, we believe the name only if the peer is root or our own user. */
static int admit(struct dps_doca_program *program, const struct ucred *peer, struct dps_error *err)
{
    program->is_stranger = peer->uid && peer->uid != geteuid();
    if (geteuid() && peer->uid != geteuid())
        return dps_reject(err, -EACCES,
                          "process %d is another user's (run as that user, or as root)",
                          peer->pid ?: program->pid);
    if (!peer->pid && program->is_stranger)
        return dps_reject(err, -EPERM,
                          "refusing @%s: it is of uid %u, in a pid namespace that we cannot see",
                          program->socket, peer->uid);
    if (peer->pid && peer->pid != program->pid && program->pid_is_fixed)
        return dps_reject(err, -EPERM, "refusing @%s: process %d of uid %u is behind it",
                          program->socket, peer->pid, peer->uid);
    program->pid = peer->pid ?: program->pid;
    program->pid_is_fixed = true;
    return 0;
}

static int connect_to(struct dps_doca_program *program, struct dps_error *err)
{
    struct sockaddr_un address = { AF_UNIX };
    size_t len = strlen(program->socket);
    memcpy(address.sun_path + 1, program->socket, len);
    struct ucred peer;
    program->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (program->fd < 0 ||
        connect(program->fd, (struct sockaddr *)&address,
                offsetof(struct sockaddr_un, sun_path) + 1 + len) ||
        getsockopt(program->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }))
        return errno == ECONNREFUSED
                   ? -ESRCH
                   : dps_fail(err, -errno, "cannot reach process %d", program->pid);
    int rc = admit(program, &peer, err);
    program->is_refused = rc;
    return rc;
}

/* Passes over the records that have come whole.  Returns 1 after the last. */
static int check_records(const struct dps_buf *snapshot, size_t most_bytes, size_t *n_checked)
{
    if (snapshot->len > most_bytes)
        return -E2BIG;
    while (*n_checked + sizeof(struct dps_spy_record) <= snapshot->len) {
        const struct dps_spy_record *record = (const void *)(snapshot->data + *n_checked);
        if ((record->type == DPS_SPY_BEGIN) != !*n_checked || !record->type ||
            record->type > DPS_SPY_CONNECTION || record->owner > DPS_SPY_MAX_OWNERS)
            return -EPROTO;
        if (record->type == DPS_SPY_BEGIN && record->id != DPS_SPY_VERSION)
            return -EPROTONOSUPPORT;
        *n_checked += dps_spy_record_bytes(record);
        if (record->type == DPS_SPY_END)
            return *n_checked == snapshot->len ? 1 : -EPROTO;
    }
    return 0;
}

static int exchange(const struct dps_doca_program *program, const struct dps_doca_budget *budget,
                    struct dps_buf *snapshot)
{
    int fd = program->fd;
    int64_t deadline_ns = dps_now_ns() + (program->is_stranger ? budget->strangers_ns
                                                               : LONGEST_SNAPSHOT_S * DPS_SECOND);
    size_t most_bytes = budget->n_objects * sizeof(struct dps_spy_record);
    dps_buf_clear(snapshot);
    if (send(fd, "", 1, MSG_NOSIGNAL) < 0)
        return -ECONNRESET;
    int rc = 0;
    for (size_t n_checked = 0; !rc; rc = check_records(snapshot, most_bytes, &n_checked)) {
        if (dps_now_ns() > deadline_ns)
            return -ETIME;
        if (!dps_buf_reserve(snapshot, READ_BYTES))
            return -ENOMEM;
        if (!poll(&(struct pollfd){ fd, POLLIN }, 1, SILENCE_MS))
            return -ETIMEDOUT;
        ssize_t n = read(fd, snapshot->data + snapshot->len, READ_BYTES);
        if (!n || (n < 0 && errno != EAGAIN && errno != EINTR))
            return -ECONNRESET;
        snapshot->len += (size_t)DPS_MAX(n, 0);
    }
    return DPS_MIN(rc, 0);
}

static int explain(const struct dps_doca_program *program, int rc, struct dps_error *err)
{
    switch (rc) {
    case -ETIMEDOUT:
        return dps_reject(err, rc, "process %d does not answer", program->pid);
    case -ETIME:
        return dps_reject(err, rc, "process %d has not answered in full within the limit of %d s",
                          program->pid,
                          program->is_stranger ? DPS_DOCA_STRANGERS_S : LONGEST_SNAPSHOT_S);
    case -EPROTONOSUPPORT:
        return dps_reject(err, rc, "process %d has the library of another release of dpscope",
                          program->pid);
    case -E2BIG:
        return dps_reject(err, rc, "process %d exceeds the limit of 8 million counters in all",
                          program->pid);
    default:
        return dps_fail(err, rc, "cannot read process %d", program->pid);
    }
}

int dps_doca_fetch(struct dps_doca_program *program, struct dps_doca_budget *budget,
                   struct dps_buf *snapshot, struct dps_error *err)
{
    int rc = -ECONNRESET;
    /* The interposer also hangs up on a slow reader, so only a retry tells whether it has ended. */
    for (int i = 0; i < 3 && rc == -ECONNRESET; i++) {
        rc = program->fd < 0 ? connect_to(program, err) : 0;
        int64_t start_ns = dps_now_ns();
        if (!rc && (rc = exchange(program, budget, snapshot)))
            explain(program, rc, err);
        budget->strangers_ns -= program->is_stranger ? dps_now_ns() - start_ns : 0;
        if (rc)
            dps_close(&program->fd);
    }
    return rc;
}
