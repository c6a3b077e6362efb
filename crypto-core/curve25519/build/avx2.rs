//! Generates the routines that multiply four field elements at once. `src/field/avx2.rs` has the layout.
//!
//! In: rsi = a, rdx = b, rcx = five vectors of scratch. Out: [rdi], which overlaps none of them.
//!
//! The product is summed a column at a time. ymm0 to ymm9 hold b's limbs, each times 19 for as long as
//! its products wrap past 2^255. a's limbs are operands in memory: VPMULUDQ reads the low half of each
//! lane, so the even limbs serve where they lie, and the odd ones are moved down into the scratch.

const LIMBS: usize = 10;
const SUMS: [&str; 2] = ["ymm10", "ymm11"];
const TERM: &str = "ymm12";
const CARRY: &str = "ymm13";
const NINETEEN: &str = "ymm14";
const MASKS: &str = "ymm15";

macro_rules! emit {
    ($routine:expr, $($line:tt)*) => { $routine.lines.push(format!($($line)*)) };
}

/// `weight` · a\[i\] · b\[j\], where the weight is 1, 2 or 4.
struct Term {
    i: usize,
    j: usize,
    weight: u32,
}

#[derive(Default)]
struct Routine {
    lines: Vec<String>,
    /// The register that points to b.
    b: &'static str,
    /// For each of b's limbs that is in its register, whether it is there times 19.
    loaded: [Option<bool>; LIMBS],
}

impl Routine {
    fn load(&mut self, j: usize, wraps: bool) {
        if self.loaded[j].replace(wraps) == Some(wraps) {
            return;
        }
        let mnemonic = ["vmovdqa", "vmovshdup"][j % 2];
        emit!(self, "{mnemonic} ymm{j}, [{} + {}]", self.b, j / 2 * 32);
        if wraps {
            emit!(self, "vpmuludq ymm{j}, ymm{j}, {NINETEEN}");
        }
    }

    /// Horner's rule over the weights: the heavier terms first, and the sum doubled between.
    fn column(&mut self, sum: &str, mut terms: Vec<Term>) {
        terms.sort_by_key(|term| std::cmp::Reverse(term.weight));
        let mut scale = terms[0].weight;
        for (index, &Term { i, j, weight }) in terms.iter().enumerate() {
            self.rescale(sum, &mut scale, weight);
            self.load(j, i + j >= LIMBS);
            let product = if index == 0 { sum } else { TERM };
            emit!(self, "vpmuludq {product}, ymm{j}, [{} + {}]", ["rsi", "rcx"][i % 2], i / 2 * 32);
            if index > 0 {
                emit!(self, "vpaddq {sum}, {sum}, {TERM}");
            }
        }
        self.rescale(sum, &mut scale, 1);
    }

    fn rescale(&mut self, sum: &str, scale: &mut u32, wanted: u32) {
        while *scale > wanted {
            emit!(self, "vpaddq {sum}, {sum}, {sum}");
            *scale /= 2;
        }
    }

    /// Carries through two columns, and stores them as a pair of limbs.
    fn store_pair(&mut self, pair: usize) {
        let [even, odd] = SUMS;
        if pair > 0 {
            emit!(self, "vpaddq {even}, {even}, {CARRY}");
        }
        emit!(self, "vpsrlq {CARRY}, {even}, 26");
        emit!(self, "vpaddq {odd}, {odd}, {CARRY}");
        emit!(self, "vpsrlq {CARRY}, {odd}, 25");
        emit!(self, "vpsllq {odd}, {odd}, 32");
        emit!(self, "vpblendd {even}, {even}, {odd}, 0xaa");
        emit!(self, "vpand {even}, {even}, {MASKS}");
        emit!(self, "vmovdqa [rdi + {}], {even}", pair * 32);
    }

    /// Adds 19 times the last carry to limb 0, and carries on into limb 1. It is too wide for VPMULUDQ.
    fn wrap(&mut self) {
        emit!(self, "vmovdqa ymm0, [rdi]");
        emit!(self, "vpxor ymm1, ymm1, ymm1");
        emit!(self, "vpblendd ymm1, ymm0, ymm1, 0xaa");
        emit!(self, "vpaddq ymm1, ymm1, {CARRY}");
        emit!(self, "vpaddq ymm2, {CARRY}, {CARRY}");
        emit!(self, "vpsllq ymm3, {CARRY}, 4");
        emit!(self, "vpaddq ymm1, ymm1, ymm2");
        emit!(self, "vpaddq ymm1, ymm1, ymm3");
        emit!(self, "vpsrlq {CARRY}, ymm1, 26");
        emit!(self, "vpand ymm1, ymm1, {MASKS}");
        emit!(self, "vpsllq {CARRY}, {CARRY}, 32");
        emit!(self, "vpaddd ymm0, ymm0, {CARRY}");
        emit!(self, "vpblendd ymm0, ymm1, ymm0, 0xaa");
        emit!(self, "vmovdqa [rdi], ymm0");
    }
}

/// `times(i, j)` is how often a\[i\] · b\[j\] is in the product.
fn routine(name: &str, b: &'static str, times: fn(usize, usize) -> u32) -> String {
    let mut routine = Routine { b, ..Routine::default() };
    emit!(routine, "core25519_routine core25519_avx2_{name}");
    emit!(routine, "vpbroadcastq {NINETEEN}, [rip + .Lnineteen]");
    emit!(routine, "vpbroadcastq {MASKS}, [rip + .Lmasks]");
    for i in (1..LIMBS).step_by(2).filter(|&i| (0..LIMBS).any(|j| times(i, j) > 0)) {
        emit!(routine, "vmovshdup {TERM}, [rsi + {}]", i / 2 * 32);
        emit!(routine, "vmovdqa [rcx + {}], {TERM}", i / 2 * 32);
    }
    for column in 0..LIMBS {
        let terms = (0..LIMBS).map(|i| {
            let j = (LIMBS + column - i) % LIMBS;
            // Two odd limbs each stand half a bit above 25.5 times their index.
            Term { i, j, weight: times(i, j) << (i & j & 1) }
        });
        routine.column(SUMS[column % 2], terms.filter(|term| term.weight > 0).collect());
        if column % 2 == 1 {
            routine.store_pair(column / 2);
        }
    }
    routine.wrap();
    emit!(routine, "core25519_end core25519_avx2_{name}\n");
    routine.lines.join("\n")
}

pub fn routines() -> String {
    [
        routine("mul", "rdx", |_, _| 1),
        routine("square", "rsi", |i, j| u32::from(i <= j) + u32::from(i < j)),
        ".p2align 3\n.Lnineteen: .quad 19\n.Lmasks: .long (1 << 26) - 1, (1 << 25) - 1\n".to_owned(),
    ]
    .concat()
}
