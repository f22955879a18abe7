//! Arrays and expressions whose element type is chosen at run time, so that one compiled test
//! serves all ten.

use std::fmt;

use anyhow::{Result, bail};
use ndarray::Axis;
use warpkit::{DType, Device, DeviceArray, DeviceRef, DeviceView, Element, Expr, Mask, bf16, f16};
use warpkit_workspace::number::Number;

use super::{Layout, Value};

/// Evaluates `$body` with `$T` as the type that `$dtype` names, which is one of a trait's.
#[rustfmt::skip]
macro_rules! with_type {
    (Element $($rest:tt)*) => { with_type!([Mask warpkit::Mask, U8 u8, U16 u16, I32 i32, U32 u32, I64 i64, F16 warpkit::f16, Bf16 warpkit::bf16, F32 f32, F64 f64] $($rest)*) };
    (Numeric $($rest:tt)*) => { with_type!([U8 u8, U16 u16, I32 i32, U32 u32, I64 i64, F16 warpkit::f16, Bf16 warpkit::bf16, F32 f32, F64 f64] $($rest)*) };
    (Bitwise $($rest:tt)*) => { with_type!([Mask warpkit::Mask, U8 u8, U16 u16, I32 i32, U32 u32, I64 i64] $($rest)*) };
    (Integer $($rest:tt)*) => { with_type!([U8 u8, U16 u16, I32 i32, U32 u32, I64 i64] $($rest)*) };
    (Float $($rest:tt)*) => { with_type!([F16 warpkit::f16, Bf16 warpkit::bf16, F32 f32, F64 f64] $($rest)*) };
    ([$($variant:ident $type:ty),*], $dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            $(warpkit::DType::$variant => { type $T = $type; $body })*
            other => panic!("this is not defined for {other}"),
        }
    };
}
pub(crate) use with_type;

/// An element type, with the ways into and out of the untyped forms.
pub trait Typed: Element {
    fn from_value(value: Value) -> Self;
    fn to_value(self) -> Value;
    fn array(array: DeviceArray<Self>) -> Array;
    fn of_array(array: &Array) -> &DeviceArray<Self>;
    fn of_array_mut(array: &mut Array) -> &mut DeviceArray<Self>;
    fn lazy(expression: Expr<'_, Self>) -> Lazy<'_>;
    fn of_lazy<'a, 'b>(lazy: &'b Lazy<'a>) -> &'b Expr<'a, Self>;
}

macro_rules! types {
    ($($($variant:ident $type:ty),* => $from_value:expr, $to_value:expr;)*) => {
        pub enum Array {
            $($($variant(DeviceArray<$type>),)*)*
        }

        #[derive(Clone)]
        pub enum Lazy<'a> {
            $($($variant(Expr<'a, $type>),)*)*
        }

        $($(impl Typed for $type {
            fn from_value(value: Value) -> Self {
                let convert: fn(Value) -> Self = $from_value;
                convert(value)
            }

            fn to_value(self) -> Value {
                let convert: fn(Self) -> Value = $to_value;
                convert(self)
            }

            fn array(array: DeviceArray<Self>) -> Array {
                Array::$variant(array)
            }

            fn of_array(array: &Array) -> &DeviceArray<Self> {
                let Array::$variant(array) = array else { panic!("not {}", Self::DTYPE) };
                array
            }

            fn of_array_mut(array: &mut Array) -> &mut DeviceArray<Self> {
                let Array::$variant(array) = array else { panic!("not {}", Self::DTYPE) };
                array
            }

            fn lazy(expression: Expr<'_, Self>) -> Lazy<'_> {
                Lazy::$variant(expression)
            }

            fn of_lazy<'a, 'b>(lazy: &'b Lazy<'a>) -> &'b Expr<'a, Self> {
                let Lazy::$variant(expression) = lazy else { panic!("not {}", Self::DTYPE) };
                expression
            }
        })*)*

        impl Array {
            pub fn dtype(&self) -> DType {
                match self { $($(Self::$variant(_) => DType::$variant,)*)* }
            }

            pub fn shape(&self) -> &[usize] {
                match self { $($(Self::$variant(array) => array.shape(),)*)* }
            }

            pub fn lazy(&self) -> Lazy<'_> {
                match self { $($(Self::$variant(array) => array.lazy().into(),)*)* }
            }

            /// The elements in row-major order.
            pub fn values(&self) -> Result<Vec<Value>> {
                Ok(match self {$($(
                    Self::$variant(array) => array.to_vec()?.iter().map(|x| x.to_value()).collect(),
                )*)*})
            }

            fn view(&self, layout: &Layout) -> Result<Lazy<'_>> {
                Ok(match self { $($(Self::$variant(array) => layout.view(array)?.lazy().into(),)*)* })
            }
        }

        impl Lazy<'_> {
            pub fn dtype(&self) -> DType {
                match self { $($(Self::$variant(_) => DType::$variant,)*)* }
            }
        }
    };
}

types! {
    Mask Mask => |x| (x.int() != 0).into(), |x| bool::from(x).into();
    U8 u8, U16 u16, I32 i32, U32 u32 => |x| x.int() as Self, |x| Value::Int(x.into());
    I64 i64 => Value::int, Value::Int;
    F16 f16, Bf16 bf16, F32 f32, F64 f64 => |x| Self::narrow(x.float()), |x| Value::Float(x.widen());
}

impl<T: Typed> From<DeviceArray<T>> for Array {
    fn from(array: DeviceArray<T>) -> Self {
        T::array(array)
    }
}

impl<'a, T: Typed> From<Expr<'a, T>> for Lazy<'a> {
    fn from(expression: Expr<'a, T>) -> Self {
        T::lazy(expression)
    }
}

impl Array {
    pub fn upload(device: &Device, dtype: DType, values: &[Value]) -> Result<Self> {
        with_type!(Element, dtype, T => {
            let values: Vec<_> = values.iter().map(|&value| T::from_value(value)).collect();
            Ok(device.upload_slice(&values)?.into())
        })
    }
}

impl<'a> Lazy<'a> {
    pub fn typed<T: Typed>(&self) -> &Expr<'a, T> {
        T::of_lazy(self)
    }

    pub fn cast(&self, to: DType) -> Self {
        with_type!(Element, self.dtype(), T => {
            with_type!(Element, to, U => self.typed::<T>().cast::<U>().into())
        })
    }

    pub fn index(&self, axis: usize) -> Self {
        with_type!(Element, self.dtype(), T => self.typed::<T>().index(Axis(axis)).into())
    }

    pub fn eval(&self) -> Result<Array> {
        with_type!(Element, self.dtype(), T => Ok(self.typed::<T>().eval()?.into()))
    }
}

/// As [`Placed`](super::Placed), for any type.
pub struct Stored {
    buffer: Array,
    pub layout: Layout,
    /// The elements as they were uploaded, in row-major order.
    pub values: Vec<Value>,
}

const GUARD: Value = Value::Int(93);

impl Stored {
    pub fn new(
        device: &Device,
        dtype: DType,
        layout: Layout,
        value: &mut dyn FnMut() -> Value,
    ) -> Result<Self> {
        let positions = layout.positions();
        let mut buffer = vec![GUARD.cast(dtype); layout.buffer_len()];
        for &position in &positions {
            buffer[position] = value().cast(dtype);
        }
        Ok(Self {
            values: positions.iter().map(|&at| buffer[at]).collect(),
            buffer: Array::upload(device, dtype, &buffer)?,
            layout,
        })
    }

    pub fn lazy(&self) -> Result<Lazy<'_>> {
        self.buffer.view(&self.layout)
    }

    pub fn dtype(&self) -> DType {
        self.buffer.dtype()
    }

    pub fn view<T: Typed>(&self) -> Result<DeviceView<'_, T>> {
        Ok(self.layout.view(T::of_array(&self.buffer))?)
    }

    /// Lends the array as a mutable view, and gives its elements afterwards in row-major order.
    /// Fails if anything around them has changed.
    pub fn write<T: Typed>(
        &mut self,
        work: &mut dyn FnMut(&mut DeviceRef<T>) -> warpkit::Result<()>,
    ) -> Result<Vec<Value>> {
        self.layout.lend(T::of_array_mut(&mut self.buffer), work)?;
        self.read_back()
    }

    fn read_back(&self) -> Result<Vec<Value>> {
        let (mut buffer, guard) = (self.buffer.values()?, GUARD.cast(self.dtype()));
        let take = |at: usize| std::mem::replace(&mut buffer[at], guard);
        let result = self.layout.positions().into_iter().map(take).collect();
        if let Some(at) = buffer.iter().position(|&value| value != guard) {
            let offset = at as isize - self.layout.start as isize;
            bail!("the guard at offset {offset} became {:?}", buffer[at]);
        }
        Ok(result)
    }

    /// Evaluates `expression` into an array with `layout`, and gives what [`write`](Self::write) does.
    pub fn eval_into(
        device: &Device,
        expression: &Lazy<'_>,
        layout: &Layout,
    ) -> Result<Vec<Value>> {
        let dtype = expression.dtype();
        let mut out = Self::new(device, dtype, layout.clone(), &mut || GUARD)?;
        with_type!(Element, dtype, T => out.write(&mut |out| expression.typed::<T>().eval_into(out)))
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.buffer.dtype(), self.layout)
    }
}
