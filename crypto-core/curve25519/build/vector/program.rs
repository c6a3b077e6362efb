//! This module records a straight-line program of vector operations, and turns it into assembly.
//!
//! Each operation defines a new value. The operations keep their order, and the values are then given the
//! sixteen registers that AVX2 has. Nothing here is trusted, because the proofs read the assembled bytes.

use std::fmt::Write;

const REGISTERS: usize = 16;
const COMMUTATIVE: [&str; 6] = ["vpaddd", "vpaddq", "vpand", "vpmuludq", "vpmadd52luq", "vpmadd52huq"];

/// A `Value` is one 256-bit vector.
#[derive(Clone, Copy, PartialEq)]
pub struct Value(usize);

#[derive(Clone, Default)]
struct Operation {
    mnemonic: &'static str,
    /// A store has no result.
    result: Option<Value>,
    /// The instruction adds to this value, whose register becomes the result's.
    accumulator: Option<Value>,
    /// These operands must be in registers.
    in_register: Option<Value>,
    /// The last operand may be in memory.
    anywhere: Option<Value>,
    /// This is an immediate operand, or the address of a store or of a broadcast.
    suffix: Option<String>,
}

#[derive(Default)]
pub struct Program {
    operations: Vec<Operation>,
    /// Each value has an address here from the moment at which it is in memory.
    addresses: Vec<Option<String>>,
    constants: Vec<([u64; 4], Value)>,
}

impl Program {
    /// Returns the vector at an address such as `rdi+32`. It is loaded only where it has to be.
    pub fn input(&mut self, address: String) -> Value {
        self.addresses.push(Some(format!("[{address}]")));
        Value(self.addresses.len() - 1)
    }

    pub fn constant(&mut self, words: [u64; 4]) -> Value {
        if let Some(&(_, value)) = self.constants.iter().find(|(known, _)| *known == words) {
            return value;
        }
        let value = self.input(format!("rip+9f+{}", 32 * self.constants.len()));
        self.constants.push((words, value));
        value
    }

    pub fn zero(&mut self) -> Value {
        self.define(Operation { mnemonic: "vpxor", ..Operation::default() })
    }

    pub fn broadcast(&mut self, address: &str) -> Value {
        let suffix = Some(format!("qword ptr [{address}]"));
        self.define(Operation { mnemonic: "vpbroadcastq", suffix, ..Operation::default() })
    }

    pub fn binary(&mut self, mnemonic: &'static str, a: Value, b: Value) -> Value {
        self.define(Operation { mnemonic, in_register: Some(a), anywhere: Some(b), ..Operation::default() })
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary("vpaddq", a, b)
    }

    /// Adds a term to a sum that may have none yet.
    pub fn accumulate(&mut self, sum: Option<Value>, term: Value) -> Value {
        sum.map_or(term, |sum| self.add(sum, term))
    }

    /// Applies an instruction to a value and a constant that is the same in every SIMD lane.
    pub fn with_word(&mut self, mnemonic: &'static str, a: Value, word: u64) -> Value {
        let constant = self.constant([word; 4]);
        self.binary(mnemonic, a, constant)
    }

    pub fn shift(&mut self, mnemonic: &'static str, a: Value, bits: u32) -> Value {
        let suffix = Some(bits.to_string());
        self.define(Operation { mnemonic, in_register: Some(a), suffix, ..Operation::default() })
    }

    /// Takes from `b` the 32-bit words whose bits are set in the mask, and the others from `a`.
    pub fn blend(&mut self, a: Value, b: Value, mask: u8) -> Value {
        let value = self.binary("vpblendd", a, b);
        self.last_operation().suffix = Some(mask.to_string());
        value
    }

    pub fn multiply_add(&mut self, mnemonic: &'static str, sum: Value, a: Value, b: Value) -> Value {
        let value = self.binary(mnemonic, a, b);
        self.last_operation().accumulator = Some(sum);
        value
    }

    pub fn store(&mut self, address: String, value: Value) {
        let (in_register, suffix) = (Some(value), Some(format!("[{address}]")));
        self.operations.push(Operation { mnemonic: "vmovdqa", in_register, suffix, ..Operation::default() });
    }

    fn define(&mut self, operation: Operation) -> Value {
        self.addresses.push(None);
        let value = Value(self.addresses.len() - 1);
        self.operations.push(Operation { result: Some(value), ..operation });
        value
    }

    fn last_operation(&mut self) -> &mut Operation {
        self.operations.last_mut().expect("one was just defined")
    }

    /// Returns the routine's assembly. Values for which no register is left go to the `scratch` addresses.
    pub fn assemble(self, name: &str, scratch: Vec<String>) -> String {
        let text = format!("core25519_begin_routine {name}\n");
        let mut allocator = RegisterAllocator {
            remaining: &self.operations,
            addresses: self.addresses,
            scratch: scratch.iter().map(|address| format!("[{address}]")).collect(),
            registers: [None; REGISTERS],
            text,
        };
        while let Some(operation) = allocator.remaining.first() {
            allocator.emit(operation.clone());
        }
        let mut text = allocator.text + &format!("core25519_end_routine {name}\n.p2align 5\n9:\n");
        for ([a, b, c, d], _) in self.constants {
            writeln!(text, ".quad {a}, {b}, {c}, {d}").unwrap();
        }
        text
    }
}

/// A `RegisterAllocator` emits the operations in order. When it runs out of registers, it gives up the value
/// that is needed last (Belady's rule).
struct RegisterAllocator<'a> {
    remaining: &'a [Operation],
    addresses: Vec<Option<String>>,
    scratch: Vec<String>,
    registers: [Option<Value>; REGISTERS],
    text: String,
}

impl RegisterAllocator<'_> {
    fn emit(&mut self, mut operation: Operation) {
        let is_loaded = |value: Option<Value>| value.is_some() && self.registers.contains(&value);
        if COMMUTATIVE.contains(&operation.mnemonic)
            && !is_loaded(operation.in_register)
            && is_loaded(operation.anywhere)
        {
            std::mem::swap(&mut operation.in_register, &mut operation.anywhere);
        }
        let Operation { mnemonic, result, accumulator, in_register, anywhere, suffix } = operation;
        let kept = [accumulator, in_register, anywhere];
        let [sum, first] = [accumulator, in_register].map(|value| value.map(|value| self.load(value, &kept)));
        let last = anywhere.map(|value| self.location(value));
        self.remaining = &self.remaining[1..];
        let Some(result) = result else {
            let address = suffix.expect("a store has an address");
            writeln!(self.text, "{mnemonic} {address}, ymm{}", first.unwrap()).unwrap();
            self.addresses[in_register.unwrap().0] = Some(address);
            return;
        };
        let target = sum.unwrap_or_else(|| self.free_register(&[]));
        self.registers[target] = Some(result);
        let mut operands: Vec<_> =
            [Some(target), first].iter().flatten().map(|n| format!("ymm{n}")).collect();
        operands.extend([last, suffix].into_iter().flatten());
        if operands.len() == 1 {
            operands = vec![operands[0].clone(); 3];
        }
        writeln!(self.text, "{mnemonic} {}", operands.join(", ")).unwrap();
    }

    fn register_of(&self, value: Value) -> Option<usize> {
        self.registers.iter().position(|&held| held == Some(value))
    }

    fn location(&self, value: Value) -> String {
        let in_memory = || self.addresses[value.0].clone().expect("a live value is somewhere");
        self.register_of(value).map_or_else(in_memory, |register| format!("ymm{register}"))
    }

    fn load(&mut self, value: Value, kept: &[Option<Value>]) -> usize {
        self.register_of(value).unwrap_or_else(|| {
            let (address, register) = (self.location(value), self.free_register(kept));
            writeln!(self.text, "vmovdqa ymm{register}, {address}").unwrap();
            self.registers[register] = Some(value);
            register
        })
    }

    /// Returns after how many operations a value is next needed, in a register if `needs_register`.
    fn next_use(&self, value: Value, needs_register: bool) -> Option<usize> {
        self.remaining.iter().position(|each| {
            [each.accumulator, each.in_register, each.anywhere.filter(|_| !needs_register)]
                .contains(&Some(value))
        })
    }

    fn free_register(&mut self, kept: &[Option<Value>]) -> usize {
        let distance = |register: &usize| match self.registers[*register] {
            Some(value) => {
                let in_register = self.next_use(value, self.addresses[value.0].is_some());
                [in_register, self.next_use(value, false)].map(|found| found.unwrap_or(usize::MAX))
            }
            None => [usize::MAX; 2],
        };
        let is_allowed = |register: &usize| {
            self.registers[*register].is_none() || !kept.contains(&self.registers[*register])
        };
        let register = (0..REGISTERS).filter(is_allowed).max_by_key(distance).unwrap();
        if let Some(value) = self.registers[register].take()
            && self.addresses[value.0].is_none()
            && self.next_use(value, false).is_some()
        {
            let address = self.free_scratch_address();
            writeln!(self.text, "vmovdqa {address}, ymm{register}").unwrap();
            self.addresses[value.0] = Some(address);
        }
        register
    }

    fn free_scratch_address(&self) -> String {
        let is_free = |address: &&String| {
            let mut holders =
                (0..self.addresses.len()).filter(|&i| self.addresses[i].as_ref() == Some(address));
            holders.all(|i| self.next_use(Value(i), false).is_none())
        };
        self.scratch.iter().find(is_free).expect("the scratch memory is large enough").clone()
    }
}
