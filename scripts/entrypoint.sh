#!/bin/sh
# Runs a command with Node's heap sized for the container. V8 takes these flags only at start.
#
# By itself, Node allows a heap of at least 256 MiB however low the limit, and in 512 MiB a young generation so small
# that reviews in flight outlive it. The rest of the limit is for the program, buffers and TLS.
heap="--max-semi-space-size=4${MEMORY_LIMIT_MIB:+ --max-old-space-size=$((MEMORY_LIMIT_MIB * 60 / 100))}"
# Of a flag that is given twice, the last counts.
export NODE_OPTIONS="$heap${NODE_OPTIONS:+ $NODE_OPTIONS}"
exec "$@"
