//! This module holds the scalar multiplications of the back end `x86-64-adx`.
#![allow(unsafe_code, reason = "enters code that is compiled for AVX2")]

use core::arch::x86_64::__m256i;

use super::serial::{self, SerialScalarMul};
use super::{PointOf, ScalarMul};
use crate::field::x86_64::MulxAdxArithmetic;
use crate::u256::U256;

/// `AdxScalarMul` multiplies curve points with the x86-64 instructions MULX, ADCX and ADOX. It uses AVX2 only
/// to search the table of precomputed points, and never to multiply.
pub struct AdxScalarMul;

impl ScalarMul for AdxScalarMul {
    type Arithmetic = MulxAdxArithmetic;

    fn mul_base_point(scalar: &U256) -> PointOf<Self> {
        #[target_feature(enable = "avx2")]
        fn mul_base_point_with_avx2(scalar: &U256) -> PointOf<AdxScalarMul> {
            serial::sum_table_entries::<MulxAdxArithmetic, __m256i>(scalar)
        }
        // SAFETY: `Backend` selects this back end only on a CPU that has AVX2.
        unsafe { mul_base_point_with_avx2(scalar) }
    }

    fn vartime_multiscalar_mul(s: &U256, scalars: &[U256; 2], points: &[PointOf<Self>; 2]) -> PointOf<Self> {
        SerialScalarMul::vartime_multiscalar_mul(s, scalars, points)
    }
}
