#!/bin/sh
# Runs the system's memcached with plugin.c, sends it the requests of client.c, and stops it. Use the copy in the
# build directory. The server listens only on a Unix socket in the working directory.
set -e
command -v memcached >/dev/null || { echo "$0: memcached is not installed" >&2; exit 1; }

# memcached requires --user of root, and ignores it otherwise.
LD_PRELOAD=${0%/*}/plugin.so memcached --unix-socket=memcached.sock --threads=1 --user=root &

# memcached takes up to a second to act on SIGTERM.
trap 'kill -KILL $!; wait; rm -f memcached.sock memcached.journal' EXIT
"${0%/*}/client" memcached.sock
