"""Runs every contender in turn on one engine, and prints the figures as Markdown."""

import argparse
import contextlib
import math
import os
import random
import shutil
import statistics
import sys
import tempfile

import ours
import work

ROUNDS = 15
# A contender's turn in a round ends at the row's count of samples, or after this many seconds.
TURN_SECONDS = 0.2
# One that has so many samples, and has spent this long on a row, has no further turn in it.
LEAST_SAMPLES = 3
ROW_SECONDS = 12
ROWS = {
    "true": ("warm `true`", 150),
    "read": ("read 1 KiB", 150),
    "write": ("write 1 KiB", 150),
    "edit": ("edit 1 KiB", 150),
    "ls": ("ls", 150),
    "many_up": ("{d.many_count} files up", 10),
    "many_down": ("{d.many_count} files down", 10),
    "big_up": ("{mib} MiB up", 1),
    "big_down": ("{mib} MiB down", 1),
    "grep": ("grep {d.tree_count} files", 5),
    "cycle": ("create, `true`, remove", 3),
}
# Row, our contender, the other, and the most that our time may be as a multiple of theirs.
TARGETS = [
    ("true", "channel", "langchain", 1 / 40),
    ("true", "channel", "held shell", 1.3),
    *((row, "channel", "langchain", 1 / 100) for row in ("read", "write", "edit", "ls")),
    *((row, "channel", "langchain", 1 / 100) for row in ("many_up", "many_down")),
    *((row, "channel", "bare CLI", 1 / 0.9) for row in ("big_up", "big_down")),
    ("grep", "channel", "held shell", 2),
    ("cycle", "channel", "bare CLI", 2),
    ("true", "direct", "bare CLI", 1.15),
    *((row, "channel", "SWE-ReX", 1) for row in ROWS),
]


def measure(row, contenders):
    samples = {contender.name: [] for contender in contenders if hasattr(contender, row)}
    able = [contender for contender in contenders if contender.name in samples]
    order = random.Random(row)
    # What the last row wrote would otherwise go to the disk during this one.
    os.sync()
    for _ in range(ROUNDS):
        # Nobody always follows the same other one.
        order.shuffle(able)
        for contender in able:
            taken = samples[contender.name]
            if len(taken) >= LEAST_SAMPLES and sum(taken) > ROW_SECONDS:
                continue
            turn = []
            while len(turn) < ROWS[row][1] and sum(turn) < TURN_SECONDS:
                turn.append(getattr(contender, row)())
                out = contender.out()
                shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
            samples[contender.name] += turn
    return samples


def digits(number):
    return f"{number:.0f}" if number >= 100 else f"{number:#.3g}"


def cell(samples):
    if not samples:
        return ""
    p99 = sorted(samples)[math.ceil(len(samples) * 0.99) - 1]
    return f"{digits(statistics.median(samples) * 1e3)} ({digits(p99 * 1e3)})"


def ratio(share):
    return f"{digits(1 / share)}x faster" if share < 1 else f"{share:.2f}x its time"


def print_table(head, rows):
    for cells in (head, ["---"] * len(head), *rows):
        print("| " + " | ".join(cells) + " |")
    print()


def report(results, names, data):
    titles = {row: ROWS[row][0].format(d=data, mib=data.big_size >> 20) for row in results}
    print_table(
        ["ms: median (p99)", *names],
        ([titles[row], *(cell(results[row].get(name)) for name in names)] for row in results),
    )
    verdicts = []
    for row, own, other, limit in TARGETS:
        if other in results.get(row, ()):
            share = statistics.median(results[row][own]) / statistics.median(results[row][other])
            verdict = "met" if share <= limit else "missed"
            verdicts.append([f"{titles[row]}, {own}", other, ratio(limit), ratio(share), verdict])
    print_table(["Work", "Against", "Target", "Measured", ""], verdicts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--scale", type=int, default=1, help="multiplies counts and sizes")
    parser.add_argument("--alone", action="store_true", help="leave the other packages out")
    options = parser.parse_args()

    with contextlib.ExitStack() as stack:
        data = work.Data(stack.enter_context(tempfile.TemporaryDirectory()), options.scale)
        contenders = []

        def enter(kind, *args):
            contenders.append(stack.enter_context(contextlib.closing(kind(data, *args))))
            return contenders[-1]

        channel, direct = enter(ours.Library, "channel"), enter(ours.Library, "direct")
        enter(ours.Python)
        enter(ours.Mcp)
        enter(ours.HeldShell, channel.container)
        enter(ours.Bare, channel.container)
        if not options.alone:
            import peers

            for kind in (peers.Langchain, peers.Dockersandbox, peers.SweRex):
                enter(kind)
        results = {}
        for row in options.rows or ROWS:
            print(f"measuring {row}", file=sys.stderr)
            results[row] = measure(row, contenders)
        report(results, [contender.name for contender in contenders], data)
        for library in (channel, direct):
            print(f"Peak memory on the host, {library.name}: {library.peak_kib / 1024:.1f} MiB")


if __name__ == "__main__":
    main()
