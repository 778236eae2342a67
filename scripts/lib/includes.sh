# shellcheck shell=bash
# The rules for what each folder may include. They are read from the table in docs/architecture.md.

# may_include FOLDER ALLOWED HEADER: the header has its opening " or <.
may_include() {
    local folder=$1 allowed=$2 header=${3:1} prefix
    [[ $header != *..* ]] || return 1
    for prefix in ${allowed//,/} "\`${folder#src/}"; do
        [[ $prefix != \`* || $header != "${prefix//\`/}"* ]] || return 0
    done
    if [[ -f $folder$header ]]; then
        return 0
    elif [[ -f src/$header || -f $header || $header =~ ^(liburing|libnvme|json-c/|pci/|cuda) ]]; then
        return 1
    elif [[ $3 == \"* ]]; then
        [[ $allowed == *PostgreSQL* ]]
    else
        [[ $allowed == *libc* || $allowed == *"the kernel"* ]]
    fi
}

# Runs at the top of the tree.
check_includes() {
    local folder allowed place header status=0
    for folder in src/*/ kmod/; do
        allowed=$(awk -F ' *[|] *' -v row="\`$folder\`" '$2 == row { print $4 }' docs/architecture.md)
        while read -r place header; do
            may_include "$folder" "$allowed" "$header" && continue
            say "$place: docs/architecture.md does not let $folder include ${header:1}"
            status=1
        done < <(grep -rnE '^\s*#\s*include' "$folder" | sed -E 's/:\s*#\s*include\s*(.[^">]*).*/ \1/')
    done
    return $status
}
