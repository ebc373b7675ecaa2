# shellcheck shell=sh
# Writes a job that has ended, and whose log of 8 bytes has wrapped, into this directory.
printf '%s\0' 'sandbox-cli job 1' stored 'make all' 1700000000000 >record
{ printf '%s\0' 0 3 1700000002500 0 && head -c 128 /dev/zero; } | head -c 128 >status
python3 -c 'import struct, sys; sys.stdout.buffer.write(struct.pack("=3q", 2, 10, 8))' >log
printf 89234567 >>log
