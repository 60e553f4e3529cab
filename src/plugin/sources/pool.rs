//! Copies of meshes in one buffer, where shaders can read any of them. Bevy has them in many, which
//! are not for storage. `pool.wgsl` is the counterpart on the GPU.

use bevy::{
    platform::collections::{HashMap, hash_map},
    prelude::*,
    render::{mesh::RenderMesh, render_asset::ExtractedAssets},
};
use bytemuck::{Pod, Zeroable};
use wgpu::{BufferBinding, BufferUsages};

use crate::{
    gpu::buffers::WORD,
    plugin::{
        adapter::{ABSENT, MeshAssets, MeshInputs, Queued, attribute_offsets},
        engine::{Engine, GpuArray, KernelName, Mirror, Recording, max_elements},
    },
};

pub(crate) const POSE: KernelName = KernelName::new("kernels/draw/pose.wgsl");

const HEADER_WORDS: u32 = (size_of::<Header>() as u64 / WORD) as u32;
/// The pool starts over once it has this many more unused words than used ones.
const SLACK: u32 = 1 << 18;

/// `Header` in `pool.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    vertices: u32,
    indices: u32,
    index_size: u32,
    stride: u32,
    offsets: [u8; 8],
}

/// `Pose` in `pose.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pose {
    mesh: u32,
    posed: u32,
    vertices: u32,
    first_joint: u32,
    morph: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Pooled {
    /// Of its header. It is never 0, and holds for this frame.
    pub address: u32,
    pub vertices: u32,
    pub triangles: u32,
    /// Then it may reach beyond its bounds.
    pub is_posed: bool,
    /// Then its vertices are in world space.
    pub is_skinned: bool,
}

struct Entry {
    pooled: Pooled,
    header: Header,
    end: u32,
    /// In this frame.
    is_used: bool,
    is_copied: bool,
    /// Then it is copied anew in each frame.
    is_writable: bool,
    /// What a posed copy is made with in this frame.
    pose: Option<(Pose, Mirror)>,
}

#[derive(Resource, Default)]
pub(crate) struct Pool {
    /// By mesh, and for a posed copy by the input of its entity too.
    entries: HashMap<(AssetId<Mesh>, Option<u32>), Entry>,
    /// How many words are taken, after the one at address 0.
    length: u32,
    was_full: bool,
    words: GpuArray,
    /// For each posed copy of this frame: what its kernel reads, and its vertices.
    poses: Vec<([wgpu::Buffer; 5], u32)>,
}

pub(crate) fn is_in_use(pool: Res<Pool>) -> bool {
    !pool.is_empty()
}

/// Forgets the meshes that have changed, and starts over once most of the pool has gone unused.
pub(crate) fn begin_frame(pool: ResMut<Pool>, changed: Res<ExtractedAssets<RenderMesh>>) {
    let pool = pool.into_inner();
    let mut used = 0;
    pool.entries.retain(|(mesh, _), entry| {
        used += (entry.end - entry.pooled.address) * u32::from(std::mem::take(&mut entry.is_used));
        !(changed.added.contains(mesh) || changed.modified.contains(mesh))
    });
    let allowed = if std::mem::take(&mut pool.was_full) { 0 } else { used + SLACK };
    if used == 0 || pool.length - used > allowed {
        *pool = default();
    }
}

impl Pool {
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// To be called in each frame for all that it uses. `None` if the mesh is no list of triangles, or too large.
    pub fn place(
        &mut self,
        engine: &Engine,
        assets: &MeshAssets,
        mesh: AssetId<Mesh>,
    ) -> Option<Pooled> {
        Some(self.entry(engine, assets, (mesh, None))?.pooled)
    }

    /// The same for one entity, whose copy is morphed and skinned if it has to be. That takes [`POSE`].
    pub fn place_posed(
        &mut self,
        engine: &Engine,
        assets: &MeshAssets,
        inputs: &MeshInputs,
        queued: &Queued,
    ) -> Option<Pooled> {
        let rest = self.place(engine, assets, queued.kind.mesh)?;
        if queued.is_plain {
            return Some(rest);
        }
        let ([first_joint, morph], mesh) =
            (inputs.pose(queued.input)?, assets.meshes.get(queued.kind.mesh)?);
        let entry = self.entry(engine, assets, (queued.kind.mesh, Some(queued.input)))?;
        let is_skinned = first_joint != u32::MAX && !entry.header.offsets[6..].contains(&ABSENT);
        let pose = Pose {
            mesh: rest.address,
            posed: entry.pooled.address,
            vertices: rest.vertices,
            first_joint: if is_skinned { first_joint } else { u32::MAX },
            morph: if mesh.has_morph_targets() { morph } else { u32::MAX },
        };
        entry.pose.get_or_insert_with(|| (pose, default())).0 = pose;
        Some(Pooled { is_posed: true, is_skinned, ..entry.pooled })
    }

    fn entry(
        &mut self,
        engine: &Engine,
        assets: &MeshAssets,
        key: (AssetId<Mesh>, Option<u32>),
    ) -> Option<&mut Entry> {
        let entry = match self.entries.entry(key) {
            hash_map::Entry::Occupied(entry) => entry.into_mut(),
            hash_map::Entry::Vacant(vacant) => {
                let entry = Entry::new(assets, key.0, self.length + 1)?;
                if entry.end > max_elements(engine, WORD as usize) {
                    self.was_full = true;
                    return None;
                }
                self.length = entry.end - 1;
                vacant.insert(entry)
            }
        };
        entry.is_used = true;
        Some(entry)
    }

    /// Copies what is new, once Bevy has made this frame's buffers.
    pub fn upload(&mut self, engine: &Engine, assets: &MeshAssets, inputs: &MeshInputs) {
        // Shaders read four words of any attribute.
        let words = (self.length + 4).min(max_elements(engine, WORD as usize));
        let is_new = self.words.fit(engine, words, WORD as usize);
        let mut encoder = None;
        self.poses.clear();
        for (&(mesh, _), entry) in &mut self.entries {
            entry.is_copied &= !is_new;
            if entry.is_used && !std::mem::replace(&mut entry.is_copied, !entry.is_writable) {
                let encoder =
                    encoder.get_or_insert_with(|| engine.device.create_command_encoder(&default()));
                entry.copy(engine, encoder, assets, mesh, self.words.buffer());
            }
            if let Some((pose, uniform)) = entry.pose.as_mut().filter(|_| entry.is_used) {
                let [joints, morphs, weights] = inputs.pose_buffers();
                let [joints, morphs, weights, targets] =
                    [joints, morphs, weights, assets.meshes.morph_targets(mesh)]
                        .map(|buffer| buffer.map_or(&engine.zeros, |buffer| buffer).clone());
                let uniform = uniform.set_slice(engine, &[*pose]).buffer.clone();
                self.poses.push(([uniform, joints, morphs, weights, targets], pose.vertices));
            }
        }
        if let Some(encoder) = encoder {
            engine.queue.submit([encoder.finish()]);
        }
    }

    pub fn record<'a>(&'a self, recording: &mut Recording<'a>) {
        for (buffers, vertices) in &self.poses {
            let names = ["pose", "joints", "morphs", "morph_weights", "morph_targets"];
            let buffers =
                names.into_iter().zip(buffers.iter().map(wgpu::Buffer::as_entire_buffer_binding));
            let buffers = Vec::from_iter(buffers.chain([("pool", self.words.binding())]));
            recording.dispatch(POSE, &buffers, *vertices);
        }
    }

    /// Only after [`upload`](Self::upload).
    pub fn binding(&self) -> BufferBinding<'_> {
        self.words.binding()
    }
}

impl Entry {
    fn new(assets: &MeshAssets, id: AssetId<Mesh>, address: u32) -> Option<Self> {
        let (mesh, triangles) = (assets.meshes.get(id)?, assets.meshes.triangles(id)?);
        let indices = assets.meshes.indices(id);
        // Bevy gives a very large mesh buffers of its own, which cannot be copied from.
        let mut buffers =
            [assets.meshes.vertices(id)?.0].into_iter().chain(indices.as_ref().map(|it| it.0));
        if !buffers.all(|buffer| buffer.usage().contains(BufferUsages::COPY_SRC)) {
            return None;
        }
        let (offsets, layout) =
            (attribute_offsets(mesh).map(|it| it.unwrap_or(ABSENT)), mesh.layout.0.layout());
        if offsets[0] == ABSENT {
            return None;
        }
        let (stride, index_size) = (
            (layout.array_stride / WORD) as u32,
            mesh.index_format().map_or(0, |it| it.byte_size() as u32),
        );
        let vertices = address + HEADER_WORDS;
        let header = Header {
            vertices,
            indices: vertices + mesh.vertex_count * stride,
            index_size,
            stride,
            offsets,
        };
        Some(Self {
            pooled: Pooled {
                address,
                vertices: mesh.vertex_count,
                triangles,
                is_posed: false,
                is_skinned: false,
            },
            end: header.indices + (3 * triangles * index_size).div_ceil(WORD as u32),
            header,
            is_used: true,
            is_copied: false,
            is_writable: assets.meshes.is_writable(id),
            pose: None,
        })
    }

    fn copy(
        &self,
        engine: &Engine,
        encoder: &mut wgpu::CommandEncoder,
        assets: &MeshAssets,
        mesh: AssetId<Mesh>,
        pool: &wgpu::Buffer,
    ) {
        let (header, bytes) = (self.header, |words: u32| u64::from(words) * WORD);
        engine.queue.write_buffer(pool, bytes(self.pooled.address), bytemuck::bytes_of(&header));
        let mut copy = |source: &wgpu::Buffer, offset, start, end| {
            encoder.copy_buffer_to_buffer(source, offset, pool, bytes(start), bytes(end - start));
        };
        if let Some((buffer, first)) = assets.meshes.vertices(mesh) {
            copy(buffer, bytes(first * header.stride), header.vertices, header.indices);
        }
        if let Some((buffer, range)) = assets.meshes.indices(mesh) {
            copy(buffer, (range.start * header.index_size).into(), header.indices, self.end);
        }
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(pod Header { vertices, indices, index_size, stride, offsets } == "Header" in "kernels/draw/pose.wgsl");
    assert_twins!(pod Pose { mesh, posed, vertices, first_joint, morph } == "Pose" in "kernels/draw/pose.wgsl");
}
