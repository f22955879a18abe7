#!/bin/sh
# Replaces itself by the program of its name, which travels compressed, and runs that.
gzip --decompress <"$0.gz" >"$0.$$" && chmod +x "$0.$$" && mv -f "$0.$$" "$0" && exec "$0" "$@"
