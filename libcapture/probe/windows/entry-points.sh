#!/bin/sh
# entry-points.sh MAP static|shared|exports|imports [DLL]: for the symbols of the version script MAP, writes the
# assembly source of the static or the shared library's entry points, or a module definition file for linking the DLL
# or for importing from it.
#
# Programs import every symbol, whichever library they link, and so call a function through the pointer __imp_NAME.
# The static library defines those pointers, and the DLL exports a jump through each of its own. Either can thus
# forward its calls to another copy of the library; see probe-windows-module.c.
set -eu

variables='capture_impl_v1_gate capture_impl_v1_thread_location'
functions=$(sed -n '/^CAPTURE_/,$s/^ *\(capture_[a-z0-9_]*\);.*/\1/p' "$1" | grep -vx 'capture_impl_v1_\(gate\|thread\)')

if [ "$2" = exports ] || [ "$2" = imports ]; then
  [ "$2" = exports ] || echo "LIBRARY \"$3\""
  echo EXPORTS
  for name in $variables; do echo "$name DATA"; done
  for name in $functions; do
    if [ "$2" = exports ]; then echo "$name = ${name}_forwarder"; else echo "$name"; fi
  done
  exit
fi

define() { printf '.globl %s\n%s: %s\n' "$1" "$1" "$2"; }

if [ "$2" = static ]; then prefix=__imp_; else prefix=pointer_to_; fi
printf '.data\n.balign 8\n'
for name in $variables; do define "$prefix$name" ".quad $name"; done
define capture_windows_entry_points ''
for name in $functions; do define "$prefix$name" ".quad $name"; done
define capture_windows_entry_point_count '.long (. - capture_windows_entry_points) / 8'

if [ "$2" = shared ]; then
  echo .text
  for name in $functions; do define "${name}_forwarder" "jmp *$prefix$name(%rip)"; done
fi
