//! Whether TMA can use a matrix where it lies.

use warpkit_kernels::matmul::{B, C};
use warpkit_kernels::matrix::Matrix;
use warpkit_kernels::vector::VECTOR_BYTES;
use warpkit_std::tensor::{MapElement, ROW_BYTES, TensorMapSpec};

use super::Product;

/// A tensor map's coordinates are `i32`, and a tile may reach a little past the edge.
pub(super) const MAX_EXTENT: u64 = (1 << 31) - 1024;
const MAX_STRIDE_BYTES: u64 = 1 << 40;

/// A batch of matrices as TMA can address it.
#[derive(Debug)]
pub(crate) struct Mapping {
    address: u64,
    /// Columns, rows and matrices.
    extents: [u64; 3],
    row_step: u64,
    /// What every matrix's offset is a multiple of.
    pub matrix_step: u64,
    /// Whether the map's rows are the given matrix's columns.
    pub transposed: bool,
}

impl Mapping {
    /// The mapping of an operand's lines, whose low halves follow after `half` elements if it is
    /// split. In tf32, A must be K-major.
    pub fn of_operand(product: &Product, operand: usize, half: Option<u64>) -> Option<Self> {
        if !product.keeps_alignment(operand) {
            return None;
        }
        let (lines, count, size) = (
            product.lines(operand),
            product.line_count(operand),
            product.operand_bytes(),
        );
        let batches = product
            .own_batches(operand)
            .chain(half.map(|half| (2, half as i64)));
        Self::new(lines, [count, product.k], batches.clone(), size).or_else(|| {
            let across = Self::new(lines.transposed(), [product.k, count], batches, size)?;
            (size == 2 || operand == B).then_some(Self {
                transposed: true,
                ..across
            })
        })
    }

    /// The mapping of the Cs, if they are only written, and in whole vectors.
    pub fn of_output(product: &Product) -> Option<Self> {
        let size = product.output_bytes();
        if product.options.beta != 0.0
            || !(product.n * size as u64).is_multiple_of(VECTOR_BYTES as u64)
        {
            return None;
        }
        Self::new(
            product.matrices[C],
            [product.m, product.n],
            product.own_batches(C),
            size,
        )
    }

    /// The mapping of `count` dense partial tiles, whose rows are whole vectors.
    pub fn of_partials(address: u64, [rows, pitch]: [u64; 2], count: u64) -> Self {
        Self {
            address,
            extents: [pitch, rows, count],
            row_step: pitch,
            matrix_step: rows * pitch,
            transposed: false,
        }
    }

    fn new(
        matrix: Matrix,
        [rows, columns]: [u64; 2],
        batches: impl Iterator<Item = (u64, i64)>,
        size: usize,
    ) -> Option<Self> {
        let stride = |step: i64| {
            let bytes = u64::try_from(step).ok()?.checked_mul(size as u64)?;
            (bytes > 0 && bytes < MAX_STRIDE_BYTES && bytes.is_multiple_of(VECTOR_BYTES as u64))
                .then_some(step as u64)
        };
        let row_step = stride(matrix.row_step)?;
        let (mut matrix_step, mut last_offset) = (0, 0);
        for (extent, step) in batches.filter(|&(extent, _)| extent > 1) {
            matrix_step = gcd(matrix_step, stride(step)?);
            last_offset += (extent - 1) * step as u64;
        }
        if matrix_step == 0 {
            // One matrix: nothing steps over it, but the map must have a stride all the same.
            matrix_step = stride(matrix.row_step.checked_mul(rows as i64)?)?;
        }
        // cuda.h has each stride cover the whole axis before it, in whole strides of that axis.
        let nests = row_step >= columns
            && matrix_step.is_multiple_of(row_step)
            && matrix_step / row_step >= rows;
        let extents = [columns, rows, last_offset / matrix_step + 1];
        let fits = nests
            && matrix.column_step == 1
            && matrix.data.is_aligned_to(VECTOR_BYTES as u64)
            && extents.iter().all(|&extent| extent <= MAX_EXTENT);
        fits.then_some(Self {
            address: matrix.data.address(),
            extents,
            row_step,
            matrix_step,
            transposed: false,
        })
    }

    /// The map for tiles of `rows`.
    pub fn spec(&self, element: MapElement, rows: u32) -> TensorMapSpec {
        let strides =
            [self.row_step, self.matrix_step].map(|step| step * u64::from(element.size()));
        TensorMapSpec {
            address: self.address,
            element,
            extents: self.extents,
            strides,
            tile: [ROW_BYTES / element.size(), rows],
        }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
