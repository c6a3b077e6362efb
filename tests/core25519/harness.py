"""Runs single instructions on the processor, or in qemu, from states that the test chooses.

The program takes a state from its input for each instruction in turn, and writes the state after it.
"""

import struct
import subprocess

from proofs.code import Address, Literal

X86_REGISTERS = ["rax", "rcx", "rdx", "rbx", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16))]
ARM_REGISTERS = [f"x{n}" for n in range(19)]
# A state's words: the registers, the flags, sixteen vectors, and the memory around the one pointer.
FLAGS, VECTORS, MEMORY, POINTER, WORDS = 19, 20, 84, 100, 120


def base_of(instruction):
    return next((operand.base for operand in instruction.operands if isinstance(operand, Address)), None)


def _x86_program(instructions):
    registers = [(name, f"[state + {8 * i}]") for i, name in enumerate(X86_REGISTERS)]
    vectors = [(f"ymm{i}", f"[state + {8 * VECTORS + 32 * i}]") for i in range(16)]

    def transfer(number, descriptor):
        return f"mov eax, {number}; mov edi, {descriptor}; lea rsi, [state]; mov edx, {8 * WORDS}; syscall"

    yield from [".intel_syntax noprefix", "load:", transfer(0, 0), f"push [state + {8 * FLAGS}]; popf"]
    yield from (f"vmovdqa {name}, {place}" for name, place in vectors)
    yield from (f"mov {name}, {place}" for name, place in registers)
    yield from ["ret", "store:", f"pushf; pop [state + {8 * FLAGS}]"]
    yield from (f"vmovdqa {place}, {name}" for name, place in vectors)
    yield from (f"mov {place}, {name}" for name, place in registers)
    yield from [transfer(1, 1), "ret", "_start:"]
    for instruction in instructions:
        yield "call load"
        if base := base_of(instruction):
            yield f"lea {base}, [state + {8 * POINTER}]"
        if isinstance(literal := instruction.operands[-1], Literal):
            # Its last four bytes are the literal's distance, which here is two: past a jump.
            yield f".byte {str(list(instruction.encoding[:-4]))[1:-1]}; .long 2"
            yield f"jmp 1f; .quad {literal.value}; 1:"
        else:
            yield f".byte {str(list(instruction.encoding))[1:-1]}"
        yield "call store"
    yield "mov eax, 60; xor edi, edi; syscall"


def _arm_program(instructions):
    def transfer(number, descriptor):
        return f"mov x8, {number}; mov x0, {descriptor}; mov x1, x28; mov x2, {8 * WORDS}; svc 0"

    yield from ["load:", transfer(63, 0), f"ldr x0, [x28, {8 * FLAGS}]; msr nzcv, x0"]
    yield from (f"ldr {name}, [x28, {8 * i}]" for i, name in enumerate(ARM_REGISTERS))
    yield from ["ret", "store:"]
    yield from (f"str {name}, [x28, {8 * i}]" for i, name in enumerate(ARM_REGISTERS))
    yield from [f"mrs x0, nzcv; str x0, [x28, {8 * FLAGS}]", transfer(64, 1), "ret"]
    yield "_start: adrp x28, state; add x28, x28, :lo12:state"
    yield from (
        f"bl load; .inst {int.from_bytes(each.encoding, 'little')}; bl store" for each in instructions
    )
    yield "mov x8, 93; mov x0, 0; svc 0"


def run(build, is_arm, instructions, states, folder):
    program = (_arm_program if is_arm else _x86_program)(instructions)
    data = f".globl _start; .bss; .p2align 5; state: .zero {8 * WORDS}; .text"
    (folder / "harness.s").write_text("\n".join([data, *program, ""]))
    (folder / "states").write_bytes(b"".join(struct.pack(f"<{WORDS}Q", *state) for state in states))
    subprocess.run([build.compiler, "-nostdlib", "-static", "harness.s"], cwd=folder, check=True)
    with (folder / "states").open("rb") as before:
        after = subprocess.check_output([*build.runner, folder / "a.out"], stdin=before)
    return list(map(list, struct.iter_unpack(f"<{WORDS}Q", after)))
