//! The components that have an emitter's particles drawn.

use std::ops::Range;

use bevy::prelude::*;

/// Draws a [`ParticleSource`](crate::ParticleSource) with the `MeshMaterial3d` beside it, of any
/// material. That needs the `draw` feature. With `draw_2d`, 2D cameras draw its quads or meshes with a
/// `MeshMaterial2d<ColorMaterial>`.
///
/// Most methods take the offset of a field in your particle, in bytes.
///
/// ```
/// # use {bevy::prelude::*, bevy_gpu_sort::prelude::*, std::mem::offset_of};
/// #[repr(C)]
/// struct Puff { position: [f32; 3], size: f32, color: [f32; 4], frame: f32 }
///
/// # let (buffer, smoke) = (Handle::default(), Handle::<StandardMaterial>::default());
/// let emitter = (
///     ParticleSource::new::<Puff>(buffer),
///     ParticleLook::quads()
///         .size(offset_of!(Puff, size))
///         .color(offset_of!(Puff, color))
///         .flipbook(uvec2(6, 5), offset_of!(Puff, frame))
///         .soft(0.5),
///     MeshMaterial3d(smoke),
/// );
/// ```
#[derive(Component, Clone, Debug, PartialEq, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::particles::look"]
pub struct ParticleLook {
    pub(crate) shape: Shape,
    pub(crate) facing: Facing,
    pub(crate) scale: Vec3,
    pub(crate) color: Option<usize>,
    /// With whether there is one for each axis.
    pub(crate) size: Option<(usize, bool)>,
    pub(crate) rotation: Option<usize>,
    pub(crate) flipbook: Option<(UVec2, usize)>,
    pub(crate) stretch: Option<(usize, f32)>,
    pub(crate) soft: f32,
    pub(crate) fade: Vec2,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Reflect)]
#[type_path = "bevy_gpu_sort::plugin::particles::look"]
pub(crate) enum Shape {
    Quads,
    Meshes(Handle<Mesh>),
    /// With this many vertices each.
    Custom(u32),
}

/// How quads turn towards the camera.
#[derive(Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[reflect(Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::particles::look"]
pub enum Facing {
    /// Parallel to the screen.
    #[default]
    Plane,
    /// Towards where the camera is, so that large ones do not swing as it turns.
    Position,
    /// Upright along this direction in the space of the positions, and turning about it.
    Axis(Dir3),
}

impl Default for ParticleLook {
    fn default() -> Self {
        Self::quads()
    }
}

impl ParticleLook {
    /// Squares with sides of 1, in the space of the positions, that face the camera.
    pub fn quads() -> Self {
        Self {
            shape: Shape::Quads,
            facing: Facing::Plane,
            scale: Vec3::ONE,
            color: None,
            size: None,
            rotation: None,
            flipbook: None,
            stretch: None,
            soft: 0.0,
            fade: Vec2::ZERO,
        }
    }

    /// A copy of `mesh` for each particle. They are culled by the source's `cull_radius`.
    pub fn meshes(mesh: Handle<Mesh>) -> Self {
        Self { shape: Shape::Meshes(mesh), ..Self::quads() }
    }

    /// The material's own vertex shader makes triangles of this many vertices for each particle, with
    /// the help of `bevy_gpu_sort::api::particle`. They are culled by the source's `cull_radius`.
    pub fn custom(vertices: u32) -> Self {
        Self { shape: Shape::Custom(vertices), ..Self::quads() }
    }

    /// Four `f32`s of linear RGBA, which the material gets as vertex colours.
    pub fn color(self, offset: usize) -> Self {
        Self { color: Some(offset), ..self }
    }

    /// An `f32` that multiplies the size.
    pub fn size(self, offset: usize) -> Self {
        Self { size: Some((offset, false)), ..self }
    }

    /// An `f32` for each axis that multiplies the size: two for quads, and three for meshes.
    pub fn sizes(self, offset: usize) -> Self {
        Self { size: Some((offset, true)), ..self }
    }

    /// Multiplies the size of all particles, along their own axes.
    pub fn scale(self, scale: Vec3) -> Self {
        Self { scale, ..self }
    }

    /// For quads an `f32` that turns them anticlockwise, in radians. For meshes a quaternion, as
    /// x, y, z and w.
    pub fn rotation(self, offset: usize) -> Self {
        Self { rotation: Some(offset), ..self }
    }

    /// The textures are a grid of columns and rows, of at most 1,024 frames. The `f32` at `offset`
    /// counts them row by row and starts over after the last, and its fraction blends in the next.
    pub fn flipbook(self, grid: UVec2, offset: usize) -> Self {
        Self { flipbook: Some((grid, offset)), ..self }
    }

    /// How quads turn towards the camera.
    pub fn facing(self, facing: Facing) -> Self {
        Self { facing, ..self }
    }

    /// Turns the top of a quad along the velocity at `offset`, three `f32`s, and makes it longer by
    /// the way that it goes in `seconds`. That overrides the facing and the rotation.
    pub fn stretch(self, offset: usize, seconds: f32) -> Self {
        Self { stretch: Some((offset, seconds)), ..self }
    }

    /// Fades particles out over this distance before opaque geometry. The camera needs `DepthPrepass`.
    pub fn soft(self, distance: f32) -> Self {
        Self { soft: distance, ..self }
    }

    /// Fades particles in between these depths from the camera.
    pub fn fade_near(self, depths: Range<f32>) -> Self {
        Self { fade: vec2(depths.start, depths.end), ..self }
    }

    /// Whether particles need more than a colour, a radius, an angle and a frame.
    pub(crate) fn has_details(&self) -> bool {
        match self.shape {
            Shape::Quads => {
                self.stretch.is_some()
                    || matches!(self.size, Some((_, true)))
                    || self.scale.x != self.scale.y
            }
            Shape::Meshes(_) => true,
            Shape::Custom(_) => false,
        }
    }
}

/// Draws a [`ParticleSource`](crate::ParticleSource) as unlit, camera-facing squares in Bevy's transparent pass. It needs
/// the `draw` or the `draw_2d` feature. All billboards share one draw, whatever their textures.
#[derive(Component, Clone, Debug, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::particles::source"]
pub struct Billboards {
    /// The default is plain white. It looks as it does in an unlit `StandardMaterial`.
    pub texture: Handle<Image>,
    /// How a particle combines with what is behind it.
    pub blend: BillboardBlend,
    /// Multiplies the texture.
    pub color: Color,
    /// The length of a side, in the space of the positions.
    pub size: f32,
    /// Where in a particle four `f32`s of linear RGBA are, in bytes. They multiply `color`.
    pub color_field: Option<usize>,
    /// Where in a particle an `f32` is that multiplies `size`.
    pub size_field: Option<usize>,
    /// Where in a particle an `f32` is that turns it anticlockwise, in radians.
    pub rotation_field: Option<usize>,
}

impl Default for Billboards {
    fn default() -> Self {
        Self {
            texture: default(),
            blend: default(),
            color: Color::WHITE,
            size: 1.0,
            color_field: None,
            size_field: None,
            rotation_field: None,
        }
    }
}

impl Billboards {
    pub(super) fn look(&self) -> ParticleLook {
        ParticleLook {
            scale: Vec3::splat(self.size),
            color: self.color_field,
            size: self.size_field.map(|offset| (offset, false)),
            rotation: self.rotation_field,
            ..ParticleLook::quads()
        }
    }
}

/// How a billboard combines with what is behind it. As a component, it says so for an emitter with a
/// `ColorMaterial`, which has no way to add.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::particles::source"]
pub enum BillboardBlend {
    /// Covers it by its alpha.
    #[default]
    Alpha,
    /// Adds its colour times its alpha.
    Add,
}
