#include "ovs/flow/bridge/command.h"

#include "ovs/flow/parse/keys.h"
#include "ovs/flow/parse/pair.h"

#define LONGEST_COMMAND_LINE 4096

/* The words of one command, up to a separator or a pipe. */
struct command_words {
    struct dps_slice rest;
    struct dps_slice separator; /* Set once the command has ended; empty at the line's end. */
    bool has_ended, is_redirected;
};

/* What a call with this word prints, if that is no flows.  The word "show" counts only after a
 * 'program' that has such a command. */
static enum dps_bridge_reply reply_to_verb(struct dps_slice word, struct dps_slice program)
{
    /* These are in the order of enum dps_bridge_reply. */
    static const char verbs[] = "dump-tables meter-stats dump-group-stats dump-groups dump-meters "
                                "dump-ports-desc show dump-tlv-map fdb/show dpif/show";
    enum dps_bridge_reply reply = (enum dps_bridge_reply)(dps_slice_index(word, verbs) + 1);
    if (reply != DPS_FEATURES_REPLY || dps_slice_ends(program, "ofctl"))
        return reply;
    return dps_slice_ends(program, "vsctl") ? DPS_HOST_REPLY : DPS_NO_REPLY;
}

static struct dps_slice note_program(struct dps_slice word, struct dps_slice program)
{
    return dps_slice_ends(word, "ctl") ? word : program;
}

/* The type of a call with this word, or DPS_CALL_OTHER. */
static enum dps_call_type type_of_verb(struct dps_slice word, struct dps_slice program)
{
    if (dps_slice_is(word, "dump-flows") || dps_slice_ends(word, "/dump-flows"))
        return DPS_CALL_DUMP;
    if (reply_to_verb(word, program))
        return DPS_CALL_STATISTICS;
    if (dps_word_in(word, "add-flow add-flows mod-flows replace-flows"))
        return DPS_CALL_ADD;
    return DPS_CALL_OTHER;
}

static bool has_verb(struct dps_slice text)
{
    if (!dps_slice_find(text, "dump-") && !dps_slice_find(text, "-flow") &&
        !dps_slice_find(text, "meter-stats") && !dps_slice_find(text, "show"))
        return false;
    for (struct dps_slice program = DPS_SLICE(""); text.len;) {
        struct dps_slice word = dps_slice_strip_right(dps_slice_cut(&text, ' '), "\"'`;|)");
        if (type_of_verb(word, program) != DPS_CALL_OTHER)
            return true;
        program = note_program(word, program);
    }
    return false;
}

bool dps_is_command_line(struct dps_slice text)
{
    struct dps_slice host;
    return has_verb(text) || dps_slice_starts(text, "# cat ") ||
           (dps_slice_starts(text, "for ") && dps_slice_ends(text, "do")) ||
           dps_take_prompt(&text, &host);
}

static size_t separator_len(struct dps_slice text)
{
    if (dps_slice_starts(text, "&&") || dps_slice_starts(text, "||"))
        return 2;
    return dps_is_one_of(dps_slice_first(text), ";|)");
}

/* Quotes separate words here instead of joining them, since what they hold is often the command
 * that ssh or watch runs. */
static struct dps_slice take_word(struct command_words *words)
{
    static const char spaces[] = " \t\"'`(";
    struct dps_slice *rest = &words->rest;
    if (!words->has_ended)
        *rest = dps_slice_skip_any(*rest, spaces);
    if (dps_slice_starts(*rest, "# "))
        rest->len = 0;
    if (!words->has_ended && (!rest->len || separator_len(*rest))) {
        words->separator = dps_slice_take(*rest, separator_len(*rest));
        words->has_ended = true;
        *rest = dps_slice_skip(*rest, words->separator.len);
    }
    size_t len = 0;
    for (int depth = 0; !words->has_ended && len < rest->len; len++) {
        char c = rest->at[len];
        if (!depth && c != '(' &&
            (dps_is_one_of(c, spaces) || separator_len(dps_slice_skip(*rest, len))))
            break;
        depth += (c == '(') - (c == ')');
    }
    struct dps_slice word = dps_slice_take(*rest, len);
    *rest = dps_slice_skip(*rest, len);
    return word;
}

/* The next word that is no redirection; empty at the command's end. */
static struct dps_slice next_word(struct command_words *words)
{
    for (;;) {
        struct dps_slice word = take_word(words);
        bool is_output = dps_is_one_of(dps_slice_first(word), ">&");
        if (!is_output && !dps_slice_starts(word, "2>") && !dps_slice_is(word, "\\"))
            return word;
        words->is_redirected |= is_output;
        if (dps_slice_last(word) == '>')
            take_word(words);
    }
}

/* The next word that is no option.  The options in 'with_values' take the word after them, and
 * their case counts. */
static struct dps_slice next_operand(struct command_words *words, const char *with_values)
{
    struct dps_slice word;
    while (dps_slice_first(word = next_word(words)) == '-') {
        struct dps_slice known = dps_slice_of(with_values);
        while (known.len) {
            if (dps_slice_equal(dps_slice_cut(&known, ' '), word))
                next_word(words);
        }
    }
    return word;
}

/* Reads where ssh, docker, kubectl and their like run the rest of the command.  False if
 * 'program' is none of them. */
static bool read_remote(struct command_words *words, struct dps_slice program,
                        struct dps_location *location)
{
    static const char exec_options[] = "-n -c -u -e -w --namespace --container --context "
                                       "--kubeconfig --user --env --workdir --image";
    if (dps_slice_is(program, "ssh")) {
        struct dps_slice login = next_operand(words, "-b -c -E -F -i -J -l -L -o -p -R -S");
        dps_slice_eat_through(&login, "@");
        *location = (struct dps_location){ .host = login };
        return true;
    }
    /* OVN's tests run a command on one of their hypervisors with "as hv1 COMMAND". */
    if (dps_slice_is(program, "as")) {
        struct command_words after = *words;
        struct dps_slice host = next_word(&after);
        if (!dps_looks_like_host(host) && !dps_slice_is(host, "main"))
            return false;
        *location = (struct dps_location){ host };
        *words = after;
        return true;
    }
    /* This chooses among several instances of Open vSwitch on one host. */
    if (dps_slice_eat(&program, "OVS_RUNDIR=")) {
        location->container = program;
        return true;
    }
    bool is_cluster = dps_word_in(program, "kubectl oc k");
    if (!is_cluster && !dps_word_in(program, "docker podman nerdctl crictl lxc incus netns"))
        return false;
    struct dps_slice verb = next_operand(words, exec_options);
    if (dps_word_in(verb, "ko compose container"))
        verb = next_operand(words, exec_options);
    if (!dps_word_in(verb, "exec rsh debug ofctl appctl dpctl"))
        return false;
    struct dps_slice place = next_operand(words, exec_options);
    if (!dps_slice_eat(&place, "pod/"))
        dps_slice_eat(&place, "node/");
    *(is_cluster ? &location->host : &location->container) = place;
    return true;
}

static void extend(struct dps_slice *filter, struct dps_slice more)
{
    *filter = filter->len ? dps_slice_from(more, filter->at) : more;
}

/* Tells the name of a bridge from the next word of a sentence. */
static bool is_target(struct dps_slice word, bool in_prose)
{
    if (dps_slice_chr(word, '=') || type_of_verb(word, word) != DPS_CALL_OTHER)
        return false;
    if (in_prose)
        return dps_looks_like_bridge(word);
    return !dps_word_in(word,
                        "again and as command for gives in is of on output prints returns says "
                        "shows with");
}

static void read_arguments(struct command_words *words, bool in_prose, struct dps_shell_call *call)
{
    static const char options[] = "-O -F -P -t -T -p -c -C --protocols --flow-format --timeout "
                                  "--target --private-key --certificate --ca-cert";
    struct dps_slice word = dps_slice_strip_right(next_operand(words, options), ":,.*");
    bool ends_quote = !words->rest.len || dps_is_one_of(*words->rest.at, "\"'`");
    if (is_target(word, in_prose && !ends_quote)) {
        dps_location_set_target(&call->location, word);
        word = next_operand(words, options);
    }
    for (; word.len; word = next_operand(words, options)) {
        bool is_match = dps_slice_chr(word, '=') || dps_is_shell_variable(word) ||
                        dps_keyword_find(DPS_OPENFLOW_FIELDS, dps_first_word(word));
        /* dump-groups and its like take the one group or port that they are to show. */
        bool is_one_entry = call->reply && (dps_is_digit(*word.at) || dps_slice_chr(word, '='));
        if ((is_match && call->type == DPS_CALL_DUMP) || is_one_entry)
            extend(&call->filter, word);
    }
}

static bool add_call(struct dps_command_line *line, const struct dps_shell_call *call)
{
    return line->calls.n == DPS_MAX_CALLS || dps_array_push(&line->calls, *call);
}

static void read_loop(struct dps_command_line *line, struct command_words *words)
{
    line->loop_variable = next_word(words);
    line->loop_values = DPS_SLICE("");
    bool is_listed = dps_slice_is(next_word(words), "in");
    for (struct dps_slice word; (word = next_word(words)).len;) {
        is_listed &= !dps_is_shell_variable(word) && *word.at != '{' && !dps_slice_chr(word, '*') &&
                     word.at[-1] != '`';
        extend(&line->loop_values, word);
    }
    if (!is_listed)
        line->loop_values.len = 0;
}

/* Flows after a command that is not Open vSwitch's are those of its file, or of its bridge. */
static bool read_other_call(struct dps_command_line *line, struct command_words words)
{
    struct dps_slice program = next_word(&words);
    program = dps_slice_is(program, "sudo") ? next_word(&words) : program;
    bool shows_all = dps_word_in(program, "cat zcat less more type");
    struct dps_shell_call call = { DPS_CALL_OTHER };
    bool ok = true;
    for (struct dps_slice word; (word = next_operand(&words, "")).len;) {
        if (shows_all || dps_looks_like_file(word))
            dps_location_set_file(&call.location, word);
        else if (dps_looks_like_bridge(word))
            call.location.bridge = word;
        if (shows_all)
            ok &= add_call(line, &call);
        else
            call.filter = dps_slice_from(word, program.at);
    }
    return ok && (shows_all || !call.location.bridge.len || dps_slice_is(program, "echo") ||
                  add_call(line, &call));
}

/* Whether a line without a prompt has a word that sentences have and commands lack. */
static bool is_sentence(struct dps_slice text)
{
    static const char common[] = "I the this that here and of is was with by when using use see "
                                 "run ran try check load shows gives says output";
    struct command_words words = { text };
    for (struct dps_slice word; (word = next_word(&words)).len;) {
        if (dps_word_in(word, common))
            return true;
    }
    return false;
}

/* Whether ssh or exec, with these remaining words, leaves the user in a remote shell. */
static bool opens_shell(struct command_words words)
{
    struct dps_slice word = next_operand(&words, "-n -c");
    return !word.len || dps_slice_ends(word, "sh");
}

/* Reads one command.  '*location' is where it runs, which lasts through the commands that ssh is
 * given in quotes. */
static bool read_command(struct dps_command_line *line, struct command_words *words,
                         struct dps_location *location)
{
    const struct command_words start = *words;
    struct dps_slice word, program = DPS_SLICE("");
    bool is_datapath = false;
    while ((word = next_word(words)).len && type_of_verb(word, program) == DPS_CALL_OTHER) {
        program = note_program(word, program);
        line->is_loop |= dps_word_in(word, "for while until watch Every xargs");
        line->logs_out |= dps_word_in(word, "exit logout");
        is_datapath |= dps_slice_ends(word, "ovs-dpctl");
        if (dps_slice_is(word, "for") && !line->is_prose)
            read_loop(line, words);
        else if (read_remote(words, word, location) && opens_shell(*words))
            line->login = *location;
    }
    if (!word.len)
        return !line->has_prompt || line->is_loop || location->host.len ||
               location->container.len || read_other_call(line, start);

    is_datapath |= dps_slice_starts(word, "dpctl/") || dps_slice_starts(word, "dpif/");
    struct dps_shell_call call = { type_of_verb(word, program),
                                   is_datapath ? DPS_DATAPATH : DPS_OPENFLOW, *location,
                                   .reply = reply_to_verb(word, program) };
    read_arguments(words, line->is_prose, &call);
    call.is_redirected = words->is_redirected;
    return add_call(line, &call);
}

/* What follows a pipe filters the calls from 'first' on, unless it passes on all that it gets. */
static void read_pipe(struct dps_command_line *line, struct command_words *words, size_t first)
{
    struct dps_slice program = next_word(words), text = program;
    for (struct dps_slice word; (word = next_word(words)).len;)
        extend(&text, word);
    for (size_t i = first; i < line->calls.n; i++) {
        line->calls.at[i].is_redirected |= words->is_redirected;
        if (!dps_word_in(program, "cat less more tee sort nl sed cut tr"))
            extend(&line->calls.at[i].filter, text);
    }
}

/* Puts 'value' in the place of the loop's variable, as in "s$i" or "${b}". */
static bool substitute(struct dps_slice *word, struct dps_slice variable, struct dps_slice value,
                       struct dps_arena *texts)
{
    struct dps_slice tail = *word, head = dps_slice_cut(&tail, '$');
    bool has_braces = dps_slice_eat(&tail, "{");
    if (!variable.len || !dps_slice_equal(dps_slice_take(tail, variable.len), variable))
        return true;
    tail = dps_slice_skip(tail, variable.len);
    if (has_braces ? !dps_slice_eat(&tail, "}") : dps_is_alnum(dps_slice_first(tail)))
        return true;
    const struct dps_slice parts[] = { head, value, tail };
    *word = dps_slices_join(texts, parts, DPS_COUNT(parts));
    return word->at;
}

static bool unroll_loop(struct dps_command_line *line, struct dps_arena *texts)
{
    size_t n_calls = line->calls.n;
    struct command_words values = { line->loop_values };
    bool ok = true;
    for (struct dps_slice value;
         line->calls.n < DPS_MAX_CALLS && (value = next_word(&values)).len;) {
        for (size_t i = 0; i < n_calls; i++) {
            struct dps_shell_call call = line->calls.at[i];
            ok &= substitute(&call.location.host, line->loop_variable, value, texts) &&
                  substitute(&call.location.container, line->loop_variable, value, texts) &&
                  substitute(&call.location.bridge, line->loop_variable, value, texts) &&
                  add_call(line, &call);
        }
    }
    if (n_calls && line->calls.n > n_calls) {
        line->calls.n -= n_calls;
        memmove(line->calls.at, line->calls.at + n_calls, line->calls.n * sizeof *line->calls.at);
    }
    return ok;
}

/* The title of watch is "Every 2.0s: COMMAND", blanks, and "HOST: TIME". */
static void read_watch_title(struct dps_slice *text, struct dps_slice *host)
{
    if (!dps_slice_starts(*text, "Every "))
        return;
    struct dps_slice rest = *text;
    *text = dps_slice_cut_at(&rest, "  ");
    struct dps_slice name = dps_slice_trim_left(dps_slice_cut(&rest, ':'));
    *host = dps_is_plain_name(name) ? name : *host;
}

/* Reads what precedes the commands, and returns those. */
static struct dps_slice start_line(struct dps_command_line *line, struct dps_slice text,
                                   const struct dps_command_line *previous)
{
    *line = (struct dps_command_line){ 0 };
    text = dps_slice_take(text, LONGEST_COMMAND_LINE);
    line->has_prompt = dps_take_prompt(&text, &line->prompt_host);
    if (!line->has_prompt && dps_slice_starts(text, "# cat ")) {
        line->has_prompt = true;
        line->prompt_host = previous->prompt_host;
    }
    if (!line->has_prompt && !previous->calls.n) {
        line->is_loop = previous->is_loop;
        line->loop_variable = previous->loop_variable;
        line->loop_values = previous->loop_values;
    }
    text = dps_slice_skip_any(text, "#+>*- \t");
    read_watch_title(&text, &line->prompt_host);
    line->is_empty = !text.len;
    line->is_prose = !line->has_prompt && is_sentence(text);
    return text;
}

bool dps_command_line_read(struct dps_command_line *line, struct dps_slice text,
                           const struct dps_command_line *previous, struct dps_arena *texts)
{
    text = start_line(line, text, previous);
    struct dps_location location = { 0 };
    size_t first_piped = 0;
    bool ok = true, in_quotes = false;
    for (struct command_words words = { text }; words.rest.len;) {
        bool is_piped = dps_slice_is(words.separator, "|") && line->calls.n;
        bool ends_group = dps_slice_is(words.separator, ")") ||
                          dps_slice_starts(dps_slice_trim_left(words.rest), "done");
        words = (struct command_words){ words.rest };
        if (is_piped) {
            read_pipe(line, &words, first_piped);
            continue;
        }
        first_piped = ends_group ? 0 : line->calls.n;
        const char *start = words.rest.at;
        ok &= read_command(line, &words, &location);
        for (; start < words.rest.at; start++)
            in_quotes ^= *start == '"' || *start == '\'';
        if (!in_quotes)
            location = (struct dps_location){ 0 };
    }
    return ok && unroll_loop(line, texts);
}

size_t dps_count_dump_calls(const struct dps_command_line *command)
{
    size_t n = 0;
    DPS_EACH (call, &command->calls)
        n += call->type == DPS_CALL_DUMP && !call->is_redirected;
    return n;
}

bool dps_dumps_several_bridges(const struct dps_command_line *command)
{
    size_t n = dps_count_dump_calls(command);
    return n > 1 ||
           (n && command->is_loop && dps_is_shell_variable(command->calls.at->location.bridge));
}

bool dps_varies_by_host(const struct dps_command_line *command)
{
    if (!command->calls.n || !(command->is_loop || command->calls.n > 1))
        return false;
    const struct dps_location *first = &command->calls.at->location;
    const struct dps_location *last = &command->calls.at[command->calls.n - 1].location;
    return first->bridge.len && !dps_is_shell_variable(first->bridge) &&
           dps_slice_equal(first->bridge, last->bridge) &&
           (dps_has_variable_host(first) || !dps_slice_equal(first->host, last->host) ||
            !dps_slice_equal(first->container, last->container));
}
