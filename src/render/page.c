#include "render/page.h"

#include <sha2.h>

#include "render/markup.h"

extern const char dps_asset_shell_css[], dps_asset_shell_js[];

/* Appends a directive that admits only the element whose text is 'base' followed by 'own'. */
static void put_directive(struct dps_buf *out, const char *name, const char *base, const char *own)
{
    SHA2_CTX context;
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)base, strlen(base));
    SHA256Update(&context, (const uint8_t *)own, strlen(own));
    SHA256Final(digest, &context);
    dps_buf_printf(out, "; %s 'sha256-", name);
    dps_base64_put(out, (struct dps_slice){ (const char *)digest, sizeof digest });
    dps_buf_putc(out, '\'');
}

void dps_page_begin(struct dps_buf *out, const struct dps_page_shell *shell)
{
    dps_buf_printf(out,
                   "<!DOCTYPE html>\n<html lang=\"en\" data-theme=\"%s\">\n<head>\n"
                   "<meta charset=\"utf-8\">\n"
                   "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                   "base-uri 'none'; form-action 'none'",
                   shell->theme);
    put_directive(out, "style-src", dps_asset_shell_css, shell->style);
    put_directive(out, "script-src", dps_asset_shell_js, shell->script);
    dps_html_put(out, "\">\n<title>", shell->title, "</title>\n");
    dps_buf_printf(out, "<style>%s%s</style>\n</head>\n", dps_asset_shell_css, shell->style);
}

void dps_page_end(struct dps_buf *out, const struct dps_page_shell *shell)
{
    dps_buf_printf(out, "<script>%s%s</script>\n</body>\n</html>\n", dps_asset_shell_js,
                   shell->script);
}
