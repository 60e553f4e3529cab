//! The depths at which all of a view's lanes are cut into *parts*.

use bevy::prelude::*;
use encase::ShaderType;

use crate::plugin::{
    engine::{Buffers, Engine, GpuArray, GpuOrder, KernelName, Mirror, Recording},
    orders::ViewOrders,
};

pub(super) const CUTS: KernelName = KernelName::new("kernels/draw/cuts.wgsl");

/// Something that the CPU has ordered, and that is drawn between two parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, ShaderType)]
pub(crate) struct Cutter {
    /// From the eye.
    pub offset: Vec3,
    pub bias: f32,
    /// Decides ties with marked meshes.
    pub id: u32,
    /// Unless it is 0, this key stands in for the one of `offset` and `bias`.
    pub key: u32,
}

impl Cutter {
    /// The id of one that is no marked entity.
    pub const UNMARKED: u32 = u32::MAX;

    /// Before all particles with this key.
    pub fn at_key(key: u32) -> Self {
        Self { key: key.max(1), ..default() }
    }
}

/// `Params` in `cuts.wgsl`.
#[derive(ShaderType)]
pub(super) struct Params {
    cutters: u32,
    slices: u32,
}

#[derive(Default)]
pub(crate) struct Cuts {
    params: Mirror,
    cutters: Mirror,
    cuts: GpuArray,
}

impl Cuts {
    /// Returns how many parts each lane has: `slices` before each cutter, and after the last.
    pub fn prepare(&mut self, engine: &Engine, cutters: &[Cutter], slices: u32) -> u32 {
        let parts = (cutters.len() as u32 + 1) * slices;
        self.params.set(engine, &Params { cutters: cutters.len() as u32, slices });
        self.cutters.set(engine, cutters);
        self.cuts.fit(engine, parts + 1, size_of::<UVec2>());
        parts
    }

    pub fn record<'a>(&'a self, recording: &mut Recording<'a>, orders: &'a ViewOrders) {
        let mut buffers = self.buffers(&orders.entities.order, recording.engine);
        buffers.extend([
            ("view", orders.viewpoint.binding()),
            ("params", self.params.binding()),
            ("cutters", self.cutters.binding()),
        ]);
        recording.dispatch(CUTS, &buffers, 1);
    }

    pub(super) fn binding(&self) -> (&'static str, wgpu::BufferBinding<'_>) {
        ("cuts", self.cuts.binding())
    }

    /// What it takes to find the cuts in an order.
    pub fn buffers<'a>(&'a self, order: &'a GpuOrder, engine: &'a Engine) -> Buffers<'a> {
        let mut buffers = vec![self.binding()];
        buffers.extend(order.named_or_empty(["order_keys", "order_ids", "order_args"], engine));
        buffers
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(encase Cutter { offset, bias, id, key } == "Cutter" in "kernels/draw/cuts.wgsl");
    assert_twins!(encase Params { cutters, slices } == "Params" in "kernels/draw/cuts.wgsl");
}
