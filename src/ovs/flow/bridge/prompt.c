/* Recognises the prompts of shells. */
#include "ovs/flow/bridge/names.h"

#define LONGEST_PROMPT 160
#define MOST_BLANKS 4

/* The host of "user@host:~", "[user@host dir]", "host:~" or "host". */
static struct dps_slice host_in_prompt(struct dps_slice prompt, char sign)
{
    struct dps_slice rest = prompt;
    bool has_user = dps_slice_eat_through(&rest, "@");
    struct dps_slice host = dps_slice_cut_while(&rest, dps_is_name_char);
    if (has_user || dps_slice_starts(rest, ":~") || dps_slice_starts(rest, ":/"))
        return host;
    bool is_shell = dps_slice_starts(host, "sh-") || dps_slice_starts(host, "bash") ||
                    dps_slice_is(host, "root");
    bool is_alone = !rest.len && sign != '>' && !is_shell && dps_is_plain_name(host);
    return is_alone && (sign != '$' || dps_looks_like_host(host)) ? host : DPS_SLICE("");
}

/* 'prompt' is the text before 'sign', and 'has_blank' says that a blank or nothing follows that. */
static bool is_prompt(struct dps_slice prompt, char sign, bool has_blank)
{
    size_t n_blanks = 0;
    for (size_t i = 0; i < prompt.len; i++)
        n_blanks += prompt.at[i] == ' ';
    bool has_user = dps_slice_chr(prompt, '@');
    bool has_directory =
        dps_slice_chr(prompt, '~') || dps_slice_find(prompt, ":/") ||
        dps_slice_last(prompt) == ']' ||
        (dps_slice_first(prompt) == '/' && n_blanks == 1 && dps_slice_last(prompt) == ' ');
    if (sign == '>')
        return dps_slice_find(prompt, ":\\") || (has_user && has_directory && has_blank) ||
               dps_word_in(prompt, "mininet containernet mininet-wifi");
    if (has_user || has_directory)
        return n_blanks <= MOST_BLANKS && (has_blank || (has_user && has_directory));
    if (dps_is_letter(dps_slice_first(prompt)))
        return has_blank && !n_blanks;
    return has_blank && sign == '$' && dps_slice_only(prompt, "0123456789:.-[]| \t");
}

bool dps_take_prompt(struct dps_slice *text, struct dps_slice *host)
{
    struct dps_slice line = *text;
    while (dps_slice_starts(line, "> ") || dps_slice_starts(line, ">>"))
        line = dps_slice_trim_left(dps_slice_skip(line, 1));
    for (size_t i = 0; i < DPS_MIN(line.len, LONGEST_PROMPT); i++) {
        char sign = line.at[i];
        if (sign != '$' && sign != '#' && sign != '%' && sign != '>')
            continue;
        struct dps_slice prompt = dps_slice_take(line, i), rest = dps_slice_skip(line, i + 1);
        if (!is_prompt(prompt, sign, !rest.len || *rest.at == ' '))
            return false;
        *host = host_in_prompt(prompt, sign);
        *text = rest;
        return true;
    }
    return false;
}
