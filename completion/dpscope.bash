# Completion of dpscope, for the bash-completion package.
#
# The program tells its commands and options (CLI_TABLE_OPTION in src/cli/options.h), so a new
# option needs nothing here unless its value is of a new kind.  The functions share the variables
# of _dpscope().
# shellcheck shell=bash disable=SC2046,SC2086 # Lists of plain words are split on purpose.

_dpscope_views='summary console json html logic cookie tree graph drops trace explain owners detrace diff check'
_dpscope_filter_words='and arp dst host icmp icmp6 ip ip6 net not or port portrange src tcp udp vlan'

# Unlike compgen -W, this expands nothing in a name.
_dpscope_offer() {
    local word
    for word; do
        [[ -n $word && $word == "$cur"* ]] && COMPREPLY+=("$(printf %q "$word")")
    done
}

# Completes the last item of a list with commas.
_dpscope_offer_items() {
    local before=${cur%"${cur##*,}"}
    local cur=${cur##*,}
    _dpscope_offer "$@"
    COMPREPLY=("${COMPREPLY[@]/#/"$before"}")
}

# The values of one key in what 'dpscope list' finds.
_dpscope_list() {
    local key=$1
    shift
    "$program" list --json -- "$@" 2>/dev/null | grep -o "\"$key\":\"[^\"]*" | cut -d '"' -f 4 |
        sort -u
}

# From the metrics, because listing the sources would try each of them.
_dpscope_sources() {
    local names
    mapfile -t names < <(_dpscope_list source metrics | grep -vxE 'sampler|thread|app')
    [[ ${cur##*,} == +* ]] && names=("${names[@]/#/+}")
    _dpscope_offer_items "${names[@]}" all
}

# By what --help calls the value.
_dpscope_value_of_kind() {
    case $1 in
    FILE | PATH | TRACE | DB) _filedir ;;
    DIR) _filedir -d ;;
    PID) _dpscope_offer_items $(compgen -G '/proc/[0-9]*' | cut -d / -f 3) ;;
    HOST) _known_hosts_real -- "$cur" ;;
    WHEN) _dpscope_offer auto always never ;;
    esac
}

_dpscope_value() {
    local names=()
    case $command$1 in
    report--format) names=(text json md html png pdf svg) ;;
    export--format) _dpscope_offer jsonl csv parquet perfetto kernmlops abd ;;
    export--layout) _dpscope_offer tables parts ;;
    flows--bridge) mapfile -t names < <(ovs-vsctl --timeout=1 list-br 2>/dev/null) ;;
    flows--style) _dpscope_offer dark light ;;
    *--sources) _dpscope_sources ;;
    *--metric) mapfile -t names < <(_dpscope_list name metrics) ;;
    *--interface | *--packets-of)
        mapfile -t names < <(sed -n 's/^ *\(.*\):.*/\1/p' /proc/net/dev)
        ;;
    *--netns) mapfile -t names < <(command ls /run/netns 2>/dev/null; echo all) ;;
    *--event)
        # Not all of them: there are thousands, and listing one means trying it.
        [[ -n ${cur##*,} ]] && mapfile -t names < <(_dpscope_list name events "${cur##*,}*")
        ;;
    *) _dpscope_value_of_kind "${kinds[$1]}" ;;
    esac
    ((${#names[@]})) && _dpscope_offer_items "${names[@]}"
}

_dpscope_load_options() {
    local name letter kind optional
    long=() kinds=() implied=()
    while read -r name letter kind optional; do
        long[$name]=$name
        long[$letter]=$name
        kinds[$name]=${kind#-}
        implied[$name]=${optional#-}
    done < <("$program" "$command" ${view:+"$view"} --private-table 2>/dev/null)
}

# Sets 'option' if the word after $1 may be the value of one.
_dpscope_find_option() {
    local at=1
    if [[ $1 == --* ]]; then
        option=${long[$1]-}
    else
        while ((at < ${#1} - 1)) && [[ -z ${kinds[${long[-${1:at:1}]--}]-} ]]; do
            ((at++))
        done
        ((at == ${#1} - 1)) && option=${long[-${1:at}]-}
    fi
    [[ -n $option && -z ${kinds[$option]} ]] && option=
}

# Completes as if the line began with words[$1].  The shell has split them at = and : too.
_dpscope_other_command() {
    local skipped seen='' offset=0
    printf -v skipped %s "${words[@]:0:$1}"
    while ((${#seen} < ${#skipped})); do
        seen+=${COMP_WORDS[offset++]}
    done
    _command_offset $offset
}

_dpscope_operand() {
    case $command in
    serve) ;;
    follow) _dpscope_offer $_dpscope_filter_words ;;
    list) ((n_operands)) || _dpscope_offer sources metrics events ;;
    flows)
        [[ -n $view ]] || _dpscope_offer $_dpscope_views filter openflow datapath
        # Among the files of a directory, the views would be hard to see.
        [[ -z $view && -z $cur ]] || _filedir
        ;;
    *) _filedir ;;
    esac
}

# Whether the word $1 is the first of a COMMAND.  The operands of follow are its filter.
_dpscope_begins_command() {
    case $command in
    diagnose | record | profile) [[ $has_ended || $1 != -* ]] ;;
    follow) [[ $has_ended ]] ;;
    *) false ;;
    esac
}

# Reads the words before the cursor as the program would.  Fails on reaching another's command line.
_dpscope_read_line() {
    local i word
    for ((i = 2; i <= cword; i++)); do
        word=${words[i]}
        [[ -n $option && -n ${implied[$option]} && $word == -* ]] && option=
        if [[ -z $option ]] && _dpscope_begins_command "$word"; then
            # With nothing typed yet, options are likelier than one of all the host's programs.
            [[ $i == "$cword" && -z $word$has_ended ]] && cur=- && return 0
            _dpscope_other_command $i
            return 1
        elif ((i == cword)); then
            return
        elif [[ -n $option ]]; then
            option=
        elif [[ $word == -- ]]; then
            has_ended=yes
        elif [[ $word == -?* && -z $has_ended ]]; then
            _dpscope_find_option "$word"
        elif [[ $command == flows && -z $view && " $_dpscope_views " == *" $word "* ]]; then
            view=$word
            _dpscope_load_options
        else
            ((n_operands++))
        fi
    done
    return 0
}

_dpscope() {
    # shellcheck disable=SC2034 # _init_completion sets prev.
    local cur prev words cword
    _init_completion -n =: || return
    local program=${1/#\~\//$HOME/} command=${words[1]} view='' option='' has_ended='' n_operands=0
    local -A long kinds implied

    if ((cword == 1)) || [[ $command == help && $cword == 2 ]]; then
        _dpscope_offer $("$program" --private-table 2>/dev/null)
        [[ $cur == -* ]] && _dpscope_offer --help --version
        return 0
    fi
    [[ $command == @(help|version|-*|'') ]] && return
    _dpscope_load_options
    _dpscope_read_line || return 0

    if [[ -z $option && $cur == --*=* && -n ${long[${cur%%=*}]-} ]]; then
        option=${cur%%=*} cur=${cur#*=}
    fi
    if [[ -n $option ]]; then
        _dpscope_value "$option"
    elif [[ $cur == -* && -z $has_ended ]]; then
        _dpscope_offer "${!kinds[@]}" --help
    else
        _dpscope_operand
    fi
    __ltrim_colon_completions "$cur"
    return 0
}

complete -F _dpscope dpscope
