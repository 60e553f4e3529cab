//! A *mixed* lane draws pieces of every sort with `StandardMaterial`, in one draw on any device. The
//! GPU writes its indices, and its vertex stage reads meshes from the pool.

use bytemuck::{Pod, Zeroable};

use super::order::PieceOrder;
use crate::{
    gpu::buffers::WORD,
    plugin::{
        adapter::Traits,
        engine::{Buffers, Engine, GpuArray, KernelName, Mirror, Recording, SHAPE, max_elements},
        lanes::{
            brushes::{Brush, Mixing},
            means::Means,
            rounds::Rounds,
        },
        sources::pool::Pooled,
        status::{Status, Unready},
    },
};

const SIZES: KernelName = KernelName::new("kernels/pieces/sizes.wgsl");
const OFFSETS: KernelName = KernelName::new("kernels/pieces/offsets.wgsl");
const INDICES: KernelName = KernelName::new("kernels/pieces/indices.wgsl");

/// The bytes of a `Slot`, which are also those of a triangle's three indices.
pub(crate) const TRIANGLE_SIZE: usize = 12;

/// `Owner` in `mixed.wgsl`. The default is one that is in no mixed lane.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Owner {
    mesh: u32,
    pub(super) triangles: u32,
    traits: Traits,
    record: u32,
}

impl Owner {
    pub(super) fn quads(traits: Traits) -> Self {
        Self { mesh: 0, triangles: 2, traits, record: 0 }
    }

    /// Each piece is a copy of the mesh.
    pub fn whole(mesh: Pooled, traits: Traits) -> Self {
        // A piece has only three indices for each triangle to name its vertices by.
        let traits = traits | Traits::BY_CORNER.when(mesh.vertices > 3 * mesh.triangles);
        Self { mesh: mesh.address, triangles: mesh.triangles, traits, record: 0 }
    }

    pub(super) fn loose(mesh: Pooled, traits: Traits, record: u32) -> Self {
        let traits =
            traits | Traits::IS_LOOSE | Traits::BY_CORNER | Traits::IN_WORLD.when(mesh.is_skinned);
        Self { mesh: mesh.address, triangles: 1, traits, record }
    }
}

/// The most that the mixed lanes of a view can hold together.
pub(crate) fn max_triangles(engine: &Engine) -> u32 {
    // Triangles take at most half of an order. The rest is for whole meshes and particles.
    max_elements(engine, TRIANGLE_SIZE)
        .min(engine.max_index / 3)
        .min(max_elements(engine, WORD as usize) / 2)
}

/// Compiles all that a mixed lane takes.
pub(crate) fn mixed_brush(engine: &mut Engine, means: &mut Means, mixing: Mixing) -> Status<Brush> {
    let brush = means.brushes.of_mix(mixing);
    means.counts.is_compiling |= brush == Err(Unready::Compiling);
    Mixed::require(engine).and(brush)
}

#[derive(Default)]
pub(super) struct Mixed {
    pub pieces: PieceOrder,
    pub owner_table: Mirror,
    /// By element of the lanes. In a lane that is not mixed, its number is a particle's id.
    pub element_numbers: GpuArray,
    offsets: GpuArray,
    tile_counts: GpuArray,
    pub slots: GpuArray,
    pub indices: GpuArray,
    triangles: u32,
}

impl Mixed {
    pub fn require(engine: &mut Engine) -> Status {
        PieceOrder::require(engine)?;
        Rounds::require(engine)?;
        engine.require_all([SIZES, OFFSETS, INDICES])
    }

    /// Once `pieces` is prepared. All mixed lanes together have at most this many triangles.
    pub fn prepare(&mut self, engine: &Engine, owners: &[Owner], triangles: u32) {
        self.owner_table.set_slice(engine, owners);
        self.element_numbers.fit(engine, self.pieces.length(), WORD as usize);
        self.offsets.fit(engine, self.tiles() * SHAPE.tile(), WORD as usize);
        self.tile_counts.fit(engine, self.tiles(), WORD as usize);
        self.slots.fit(engine, triangles, TRIANGLE_SIZE);
        self.indices.fit(engine, triangles, TRIANGLE_SIZE);
        self.triangles = triangles;
    }

    /// For `offsets`, which has an entry for each piece and one for the total.
    fn tiles(&self) -> u32 {
        self.pieces.length() / SHAPE.tile() + 1
    }

    /// `buffers` has the order, the pool, and in `pieces` which piece each element is. It gains the offsets.
    pub fn record<'a>(&'a self, recording: &mut Recording<'a>, buffers: &mut Buffers<'a>) {
        buffers.extend([
            ("owner_table", self.owner_table.binding()),
            ("element_owners", self.pieces.order.candidates().binding()),
            ("element_numbers", self.element_numbers.binding()),
            ("offsets", self.offsets.binding()),
        ]);
        let own = [
            ("tile_counts", &self.tile_counts),
            ("slots", &self.slots),
            ("indices", &self.indices),
        ];
        let buffers = [&buffers[..], &own.map(|(name, array)| (name, array.binding()))].concat();
        recording.dispatch(SIZES, &buffers, self.tiles() * SHAPE.threads);
        recording.dispatch(OFFSETS, &buffers, self.tiles() * SHAPE.threads);
        recording.dispatch(INDICES, &buffers, self.triangles);
    }
}

#[test]
fn structs_match_their_twins() {
    crate::twins::assert_twins!(pod Owner { mesh, triangles, traits, record } == "Owner" in "kernels/pieces/indices.wgsl");
}
