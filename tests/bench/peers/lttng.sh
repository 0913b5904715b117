#!/bin/sh
# lttng.sh COMMAND…: records COMMAND into ./trace. To be run as root of new mount, network and pid namespaces,
# where no other session daemon can be met, and nothing is left behind.
set -eu

mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
export LTTNG_HOME="$PWD"

lttng-sessiond --no-kernel >&2 &
daemon=$!
# Its CPU time, and its consumer's, count only if it is waited for.
trap 'kill $daemon; wait $daemon || true' EXIT

tries=0
until lttng -n list >/dev/null 2>&1; do
  [ $((tries += 1)) -lt 300 ] || { echo "the session daemon did not start" >&2; exit 1; }
  sleep 0.1
done

{
  lttng -n create bench -o "$PWD/trace"
  lttng -n enable-channel -u zones --subbuf-size=4M --num-subbuf=8 --blocking-timeout=inf
  lttng -n enable-event -u -c zones 'bench:*'
  lttng -n start
} >/dev/null

LTTNG_UST_ALLOW_BLOCKING=1 LTTNG_UST_REGISTER_TIMEOUT=-1 "$@"
lttng -n stop >/dev/null
lttng -n destroy >/dev/null
