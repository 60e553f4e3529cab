//! Compares Rust structs with their twins in WGSL, without a device.

use std::any::type_name_of_val;

use encase::{
    ShaderType,
    internal::{CreateFrom, WriteInto},
};
use wgpu::naga::{Module, ScalarKind, StructMember, TypeInner};

use crate::{
    gpu::{
        buffers::shader_bytes,
        compose::Sources,
        variant::{Checks, UserModule, Variant},
    },
    shaders,
};

/// Panics unless a Rust struct and a WGSL struct agree in size, and in each member's name, offset,
/// size and scalar type. The Rust struct may spell out a nested struct, and have unlisted padding.
///
/// ```ignore
/// assert_twins!(encase Params { key_flip, key_mask } == "Params" in "kernels/request.wgsl");
/// assert_twins!(pod Row { position, id } == "Row" in "kernels/rows.wgsl", with ["A_FLAG"]);
/// ```
macro_rules! assert_twins {
    ($kind:ident $rust:ty { $($field:ident),* $(,)? } == $wgsl:literal in $file:literal $(, with $flags:expr)?) => {{
        let (value, size) = $crate::twins::assert_twins!(@value $kind $rust);
        let fields = [$($crate::twins::assert_twins!(@field $kind $rust, value.$field)),*];
        let flags: &[&[&'static str]] = &[$(&$flags)?];
        $crate::twins::compare(&fields, size, $wgsl, $file, &flags.concat());
    }};
    (@value encase $rust:ty) => { $crate::twins::numbered::<$rust>() };
    (@value pod $rust:ty) => { (<$rust as bytemuck::Zeroable>::zeroed(), size_of::<$rust>()) };
    (@field encase $rust:ty, $value:ident.$field:ident) => {
        $crate::twins::Field::numbered(stringify!($field), &$value.$field)
    };
    (@field pod $rust:ty, $value:ident.$field:ident) => {
        $crate::twins::Field {
            name: stringify!($field),
            ty: std::any::type_name_of_val(&$value.$field),
            offset: std::mem::offset_of!($rust, $field),
            size: size_of_val(&$value.$field),
        }
    };
}
pub(crate) use assert_twins;

pub(crate) struct Field {
    pub name: &'static str,
    pub ty: &'static str,
    pub offset: usize,
    pub size: usize,
}

impl Field {
    /// A field of what [`numbered`] gave.
    pub fn numbered<T: ShaderType + WriteInto>(name: &'static str, value: &T) -> Self {
        let bytes = shader_bytes(value);
        let offset = bytemuck::pod_read_unaligned::<u32>(&bytes[..4]) as usize;
        Self { name, ty: type_name_of_val(value), offset, size: bytes.len() }
    }
}

/// A value in which each word holds its own offset, and its size.
pub(crate) fn numbered<T: ShaderType + CreateFrom>() -> (T, usize) {
    let size = T::min_size().get() as u32;
    let bytes: Vec<u8> = (0..size).step_by(4).flat_map(u32::to_le_bytes).collect();
    (encase::StorageBuffer::new(bytes).create().unwrap(), size as usize)
}

#[track_caller]
pub(crate) fn compare(
    fields: &[Field],
    size: usize,
    name: &str,
    file: &'static str,
    flags: &[&'static str],
) {
    let module = compose(file, flags);
    let mut types = module.types.iter().map(|(_, ty)| ty);
    // naga_oil appends the module to an imported name.
    let ty =
        types.find(|ty| ty.name.iter().any(|full| full.split("X_naga_oil").next() == Some(name)));
    let Some(TypeInner::Struct { members, span }) = ty.map(|ty| &ty.inner) else {
        panic!("{file} has no struct `{name}`");
    };
    let compared = compare_members(&module, members, 0, fields);
    assert_eq!(compared, fields.len(), "Rust has fields that `{name}` lacks");
    assert_eq!(size, *span as usize, "the size of `{name}`");
}

/// Returns how many of `fields` it compared.
#[track_caller]
fn compare_members(
    module: &Module,
    members: &[StructMember],
    start: u32,
    fields: &[Field],
) -> usize {
    let mut compared = 0;
    for member in members {
        let (name, offset) = (member.name.as_deref().unwrap(), start + member.offset);
        let ty = &module.types[member.ty].inner;
        compared += match (fields.iter().find(|field| field.name == name), ty) {
            (Some(field), _) => {
                let wgsl = (offset as usize, ty.size(module.to_ctx()) as usize);
                assert_eq!((field.offset, field.size), wgsl, "the offset and size of `{name}`");
                let kinds = [
                    ("u32", ScalarKind::Uint),
                    ("i32", ScalarKind::Sint),
                    ("f32", ScalarKind::Float),
                ];
                if let Some(&(_, kind)) = kinds.iter().find(|(scalar, _)| *scalar == field.ty) {
                    assert_eq!(Some(kind), ty.scalar_kind().or(Some(kind)), "the type of `{name}`");
                }
                1
            }
            (None, TypeInner::Struct { members, .. }) => {
                compare_members(module, members, offset, fields)
            }
            (None, _) => panic!("Rust lacks the field `{name}`"),
        };
    }
    compared
}

/// With made-up values for all the numbers that shaders take, and a made-up particle key.
fn compose(file: &'static str, flags: &[&'static str]) -> Module {
    let sources = shaders::COMPUTE.iter().copied().flatten().map(|file| file.source);
    let numbers = (sources.flat_map(|source| source.split("#{").skip(1)))
        .filter_map(|rest| rest.split('}').next());
    let variant = (numbers.chain(flags.iter().copied()))
        .fold(Variant::new(file, Checks::All), |variant, name| variant.number(name, 4))
        .number("SORT_THREADS", 256)
        .user(particle_key().as_ref());
    let sources = Sources::new(|_, source| source.to_owned());
    sources.compose(&variant).unwrap_or_else(|error| panic!("{error}"))
}

#[cfg(feature = "bevy")]
pub(crate) fn particle_key() -> Option<UserModule> {
    let wgsl = "alias Element = vec4<f32>;
        fn key(e: Element, view: SortView) -> SortKey { return SortKey(e.x, true); }";
    Some(UserModule::new(wgsl, crate::gpu::user::UserFunction::ParticleKey).unwrap())
}

#[cfg(not(feature = "bevy"))]
pub(crate) fn particle_key() -> Option<UserModule> {
    None
}

#[test]
#[should_panic = "the offset and size of `start`"]
fn swapped_fields_are_noticed() {
    #[derive(Clone, Copy, bytemuck::Zeroable)]
    #[repr(C)]
    struct Block {
        end: u32,
        start: u32,
    }
    assert_twins!(pod Block { start, end } == "Block" in "kernels/radix/blocks.wgsl");
}

/// The size of a struct in plain WGSL, and its members' offsets.
#[cfg(feature = "any_draw")]
pub(crate) fn layout_of(name: &str, wgsl: &str) -> (usize, Vec<usize>) {
    let module = wgpu::naga::front::wgsl::parse_str(wgsl).unwrap();
    let (_, ty) = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap();
    let TypeInner::Struct { members, span } = &ty.inner else { unreachable!() };
    (*span as usize, members.iter().map(|member| member.offset as usize).collect())
}
