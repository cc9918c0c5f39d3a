/* Compiles a filter:
 *
 *   any    = all { ("or" | "||") all }
 *   all    = unary { ("and" | "&&") unary }
 *   unary  = ("not" | "!") unary | "(" any ")" | clause
 *   clause = KEY [ OPERATOR VALUE ] */
#include "ovs/flow/filter/clause.h"
#include "ovs/flow/filter/filter.h"

struct filter_parser {
    struct dps_filter *filter;
    struct dps_clause **last_clause;
    struct dps_slice rest; /* After a failure, it starts at what is wrong. */
    int depth;
    struct dps_error *err;
};

static bool is_word_char(char c)
{
    return dps_is_alnum(c) || dps_is_one_of(c, "._:/-+[]%@*");
}

static void skip_space(struct filter_parser *parser)
{
    parser->rest = dps_slice_skip_any(parser->rest, " \t\r\n");
}

/* In a value, a single bar joins flags, as in new|trk. */
static struct dps_slice peek(struct filter_parser *parser, bool is_value)
{
    skip_space(parser);
    const char *at = parser->rest.at;
    size_t len = 0;
    while (is_word_char(at[len]) || (is_value && at[len] & 0x80) ||
           (is_value && len && at[len] == '|' && dps_is_letter(at[len + 1])))
        len++;
    return (struct dps_slice){ at, len };
}

static bool eat_symbol(struct filter_parser *parser, const char *symbol)
{
    skip_space(parser);
    return dps_slice_eat(&parser->rest, symbol);
}

static bool eat_keyword(struct filter_parser *parser, const char *keyword)
{
    struct dps_slice word = peek(parser, false);
    bool there = dps_slice_equal_nocase(word, dps_slice_of(keyword));
    parser->rest = dps_slice_skip(parser->rest, there ? word.len : 0);
    return there;
}

static int expected(struct filter_parser *parser, const char *what)
{
    skip_space(parser);
    return dps_reject(parser->err, -EINVAL, parser->rest.len ? "expected %s" : "it ends without %s",
                      what);
}

static enum dps_operator eat_operator(struct filter_parser *parser)
{
    static const struct {
        const char *symbol;
        enum dps_operator op;
    } operators[] = { { "==", DPS_EQUALS },  { "=", DPS_EQUALS },      { "!=", DPS_DIFFERS },
                      { "<=", DPS_AT_MOST }, { "<", DPS_BELOW },       { ">=", DPS_AT_LEAST },
                      { ">", DPS_ABOVE },    { "~=", DPS_WOULD_MATCH } };
    for (size_t i = 0; i < DPS_COUNT(operators); i++) {
        if (eat_symbol(parser, operators[i].symbol))
            return operators[i].op;
    }
    return eat_keyword(parser, "in") ? DPS_INSIDE : DPS_IS_PRESENT;
}

/* The operand is wrong if it fits no kind of flow. */
static int check_operand(struct filter_parser *parser, const struct dps_clause *clause)
{
    /* The datapath's tcp() would take any operand, and tcp=80 would silently find nothing. */
    if (clause->protocol && clause->op != DPS_WOULD_MATCH)
        return dps_clause_check(clause, clause->protocol, parser->err);
    int rc = 0;
    for (size_t kind = DPS_DATAPATH; kind >= DPS_OPENFLOW; kind--) {
        for (size_t i = clause->paths[kind].n; i--;) {
            const struct dps_flow_key *key = dps_path_key(&clause->paths[kind].at[i]);
            if (key && !(rc = dps_clause_check(clause, key, parser->err)))
                return 0;
        }
    }
    return rc;
}

static int parse_operand(struct filter_parser *parser, struct dps_clause *clause)
{
    struct dps_slice text = peek(parser, true), after = dps_slice_skip(parser->rest, text.len);
    char quote = dps_slice_first(parser->rest);
    bool quoted = quote == '"' || quote == '\'';
    if (quoted) {
        after = dps_slice_skip(parser->rest, 1);
        if (!dps_slice_chr(after, quote))
            return dps_reject(parser->err, -EINVAL, "this quote is not closed");
        text = dps_slice_cut(&after, quote);
    } else if (!text.len) {
        return expected(parser, "a value");
    }
    dps_operand_read(&clause->operand, text, quoted);
    const struct dps_flow_key *key = dps_path_key(clause->paths[DPS_OPENFLOW].at);
    if (key && key->type == DPS_FLAG && key->role != DPS_FLOW_ROLE_RESERVED_PORT) {
        clause->operand.is_true |= dps_slice_is(text, "1");
        clause->operand.is_false |= dps_slice_is(text, "0");
    }
    int rc = check_operand(parser, clause);
    if (!rc)
        parser->rest = after;
    return rc;
}

static int new_term(struct filter_parser *parser, enum dps_term_type type,
                    struct dps_filter_term **termp)
{
    *termp = dps_arena_alloc(&parser->filter->arena, sizeof **termp);
    if (!*termp)
        return dps_no_memory(parser->err);
    **termp = (struct dps_filter_term){ type };
    return 0;
}

static int parse_clause(struct filter_parser *parser, struct dps_filter_term **termp)
{
    struct dps_slice key = peek(parser, false);
    if (!key.len || dps_word_in(key, "and or in"))
        return expected(parser, "a field or an action");
    struct dps_clause *clause = dps_arena_alloc(&parser->filter->arena, sizeof *clause);
    if (!clause || new_term(parser, DPS_TERM_CLAUSE, termp))
        return dps_no_memory(parser->err);
    *clause = (struct dps_clause){ .key = key };
    (*termp)->clause = *parser->last_clause = clause;
    parser->last_clause = &clause->next;

    const char *colon = dps_slice_chr(key, ':');
    if (colon) {
        parser->rest = dps_slice_from(parser->rest, colon);
        return dps_reject(parser->err, -EINVAL, "expected an operator, as in output.port=2");
    }
    if (!dps_clause_resolve(clause))
        return dps_reject(parser->err, -EINVAL, "a key is up to %d names with dots between them",
                          DPS_MAX_PATH_PARTS);
    parser->rest = dps_slice_skip(parser->rest, key.len);
    clause->op = eat_operator(parser);
    return clause->op == DPS_IS_PRESENT ? 0 : parse_operand(parser, clause);
}

static int parse_list(struct filter_parser *parser, enum dps_term_type type,
                      struct dps_filter_term **termp);

static int parse_unary(struct filter_parser *parser, struct dps_filter_term **termp)
{
    skip_space(parser);
    if (parser->depth == DPS_MAX_FILTER_NESTING)
        return dps_reject(parser->err, -EINVAL, "it nests deeper than the limit of %d",
                          DPS_MAX_FILTER_NESTING);
    struct dps_slice start = parser->rest;
    int rc;
    parser->depth++;
    if (eat_symbol(parser, "!") || eat_keyword(parser, "not")) {
        rc = parse_unary(parser, termp);
        if (!rc)
            (*termp)->is_negated ^= true;
    } else if (!eat_symbol(parser, "(")) {
        rc = parse_clause(parser, termp);
    } else if (!(rc = parse_list(parser, DPS_TERM_ANY, termp)) && !eat_symbol(parser, ")")) {
        bool ended = !parser->rest.len;
        parser->rest = ended ? start : parser->rest;
        rc = ended ? dps_reject(parser->err, -EINVAL, "this bracket is not closed")
                   : expected(parser, "&&, || or )");
    }
    parser->depth--;
    return rc;
}

static int parse_list(struct filter_parser *parser, enum dps_term_type type,
                      struct dps_filter_term **termp)
{
    bool any = type == DPS_TERM_ANY;
    int rc = new_term(parser, type, termp);
    for (struct dps_filter_term **next = rc ? NULL : &(*termp)->first; next;
         next = &(*next)->next) {
        rc = any ? parse_list(parser, DPS_TERM_ALL, next) : parse_unary(parser, next);
        if (rc ||
            !(eat_symbol(parser, any ? "||" : "&&") || eat_keyword(parser, any ? "or" : "and")))
            break;
    }
    return rc;
}

static int refuse_rest(struct filter_parser *parser)
{
    switch (*parser->rest.at) {
    case ')':
        return dps_reject(parser->err, -EINVAL, "this bracket is not opened");
    case '(':
        return expected(parser, "an operator; what is in brackets has a name, as in ct.zone=5");
    default:
        return expected(parser, *parser->rest.at & 0x80 ? "an operator in ASCII, such as >= or &&"
                                                        : "&& or ||");
    }
}

int dps_filter_compile(const char *text, struct dps_filter **filterp, size_t *place,
                       struct dps_error *err)
{
    struct dps_filter *filter = calloc(1, sizeof *filter);
    if (!filter)
        return dps_no_memory(err);
    struct filter_parser parser = { filter, &filter->clauses, dps_slice_of(text), .err = err };
    int rc = parse_list(&parser, DPS_TERM_ANY, &filter->root);
    if (!rc && parser.rest.len)
        rc = refuse_rest(&parser);
    if (rc) {
        *place = (size_t)(parser.rest.at - text);
        dps_filter_free(filter);
        return rc;
    }
    *filterp = filter;
    return 0;
}

void dps_filter_free(struct dps_filter *filter)
{
    if (filter)
        dps_arena_free(&filter->arena);
    free(filter);
}
