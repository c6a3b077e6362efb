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
# registers, and then the four words at the address of the instruction's memory operand.
FLAGS_INDEX, VECTORS_INDEX, MEMORY_INDEX, STATE_WORDS = 19, 20, 84, 88


def memory_operand_of(instruction):
    return next((operand for operand in instruction.operands if isinstance(operand, MemoryOperand)), None)


def _x86_instruction(instruction, ifma_macros):
    last = instruction.operands[-1]
    if ifma_macros and instruction.mnemonic.startswith("vpmadd52"):
        text = "[rip+2f]" if isinstance(last, CodeConstant) else last
        text = f"[{last.base_register}+{last.offset}]" if isinstance(last, MemoryOperand) else text
        yield f"{instruction.mnemonic} {', '.join(instruction.operands[:2])}, {text}"
    elif isinstance(last, CodeConstant):
        # The last four bytes of the instruction are the distance to the constant that it reads.
        yield f".byte {str(list(instruction.encoding[:-4]))[1:-1]}; .long 2f - . - 4"
    else:
        yield f".byte {str(list(instruction.encoding))[1:-1]}"
    if isinstance(last, CodeConstant):
        yield f"jmp 1f; .p2align 5; 2: .quad {str(list(last.words))[1:-1]}; 1:"


def _x86_program(instructions, ifma_macros):
    registers = [(name, f"[state + {8 * i}]") for i, name in enumerate(X86_REGISTERS)]
    vectors = [(f"ymm{i}", f"[state + {8 * VECTORS_INDEX + 32 * i}]") for i in range(16)]

    def state_syscall(number, fd):
        return f"mov eax, {number}; mov edi, {fd}; lea rsi, [state]; mov edx, {8 * STATE_WORDS}; syscall"

    yield from [
        ".intel_syntax noprefix",
        ifma_macros,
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
        if memory := memory_operand_of(instruction):
            yield f"lea {memory.base_register}, [state + {8 * MEMORY_INDEX - memory.offset}]"
        yield from _x86_instruction(instruction, ifma_macros)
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


def run_instructions(build, is_arm, instructions, states, folder, ifma_macros=""):
    """`ifma_macros` take the place of the IFMA instructions on a CPU that lacks them."""
    program = _arm_program(instructions) if is_arm else _x86_program(instructions, ifma_macros)
    data = f".globl _start; .bss; .p2align 5; state: .zero {8 * STATE_WORDS}; .text"
    (folder / "harness.S").write_text("\n".join([data, *program, ""]))
    (folder / "states").write_bytes(b"".join(struct.pack(f"<{STATE_WORDS}Q", *state) for state in states))
    subprocess.run([build.compiler, "-nostdlib", "-static", "harness.S"], cwd=folder, check=True)
    with (folder / "states").open("rb") as before:
        after = subprocess.check_output([*build.emulator_command, folder / "a.out"], stdin=before)
    return list(map(list, struct.iter_unpack(f"<{STATE_WORDS}Q", after)))
