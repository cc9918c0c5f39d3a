/* Runs a fuzz target once on each file, for builds without libFuzzer. */
#include <stdio.h>

#include "fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct dps_error err;
        struct dps_loaded file;
        REQUIRE(!dps_load_path(&file, argv[i], DPS_MAX_INPUT_BYTES, &err));
        LLVMFuzzerTestOneInput((const uint8_t *)file.text, file.len);
        dps_loaded_free(&file);
    }
    printf("replayed %d\n", argc - 1);
    return 0;
}
