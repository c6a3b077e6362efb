//! This module generates the AVX2 assembly routines that multiply or square four field elements at once.
//! `src/field/avx2.rs` describes how an element is cut into ten limbs (pieces).
//!
//! On entry, rsi points to the operand a, rdx to the operand b, and rcx to five vectors of scratch memory.
//! The result is written at rdi, and must overlap none of those.
//!
//! The result is summed one limb at a time, like the columns of a long multiplication. The registers ymm0 to
//! ymm9 hold b's limbs. A limb is held times 19 for as long as its products land beyond 2^255, which is 19
//! modulo the field's prime. The limbs of a are memory operands. VPMULUDQ reads the low half of each 64-bit
//! word, so the even limbs are used where they lie, and the odd limbs are first moved down into the scratch.

const LIMB_COUNT: usize = 10;
const SUM_REGISTERS: [&str; 2] = ["ymm10", "ymm11"];
const PRODUCT_REGISTER: &str = "ymm12";
const CARRY_REGISTER: &str = "ymm13";
const NINETEEN_REGISTER: &str = "ymm14";
const LIMB_MASKS_REGISTER: &str = "ymm15";

macro_rules! emit {
    ($routine:expr, $($line:tt)*) => { $routine.lines.push(format!($($line)*)) };
}

/// A `PartialProduct` is one term of a long multiplication of a by b: one limb (piece) of a, times one limb
/// of b, times a weight of 1, 2 or 4.
struct PartialProduct {
    a_limb: usize,
    b_limb: usize,
    weight: u32,
}

/// A `RoutineBuilder` collects the lines of one AVX2 assembly routine while the routine is generated.
#[derive(Default)]
struct RoutineBuilder {
    lines: Vec<String>,
    b_pointer_register: &'static str,
    /// This array records, for each limb of the operand b, whether its register holds the limb times 19 or
    /// the plain limb. `None` means that the limb has not been loaded yet.
    loaded_times_19: [Option<bool>; LIMB_COUNT],
}

impl RoutineBuilder {
    fn emit_load_of_b_limb(&mut self, j: usize, wraps: bool) {
        if self.loaded_times_19[j].replace(wraps) == Some(wraps) {
            return;
        }
        let mnemonic = ["vmovdqa", "vmovshdup"][j % 2];
        emit!(self, "{mnemonic} ymm{j}, [{} + {}]", self.b_pointer_register, j / 2 * 32);
        if wraps {
            emit!(self, "vpmuludq ymm{j}, ymm{j}, {NINETEEN_REGISTER}");
        }
    }

    /// Emits the code that adds up the partial products of one limb of the result. The products with the
    /// largest weight come first, and the running sum is doubled whenever the weight halves (Horner's rule),
    /// so no product is scaled by itself.
    fn emit_column_sum(&mut self, sum: &str, mut terms: Vec<PartialProduct>) {
        terms.sort_by_key(|term| std::cmp::Reverse(term.weight));
        let mut sum_weight = terms[0].weight;
        for (index, &PartialProduct { a_limb: i, b_limb: j, weight }) in terms.iter().enumerate() {
            self.emit_doublings_down_to_weight(sum, &mut sum_weight, weight);
            self.emit_load_of_b_limb(j, i + j >= LIMB_COUNT);
            let product = if index == 0 { sum } else { PRODUCT_REGISTER };
            emit!(self, "vpmuludq {product}, ymm{j}, [{} + {}]", ["rsi", "rcx"][i % 2], i / 2 * 32);
            if index > 0 {
                emit!(self, "vpaddq {sum}, {sum}, {PRODUCT_REGISTER}");
            }
        }
        self.emit_doublings_down_to_weight(sum, &mut sum_weight, 1);
    }

    fn emit_doublings_down_to_weight(&mut self, sum: &str, sum_weight: &mut u32, target_weight: u32) {
        while *sum_weight > target_weight {
            emit!(self, "vpaddq {sum}, {sum}, {sum}");
            *sum_weight /= 2;
        }
    }

    /// Emits the code that propagates the carry through two neighbouring limbs of the result, and stores both
    /// limbs in one vector.
    fn emit_carry_and_store_of_limb_pair(&mut self, pair: usize) {
        let [even, odd] = SUM_REGISTERS;
        if pair > 0 {
            emit!(self, "vpaddq {even}, {even}, {CARRY_REGISTER}");
        }
        emit!(self, "vpsrlq {CARRY_REGISTER}, {even}, 26");
        emit!(self, "vpaddq {odd}, {odd}, {CARRY_REGISTER}");
        emit!(self, "vpsrlq {CARRY_REGISTER}, {odd}, 25");
        emit!(self, "vpsllq {odd}, {odd}, 32");
        emit!(self, "vpblendd {even}, {even}, {odd}, 0xaa");
        emit!(self, "vpand {even}, {even}, {LIMB_MASKS_REGISTER}");
        emit!(self, "vmovdqa [rdi + {}], {even}", pair * 32);
    }

    /// Emits the code that adds 19 times the carry out of the highest limb to the lowest limb, since 2^255 is
    /// 19 modulo the field's prime, and then carries into the second limb. The carry is too wide for the
    /// 32-bit multiplication VPMULUDQ, so shifts and additions multiply it by 19.
    fn emit_top_carry_reduction(&mut self) {
        emit!(self, "vmovdqa ymm0, [rdi]");
        emit!(self, "vpxor ymm1, ymm1, ymm1");
        emit!(self, "vpblendd ymm1, ymm0, ymm1, 0xaa");
        emit!(self, "vpaddq ymm1, ymm1, {CARRY_REGISTER}");
        emit!(self, "vpaddq ymm2, {CARRY_REGISTER}, {CARRY_REGISTER}");
        emit!(self, "vpsllq ymm3, {CARRY_REGISTER}, 4");
        emit!(self, "vpaddq ymm1, ymm1, ymm2");
        emit!(self, "vpaddq ymm1, ymm1, ymm3");
        emit!(self, "vpsrlq {CARRY_REGISTER}, ymm1, 26");
        emit!(self, "vpand ymm1, ymm1, {LIMB_MASKS_REGISTER}");
        emit!(self, "vpsllq {CARRY_REGISTER}, {CARRY_REGISTER}, 32");
        emit!(self, "vpaddd ymm0, ymm0, {CARRY_REGISTER}");
        emit!(self, "vpblendd ymm0, ymm1, ymm0, 0xaa");
        emit!(self, "vmovdqa [rdi], ymm0");
    }
}

/// Returns the assembly of a routine that multiplies a by b. `b` names the register that points to the second
/// operand. `multiplicity(i, j)` says how many times the product of a's limb i and b's limb j counts, which
/// lets a squaring compute each symmetric pair of products once.
fn generate_routine(name: &str, b: &'static str, multiplicity: fn(usize, usize) -> u32) -> String {
    let mut routine = RoutineBuilder { b_pointer_register: b, ..RoutineBuilder::default() };
    emit!(routine, "core25519_begin_routine core25519_avx2_{name}");
    emit!(routine, "vpbroadcastq {NINETEEN_REGISTER}, [rip + .Lnineteen]");
    emit!(routine, "vpbroadcastq {LIMB_MASKS_REGISTER}, [rip + .Lmasks]");
    for i in (1..LIMB_COUNT).step_by(2).filter(|&i| (0..LIMB_COUNT).any(|j| multiplicity(i, j) > 0)) {
        emit!(routine, "vmovshdup {PRODUCT_REGISTER}, [rsi + {}]", i / 2 * 32);
        emit!(routine, "vmovdqa [rcx + {}], {PRODUCT_REGISTER}", i / 2 * 32);
    }
    for column in 0..LIMB_COUNT {
        let terms = (0..LIMB_COUNT).map(|i| {
            let j = (LIMB_COUNT + column - i) % LIMB_COUNT;
            // Limb i starts at bit 25.5 · i, rounded up. An odd limb is therefore half a bit higher than its
            // index says, and the product of two odd limbs counts twice.
            PartialProduct { a_limb: i, b_limb: j, weight: multiplicity(i, j) << (i & j & 1) }
        });
        routine.emit_column_sum(SUM_REGISTERS[column % 2], terms.filter(|term| term.weight > 0).collect());
        if column % 2 == 1 {
            routine.emit_carry_and_store_of_limb_pair(column / 2);
        }
    }
    routine.emit_top_carry_reduction();
    emit!(routine, "core25519_end_routine core25519_avx2_{name}\n");
    routine.lines.join("\n")
}

pub fn generate_assembly() -> String {
    [
        generate_routine("mul", "rdx", |_, _| 1),
        generate_routine("square", "rsi", |i, j| u32::from(i <= j) + u32::from(i < j)),
        ".p2align 3\n.Lnineteen: .quad 19\n.Lmasks: .long (1 << 26) - 1, (1 << 25) - 1\n".to_owned(),
    ]
    .concat()
}
