#!/bin/sh
# Replaces this script and the others like it by the programs of their names, and runs this one.
set -e
here=$(dirname "$0")
programs=$(mktemp -d "$here/.XXXXXX")
tar --extract --xz --file "$here/programs.tar.xz" --directory "$programs"
mv -f "$programs"/* "$here"
rmdir "$programs"
exec "$0" "$@"
