/* The module "tls".  As in Open vSwitch, a server is known by its authority, not by its name. */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>

#include "base/array.h"
#include "ovsdb/stream.h"

static int reject(struct dps_error *err, const char *what)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code))
        return dps_fail(err, -ERR_GET_REASON(code), "%s", what);
    return dps_reject(err, -EPROTO, "%s: %s", what, ERR_reason_error_string(code) ?: "no answer");
}

static int load_keys(SSL_CTX *context, const struct dps_ovsdb_keys *keys, struct dps_error *err)
{
    if (SSL_CTX_use_certificate_chain_file(context, keys->certificate) != 1)
        return reject(err, keys->certificate);
    if (SSL_CTX_use_PrivateKey_file(context, keys->private_key, SSL_FILETYPE_PEM) != 1)
        return reject(err, keys->private_key);
    if (SSL_CTX_load_verify_locations(context, keys->ca_cert, NULL) != 1)
        return reject(err, keys->ca_cert);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    return 0;
}

/* OpenSSL writes with write(), whatever it is asked for, and the server may have gone. */
static struct sigaction ignore_broken_pipes(void)
{
    struct sigaction former;
    sigaction(SIGPIPE, &(struct sigaction){ .sa_handler = SIG_IGN }, &former);
    return former;
}

struct session {
    SSL *ssl;
    struct sigaction on_broken_pipe;
};

static int start(int fd, const struct dps_ovsdb_keys *keys, void **sessionp, struct dps_error *err)
{
    struct session *session = *sessionp = calloc(1, sizeof *session);
    if (!session)
        return dps_no_memory(err);
    session->on_broken_pipe = ignore_broken_pipes();
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    int rc = context ? load_keys(context, keys, err) : reject(err, "TLS");
    if (!rc) {
        session->ssl = SSL_new(context);
        if (!session->ssl || !SSL_set_fd(session->ssl, fd) || SSL_connect(session->ssl) != 1)
            rc = reject(err, "TLS");
    }
    SSL_CTX_free(context);
    return rc;
}

static ssize_t outcome(const struct session *session, int result)
{
    if (result > 0)
        return result;
    int problem = SSL_get_error(session->ssl, result);
    ERR_clear_error();
    if (problem == SSL_ERROR_WANT_READ || problem == SSL_ERROR_WANT_WRITE)
        return errno == EINTR ? -EINTR : -EAGAIN;
    return -ECONNRESET;
}

static ssize_t read_some(void *arg, void *bytes, size_t len)
{
    struct session *session = arg;
    return outcome(session, SSL_read(session->ssl, bytes, (int)DPS_MIN(len, INT_MAX)));
}

static ssize_t write_some(void *arg, const void *bytes, size_t len)
{
    struct session *session = arg;
    return outcome(session, SSL_write(session->ssl, bytes, (int)DPS_MIN(len, INT_MAX)));
}

static void end(void *arg)
{
    struct session *session = arg;
    /* Or the server would log an error. */
    if (session->ssl && SSL_is_init_finished(session->ssl))
        SSL_shutdown(session->ssl);
    SSL_free(session->ssl);
    sigaction(SIGPIPE, &session->on_broken_pipe, NULL);
    free(session);
}

__attribute__((visibility("default")))
const struct dps_tls_module dps_module = { DPS_MODULE_HEAD, start, read_some, write_some, end };
