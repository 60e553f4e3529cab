//! Users' structs keep their layout, whatever attributes they have. naga's own is the reference.

use bevy_gpu_sort::{SortSpec, gpu::SortBuffers, wgsl};
use fastrand::Rng;
use wgpu::naga::{self, TypeInner};

use crate::engines::{DEFAULTS, Engine};

/// Sorts `words` by the `u32` at `key` in `element`, once as a key and once by comparing.
fn sort_both_ways(element: &str, key: &str, words: &[u32], length: u32) -> [Vec<u32>; 2] {
    let Engine { gpu, sorter, .. } = &DEFAULTS[1];
    let wgsl = format!(
        "{element}
        fn key(e: Element) -> u32 {{ return bitcast<u32>(e{key}); }}
        fn less(a: Element, b: Element) -> bool {{ return key(a) < key(b); }}"
    );
    [SortSpec::keys::<u32>(length).key_function(&wgsl), SortSpec::by_comparator(length, &wgsl)].map(
        |spec| {
            let buffer = gpu.upload(words);
            let sort = sorter.prepare(&spec, SortBuffers::new(&buffer));
            let sort = sort.unwrap_or_else(|error| panic!("{error}\n{wgsl}"));
            gpu.run(|encoder| sort.record(&mut encoder.begin_compute_pass(&Default::default())));
            gpu.download(&buffer)
        },
    )
}

#[test]
fn a_size_attribute_spaces_the_elements() {
    let sorted = sort_both_ways("struct Element { @size(8) k: u32 }", ".k", &[3, 0, 2, 0, 1, 0], 3);
    assert_eq!(sorted, [[1, 0, 2, 0, 3, 0]; 2]);
}

#[test]
fn padding_and_signalling_nans_move_with_their_element() {
    let (first, second) = ([1, 10, 11, 12, 0x7f80_0001, 0, 0, 13], [2, 20, 21, 22, 1, 2, 3, 23]);
    let element = "struct Element { k: u32, position: vec3<f32> }";
    for sorted in sort_both_ways(element, ".k", &[second, first].concat(), 2) {
        assert_eq!(sorted, [first, second].concat());
    }
}

/// The structs `Inner` and `Element`.
fn random_structs(rng: &mut Rng) -> String {
    const TYPES: [(&str, u32); 9] = [
        ("u32", 4),
        ("i32", 4),
        ("f32", 4),
        ("vec2<u32>", 8),
        ("vec3<f32>", 12),
        ("array<u32, 3>", 12),
        ("array<vec3<i32>, 2>", 32),
        ("mat3x2<f32>", 24),
        ("mat2x3<f32>", 32),
    ];
    let mut members = |more: &[&str]| {
        let mut members: Vec<_> = more.iter().map(|ty| (String::new(), *ty)).collect();
        for _ in 0..rng.u32(1..=3) {
            let (ty, size) = TYPES[rng.usize(..TYPES.len())];
            let size = format!("@size({}) ", size + rng.u32(..14));
            let align = format!("@align({}) ", 16 << rng.u32(..2));
            let attributes = [size, align].into_iter().filter(|_| rng.u8(..3) == 0).collect();
            members.insert(rng.usize(..=members.len()), (attributes, ty));
        }
        let members = members.iter().enumerate();
        String::from_iter(
            members.map(|(index, (attributes, ty))| format!("{attributes}m{index}: {ty}, ")),
        )
    };
    let inner = members(&[]);
    let nested = [&[][..], &["Inner"], &["array<Inner, 2>"]][inner.len() % 3];
    format!("struct Inner {{ {inner}}} struct Element {{ {}}}", members(nested))
}

/// The size of `Element`, and the path and the offset of each of its scalars.
fn layout(module: &naga::Module) -> (u32, Vec<(String, u32)>) {
    fn scalars(module: &naga::Module, ty: &TypeInner) -> Vec<(String, u32)> {
        let within = |step: String, start: u32, ty: &TypeInner| {
            scalars(module, ty)
                .into_iter()
                .map(move |(path, at)| (format!("{step}{path}"), start + at))
        };
        let repeat = |count: u32, stride: u32, ty: &TypeInner| {
            (0..count).flat_map(|index| within(format!("[{index}]"), index * stride, ty)).collect()
        };
        match *ty {
            TypeInner::Vector { size, scalar } => {
                repeat(size as u32, 4, &TypeInner::Scalar(scalar))
            }
            TypeInner::Matrix { columns, rows, scalar } => {
                let stride = ty.size(module.to_ctx()) / columns as u32;
                repeat(columns as u32, stride, &TypeInner::Vector { size: rows, scalar })
            }
            TypeInner::Array { base, stride, .. } => {
                repeat(ty.size(module.to_ctx()) / stride, stride, &module.types[base].inner)
            }
            TypeInner::Struct { ref members, .. } => (members.iter().enumerate())
                .flat_map(|(index, member)| {
                    within(format!(".m{index}"), member.offset, &module.types[member.ty].inner)
                })
                .collect(),
            _ => vec![(String::new(), 0)],
        }
    }
    let (_, element) =
        module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some("Element")).unwrap();
    (element.inner.size(module.to_ctx()), scalars(module, &element.inner))
}

fn parse(wgsl: &str) -> naga::Module {
    naga::front::wgsl::parse_str(wgsl)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(wgsl)))
}

#[test]
fn random_structs_sort_by_any_member_and_move_whole() {
    let rng = &mut Rng::with_seed(1);
    let mut sorted_structs = 0;
    while sorted_structs < 12 {
        let structs = random_structs(rng);
        let (size, scalars) = layout(&parse(&structs));
        if size > 220 {
            continue;
        }
        let (key, offset) = &scalars[rng.usize(..scalars.len())];
        // Ordinary floats, which no GPU changes on their way to the key.
        let words: Vec<_> = (0..300 * size / 4).map(|_| (1.0 + rng.f32()).to_bits()).collect();
        let mut expected: Vec<_> = words.chunks(size as usize / 4).collect();
        expected.sort_by_key(|element| element[*offset as usize / 4]);
        for sorted in sort_both_ways(&structs, key, &words, 300) {
            assert!(sorted == expected.concat(), "by {key} of {structs}");
        }
        sorted_structs += 1;
    }
}

#[test]
fn random_structs_keep_their_layout_in_a_composed_shader() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..30 {
        let structs = random_structs(rng);
        let shader = format!(
            "#import bevy_gpu_sort::common::cell::Cells
            {structs}
            struct List {{ cells: Cells, @align(64) elements: array<Element> }}
            @group(0) @binding(0) var<storage, read_write> list: List;
            @compute @workgroup_size(1) fn main() {{
                list.elements[0] = list.elements[u32(modf(list.cells.per_unit).whole)];
            }}"
        );
        let (expected, text) =
            (layout(&parse(&structs)), wgsl::compose_text(&shader, &[]).unwrap());
        assert_eq!(layout(&wgsl::compose(&shader, &[]).unwrap()), expected, "{structs}");
        assert_eq!(layout(&parse(&text)), expected, "{text}");
        assert!(text.contains("@size(64) cells"), "{text}");
    }
}
