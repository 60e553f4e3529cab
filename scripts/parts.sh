# Sourced by the scripts that have parts, each a function `part_NAME`.

# Takes the names of all parts, and the script's arguments: [PART...] [-- TEST FILTER...]
run_parts() {
    local all=$1 parts=() part start
    shift
    while [ $# -gt 0 ] && [ "$1" != -- ]; do
        [[ " $all " == *" $1 "* ]] || { echo "There is no part '$1'. Choose from: $all" >&2; exit 2; }
        parts+=("$1")
        shift
    done
    filters=("${@:2}")
    for part in ${parts[*]:-$all}; do
        echo "== $part"
        start=$SECONDS
        "part_$part"
        echo "== $part passed in $((SECONDS - start)) s"
    done
}
