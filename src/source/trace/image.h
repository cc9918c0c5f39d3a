/* An ELF file of code: where it is loaded, its functions, and how to leave their frames.
 * Addresses are those of the file's own headers.  Nothing is mapped, since a file that is cut
 * short while mapped would kill us, and probes would show in its bytes. */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "source/trace/elf_file.h"

struct dps_symbol {
    uint64_t start, size;
    const char *raw;
    char *demangled; /* Filled by dps_symbol_name(). */
    int rank;        /* Among aliases, the lowest is the name to show. */
    bool is_ifunc;   /* The code is a resolver, which only chooses the function. */
};

struct dps_image {
    struct dps_elf main, debug;
    GElf_Ehdr header;
    DPS_ARRAY(GElf_Phdr) segments;        /* Those that are loaded. */
    DPS_ARRAY(struct dps_symbol) symbols; /* By start, then by rank. */
    Dwarf_CFI *eh_frame;
};

/* Takes over 'fd', also when it fails.  'path' is where to look for a separate debug file. */
int dps_image_open(int fd, const char *path, struct dps_image **imagep, struct dps_error *err);

/* The vDSO, which the kernel maps into every process; or NULL. */
struct dps_image *dps_image_of_vdso(void);
void dps_image_close(struct dps_image *image);

/* These convert between file offsets and addresses, and read code.  They return false or -1
 * outside the executable segments. */
bool dps_image_address(const struct dps_image *image, uint64_t offset, uint64_t *address);
off_t dps_image_offset(const struct dps_image *image, uint64_t address);
bool dps_image_read(const struct dps_image *image, uint64_t address, size_t size,
                    struct dps_buf *bytes);

/* The 64-bit word that the file holds for an address of code or data, or 0. */
uint64_t dps_image_word(const struct dps_image *image, uint64_t address);

/* The function that holds 'address', or NULL. */
struct dps_symbol *dps_image_function(const struct dps_image *image, uint64_t address);
const char *dps_symbol_name(struct dps_symbol *symbol);

/* For the caller to free; NULL if 'raw' is not mangled. */
char *dps_demangle(const char *raw, bool with_parameters);

/* The call frame information at 'address', for the caller to free, or NULL. */
Dwarf_Frame *dps_image_frame(struct dps_image *image, uint64_t address);
