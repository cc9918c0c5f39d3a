#include "source/trace/image.h"

#include <libiberty/demangle.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/file.h"

/* Ranks the aliases of a function, best first: people know "write" rather than "__libc_write", and
 * "raise" rather than the weak "gsignal". */
static int rank_of(const GElf_Sym *symbol, const char *name)
{
    int n_underscores = strncmp(name, "_Z", 2) ? (int)DPS_MIN(strspn(name, "_"), 3) : 0;
    int binding = GELF_ST_BIND(symbol->st_info);
    return 32 * (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) + 16 * !symbol->st_size +
           4 * n_underscores + 2 * (binding == STB_LOCAL) + (binding == STB_WEAK);
}

static bool add_symbols(struct dps_image *image, Elf *elf, const char *table)
{
    GElf_Shdr header;
    Elf_Scn *section = dps_elf_section(elf, table, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF)
            continue;
        char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (!name || !*name || *name == '@')
            continue;
        /* Cuts off a version such as @GLIBC_2.2.5.  The string table is our own copy. */
        *strchrnul(name, '@') = '\0';
        if (!dps_array_push(&image->symbols,
                            (struct dps_symbol){ symbol.st_value, symbol.st_size, name,
                                                 .rank = rank_of(&symbol, name),
                                                 .is_ifunc = type == STT_GNU_IFUNC }))
            return false;
    }
    return true;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct dps_symbol *a = left, *b = right;
    int order = DPS_COMPARE(a->start, b->start) ?: DPS_COMPARE(a->rank, b->rank);
    return order ?: strcmp(a->raw, b->raw);
}

static int load(struct dps_image *image, const char *path, struct dps_error *err)
{
    Elf *elf = image->main.elf;
    if (!elf || !gelf_getehdr(elf, &image->header))
        return dps_reject(err, -ENOEXEC, "%s is not an ELF file", path);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && !dps_array_push(&image->segments, segment))
            return dps_no_memory(err);
    }

    image->eh_frame = dwarf_getcfi_elf(elf);
    bool is_stripped = !dps_elf_section(elf, ".symtab", NULL);
    image->main.has_frames = dps_elf_section(elf, ".debug_frame", NULL);
    if (is_stripped || !image->main.has_frames)
        dps_debug_file_find(elf, path, &image->debug);
    image->debug.has_frames = dps_elf_section(image->debug.elf, ".debug_frame", NULL);

    if (!add_symbols(image, is_stripped ? image->debug.elf : elf, ".symtab") ||
        !add_symbols(image, elf, ".dynsym"))
        return dps_no_memory(err);
    dps_array_sort(&image->symbols, compare_symbols);
    return 0;
}

int dps_image_open(int fd, const char *path, struct dps_image **imagep, struct dps_error *err)
{
    struct dps_image *image = malloc(sizeof *image);
    if (!image) {
        close(fd);
        return dps_no_memory(err);
    }
    elf_version(EV_CURRENT);
    *image = (struct dps_image){ .main = { .fd = fd, .elf = elf_begin(fd, ELF_C_READ, NULL) },
                                 .debug.fd = -1 };
    int rc = load(image, path, err);
    if (rc) {
        dps_image_close(image);
        return rc;
    }
    *imagep = image;
    return 0;
}

struct dps_image *dps_image_of_vdso(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const Elf64_Ehdr *ours = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!ours)
        return NULL;
    int fd = dps_memfd_of("vdso", ours, ours->e_shoff + (size_t)ours->e_shnum * ours->e_shentsize);
    struct dps_image *image;
    struct dps_error ignored;
    return fd >= 0 && !dps_image_open(fd, "[vdso]", &image, &ignored) ? image : NULL;
}

static void close_elf(struct dps_elf *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    dps_close(&file->fd);
}

void dps_image_close(struct dps_image *image)
{
    if (!image)
        return;
    DPS_EACH (symbol, &image->symbols)
        free(symbol->demangled);
    dps_array_free(&image->symbols);
    dps_array_free(&image->segments);
    if (image->eh_frame)
        dwarf_cfi_end(image->eh_frame);
    close_elf(&image->main);
    close_elf(&image->debug);
    free(image);
}

bool dps_image_address(const struct dps_image *image, uint64_t offset, uint64_t *address)
{
    DPS_EACH (segment, &image->segments) {
        if (segment->p_flags & PF_X && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

/* Where the file has the 'size' bytes from 'address' on, or -1 unless they are all in one segment
 * that has the 'flags'. */
static off_t offset_of(const struct dps_image *image, uint64_t address, size_t size, unsigned flags)
{
    DPS_EACH (segment, &image->segments) {
        uint64_t at = address - segment->p_vaddr;
        if ((segment->p_flags & flags) == flags && at < segment->p_filesz &&
            size <= segment->p_filesz - at)
            return (off_t)(segment->p_offset + at);
    }
    return -1;
}

off_t dps_image_offset(const struct dps_image *image, uint64_t address)
{
    return offset_of(image, address, 1, PF_X);
}

bool dps_image_read(const struct dps_image *image, uint64_t address, size_t size,
                    struct dps_buf *bytes)
{
    off_t offset = offset_of(image, address, size, PF_X);
    dps_buf_clear(bytes);
    if (!size || offset < 0 || !dps_buf_reserve(bytes, size) ||
        pread(image->main.fd, bytes->data, size, offset) != (ssize_t)size)
        return false;
    bytes->len = size;
    return true;
}

uint64_t dps_image_word(const struct dps_image *image, uint64_t address)
{
    uint64_t word;
    off_t offset = offset_of(image, address, sizeof word, 0);
    return offset >= 0 && pread(image->main.fd, &word, sizeof word, offset) == sizeof word ? word
                                                                                           : 0;
}

struct dps_symbol *dps_image_function(const struct dps_image *image, uint64_t address)
{
    struct dps_symbol *best = image->symbols.at;
    for (size_t n = image->symbols.n; n > 1; n -= n / 2) {
        if (best[n / 2].start <= address)
            best += n / 2;
    }
    if (!best || best->start > address)
        return NULL;
    while (best > image->symbols.at && best[-1].start == best->start)
        best--;
    return address - best->start < best->size ? best : NULL;
}

char *dps_demangle(const char *raw, bool with_parameters)
{
    if (strncmp(raw, "_Z", 2) != 0 && strncmp(raw, "_R", 2) != 0)
        return NULL;
    return cplus_demangle(raw, DMGL_AUTO | DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0));
}

const char *dps_symbol_name(struct dps_symbol *symbol)
{
    if (!symbol->demangled)
        symbol->demangled = dps_demangle(symbol->raw, true);
    return symbol->demangled ?: symbol->raw;
}

static Dwarf_Frame *find_frame(Dwarf_CFI *table, uint64_t address)
{
    Dwarf_Frame *frame;
    return table && !dwarf_cfi_addrframe(table, address, &frame) ? frame : NULL;
}

static Dwarf_CFI *debug_frame(struct dps_elf *file)
{
    if (file->has_frames && !file->dwarf)
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    file->has_frames = file->dwarf;
    return file->dwarf ? dwarf_getcfi(file->dwarf) : NULL;
}

Dwarf_Frame *dps_image_frame(struct dps_image *image, uint64_t address)
{
    return find_frame(image->eh_frame, address)
               ?: find_frame(debug_frame(&image->main), address)
               ?: find_frame(debug_frame(&image->debug), address);
}
