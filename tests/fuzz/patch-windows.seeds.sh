#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Assembles, in the folder $1, functions that need each way of finding room for a jump.
set -eu

out=$1

seed() { # NAME CODE
	echo ".byte 2; $2" | as -o "$out/$1" -
	objcopy -O binary -j .text "$out/$1"
}

# Without padding after it.
tight='xor %eax, %eax; add %rdi, %rax; add %rsi, %rax; ret; .byte 7'
loop='1: add %rsi, %rax; add %rdx, %rax; add %rcx, %rax; add %r8, %rax; dec %rdi; jne 1b'

seed padding 'ret; .byte 6; mov (%rdi), %eax; ret; .byte 6'
seed hop "$tight; xor %eax, %eax; ret; .byte 7; $tight; ret; .byte 6"
seed eviction "add %rsi, %rax; add %rsi, %rax; $loop; add %eax, %eax; jo 2f; 2: inc %eax; ret; .byte 7; $tight"
seed edges "add %rsi, %rax; test %rdi, %rdi; je 2f; $loop; add %rax, %rax; 2: ret; .byte 7; $tight"
seed loop "$loop; ret; .byte 6"
seed tail "3: $tight; test %rdi, %rdi; je 3b + 1; jmp *%rsi; .byte 6; jmp 3b; .byte 7; $tight"
seed frame "4: push %rbp; mov %rsp, %rbp; call 4b; mov -8(%rbp), %rax; leave; ret; .byte 7; $tight"
