/* Prints the JSON summary that `dpscope profile` would make of a recording.  The command itself
 * reads only what it has just recorded.
 *
 *     profile-summary FILE
 */
#include <err.h>
#include <stdio.h>

#include "store/reader.h"
#include "view/profile/print.h"

static void ignore_warning(void *context, const char *message)
{
}

int main(int argc, char **argv)
{
    struct dps_profile profile = DPS_PROFILE_EMPTY;
    struct dps_reader *reader;
    struct dps_error error;
    if (argc != 2)
        errx(2, "usage: profile-summary FILE");

    const struct dps_frame *frame;
    int rc = dps_reader_open(argv[1], ignore_warning, NULL, &reader, &error);
    while (!rc && (rc = dps_reader_next(reader, &frame, &error)) > 0)
        rc = dps_profile_add(&profile, frame, &error);
    if (rc || dps_profile_finish(&profile, &error))
        errx(1, "%s", error.text);

    struct dps_buf out = { 0 };
    dps_profile_put_json(&out, &profile);
    fputs(dps_buf_str(&out), stdout);
    dps_buf_free(&out);
    dps_profile_free(&profile);
    dps_reader_close(reader);
    return 0;
}
