"""The flash and a static bound on the stack of a Cortex-M image, libraries included."""

import re
import struct
from functools import cache
from pathlib import Path

from firmware import run

FUNCTION = re.compile(r"^([0-9a-f]+) <(.+)>:$")
INSTRUCTION = re.compile(r"^ *[0-9a-f]+:\t(\S+)\t?([^@;]*)")
TARGET = re.compile(r"\b([0-9a-f]+) <")
FRAME = re.compile(r"FDE .* pc=([0-9a-f]+)\.\.([0-9a-f]+)\n((?:.+\n)*)")


def tool(name: str, *arguments: str | Path) -> str:
    return run(f"arm-none-eabi-{name}", *arguments).decode()


def flash_bytes(image: Path) -> int:
    text, data = tool("size", image).splitlines()[1].split()[:2]
    return int(text) + int(data)


def read_functions(image: Path) -> dict[int, list[tuple[str, str]]]:
    """The mnemonics and operands of each function, by its address."""
    functions: dict[int, list[tuple[str, str]]] = {}
    body: list[tuple[str, str]] = []
    for line in tool("objdump", "-d", "--no-show-raw-insn", image).splitlines():
        if start := FUNCTION.match(line):
            body = functions.setdefault(int(start[1], 16), [])
        elif instruction := INSTRUCTION.match(line):
            body.append((instruction[1], instruction[2].strip()))
    return functions


def read_frames(image: Path) -> dict[int, int]:
    """The largest frame of each function that has call frame information."""
    frames = {}
    for first, _, rows in FRAME.findall(tool("readelf", "--debug-dump=frames-interp", image)):
        places = re.findall(r"^[0-9a-f]+ +r(\d+)\+(\d+)", rows, re.MULTILINE)
        if all(register == "13" for register, _ in places):
            frames[int(first, 16)] = max((int(size) for _, size in places), default=0)
    return frames


def pushed_bytes(body: list[tuple[str, str]]) -> int:
    """Everything that the code takes from the stack, on all of its paths together."""
    total = 0
    for mnemonic, operands in body:
        if mnemonic.startswith(("push", "vpush")) or operands.startswith("sp!"):
            if mnemonic.startswith(("ldm", "vldm")):
                continue
            for first, last in re.findall(r"(\w+)(?:-\w(\d+))?[,}]", operands.split("{")[1]):
                count = int(last) - int(first[1:]) + 1 if last else 1
                total += count * (8 if first.startswith("d") else 4)
        elif step := re.search(r"\[sp, #-(\d+)\]!", operands):
            total += int(step[1])
        elif mnemonic.startswith("sub") and operands.startswith("sp,"):
            total += int(operands.rsplit("#", 1)[1])
    return total


def kernel_addresses(image: Path) -> set[int]:
    """The entries of the table of kernels, through which any indirect call goes. It is there only
    if the compiler has not made every call direct."""
    line = re.search(r"^(\w+) (\w+) . .*device::.*kTable.*$", tool("nm", "-CS", image), re.M)
    if line is None:
        return set()
    first, size = int(line[1], 16), int(line[2], 16)
    dump = tool(
        "objdump", "-s", f"--start-address={first}", f"--stop-address={first + size}", image
    )
    rows = re.findall(r"^ [0-9a-f]+ ((?:[0-9a-f]{8} )+)", dump, re.MULTILINE)
    return {word & ~1 for (word,) in struct.iter_unpack("<I", bytes.fromhex("".join(rows)))}


def stack_bound(image: Path) -> int:
    """The deepest chain of frames under any call of the API. The core has no recursion."""
    functions = read_functions(image)
    frames = read_frames(image)
    kernels = kernel_addresses(image) & functions.keys()

    @cache
    def owner(address: int) -> int:
        return max(start for start in functions if start <= address)

    def callees(start: int) -> set[int]:
        found = set()
        for mnemonic, operands in functions[start]:
            if mnemonic.startswith("bf"):
                continue  # Bit fields, or a Helium instruction that objdump takes for a branch.
            if mnemonic.startswith(("b", "cb")) and (target := TARGET.search(operands)):
                found.add(owner(int(target[1], 16)))
            elif mnemonic.startswith(("blx", "bx")) and operands != "lr":
                # Library routines return through other registers, and call no kernel.
                found |= kernels if start not in below_kernels else set()
        return found - {start}

    below_kernels = set(kernels)
    waiting = list(kernels)
    while waiting:
        waiting += [callee for callee in callees(waiting.pop()) if callee not in below_kernels]
        below_kernels.update(waiting)

    known: dict[int, int] = {}

    def depth(start: int) -> int:
        if start not in known:
            own = frames[start] if start in frames else pushed_bytes(functions[start])
            known[start] = 0  # The soft-float routines jump back and forth within one frame.
            known[start] = own + max(map(depth, callees(start)), default=0)
        return known[start]

    calls = re.findall(r"^(\w+) T onnxverify_", tool("nm", image), re.MULTILINE)
    return max(map(depth, {int(address, 16) for address in calls} & functions.keys()))
