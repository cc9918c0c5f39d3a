#include "ovs/flow/view/graphviz.h"

#include "input/subprocess.h"
#include "render/markup.h"
#include "render/text.h"

/* Graphviz's parser gives up on a word of 16 KiB, and a character may take six bytes. */
#define LONGEST_TEXT 2000

void dps_dot_put(struct dps_buf *buf, struct dps_slice text)
{
    struct dps_buf escaped = { 0 };
    dps_markup_put(&escaped, dps_slice_take(text, LONGEST_TEXT));
    for (size_t i = 0; i < escaped.len; i++) {
        /* Graphviz would replace \N and the like. */
        if (escaped.data[i] == '\\')
            dps_buf_putc(buf, '\\');
        dps_buf_putc(buf, escaped.data[i]);
    }
    dps_buf_puts(buf, text.len > LONGEST_TEXT ? "..." : "");
    dps_scratch_free(&escaped, buf);
}

int dps_dot_draw(struct dps_slice graph, struct dps_buf *out, struct dps_error *err)
{
    struct dps_loaded output = { 0 };
    int rc = dps_subprocess_run((char *[]){ "dot", "-Tsvg", NULL }, graph, &output, err);
    if (rc == -ENOENT)
        dps_error_remedy(err, "install Graphviz");
    else if (rc == -ECHILD)
        dps_error_remedy(err, "narrow the graph with -f");
    const char *start = rc ? NULL : strstr(output.text, "<svg");
    if (start)
        dps_buf_put_slice(out, dps_slice_span(start, output.text + output.len));
    dps_loaded_free(&output);
    return rc || start ? rc : dps_reject(err, -EIO, "dot has written no SVG");
}
