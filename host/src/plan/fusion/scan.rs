//! How a scan is cut into lines or tiles.

use warpkit_kernels::fusion::{Settings, THREADS};
use warpkit_kernels::scan::{BATCH_BYTES, Path, Scan, Skeleton, Tree};
use warpkit_kernels::vector::VECTOR_BYTES;
use warpkit_kernels::walk::{Divisor, SmallDivisor};
use warpkit_std::GlobalPtr;

use super::space::Space;
use super::{Launch, is_large, is_light, largest_batch, widest};
use crate::grid::Grid;
use crate::info::DeviceInfo;
use crate::layout::Layout;
use crate::program::{Access, Goals, Operand, Program};

/// The most columns that a tile takes whole. With more, few threads would share each.
const MOST_WHOLE_COLUMNS: u64 = 64;
/// The columns of any other tile, unless there are few rows.
const RECTANGLE_COLUMNS: u64 = 32;
/// With this many lines side by side for each multiprocessor, a thread for each keeps memory busy.
const PLENTY_OF_LINES: u64 = 512;
/// A line of this many elements for each multiprocessor, counting those beside it in its tiles,
/// spends much of its time looking back.
const LONG_LINE: u64 = 1 << 17;
/// With a shorter side, neighbouring rows share their sectors through the cache.
const LEAST_TRANSPOSED_SIDE: usize = 16;

/// Whether an operand of a scan of `len` elements is dense across the rows of the tiles. They would
/// use one element of each sector, so it is faster to store the input first, and scan it in place.
pub(crate) fn is_transposed(layout: &Layout, len: usize) -> bool {
    let mut strides = layout
        .axes()
        .rev()
        .filter(|&(side, _)| side > 1)
        .map(|(side, stride)| (side, stride.abs()));
    let is_long = |side| side >= LEAST_TRANSPOSED_SIDE;
    layout.len() == len
        && strides
            .next()
            .is_some_and(|(side, stride)| is_long(side) && stride > 1)
        && strides.any(|(side, stride)| is_long(side) && stride == 1)
}

pub(crate) struct ScanPlan {
    /// With null pointers for the tree.
    pub params: Scan,
    pub launch: Launch,
    pub grid: Grid,
    /// The bytes of the tree's nodes, if a line goes on from one tile to another.
    pub tree_bytes: Option<usize>,
}

/// The shape of a tile.
struct Tile {
    path: Path,
    rows: u64,
    columns: u64,
    lanes: u64,
    /// What the elements in a vector must divide.
    granule: u64,
}

impl Tile {
    /// For a matrix of `rows` and `columns`, with lines of `length`. A thread takes `depth` rows.
    fn new([rows, columns, length]: [u64; 3], depth: u64, width: u64) -> Self {
        let threads = u64::from(THREADS);
        let (path, tile_columns) = match columns {
            1 => (Path::Column, 1),
            _ if columns <= MOST_WHOLE_COLUMNS => (Path::Rows, columns),
            _ => {
                let lanes = rows.div_ceil(depth).next_power_of_two();
                (Path::Rectangles, (threads / lanes).max(RECTANGLE_COLUMNS))
            }
        };
        // The fewest of something with so many rows that make whole vectors.
        let step = |rows: u64| width >> (rows * tile_columns).trailing_zeros().min(width.ilog2());
        let mut lanes = threads / tile_columns;
        if lanes >= 4 * width {
            lanes -= lanes % step(depth);
        }
        // Tiles of whole lines need not wait for each other, which is worth a few idle threads.
        let (room, unit) = (lanes * depth, length * step(length));
        let tile_rows = match room - room % unit {
            whole if 8 * whole >= 7 * room && rows > room => whole,
            _ => room,
        };
        Self {
            path,
            rows: tile_rows,
            columns: tile_columns,
            lanes,
            granule: match path {
                Path::Rectangles => columns,
                Path::Lines | Path::Column | Path::Rows => tile_rows * tile_columns,
            },
        }
    }
}

/// The bytes of values that a thread has in a tile, give or take one value. A multiprocessor must
/// hold a few tiles, so that memory stays busy while some wait. Larger ones look back less often.
fn thread_bytes(device: &DeviceInfo, length: u64, columns: u64) -> u32 {
    let is_long = columns <= MOST_WHOLE_COLUMNS
        && length * columns >= u64::from(device.multiprocessors()) * LONG_LINE;
    match device.shared_bytes_per_block() >> 10 {
        ..96 => 64,
        200.. if is_long => 256,
        _ => 128,
    }
}

/// The look-back's radix, as a power of two. A higher one has fewer nodes wait for each other, but
/// more of them to be read by a column's `lanes`.
fn radix_shift(lanes: u64) -> u32 {
    lanes.ilog2().clamp(2, 5)
}

impl ScanPlan {
    /// The plan that scans along `axis` of `shape`, which is not empty.
    pub fn new(
        device: &DeviceInfo,
        program: &Program<'_>,
        (shape, axis): (&[usize], usize),
        skeleton: &'static Skeleton,
        goals: Goals,
    ) -> Self {
        let count = |sides: &[usize]| sides.iter().product::<usize>() as u64;
        let (len, length) = (count(shape), shape[axis] as u64);
        let (mut rows, mut columns) = (count(&shape[..=axis]), count(&shape[axis + 1..]));
        let mut space = Space::new(program, shape, is_large(device, len as usize));

        let depth = thread_bytes(device, length, columns) / skeleton.value_bytes - 1;
        let batch = largest_batch(program).min(BATCH_BYTES as u32 / skeleton.value_bytes);
        let full = batch.min(VECTOR_BYTES as u32 / widest(program).max(skeleton.value_bytes));
        let mut tile = Tile::new([rows, columns, length], depth.into(), full.into());
        let is_plenty = len / length >= u64::from(device.multiprocessors()) * PLENTY_OF_LINES;
        if tile.path == Path::Rectangles && is_plenty {
            (rows, columns) = (length, len / length);
            tile = Tile {
                path: Path::Lines,
                rows,
                columns: THREADS.into(),
                lanes: 1,
                granule: 1,
            };
        }

        let runs = |wanted: &dyn Fn(usize) -> bool| space.runs(wanted, None);
        let [first, second] = match tile.path {
            Path::Lines => [runs(&|it| it == axis), runs(&|it| it != axis)],
            Path::Column | Path::Rows => [runs(&|_| true), Default::default()],
            Path::Rectangles => [runs(&|it| it > axis), runs(&|it| it <= axis)],
        };
        space.dimensions = [first, second, Default::default()];

        // Accesses that are not vectors coalesce only if neighbouring threads have neighbours.
        let suits = |&width: &u32| {
            let is_scattered = |of: &Operand<'_>| {
                of.layout.len() as u64 == len
                    && of.width.is_some()
                    && space.access(of, width) == Access::Elements
            };
            tile.granule.is_multiple_of(width.into()) && !program.operands.iter().any(is_scattered)
        };
        let mut widths = (0..=full.ilog2()).rev().map(|shift| 1 << shift);
        let width = widths.find(suits).unwrap_or(1);
        let settings = Settings {
            width_shift: width.ilog2(),
            vectors: batch / width,
            variant: tile.path.variant(depth),
        };
        let access = |operand: &Operand<'_>| space.access(operand, width);
        let mut launch = space.launch(skeleton.kernel.info(), settings, goals, access);
        launch.recipe.batch_dimension = usize::from(tile.path == Path::Rectangles);
        // With no bound, the assembler aims at one more block, and spills for all but these.
        let fits_more = matches!(
            (tile.path, skeleton.value_bytes),
            (Path::Lines, _) | (Path::Column, 4)
        );
        launch.recipe.limits_registers = !fits_more && is_light(&launch, program);

        let across = columns.div_ceil(tile.columns);
        let tiles = across * rows.div_ceil(tile.rows);
        let is_continued = rows > tile.rows && !tile.rows.is_multiple_of(length);
        let node_bytes = 2 * u64::from(skeleton.state_bytes);
        // The launch refuses a grid that is too large for these.
        let small = |count: u64| SmallDivisor::new(count.min(1 << 31) as u32);
        Self {
            params: Scan {
                length: Divisor::new(length),
                rows,
                columns,
                tile_rows: Divisor::new(tile.rows),
                tile_columns: small(tile.columns),
                tiles_across: small(across),
                lanes: small(tile.lanes),
                short_length: small(length.min(1 << 30)),
                tree: Tree {
                    counter: GlobalPtr::null(),
                    nodes: GlobalPtr::null(),
                    radix_shift: radix_shift(tile.lanes),
                },
            },
            launch,
            grid: Grid::blocks(tiles).shared_bytes(match tile.path {
                Path::Lines => 0,
                Path::Column | Path::Rows | Path::Rectangles => skeleton.shared_bytes(depth),
            }),
            tree_bytes: is_continued.then_some((tiles * tile.columns * node_bytes) as usize),
        }
    }
}
