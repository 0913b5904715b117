#!/bin/sh
# seal.sh ARCHIVE OBJECT OBJCOPY COMPILER [FLAG…]: links an archive into one object whose only global symbols
# are the public ones. Hidden visibility is not enough: in a static link a hidden symbol still conflicts.
set -eu
archive=$1 object=$2 objcopy=$3
shift 3

"$@" -r -nostdlib -o "$object" -Wl,--whole-archive "$archive" -Wl,--no-whole-archive

# The demangler from libsupc++ has default visibility. Section groups are removed because the linker would
# discard a group that the program also has, such as i386's thunks, whose symbol is now local.
"$objcopy" --localize-hidden --wildcard --localize-symbol='__*_demangle*' --remove-section=.group "$object"
