//! Keeps the layout of a user's structs. naga drops `@size` and `@align` whenever it prints WGSL,
//! which naga_oil has it do between modules, and wgpu for a browser.

use wgpu::naga::{self, Handle, Module, Type, TypeInner, proc::Layouter, valid};

use crate::SortError;

/// WGSL for `UserElement`, which holds an element as plain words, and for `user_element`, which reads
/// an `Element` out of those. Kernels move only the words, and so padding and NaNs move unchanged.
pub(super) fn element_as_words(module: &Module, element: Handle<Type>) -> String {
    let words = module.types[element].inner.size(module.to_ctx()) / 4;
    // As wide as divides the element, for fewer loads.
    let width = 1 << words.trailing_zeros().min(2);
    let chunk = if width == 1 { "u32".into() } else { format!("vec{width}<u32>") };
    let word = |word: u32| match width {
        1 => format!("user_words.chunks[{word}]"),
        _ => format!("user_words.chunks[{}][{}]", word / width, word % width),
    };
    format!(
        "struct UserElement {{ chunks: array<{chunk}, {}> }}
        fn user_element(user_words: UserElement) -> Element {{ return {}; }}",
        words / width,
        value_at(module, &module.types[element], 0, &word),
    )
}

/// An expression for the value of a host-shareable type at a byte offset.
fn value_at(module: &Module, ty: &Type, offset: u32, word: &impl Fn(u32) -> String) -> String {
    let part = |ty: &Type, within: u32| value_at(module, ty, offset + within, word);
    let repeat = |ty: &Type, count: u32, stride: u32| -> Vec<_> {
        (0..count).map(|index| part(ty, index * stride)).collect()
    };
    let unnamed = |inner| Type { name: None, inner };
    let (constructor, parts) = match ty.inner {
        TypeInner::Scalar(scalar) => {
            let name = match scalar.kind {
                naga::ScalarKind::Float => "f32",
                naga::ScalarKind::Sint => "i32",
                _ => "u32",
            };
            (format!("bitcast<{name}>"), vec![word(offset / 4)])
        }
        TypeInner::Vector { size, scalar } => {
            let size = size as u32;
            (format!("vec{size}"), repeat(&unnamed(TypeInner::Scalar(scalar)), size, 4))
        }
        TypeInner::Matrix { columns, rows, scalar } => {
            let column = unnamed(TypeInner::Vector { size: rows, scalar });
            let (columns, rows) = (columns as u32, rows as u32);
            (format!("mat{columns}x{rows}"), repeat(&column, columns, 4 * rows.next_power_of_two()))
        }
        TypeInner::Array { base, size: naga::ArraySize::Constant(count), stride } => {
            ("array".into(), repeat(&module.types[base], count.get(), stride))
        }
        TypeInner::Struct { ref members, .. } => (
            ty.name.clone().unwrap_or_default(),
            members.iter().map(|member| part(&module.types[member.ty], member.offset)).collect(),
        ),
        _ => unreachable!("no function can take another type from a buffer"),
    };
    format!("{constructor}({})", parts.join(", "))
}

/// For each member of each struct that naga prints, the `@size` that keeps the layout, if it takes one.
pub(crate) fn member_sizes(module: &Module) -> Vec<Option<u32>> {
    let mut layouts = Layouter::default();
    layouts.update(module.to_ctx()).expect("a valid module");
    let mut sizes = Vec::new();
    for (handle, ty) in module.types.iter() {
        let TypeInner::Struct { members, span } = &ty.inner else { continue };
        if module.special_types.predeclared_types.values().any(|&special| special == handle) {
            continue;
        }
        let starts = members[1..].iter().map(|next| (next.offset, next.ty));
        for (member, (end, next)) in members.iter().zip(starts.chain([(*span, handle)])) {
            let natural_end =
                layouts[next].alignment.round_up(member.offset + layouts[member.ty].size);
            let is_sized = !module.types[member.ty].inner.is_dynamically_sized(&module.types);
            sizes.push((is_sized && natural_end != end).then_some(end - member.offset));
        }
    }
    sizes
}

/// The module as WGSL that has the same layouts.
pub(crate) fn print(module: &Module) -> Result<String, SortError> {
    let info = valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all())
        .validate(module)
        .map_err(|error| SortError::Shader(error.to_string()))?;
    let text =
        naga::back::wgsl::write_string(module, &info, naga::back::wgsl::WriterFlags::empty())
            .map_err(|error| SortError::Shader(error.to_string()))?;
    // naga prints the structs in order, a member to a line.
    let (mut sizes, mut in_struct) = (member_sizes(module).into_iter(), false);
    let lines = text.lines().map(|line| {
        let is_member = in_struct && line != "}";
        in_struct = is_member || line.starts_with("struct ");
        match is_member.then(|| sizes.next().flatten()).flatten() {
            Some(size) => format!("    @size({size}) {}\n", line.trim_start()),
            None => format!("{line}\n"),
        }
    });
    Ok(lines.collect())
}
