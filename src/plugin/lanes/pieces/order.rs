//! One order of whole meshes, loose triangles and particles.

use bevy::{math::Affine3A, prelude::*};
use bytemuck::{Pod, Zeroable};
use encase::ShaderType;

use crate::{
    gpu::buffers::WORD,
    plugin::{
        engine::{Buffers, Engine, GpuArray, GpuOrder, KernelName, Mirror, OrderSpec, Recording},
        sources::pool::Pooled,
        status::Status,
    },
};

const MESHES: KernelName = KernelName::new("kernels/pieces/meshes.wgsl");
const TRIANGLES: KernelName = KernelName::new("kernels/pieces/triangles.wgsl");
const PARTICLES: KernelName = KernelName::new("kernels/pieces/particles.wgsl");
const KEYS: KernelName = KernelName::new("kernels/pieces/keys.wgsl");

/// `Params` in `arrays.wgsl`.
#[derive(Clone, Copy, Default, ShaderType)]
struct Params {
    first_triangle: u32,
    first_particle: u32,
    end: u32,
    loose_meshes: u32,
    first_kind: u32,
    first_record: u32,
}

/// `LooseMesh` in `triangles.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct LooseMesh {
    rows: [[f32; 4]; 3],
    bias: f32,
    mesh: u32,
    owner: u32,
    start: u32,
}

/// A mesh whose triangles are sorted, as a view sees it.
#[derive(Clone, Copy)]
pub(crate) struct SeenMesh {
    pub pooled: Pooled,
    /// It leads to offsets from the eye.
    pub transform: Affine3A,
    pub bias: f32,
}

/// How many pieces there are of each sort.
#[derive(Default)]
pub(crate) struct Census {
    /// How many ids there are, if whole meshes have joined.
    pub entities: u32,
    /// The owner of their kind 0, and the record of the first of them.
    pub first_kind: u32,
    pub first_record: u32,
    pub particles: u32,
    pub triangles: u32,
    pub(super) loose: Vec<LooseMesh>,
}

impl Census {
    pub fn add_triangles(&mut self, SeenMesh { pooled, transform, bias }: SeenMesh, owner: u32) {
        let rows = [0, 1, 2]
            .map(|row| transform.matrix3.row(row).extend(transform.translation[row]).into());
        self.loose.push(LooseMesh {
            rows,
            bias,
            mesh: pooled.address,
            owner,
            start: self.triangles,
        });
        self.triangles += pooled.triangles;
    }
}

#[derive(Default)]
pub(crate) struct PieceOrder {
    pub order: GpuOrder,
    /// By piece, as in `arrays.wgsl`.
    owners: GpuArray,
    numbers: GpuArray,
    params: Params,
    gpu_params: Mirror,
    loose: Mirror,
}

impl PieceOrder {
    /// Once this has succeeded, and any other order is ready, it can be prepared.
    pub fn require(engine: &mut Engine) -> Status {
        engine.require_all([MESHES, TRIANGLES, PARTICLES])?;
        OrderSpec::new(KEYS, 0).require_kernels(engine)
    }

    pub fn prepare(&mut self, engine: &mut Engine, census: &Census) -> Status {
        let &Census { entities, first_kind, first_record, particles, triangles, .. } = census;
        let (first_particle, loose_meshes) = (entities + triangles, census.loose.len() as u32);
        let end = first_particle + particles;
        self.params = Params {
            first_triangle: entities,
            first_particle,
            end,
            loose_meshes,
            first_kind,
            first_record,
        };
        self.gpu_params.set(engine, &self.params);
        self.loose.set_slice(engine, &census.loose);
        self.owners.fit(engine, end, WORD as usize);
        self.numbers.fit(engine, end, WORD as usize);
        self.order.prepare(engine, OrderSpec::new(KEYS, end))
    }

    pub fn length(&self) -> u32 {
        self.params.end
    }

    /// `sources` has what the kernels of the three sorts read, and `owner_lanes`. Returns the order,
    /// and each piece's owner and number.
    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        mut sources: Buffers<'a>,
    ) -> Buffers<'a> {
        let (Params { first_triangle, first_particle, end, .. }, keys) =
            (self.params, self.order.candidates());
        let mut arrays =
            vec![("owners", self.owners.binding()), ("numbers", self.numbers.binding())];
        sources.extend([
            ("params", self.gpu_params.binding()),
            ("loose", self.loose.binding()),
            ("piece_keys", keys.binding()),
        ]);
        sources.extend(arrays.clone());
        if first_triangle > 0 {
            // Only the meshes that are seen get a key.
            recording.before_pass(move |encoder| {
                encoder.clear_buffer(keys.buffer(), 0, Some(u64::from(first_triangle) * WORD))
            });
        }
        let sorts = [
            (MESHES, first_triangle),
            (TRIANGLES, first_particle - first_triangle),
            (PARTICLES, end - first_particle),
        ];
        for (kernel, count) in sorts.into_iter().filter(|&(_, count)| count > 0) {
            recording.dispatch(kernel, &sources, count);
        }
        self.order.record(recording, || sources);
        arrays.extend(self.order.named(["order_keys", "order_ids", "order_args"]));
        arrays
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        encase Params { first_triangle, first_particle, end, loose_meshes, first_kind, first_record } == "Params"
            in "kernels/pieces/triangles.wgsl"
    );
    assert_twins!(pod LooseMesh { rows, bias, mesh, owner, start } == "LooseMesh" in "kernels/pieces/triangles.wgsl");
}
