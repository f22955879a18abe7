#!/bin/sh
# Runs the bundled tests on a GPU, and fails if there is none.
#
#   ./test [FILTER...] [--skip FILTER]
#   RUNNER='compute-sanitizer --tool memcheck --error-exitcode 1' ./test --skip heavy
#
# TIMEOUT is the most seconds that one program may take. RUNNER wraps the suite.
here=$(dirname "$0")
export WARPKIT_DEVICE="${WARPKIT_DEVICE:-cuda}"
status=0
found=

run() {
    found=yes
    timeout --kill-after=5 "${TIMEOUT:-120}" "$@" || {
        echo "FAILED with status $? (124 is a timeout): $*" >&2
        status=1
    }
}

# shellcheck disable=SC2086 # RUNNER is a command with its arguments.
[ -x "$here/suite" ] && run $RUNNER "$here/suite" --include-ignored "$@"
[ -x "$here/examples" ] && run "$here/examples" --include-ignored "$@"
[ -x "$here/outside" ] && run "$here/outside"
[ -n "$found" ] || { echo "this bundle holds no tests" >&2; exit 1; }
exit $status
