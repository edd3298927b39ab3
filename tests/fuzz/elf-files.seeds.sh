#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Builds small ELF files of several kinds in the folder $1.
set -eu

out=$(realpath "$1")
cd "$(dirname "$0")/../workloads/names"

build() { # NAME SOURCE-OR-OPTION...
	name=$1
	shift
	gcc -O2 -I.. -D_GNU_SOURCE -shared -fPIC -nostdlib -o "$out/$name" \
		-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16 "$@"
}

build statics -g north.c south.c
build inlined -g inlined.c
build versions versions.c -Wl,--version-script=versions.map,-rpath,/none
build markers -s markers.c
build ifunc chooser.c
build labels sizeless.c
build stripped -s -O3 clones.c
