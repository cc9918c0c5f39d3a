#include "cli/follow_habits.h"

#include "base/command.h"
#include "base/slice.h"

/* The first operand that is a program, but for those that are also words of a filter; or NULL. */
static const char *find_program(const struct cli_parser *parser)
{
    static const char filter_words[] = "arp host ip less link net port rarp";
    for (size_t i = 1; i < parser->n_operands; i++) {
        const char *word = parser->operands[i];
        char path[PATH_MAX];
        bool is_netns_exec = !strcmp(word, "netns") && !strcmp(parser->operands[i - 1], "ip");
        if (is_netns_exec)
            return "ip";
        if (dps_slice_index(dps_slice_of(word), filter_words) < 0 && !dps_command_find(word, path))
            return word;
    }
    return NULL;
}

static const char *advise_on_option(char letter)
{
    static const char *const advice[][2] = {
        { "i", "leave it out: all interfaces of all namespaces are watched" },
        { "n", "leave it out: addresses and ports are always numbers" },
        { "c", "a run ends after -d TIME, with its COMMAND, or at Ctrl-C" },
        { "w", "-o FILE keeps a recording of the paths, which is no pcap" },
        { "r", "'dpscope report FILE' reads a recording" },
        { "sxXA", "no payload is read" },
        { "evlt", "--each prints a line for each packet" },
    };
    for (size_t i = 0; i < DPS_COUNT(advice); i++) {
        if (dps_is_one_of(letter, advice[i][0]))
            return advice[i][1];
    }
    return "";
}

void cli_follow_advise(struct dps_buf *out, const struct cli_parser *parser, char letter)
{
    const char *program = find_program(parser);
    if (program)
        dps_buf_printf(out, "to run %s, put -- before it", program);
    else if (letter)
        dps_buf_puts(out, advise_on_option(letter));
    else if (dps_slice_ends(dps_slice_of(parser->operands[0]), ".dps"))
        dps_buf_puts(out, advise_on_option('r'));
    else
        dps_buf_puts(out, "write it as for tcpdump: 'host 10.0.0.1 and tcp port 80'");
}
