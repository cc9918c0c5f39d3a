#include "source/trace/frames.h"

#include <dwarf.h>

/* .eh_frame_hdr as linkers write it.  We read it because libdw gives only the range of one row of
 * an FDE, and not that of the whole FDE. */
struct eh_frame_index {
    uint8_t version, pointer_form, count_form, row_form;
    int32_t pointer;
    uint32_t n_rows;
    struct {
        int32_t start, entry; /* From the index's own address. */
    } rows[];
};

enum dps_frame_state dps_frame_state(struct dps_image *image, uint64_t address)
{
    bool is_x86 = image->header.e_machine == EM_X86_64;
    Dwarf_Frame *frame = dps_image_frame(image, address);
    Dwarf_Op *ops;
    size_t n_ops;
    enum dps_frame_state state = DPS_STATE_UNKNOWN;
    if (frame && !dwarf_frame_cfa(frame, &ops, &n_ops) && n_ops) {
        bool is_frameless = n_ops == 1 && ops->atom == DW_OP_bregx &&
                            ops->number == (is_x86 ? 7 : 31) && ops->number2 == (is_x86 ? 8 : 0);
        state = is_frameless ? DPS_STATE_NO_FRAME : DPS_STATE_HAS_FRAME;
    }
    free(frame);
    return state;
}

bool dps_frame_extent(const struct dps_image *image, uint64_t address, struct dps_range *range)
{
    GElf_Shdr header;
    Elf_Scn *section = dps_elf_section(image->main.elf, ".eh_frame_hdr", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    const struct eh_frame_index *index = data && data->d_size > sizeof *index ? data->d_buf : NULL;
    if (!index || index->version != 1 ||
        index->pointer_form != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        index->count_form != DW_EH_PE_udata4 ||
        index->row_form != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || !index->n_rows ||
        index->n_rows > (data->d_size - sizeof *index) / sizeof index->rows[0])
        return false;
    size_t row = 0;
    for (size_t n = index->n_rows; n > 1; n -= n / 2) {
        if (header.sh_addr + index->rows[row + n / 2].start <= address)
            row += n / 2;
    }

    /* Two 32-bit words into an FDE are its start and its size.  If that start agrees with the
     * index, both have the usual encoding. */
    uint64_t place = header.sh_addr + index->rows[row].entry + 8,
             both = dps_image_word(image, place);
    range->start = header.sh_addr + index->rows[row].start;
    range->end = range->start + (both >> 32);
    return place + (int32_t)both == range->start && address >= range->start && address < range->end;
}
