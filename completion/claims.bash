# shellcheck shell=bash
# Completion for claims, claimsd, claims-opt and the demos. Commands and options are read from --help.

# _claims_offer COMPGEN_OPTION...: what matches the caller's $current.
_claims_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_claims_offer_files() {
    compopt -o default 2>/dev/null
    return 0
}

# Sets the caller's $value to what its $help shows after the option, such as FILE or bottom|top.
_claims_takes_value() {
    local pattern="[ []$1(, --[a-z-]+)? ([A-Z][^] ]*|[a-z]+\|[a-z|-]+)"
    [[ $1 =~ ^--?[a-zA-Z][a-z-]*$ && $help =~ $pattern ]] && value=${BASH_REMATCH[2]}
}

_claims_offer_values() {
    case $1:$value in
    --removal:*) _claims_offer -W 'sticky two-phase' ;;
    --hosts:* | -H:*) _claims_offer -A hostname ;;
    --topology:* | *:DIR | *:FILE | *:PATH | *:OUT | *:NAME) _claims_offer_files ;;
    *'|'*) _claims_offer -W "${value//|/ }" ;;
    esac
}

# Entries that begin with a word, or with several as in sum|mean.
_claims_offer_commands() {
    _claims_offer -W "$(sed -n 's/^  \([a-z][a-z|-]*\) .*/\1/p' <<<"$help" | tr '|' ' ')"
}

# Succeeds if the cursor is in the command that `claims run` and its like are to start.
_claims_offer_inner_command() {
    local i value
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -* && ${COMP_WORDS[i]} != -- ]] || break
        if _claims_takes_value "${COMP_WORDS[i]}"; then
            [[ ${COMP_WORDS[i + 1]} == = ]] && ((i++))
            ((i++))
        fi
    done
    if ((i < COMP_CWORD)) && [[ ${COMP_WORDS[i]} == -- ]]; then
        ((i++))
    elif ((i > COMP_CWORD)) || [[ ${COMP_WORDS[i]} == [-=]* ]]; then
        return 1
    fi
    if declare -F _command_offset >/dev/null; then
        _command_offset "$i"
    elif ((i == COMP_CWORD)); then
        _claims_offer -c
    else
        _claims_offer_files
    fi
    return 0
}

_claims() {
    local name=${1##*/} current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=("${1/#\~\//$HOME/}") help value
    COMPREPLY=()
    # Bash makes three words of --option=value.
    if [[ $current == = ]]; then
        current=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    if [[ $name == claims ]] && ((COMP_CWORD > 1)); then command+=("${COMP_WORDS[1]}"); fi
    help=$("${command[@]}" --help 2>/dev/null) || return 0

    if [[ ${#command[@]} -eq 2 && ${help%%$'\n'*} == *COMMAND...* ]] && _claims_offer_inner_command; then
        return 0
    elif [[ $previous != --and ]] && _claims_takes_value "$previous"; then
        _claims_offer_values "$previous"
    elif [[ $current == -* ]]; then
        _claims_offer -W "$(grep -Eo -e '--[a-z][a-z-]*' <<<"$help --help" | sort -u)"
    elif [[ $name:$COMP_CWORD =~ ^claims(-pfb|-opt)?:1$ || $previous == --and ]]; then
        _claims_offer_commands
    elif [[ $name == claims-pfb || $name == claims-opt ]]; then
        _claims_offer_files
    fi
}

complete -F _claims claims claimsd claims-heat claims-integrate claims-pfb claims-opt
