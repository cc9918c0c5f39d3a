#include "cli/remote.h"

#include "base/address.h"
#include "base/slice.h"

#define FIELD(name) offsetof(struct dps_remote_opts, name)

const struct dps_option cli_remote_options[] = {
    { 'r', "remote", "HOST", dps_set_text, FIELD(address),
      "or HOST:PORT; the sources of a server instead", .is_common = true },
    { 0, "tls-ca", "FILE", dps_set_text, FIELD(tls.ca),
      "its CA; with --tls-cert, --tls-key, --tls-name", .is_common = true },
    { 0, "tls-cert", "FILE", dps_set_text, FIELD(tls.cert), "our certificate, for the server" },
    { 0, "tls-key", "FILE", dps_set_text, FIELD(tls.key), "its key, if that is not in it" },
    { 0, "tls-name", "NAME", dps_set_text, FIELD(tls_name),
      "the name in the server's certificate; HOST by default" },
    { 0 },
};

int cli_remote_check(const struct dps_remote_opts *opts, const struct cli_group *local,
                     const struct cli_command *command)
{
    bool wants_tls = opts->tls.ca || opts->tls.cert || opts->tls.key || opts->tls_name;
    if (opts->address && local->first_used) {
        bool is_ovns_key = dps_slice_index(dps_slice_of(local->first_used),
                                           "private-key certificate ca-cert") >= 0;
        return cli_misuse(command, "--%s is for this host; %s", local->first_used,
                          is_ovns_key ? "-r takes --tls-key, --tls-cert and --tls-ca"
                                      : "give it to the server instead");
    }
    struct dps_error err;
    if (dps_address_check(opts->address, &err))
        return cli_misuse(command, "%s", err.text);
    if (wants_tls && !opts->address)
        return cli_misuse(command, "the --tls options go with -r");
    if (wants_tls && !opts->tls.ca)
        return cli_misuse(command, "TLS needs --tls-ca FILE, or --tls-ca " DPS_TLS_SYSTEM_CA
                                   ", to verify the server");
    if (opts->tls.key && !opts->tls.cert)
        return cli_misuse(command, "--tls-key needs --tls-cert");
    return CLI_PROCEED;
}

int cli_load_serve_module(const struct dps_serve_module **modulep, struct dps_error *err)
{
    const struct dps_module *module = NULL;
    int rc = dps_module_load("grpc", &module, err);
    *modulep = (const struct dps_serve_module *)module;
    return rc;
}
