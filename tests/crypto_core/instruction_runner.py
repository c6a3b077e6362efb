"""This module runs single machine instructions on the CPU, or in qemu, from states that a test chooses.

The module generates a program that, for each instruction in turn, reads a CPU state from standard input,
executes the instruction, and writes the resulting state to standard output.
"""

import struct
import subprocess

from proofs.disassembly import CodeConstant, MemoryOperand

X86_REGISTERS = ["rax", "rcx", "rdx", "rbx", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16))]
ARM_REGISTERS = [f"x{n}" for n in range(19)]
# A CPU state is a list of 64-bit words. It holds the general registers, then the flags, then sixteen vector
# registers, and then the memory on both sides of the address in the instruction's base register.
FLAGS_INDEX, VECTORS_INDEX, MEMORY_INDEX, POINTER_INDEX, STATE_WORDS = 19, 20, 84, 100, 120


def base_register_of(instruction):
    return next(
        (operand.base_register for operand in instruction.operands if isinstance(operand, MemoryOperand)),
        None,
    )


def _x86_program(instructions):
    registers = [(name, f"[state + {8 * i}]") for i, name in enumerate(X86_REGISTERS)]
    vectors = [(f"ymm{i}", f"[state + {8 * VECTORS_INDEX + 32 * i}]") for i in range(16)]

    def state_syscall(number, fd):
        return f"mov eax, {number}; mov edi, {fd}; lea rsi, [state]; mov edx, {8 * STATE_WORDS}; syscall"

    yield from [
        ".intel_syntax noprefix",
        "load:",
        state_syscall(0, 0),
        f"push [state + {8 * FLAGS_INDEX}]; popf",
    ]
    yield from (f"vmovdqa {name}, {address}" for name, address in vectors)
    yield from (f"mov {name}, {address}" for name, address in registers)
    yield from ["ret", "store:", f"pushf; pop [state + {8 * FLAGS_INDEX}]"]
    yield from (f"vmovdqa {address}, {name}" for name, address in vectors)
    yield from (f"mov {address}, {name}" for name, address in registers)
    yield from [state_syscall(1, 1), "ret", "_start:"]
    for instruction in instructions:
        yield "call load"
        if base_register := base_register_of(instruction):
            yield f"lea {base_register}, [state + {8 * POINTER_INDEX}]"
        if isinstance(literal := instruction.operands[-1], CodeConstant):
            # The last four bytes of the instruction are the distance to the constant that it reads. That
            # distance is replaced by 2, because the constant is placed right after the next two-byte jump.
            yield f".byte {str(list(instruction.encoding[:-4]))[1:-1]}; .long 2"
            yield f"jmp 1f; .quad {literal.value}; 1:"
        else:
            yield f".byte {str(list(instruction.encoding))[1:-1]}"
        yield "call store"
    yield "mov eax, 60; xor edi, edi; syscall"


def _arm_program(instructions):
    def state_syscall(number, fd):
        return f"mov x8, {number}; mov x0, {fd}; mov x1, x28; mov x2, {8 * STATE_WORDS}; svc 0"

    yield from ["load:", state_syscall(63, 0), f"ldr x0, [x28, {8 * FLAGS_INDEX}]; msr nzcv, x0"]
    yield from (f"ldr {name}, [x28, {8 * i}]" for i, name in enumerate(ARM_REGISTERS))
    yield from ["ret", "store:"]
    yield from (f"str {name}, [x28, {8 * i}]" for i, name in enumerate(ARM_REGISTERS))
    yield from [f"mrs x0, nzcv; str x0, [x28, {8 * FLAGS_INDEX}]", state_syscall(64, 1), "ret"]
    yield "_start: adrp x28, state; add x28, x28, :lo12:state"
    yield from (
        f"bl load; .inst {int.from_bytes(each.encoding, 'little')}; bl store" for each in instructions
    )
    yield "mov x8, 93; mov x0, 0; svc 0"


def run_instructions(build, is_arm, instructions, states, folder):
    program = (_arm_program if is_arm else _x86_program)(instructions)
    data = f".globl _start; .bss; .p2align 5; state: .zero {8 * STATE_WORDS}; .text"
    (folder / "harness.s").write_text("\n".join([data, *program, ""]))
    (folder / "states").write_bytes(b"".join(struct.pack(f"<{STATE_WORDS}Q", *state) for state in states))
    subprocess.run([build.compiler, "-nostdlib", "-static", "harness.s"], cwd=folder, check=True)
    with (folder / "states").open("rb") as before:
        after = subprocess.check_output([*build.emulator_command, folder / "a.out"], stdin=before)
    return list(map(list, struct.iter_unpack(f"<{STATE_WORDS}Q", after)))
