/* Runs a fuzz target once on each file, for builds without libFuzzer. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct dps_error err;
        struct dps_loaded file;
        int fd = open(argv[i], O_RDONLY | O_CLOEXEC);
        REQUIRE(
            !dps_loaded_read(&file, fd, &(struct dps_load){ argv[i], DPS_MAX_INPUT_BYTES, &err }));
        close(fd);
        LLVMFuzzerTestOneInput((const uint8_t *)file.text, file.len);
        dps_loaded_free(&file);
    }
    printf("replayed %d\n", argc - 1);
    return 0;
}
