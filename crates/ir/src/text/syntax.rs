//! How operations and contract trees are spelt. One table serves printing and parsing.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::EntityRef;

use super::cursor::{Cursor, Parsed, quoted};
use crate::host::{Allocator, HostOp, Reach};
use crate::math::MathFn;
use crate::spec::*;
use crate::*;

pub(super) trait Syntax: Sized {
    fn print(&self) -> String;
    fn parse(cursor: &mut Cursor) -> Parsed<Self>;
}

/// Joins the parts that are not empty.
pub(super) fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

pub(super) fn flag(name: &str, is_set: bool) -> String {
    if is_set { name.to_owned() } else { String::new() }
}

/// Types that are one token, by `Display` and `FromStr`.
macro_rules! words {
    ($what:literal: $($ty:ty),*) => {$(
        impl Syntax for $ty {
            fn print(&self) -> String {
                self.to_string()
            }
            fn parse(cursor: &mut Cursor) -> Parsed<Self> {
                cursor.optional().map_or_else(|| cursor.expected($what), Ok)
            }
        }
    )*};
}

words!("a number": u32, u64, usize, i128);
words!("`true` or `false`": bool);
words!("a type": Type);
words!("`signed` or `unsigned`": Sign);
words!("a kind of check": Kind);
words!("an address space": Space);
words!("a keyword": Allocator, Reach);
words!("a keyword": UnaryOp, FloatOp, FloatRelation, Rounding, MathFn, Scope, Order, ClauseRole, Origin, Spelling, Queue);

/// Structs that are their fields in a row.
macro_rules! records {
    ($($ty:ident { $($field:ident),* })*) => {$(
        impl Syntax for $ty {
            fn print(&self) -> String {
                joined([$(self.$field.print()),*], " ")
            }
            fn parse(cursor: &mut Cursor) -> Parsed<Self> {
                Ok($ty { $($field: Syntax::parse(cursor)?),* })
            }
        }
    )*};
}

records! {
    Atomicity { scope, order }
    Span { start, end }
    Float { ty, node }
}

impl Syntax for Place {
    fn print(&self) -> String {
        let via = self.via.as_ref().map(|via| format!("via({})", via.print())).unwrap_or_default();
        joined([self.pointer.print(), via, self.offset.print(), self.old.print()], " ")
    }

    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        let pointer = Syntax::parse(cursor)?;
        let via = cursor.eat("via").then(|| cursor.in_parentheses(Syntax::parse)).transpose()?;
        Ok(Place { pointer, via, offset: Syntax::parse(cursor)?, old: Syntax::parse(cursor)? })
    }
}

/// An enum whose variants are `keyword` or `keyword(fields)`. A variant after `;` is spelt as
/// its one field is.
macro_rules! variants {
    ($ty:ident: $($keyword:literal => $variant:ident $(($($item:ident),*))? $({$($field:ident),*})?),*
        $(; $($flat:ident($inner:ident)),*)?) => {
        impl Syntax for $ty {
            fn print(&self) -> String {
                match self {
                    $($ty::$variant $(($($item),*))? $({$($field),*})? => {
                        let fields = joined([$($($item.print()),*)? $($($field.print()),*)?], ", ");
                        if fields.is_empty() { $keyword.into() } else { format!("{}({fields})", $keyword) }
                    })*
                    $($($ty::$flat(inner) => inner.print(),)*)?
                }
            }
            fn parse(cursor: &mut Cursor) -> Parsed<Self> {
                $(if cursor.eat($keyword) {
                    return variants!(@fields cursor, $ty, $variant $(($($item),*))? $({$($field),*})?);
                })*
                $($(
                    let left = cursor.rest().len();
                    let inner = $inner::parse(cursor);
                    if cursor.rest().len() < left {
                        return inner.map($ty::$flat);
                    }
                )*)?
                cursor.expected(concat!("a variant of `", stringify!($ty), "`"))
            }
        }
    };
    (@fields $cursor:ident, $ty:ident, $variant:ident) => { Ok($ty::$variant) };
    (@fields $cursor:ident, $ty:ident, $variant:ident($($item:ident),*)) => {
        $cursor.in_parentheses(|cursor| {
            $(let $item = Syntax::parse(cursor)?;)*
            Ok($ty::$variant($($item),*))
        })
    };
    (@fields $cursor:ident, $ty:ident, $variant:ident{$($field:ident),*}) => {
        $cursor.in_parentheses(|cursor| Ok($ty::$variant { $($field: Syntax::parse(cursor)?),* }))
    };
}

variants!(Op:
    "launch" => Launch(variable),
    "select" => Select,
    "float" => Float(op, mode),
    "float_compare" => FloatCompare(relations),
    "math" => Math(function),
    "offset" => Offset,
    "in_space" => InSpace(space),
    "map_shared" => MapShared,
    "box_bytes" => BoxBytes,
    "load" => Load(access),
    "store" => Store(access),
    "atomic" => Atomic(op, atomicity),
    "copy" => Copy { to_align, from_align },
    "fill" => Fill { align },
    "async_copy" => AsyncCopy { bytes },
    "async_commit" => AsyncCommit,
    "async_wait" => AsyncWait { pending },
    "background" => Background(op),
    "forget" => Forget(object),
    "unset" => Unset,
    "read" => Read(name),
    "arbitrary" => Arbitrary(what),
    "opaque" => Opaque(what),
    "unknown" => Unknown(what),
    "host" => Host(op),
    "barrier" => Barrier { shared, global },
    "named_barrier" => NamedBarrier { wait },
    "grid_barrier" => GridBarrier,
    "cluster_arrive" => ClusterArrive { releases },
    "cluster_wait" => ClusterWait,
    "mbarrier" => Mbarrier(op),
    "fence" => Fence(atomicity),
    "warp" => Warp(op),
    "active_mask" => ActiveMask,
    "assert" => Assert(text),
    "assume" => Assume,
    "subscript" => Subscript { array, count },
    "clause" => Clause(role, clause);
    Unary(UnaryOp), Binary(BinaryOp), Compare(Comparison), Cast(CastOp)
);
variants!(HostOp:
    "allocate" => Allocate(allocator), "free" => Free(allocator),
    "transfer" => Transfer { is_blocking }, "set" => Set, "launch" => Launch(kernel),
    "create_stream" => CreateStream, "create_event" => CreateEvent, "record" => Record,
    "follow" => Follow, "wait_stream" => WaitStream, "wait_event" => WaitEvent,
    "wait_device" => WaitDevice, "reset" => Reset,
    "arguments" => Arguments, "next_option" => NextOption,
    "parse" => Parse(sign), "input" => Input(sign), "read_file" => ReadFile,
    "outside" => Outside(usual), "random" => Random, "seed" => Seed, "text_length" => TextLength,
    "order" => Order { stops }, "foreign" => Foreign { name, reach }
);
variants!(BinaryOp:
    "add" => Add, "sub" => Sub, "mul" => Mul, "mul_high" => MulHigh(sign), "div" => Div(sign),
    "rem" => Rem(sign), "min" => Min(sign), "max" => Max(sign), "shl" => Shl, "shr" => Shr(sign),
    "and" => And, "or" => Or, "xor" => Xor
);
variants!(BackgroundOp:
    "copy" => Copy(queue), "commit" => Commit(queue), "wait" => Wait { queue, pending, reads_only },
    "attach" => Attach(queue), "complete" => Complete, "read" => Read(queue), "write" => Write(queue)
);
variants!(MbarrierOp:
    "init" => Init, "arrive" => Arrive { releases }, "pass" => Pass { acquires }, "other" => Other,
    "advance" => Advance
);
variants!(Comparison: "eq" => Eq, "ne" => Ne, "lt" => Lt(sign), "le" => Le(sign));
variants!(CastOp:
    "extend" => Extend(sign), "truncate" => Truncate, "bits" => Bits,
    "float_to_int" => FloatToInt(sign, rounding), "int_to_float" => IntToFloat(sign, rounding),
    "float_to_float" => FloatToFloat { rounding, saturate },
    "to_shared_address" => ToSharedAddress, "from_shared_address" => FromSharedAddress
);
variants!(AtomicOp:
    "add" => Add, "min" => Min(sign), "max" => Max(sign), "and" => And, "or" => Or, "xor" => Xor,
    "swap" => Swap, "compare_swap" => CompareSwap, "wrapping_inc" => WrappingInc,
    "wrapping_dec" => WrappingDec
);
variants!(WarpOp:
    "sync" => Sync, "shuffle" => Shuffle, "ballot" => Ballot, "match" => Match,
    "reduce" => Reduce(op)
);
variants!(Initial: "unset" => Unset, "input" => Input, "bytes" => Bytes(bytes));
variants!(Bool:
    "const" => Const(value), "not" => Not(a), "and" => And(a, b), "or" => Or(a, b),
    "implies" => Implies(a, b), "compare" => Compare(relation, a, b),
    "float_compare" => FloatCompare(relations, a, b), "forall" => Forall(span, body),
    "exists" => Exists(span, body), "distinct" => Distinct { pointer, scalar, span },
    "aligned" => Aligned { pointer, bytes }, "is_null" => IsNull(pointer)
);
variants!(Relation: "eq" => Eq, "ne" => Ne, "lt" => Lt, "le" => Le, "gt" => Gt, "ge" => Ge);
variants!(Int:
    "const" => Const(value), "arg" => Arg(arg, sign), "launch" => Launch(variable),
    "bound" => Bound(depth), "len" => Len { pointer, stride }, "load" => Load(place, scalar), "bytes" => Bytes(place),
    "binary" => Binary(op, a, b), "if" => If(condition, a, b), "sum" => Sum(span, body)
);
variants!(IntOp:
    "add" => Add, "sub" => Sub, "mul" => Mul, "div" => Div, "rem" => Rem, "min" => Min,
    "max" => Max, "shl" => Shl, "shr" => Shr, "and" => And, "or" => Or, "xor" => Xor
);
variants!(FloatNode:
    "const" => Const(bits), "arg" => Arg(arg), "load" => Load(place), "from_int" => FromInt(int),
    "convert" => Convert(float), "op" => Op(op, args), "math" => Math(function, args),
    "if" => If(condition, a, b)
);

/// Ids that are spelt by their number, as in `clause0`.
macro_rules! numbered {
    ($($ty:ident: $prefix:literal),*) => {$(
        impl Syntax for $ty {
            fn print(&self) -> String {
                self.to_string()
            }
            fn parse(cursor: &mut Cursor) -> Parsed<Self> {
                let word = cursor.word()?;
                let number = word.strip_prefix($prefix).and_then(|digits| digits.parse().ok());
                (number.filter(|&number| number < u32::MAX as usize).map($ty::new))
                    .ok_or_else(|| format!("expected a name like `{}0`, found `{word}`", $prefix))
            }
        }
    )*};
}

numbered!(ClauseId: "clause", ObjectId: "obj", FileId: "file");

impl<T: Syntax> Syntax for Box<T> {
    fn print(&self) -> String {
        T::print(self)
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        T::parse(cursor).map(Box::new)
    }
}

impl Syntax for Vec<Float> {
    fn print(&self) -> String {
        format!("({})", joined(self.iter().map(Float::print), ", "))
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        cursor.list(Float::parse)
    }
}

/// Hexadecimal digits in quotes.
impl Syntax for Vec<u8> {
    fn print(&self) -> String {
        quoted(&joined(self.iter().map(|byte| format!("{byte:02x}")), ""))
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        let digits = cursor.string()?;
        let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        let bytes: Option<_> = (0..digits.len()).step_by(2).map(byte).collect();
        bytes.ok_or_else(|| "expected pairs of hexadecimal digits".into())
    }
}

impl Syntax for Arc<str> {
    fn print(&self) -> String {
        quoted(self)
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        cursor.string().map(Arc::from)
    }
}

impl Syntax for Range<u64> {
    fn print(&self) -> String {
        format!("{}:{}", self.start, self.end)
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        let start = u64::parse(cursor)?;
        cursor.expect(":")?;
        Ok(start..u64::parse(cursor)?)
    }
}

impl<T: Syntax> Syntax for [T; 3] {
    fn print(&self) -> String {
        joined(self.iter().map(T::print), ", ")
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        Ok([T::parse(cursor)?, T::parse(cursor)?, T::parse(cursor)?])
    }
}

/// The members in a row, or `none`.
impl<T: enumset::EnumSetType + Syntax + std::str::FromStr> Syntax for enumset::EnumSet<T> {
    fn print(&self) -> String {
        if self.is_empty() {
            "none".into()
        } else {
            joined(self.iter().map(|item| item.print()), " ")
        }
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        if cursor.eat("none") {
            return Ok(Self::empty());
        }
        let first = T::parse(cursor)?;
        Ok(std::iter::successors(Some(first), |_| cursor.optional()).collect())
    }
}

impl Syntax for LaunchVar {
    fn print(&self) -> String {
        self.to_string()
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        let word = cursor.word()?;
        let variable = word.split_once('.').and_then(|(quantity, axis)| {
            let axis = ["x", "y", "z"].iter().position(|&name| name == axis)? as u8;
            Some(LaunchVar { quantity: quantity.parse().ok()?, axis })
        });
        variable.ok_or_else(|| format!("expected a name like `blockDim.x`, found `{word}`"))
    }
}

impl Syntax for Slot {
    fn print(&self) -> String {
        format!("{}, {}", self.argument, self.offset)
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        Ok(Slot { argument: Syntax::parse(cursor)?, offset: Syntax::parse(cursor)? })
    }
}

impl Syntax for Scalar {
    fn print(&self) -> String {
        joined([self.ty.print(), flag("signed", self.sign == Sign::Signed)], " ")
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        Ok(Scalar { ty: Type::parse(cursor)?, sign: cursor.optional().unwrap_or(Sign::Unsigned) })
    }
}

impl Syntax for FloatMode {
    fn print(&self) -> String {
        let rounding = flag(&self.rounding.print(), self.rounding != Rounding::default());
        joined([rounding, flag("flush", self.flush), flag("loose", self.loose)], " ")
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        let rounding = cursor.optional().unwrap_or_default();
        Ok(FloatMode { rounding, flush: cursor.eat("flush"), loose: cursor.eat("loose") })
    }
}

impl Syntax for Access {
    fn print(&self) -> String {
        let atomic = self.atomic.as_ref().map(Atomicity::print).unwrap_or_default();
        joined([self.align.print(), flag("volatile", self.volatile), atomic], " ")
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        let (align, volatile) = (u64::parse(cursor)?, cursor.eat("volatile"));
        let atomic = (cursor.peek() != ")").then(|| Atomicity::parse(cursor)).transpose()?;
        Ok(Access { align, atomic, volatile })
    }
}

/// The scalar, then the size if it differs, then the ranges of padding.
impl Syntax for Element {
    fn print(&self) -> String {
        let bytes = flag(&self.bytes.print(), *self != self.scalar.into());
        joined(
            [self.scalar.print(), bytes, joined(self.padding.iter().map(Range::print), " ")],
            ", ",
        )
    }
    fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        let mut element = Element::from(Scalar::parse(cursor)?);
        element.bytes = cursor.optional().unwrap_or(element.bytes);
        while cursor.peek() != ")" {
            element.padding.push(Range::parse(cursor)?);
        }
        Ok(element)
    }
}

/// The object that a declaration gives before its attributes are applied.
pub(super) fn default_object(label: &str, space: Space, element: Element) -> Object {
    let align =
        if space == Space::Global { Object::BUFFER_ALIGN } else { element.scalar.ty.bytes() };
    Object::new(label.trim_start_matches('@'), space, None, align, element)
}
