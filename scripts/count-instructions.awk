# SPDX-License-Identifier: GPL-2.0
# Makes the compiler's assembly of the hooks count its own instructions and branches, in the
# registers that tools/perf/hooks/own-work.h reads. Takes arch=x86_64 or arch=arm64.
#
# Whatever has run since the last addition is added before each label and branch, and before each
# instruction that reads the count. The additions count themselves, and change no flag.

function fail(why) {
	printf "%s:%d: %s: %s\n", FILENAME, FNR, why, $0 > "/dev/stderr"
	exit 1
}

function add(branches) {
	if (!pending && !branches)
		return
	if (is_x86) {
		printf "\tlea %d(%%r15), %%r15\n", pending + 1 + branches * (1 + 2 ^ 28)
	} else {
		printf "\tadd x28, x28, #%d\n", pending + 1 + 2 * branches
		if (branches)
			print "\tadd x27, x27, #1"
	}
	pending = 0
}

function instruction(text, word) {
	if (!is_counted) {
		if (word ~ branch && word !~ /^(call|jmp|b|bl|blr|ret)$/)
			fail("a conditional branch in code that is not counted")
	} else if (word ~ /^rep/) {
		fail("an instruction that repeats")
	} else if (word ~ branch) {
		add(1)
	} else {
		if (text ~ counter)
			add(0)
		pending++
	}
}

function statement(text, word) {
	sub(/^[ \t]+/, "", text)
	if (match(text, /^[.A-Za-z0-9_$]+:/)) {
		word = substr(text, 1, RLENGTH)
		text = substr(text, RLENGTH + 1)
		add(0)
		if (word !~ /^(\.L|[0-9])/)
			is_counted = word !~ /^fst_hook_/
		print word
		return statement(text)
	}
	word = text
	sub(/[ \t].*/, "", word)
	if (word ~ /^\.(irp|irpc|rept|macro|if)/)
		fail("code that the assembler expands")
	if (word ~ /^\.(section|text|size)$/)
		pending = 0 # after a call that does not return
	if (word ~ /^\.(p2|b)?align$/ && pending)
		return # its padding would run
	if (word == ".inst" || word ~ /^[a-z]/)
		instruction(text, word)
	if (text != "")
		print "\t" text
}

BEGIN {
	is_x86 = arch == "x86_64"
	comment = is_x86 ? "#.*" : "^#.*|//.*"
	counter = is_x86 ? "%r15" : "x28"
	branch = is_x86 ? "^(j[a-z]+|call|ret)$" : \
		 "^(b|bl|br|blr|ret|[ct]bn?z|b\\.?(eq|ne|cs|cc|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le))$"
}

/^[ \t]*\.(file|ident|string|ascii)/ {
	print
	next
}

{
	line = $0
	sub(comment, "", line)
	nr = split(line, parts, ";")
	for (i = 1; i <= nr; i++)
		statement(parts[i])
}
