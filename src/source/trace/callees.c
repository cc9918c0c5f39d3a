#include "source/trace/callees.h"

struct callee_search {
    struct dps_body *body;
    struct dps_patterns *names;
    struct dps_intern *set;
    dps_sites *landings;
};

static void add(struct callee_search *search, uint64_t address)
{
    search->body->out_of_memory |= dps_intern(search->set, DPS_BYTES_OF(address)) == DPS_NO_ID;
}

static void add_landing(struct callee_search *search, const struct dps_insn *insn)
{
    if (search->landings && insn->takes_probe)
        search->body->out_of_memory |=
            !dps_array_push(search->landings, (struct dps_site){ insn->address, .lands = true });
}

static void add_function(struct callee_search *search, const struct dps_symbol *symbol)
{
    struct dps_body *body = search->body;
    add(search, symbol->start);
    if (!search->landings || symbol->is_ifunc ||
        !dps_body_load_range(body,
                             (struct dps_range){ symbol->start, symbol->start + symbol->size }))
        return;
    const struct dps_insn *first = body->insns.at;
    add_landing(search, first + (first->is_nop && body->insns.n > 1));
}

/* Adds the GOT slots that lead to a match.  A relocation either names a function of a library, or
 * gives the address of one in the program itself. */
static void add_slots(struct callee_search *search, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf *elf = search->body->image->main.elf;
    Elf_Scn *table = elf_getscn(elf, header->sh_link);
    GElf_Shdr table_header;
    Elf_Data *relocations = elf_getdata(section, NULL),
             *symbols = gelf_getshdr(table, &table_header) ? elf_getdata(table, NULL) : NULL;
    GElf_Rela relocation;
    for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
        int index = (int)GELF_R_SYM(relocation.r_info);
        GElf_Sym symbol;
        const char *name = index && symbols && gelf_getsym(symbols, index, &symbol)
                               ? elf_strptr(elf, table_header.sh_link, symbol.st_name)
                               : NULL;
        if (name ? dps_patterns_match(search->names, name)
                 : dps_intern_find(search->set, DPS_BYTES_OF(relocation.r_addend)) != DPS_NO_ID)
            add(search, relocation.r_offset);
    }
}

/* Adds the PLT stubs that jump through a slot in the set.  A stub may begin with a no-op, so each
 * of its instructions counts as a start. */
static void add_stubs(struct callee_search *search, const char *section)
{
    struct dps_body *body = search->body;
    GElf_Shdr header;
    if (!dps_elf_section(body->image->main.elf, section, &header) ||
        !dps_body_load_range(body,
                             (struct dps_range){ header.sh_addr, header.sh_addr + header.sh_size }))
        return;
    const struct dps_insn *first = body->insns.at;
    DPS_EACH (insn, &body->insns) {
        if (insn->flow == DPS_FLOW_PLAIN)
            continue;
        if (insn->slot && dps_insn_leads_to(insn, search->set)) {
            for (; first <= insn; first++)
                add(search, first->address);
            add_landing(search, insn);
        }
        first = insn + 1;
    }
}

void dps_callees_find(struct dps_body *body, struct dps_patterns *names, struct dps_intern *set,
                      dps_sites *landings)
{
    struct callee_search search = { body, names, set, landings };
    if (!names->regexes.n)
        return;
    DPS_EACH (symbol, &body->image->symbols) {
        if (!dps_symbol_is_cold(symbol) && dps_patterns_match(names, symbol->raw))
            add_function(&search, symbol);
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(body->image->main.elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            (header.sh_flags & SHF_ALLOC))
            add_slots(&search, section, &header);
    }
    static const char *const tables[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
    for (size_t i = 0; set->keys.n && i < DPS_COUNT(tables); i++)
        add_stubs(&search, tables[i]);
}
