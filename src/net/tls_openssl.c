/* The module "tls": connections by OpenSSL.  tls_files.c reads the keys, and tls_errors.c explains
 * failures. */
#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/array.h"
#include "base/buf.h"
#include "net/tls_errors.h"
#include "net/tls_files.h"

/* For TLS 1.2: those that HTTP/2 allows. */
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

struct dps_tls_context {
    SSL_CTX *ssl;
    BIO_METHOD *transport;
};

struct dps_tls_session {
    SSL *ssl;
    int fd;
    bool has_failed;
    unsigned char alpn[16]; /* As on the wire: a length, then the name. */
    struct dps_error *err;  /* Of the call under way. */
    bool is_untrusted;      /* We have refused the peer's certificate, and 'err' says why. */
};

/* OpenSSL's own transport raises SIGPIPE, and we may be a library in someone's program. */
static int send_bytes(BIO *bio, const char *bytes, int len)
{
    const struct dps_tls_session *session = BIO_get_data(bio);
    ssize_t n = TEMP_FAILURE_RETRY(send(session->fd, bytes, (size_t)len, MSG_NOSIGNAL));
    BIO_clear_retry_flags(bio);
    if (n < 0 && errno == EAGAIN)
        BIO_set_retry_write(bio);
    /* A peer that has gone may have said why, which only a read can tell. */
    return n < 0 && (errno == EPIPE || errno == ECONNRESET) && !SSL_is_server(session->ssl)
               ? len
               : (int)n;
}

static int receive_bytes(BIO *bio, char *bytes, int len)
{
    const struct dps_tls_session *session = BIO_get_data(bio);
    ssize_t n = TEMP_FAILURE_RETRY(recv(session->fd, bytes, (size_t)len, 0));
    BIO_clear_retry_flags(bio);
    if (n < 0 && errno == EAGAIN)
        BIO_set_retry_read(bio);
    return (int)n;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

static int on_verdict(int is_good, X509_STORE_CTX *check)
{
    SSL *ssl = X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx());
    struct dps_tls_session *session = SSL_get_app_data(ssl);
    if (!is_good) {
        session->is_untrusted = true;
        dps_tls_explain_verdict(check, session->err);
    }
    return is_good;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *len,
                           const unsigned char *offers, unsigned n_bytes, void *arg)
{
    const struct dps_tls_session *session = SSL_get_app_data(ssl);
    return SSL_select_next_proto((unsigned char **)chosen, len, session->alpn,
                                 1U + session->alpn[0], offers, n_bytes) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static bool configure(SSL_CTX *ssl, bool checks_peer)
{
    /* Without resumption every connection shows its certificate, and we keep nothing of it. */
    SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(ssl, 0);
    SSL_CTX_set_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                              SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_alpn_select_cb(ssl, choose_protocol, NULL);
    if (checks_peer)
        SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, on_verdict);
    /* The host's policy may ask for more. */
    return SSL_CTX_get_min_proto_version(ssl) > TLS1_2_VERSION ||
           SSL_CTX_set_min_proto_version(ssl, TLS1_2_VERSION);
}

static void context_free(struct dps_tls_context *context)
{
    SSL_CTX_free(context->ssl);
    BIO_meth_free(context->transport);
    free(context);
}

static int context_new(const struct dps_tls_files *files, bool is_server,
                       struct dps_tls_context **contextp, struct dps_error *err)
{
    struct dps_tls_context *context = malloc(sizeof *context);
    if (!context)
        return dps_no_memory(err);
    *context = (struct dps_tls_context){ SSL_CTX_new(TLS_method()),
                                         BIO_meth_new(BIO_TYPE_SOURCE_SINK, "socket") };
    bool ok = context->ssl && context->transport &&
              BIO_meth_set_write(context->transport, send_bytes) &&
              BIO_meth_set_read(context->transport, receive_bytes) &&
              BIO_meth_set_ctrl(context->transport, control) &&
              configure(context->ssl, !is_server || files->ca) &&
              (!is_server || SSL_CTX_set_cipher_list(context->ssl, CIPHERS));
    int rc = ok ? dps_tls_load_files(context->ssl, files, err)
                : dps_reject(err, -EPROTO, "cannot set up TLS: %s", dps_tls_reason());
    if (rc)
        context_free(context);
    else
        *contextp = context;
    return rc;
}

static bool expect_name(SSL *ssl, const char *name)
{
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name))
        return true;
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return *name && SSL_set1_host(ssl, name);
}

/* RFC 6066 forbids an address as the server's name.  inet_aton() also knows forms like 127.1. */
static bool name_server(SSL *ssl, const struct dps_tls_server *server)
{
    bool is_address = strchr(server->name, ':') || inet_aton(server->name, &(struct in_addr){ 0 });
    return (!server->must_match || expect_name(ssl, server->name)) &&
           (is_address || SSL_set_tlsext_host_name(ssl, server->name));
}

static void end(struct dps_tls_session *session)
{
    /* Without a close_notify the peer would log an error. */
    if (session->ssl && !session->has_failed && SSL_is_init_finished(session->ssl))
        SSL_shutdown(session->ssl);
    SSL_free(session->ssl);
    ERR_clear_error();
    free(session);
}

static struct dps_tls_session *start(struct dps_tls_context *context, int fd, const char *alpn,
                                     const struct dps_tls_server *server)
{
    struct dps_tls_session *session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    session->fd = fd;
    session->alpn[0] = alpn ? (unsigned char)strnlen(alpn, sizeof session->alpn - 1) : 0;
    memcpy(session->alpn + 1, alpn ?: "", session->alpn[0]);
    SSL *ssl = session->ssl = SSL_new(context->ssl);
    BIO *bio = ssl ? BIO_new(context->transport) : NULL;
    if (bio) {
        BIO_set_data(bio, session);
        BIO_set_init(bio, 1);
        SSL_set_bio(ssl, bio, bio);
        (server ? SSL_set_connect_state : SSL_set_accept_state)(ssl);
    }
    if (bio && SSL_set_app_data(ssl, session) && (!server || name_server(ssl, server)) &&
        (!alpn || !SSL_set_alpn_protos(ssl, session->alpn, 1U + session->alpn[0])))
        return session;
    end(session);
    return NULL;
}

/* SSL_get_error() takes whatever this thread has queued for a failure of the call. */
static SSL *prepare(struct dps_tls_session *session, struct dps_error *err)
{
    ERR_clear_error();
    session->err = err;
    return session->ssl;
}

static int outcome(struct dps_tls_session *session, int result)
{
    int problem = SSL_get_error(session->ssl, result);
    if (result > 0)
        return result;
    if (problem == SSL_ERROR_WANT_READ || problem == SSL_ERROR_WANT_WRITE)
        return -EAGAIN;
    session->has_failed = true;
    if (session->is_untrusted)
        return -EKEYREJECTED;
    if (problem == SSL_ERROR_SSL)
        return dps_tls_explain_failure(session->ssl, session->err);
    return dps_reject(session->err, -ECONNRESET, "it has closed the connection");
}

static int handshake(struct dps_tls_session *session, bool *wants_write, struct dps_error *err)
{
    int rc = outcome(session, SSL_do_handshake(prepare(session, err)));
    *wants_write = SSL_want_write(session->ssl);
    return DPS_MIN(rc, 0);
}

static ssize_t read_some(struct dps_tls_session *session, void *bytes, size_t len,
                         struct dps_error *err)
{
    int n = SSL_read(prepare(session, err), bytes, (int)DPS_MIN(len, INT_MAX));
    return SSL_get_error(session->ssl, n) == SSL_ERROR_ZERO_RETURN ? 0 : outcome(session, n);
}

static ssize_t write_some(struct dps_tls_session *session, const void *bytes, size_t len,
                          struct dps_error *err)
{
    return outcome(session, SSL_write(prepare(session, err), bytes, (int)DPS_MIN(len, INT_MAX)));
}

__attribute__((visibility("default"))) const struct dps_tls_module dps_module = {
    .head = DPS_MODULE_HEAD,
    .context_new = context_new,
    .context_free = context_free,
    .start = start,
    .handshake = handshake,
    .read = read_some,
    .write = write_some,
    .end = end,
};
