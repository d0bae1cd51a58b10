# Bash completion for rankmon, rankmond and rankmon-collector.
# shellcheck shell=bash
#
# It lists no command and no flag: it reads them from the program's --help, which comes from the
# table that parses them. The helpers use the local variables of _rankmon.

_rankmon_offer() {
    local candidate

    for candidate; do
        [[ $candidate != "$current"* ]] || COMPREPLY+=("$candidate")
    done
}

# Fills `flags` with the long flags, and `values` with what follows each flag that takes a value.
_rankmon_read_flags() {
    local line pattern='^  ((-.), |    )(--[^ ]+) (([^ ]+) .*)?'

    while IFS= read -r line; do
        [[ $line =~ $pattern ]] || continue
        flags+=("${BASH_REMATCH[3]}")
        values[${BASH_REMATCH[3]}]=${BASH_REMATCH[4]}
        values[${BASH_REMATCH[2]:--}]=${BASH_REMATCH[2]:+${BASH_REMATCH[4]}}
    done <<<"$help"
}

_rankmon_paths() {
    compopt -o "$1" 2>/dev/null
}

# Takes a value's name and its help. Help that ends like ": mean, min or max" names the choices.
_rankmon_value() {
    local choices=': ([a-z0-9]+((, | or )[a-z0-9]+)+)$' words

    case ${1%% *} in
    DIR) _rankmon_paths dirnames ;;
    ADDRESS | FILE | OUT | PATH | TRACE) _rankmon_paths default ;;
    *)
        [[ $1 =~ $choices ]] || return 0
        IFS=', ' read -ra words <<<"${BASH_REMATCH[1]// or / }"
        _rankmon_offer "${words[@]}"
        ;;
    esac
}

# In the synopsis, lower-case words stand for themselves.
_rankmon_operand() {
    local word rest words

    IFS=' |[].' read -ra words <<<"$synopsis"
    for word in "${words[@]}"; do
        case $word in
        DIR) _rankmon_paths dirnames ;;
        TRACE) _rankmon_paths default ;;
        TRACK)
            while IFS=, read -r word rest; do
                _rankmon_offer "$word"
            done < <("$program" tracks --csv 2>/dev/null | tail -n +2)
            ;;
        [[:lower:]]*) ((operand)) || _rankmon_offer "$word" ;;
        esac
    done
}

# From the word with that number on, the line is another command's.
_rankmon_other_command() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)) && [[ $current != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
    else
        _rankmon_paths default
    fi
}

# Sets `flag` if the cursor is on that flag's value, and `operand` to the number of the first one.
# Bash makes a word of each = and :, so a value goes on for as long as they join it.
_rankmon_read_line() {
    local i word joined=

    for ((i = $1; i < COMP_CWORD && !(wraps && operand); i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == [=:] ]]; then
            joined=yes
        elif [[ $flag$joined ]]; then
            flag='' joined=''
        elif [[ $word == -- ]]; then
            operand=$((i + 1))
        elif [[ $word == -* ]]; then
            flag=${values[$word]:+$word}
        elif ((operand == 0)); then
            operand=$i
        fi
    done
}

_rankmon() {
    local program=${1/#\~\//$HOME/} current=$2 first=1 help synopsis flag='' operand=0 wraps=0
    local -a flags=() commands=()
    local -A values=()

    COMPREPLY=()
    help=$("$program" --help 2>/dev/null) || return 0
    if [[ ${program##*/} == rankmon ]]; then
        mapfile -t commands < <(sed -n 's/^  \([a-z][^ ]*\) .*/\1/p' <<<"$help")
        if ((COMP_CWORD == 1)); then
            [[ $current != -* ]] || commands=(--help --version)
            _rankmon_offer "${commands[@]}"
            return 0
        fi
        help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null) || return 0
        first=2
    fi
    read -r _ _ synopsis <<<"$help"
    ((first == 1)) || synopsis=${synopsis#* }
    [[ $synopsis != *COMMAND* ]] || wraps=1
    _rankmon_read_flags
    _rankmon_read_line "$first"

    if [[ $flag ]]; then
        _rankmon_value "${values[$flag]}"
    elif ((wraps && operand)); then
        _rankmon_other_command "$operand"
    elif [[ $current == -* || $synopsis == '[OPTION...]' ]]; then
        _rankmon_offer "${flags[@]}"
    elif ((wraps)); then
        _rankmon_other_command "$COMP_CWORD"
    else
        _rankmon_operand
    fi
    return 0
}

complete -F _rankmon rankmon rankmond rankmon-collector
