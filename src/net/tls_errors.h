/* Within the module "tls": why a connection has failed, in a user's words. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"

/* Explains why a certificate has just failed its check. */
void dps_tls_explain_verdict(X509_STORE_CTX *check, struct dps_error *err);

/* Explains OpenSSL's oldest failure on this thread.  Returns one of the errors in net/tls.h. */
int dps_tls_explain_failure(const SSL *ssl, struct dps_error *err);
