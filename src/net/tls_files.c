#include "net/tls_files.h"

#include <openssl/err.h>

#include "base/slice.h"
#include "input/load.h"

/* Ample for the bundle of all public authorities. */
#define MAX_FILE_BYTES ((size_t)4 << 20)

typedef STACK_OF(X509) certificates;

/* What a file holds. */
struct pem {
    certificates *certs;
    EVP_PKEY *key;
    bool has_encrypted_key;
};

struct dps_tls_date dps_tls_date(const ASN1_TIME *time)
{
    struct dps_tls_date date = { "an unknown date" };
    struct tm fields;
    if (ASN1_TIME_to_tm(time, &fields))
        strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M UTC", &fields);
    return date;
}

const char *dps_tls_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    return reason ?: "unknown failure";
}

static int note_encryption(char *password, int size, int is_writing, void *pem)
{
    ((struct pem *)pem)->has_encrypted_key = true;
    return -1;
}

/* OpenSSL passes over a block that is indented, as in YAML, or that begins on the line where the
 * one before ends, as after cat.  So each is given to it alone, flush left. */
static bool take_block(struct dps_slice *rest, struct dps_buf *block)
{
    const char *begin = dps_slice_find(*rest, "-----BEGIN ");
    if (!begin)
        return false;
    struct dps_slice text = dps_slice_span(begin, dps_slice_end(*rest));
    const char *end = dps_slice_find(text, "-----END ");
    end = end ? dps_slice_find(dps_slice_span(end + 5, dps_slice_end(text)), "-----") : NULL;
    text = end ? dps_slice_span(begin, end + 5) : text;
    *rest = dps_slice_span(dps_slice_end(text), dps_slice_end(*rest));
    dps_buf_clear(block);
    while (text.len) {
        dps_buf_put_slice(block, dps_slice_trim(dps_slice_cut(&text, '\n')));
        dps_buf_putc(block, '\n');
    }
    return true;
}

/* False if the block is damaged.  Parameters, requests and the like are passed over. */
static bool read_block(struct pem *pem, struct dps_slice block)
{
    BIO *text = BIO_new_mem_buf(block.at, (int)block.len);
    struct dps_slice title = dps_slice_cut(&block, '\n');
    bool ok = text;
    if (ok && dps_slice_find(title, "CERTIFICATE-")) {
        X509 *cert = PEM_read_bio_X509_AUX(text, NULL, note_encryption, pem);
        ok = cert && sk_X509_push(pem->certs, cert);
        if (!ok)
            X509_free(cert);
    } else if (ok && !pem->key && dps_slice_find(title, "PRIVATE KEY-")) {
        pem->key = PEM_read_bio_PrivateKey(text, NULL, note_encryption, pem);
        ok = pem->key || pem->has_encrypted_key;
    }
    BIO_free(text);
    return ok;
}

/* Call free_pem() even after a failure. */
static int read_pem(struct pem *pem, const char *path, struct dps_error *err)
{
    struct dps_loaded file;
    struct dps_buf block = { 0 };
    int rc = dps_load_path(&file, path, MAX_FILE_BYTES, err);
    /* 'block' gets all its room at once, so that no realloc() leaves a copy of a key behind. */
    if (!rc && (!(pem->certs = sk_X509_new_null()) || !dps_buf_reserve(&block, file.len + 1)))
        rc = dps_no_memory(err);
    struct dps_slice rest = { file.text, file.len };
    for (int n = 1; !rc && take_block(&rest, &block); n++) {
        if (!read_block(pem, dps_buf_slice(&block)))
            rc = dps_reject(err, -EINVAL, "%s: PEM block %d is damaged or cut short", path, n);
    }
    if (block.data) {
        explicit_bzero(block.data, block.cap);
        explicit_bzero(file.text, file.len);
    }
    dps_buf_free(&block);
    dps_loaded_free(&file);
    ERR_clear_error();
    return rc;
}

static void free_pem(struct pem *pem)
{
    sk_X509_pop_free(pem->certs, X509_free);
    EVP_PKEY_free(pem->key);
}

static int read_certificates(struct pem *pem, const char *path, struct dps_error *err)
{
    int rc = read_pem(pem, path, err);
    if (!rc && !sk_X509_num(pem->certs))
        return dps_reject(err, -EINVAL, "%s holds no certificate in PEM form", path);
    return rc;
}

static int check_key(const struct pem *pem, const char *path, struct dps_error *err)
{
    if (pem->key)
        return 0;
    if (pem->has_encrypted_key)
        return dps_reject(err, -ENOKEY,
                          "%s: the key is encrypted ('openssl pkey' writes a plain copy)", path);
    return dps_reject(err, -ENOKEY, "%s holds no private key in PEM form", path);
}

/* Our certificate is the one that the key fits, wherever it stands.  The others are its chain. */
static int use_identity(SSL_CTX *context, certificates *certs, EVP_PKEY *key,
                        const struct dps_tls_files *files, struct dps_error *err)
{
    int i = 0;
    while (i < sk_X509_num(certs) && !X509_check_private_key(sk_X509_value(certs, i), key))
        i++;
    ERR_clear_error();
    X509 *ours = sk_X509_delete(certs, i);
    if (!ours)
        return dps_reject(err, -EINVAL, "the key in %s does not belong to the certificate in %s",
                          files->key ?: files->cert, files->cert);
    int rc = 0;
    if (X509_cmp_current_time(X509_get0_notAfter(ours)) < 0)
        rc = dps_reject(err, -EKEYEXPIRED, "%s: the certificate expired on %s (renew it)",
                        files->cert, dps_tls_date(X509_get0_notAfter(ours)).text);
    else if (!SSL_CTX_use_cert_and_key(context, ours, key, certs, 1))
        rc = dps_reject(err, -EINVAL, "%s: %s", files->cert, dps_tls_reason());
    X509_free(ours);
    return rc;
}

static int load_identity(SSL_CTX *context, const struct dps_tls_files *files, struct dps_error *err)
{
    struct pem cert = { 0 }, key = { 0 };
    const struct pem *keeper = files->key ? &key : &cert;
    int rc = read_certificates(&cert, files->cert, err);
    if (!rc && files->key)
        rc = read_pem(&key, files->key, err);
    rc = rc ?: check_key(keeper, files->key ?: files->cert, err);
    if (rc == -ENOKEY && !files->key && !cert.has_encrypted_key)
        dps_error_remedy(err, "name its file with --tls-key");
    rc = rc ?: use_identity(context, cert.certs, keeper->key, files, err);
    free_pem(&cert);
    free_pem(&key);
    return rc;
}

static int load_authorities(SSL_CTX *context, const char *path, struct dps_error *err)
{
    if (!strcmp(path, DPS_TLS_SYSTEM_CA))
        return SSL_CTX_set_default_verify_paths(context) ? 0 : dps_no_memory(err);
    struct pem pem = { 0 };
    X509_STORE *store = SSL_CTX_get_cert_store(context);
    int rc = read_certificates(&pem, path, err);
    for (int i = 0; !rc && i < sk_X509_num(pem.certs); i++) {
        if (!X509_STORE_add_cert(store, sk_X509_value(pem.certs, i)))
            rc = dps_reject(err, -EINVAL, "%s: %s", path, dps_tls_reason());
    }
    /* What the user names is trusted, even if it is no root. */
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    free_pem(&pem);
    return rc;
}

int dps_tls_load_files(SSL_CTX *context, const struct dps_tls_files *files, struct dps_error *err)
{
    int rc = files->cert ? load_identity(context, files, err) : 0;
    return rc ?: files->ca ? load_authorities(context, files->ca, err) : 0;
}
