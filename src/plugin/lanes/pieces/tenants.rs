//! The pieces that a view draws in this frame, and which lane each is in.

use bevy::{asset::UntypedAssetId, platform::collections::HashMap, prelude::*};

use super::{
    choice::{Fit, needed_mixes},
    mixed::{Mixed, Owner, max_triangles, mixed_brush},
    order::{Census, SeenMesh},
};
use crate::plugin::{
    adapter::{Form, Traits},
    engine::Engine,
    lanes::{
        brushes::{Brush, Hosts, Mix, Mixing},
        groups::Groups,
        means::Means,
        reach::Reaches,
        rounds::Rounds,
    },
    orders::ViewOrders,
    sources::{
        cameras::View,
        control::Spot,
        particles::{DrawKind, Particles},
    },
    status::{Status, Unready},
};

/// Whole meshes and particles join mixed lanes up to this many triangles, of 24 bytes each.
const MAX_JOINED_TRIANGLES: u64 = 8 << 20;

/// A mesh whose triangles are in a mixed lane.
pub(crate) struct Loose {
    pub id: u32,
    pub input: u32,
    pub mesh: SeenMesh,
    pub mixing: Mixing,
}

/// The whole meshes that join the mixed lane.
pub(crate) struct Joined {
    pub mixing: Mixing,
    pub brush: Brush,
    /// By kind number.
    pub owners: Vec<Owner>,
    pub triangles: u64,
}

/// The emitters of one kind.
struct Tenant {
    own_brush: Brush,
    material: Option<UntypedAssetId>,
    mixing: Option<Mixing>,
    fit: Fit,
    /// Of those that the view sees.
    particles: u64,
    /// What they would be in a mixed lane.
    owner: Owner,
    triangles: u64,
}

#[derive(Default)]
pub(crate) struct Tenants {
    /// By kind, those that can be drawn.
    kinds: Vec<Option<Tenant>>,
    /// For each emitter of the roster, its kind if it is seen and drawn.
    emitters: Vec<Option<usize>>,
    /// Whether some that are seen are not drawn.
    has_undrawn: bool,
    /// Whether those are left out of the order, where they would count as changes between lanes.
    drops_undrawn: bool,
    pub loose: Vec<Loose>,
    joined: Option<Joined>,
    mixed: Vec<(Mix, (Brush, UntypedAssetId))>,
    /// How many more triangles could join.
    pub room: u64,
    pub reaches: Reaches,
    pub hosts: Hosts,
}

/// Who is in which lane.
#[derive(Default)]
pub(super) struct Assignment {
    /// Each lane's, with any one of its materials. Mixed ones come first.
    pub brushes: Vec<(Brush, Option<UntypedAssetId>)>,
    /// By owner, its lane counted from 1. Emitters come first, by their numbers.
    pub owner_lanes: Vec<u32>,
    /// Whether the one lane is the whole order.
    pub is_whole: bool,
    /// If the pieces need an order of their own: the pieces, their owners, and the most triangles.
    pub mixed: Option<(Census, Vec<Owner>, u32)>,
}

impl Tenants {
    /// Without `can_mix`, every emitter has a lane of its own sort.
    pub fn new(
        engine: &mut Engine,
        (view, orders): (&View, &ViewOrders),
        (loose, groups): (Vec<Loose>, &Groups),
        can_mix: bool,
        has_cutters: bool,
        means: &mut Means,
    ) -> Self {
        let loose_triangles: u32 = loose.iter().map(|it| it.mesh.pooled.triangles).sum();
        let room =
            MAX_JOINED_TRIANGLES.min(max_triangles(engine).saturating_sub(loose_triangles).into());
        let mut tenants = Self { loose, room: room * u64::from(can_mix), ..default() };
        if !has_cutters {
            // Reaches only decide which meshes and items cut the lanes.
            tenants.reaches = Reaches::everywhere();
        }
        tenants.find_kinds(view, means);
        let has_kernels = tenants.kinds.is_empty() || Rounds::require(engine).is_ok();
        if has_kernels && orders.particles.order.ready().is_some() {
            tenants.count_particles(view, orders, means);
        }
        for &Loose { id, mesh, .. } in tenants.loose.iter().filter(|_| has_cutters) {
            let mut bounds = means.table.bounds.get(id);
            bounds.radius = if mesh.pooled.is_posed { f32::MAX } else { bounds.radius };
            tenants.reaches.add(
                &bounds,
                (&Spot { bias: mesh.bias, ..default() }, false),
                view,
                &default(),
            );
        }
        tenants.find_hosts(groups);
        tenants.fit_into_room(engine, means);

        let emitters = tenants.seen().map(|it| (it.fit, Some(it.own_brush)));
        for mix in needed_mixes(
            tenants.loose_mixings().map(|it| (Fit::Only(it.mix), None)).chain(emitters),
        ) {
            let mixing = tenants.loose_mixings().chain(tenants.mixings()).find(|it| it.mix == mix);
            let mixing = mixing.expect("one that needs it");
            if let Ok(brush) = mixed_brush(engine, means, mixing) {
                tenants.mixed.push((mix, (brush, mixing.material)));
            }
        }
        let first_brush = tenants.seen().next().map(|it| it.own_brush);
        let takes_turns = tenants.seen().any(|it| Some(it.own_brush) != first_brush);
        tenants.drops_undrawn =
            tenants.has_undrawn && takes_turns && Mixed::require(engine).is_ok();
        tenants
    }

    /// What is hidden or out of sight compiles too, to be drawn at once when it shows.
    fn find_kinds(&mut self, view: &View, means: &mut Means) {
        let mut billboards = None;
        let tenant = |(kind, sources): &(DrawKind, Vec<Entity>)| {
            if kind.is_flat() {
                return None;
            }
            let mut find = || means.brushes.of_emitter(view.camera, kind);
            let brush = match kind.material() {
                None => billboards.get_or_insert_with(find).clone(),
                Some(_) => find(),
            };
            if kind.is_soft && !means.brushes.bevy.has_depth_prepass(view.camera) {
                let cure = "soft edges need depth; give the camera `DepthPrepass`";
                means.problems.advise(sources.iter().copied(), "ParticleLook", cure);
            }
            if let Err(Unready::Failed(error)) = &brush {
                sources.iter().for_each(|&source| {
                    means.problems.report(source, "MeshMaterial3d", error.clone())
                });
            }
            means.counts.is_compiling |= brush == Err(Unready::Compiling);
            let (material, mixing) =
                (kind.material(), means.brushes.emitter_mixing(view.camera, kind));
            Some(Tenant {
                own_brush: brush.ok()?,
                material,
                mixing,
                fit: if material.is_none() { Fit::Any } else { Fit::None },
                particles: 0,
                owner: default(),
                triangles: 0,
            })
        };
        self.kinds = means.particles.roster.kinds.iter().map(tenant).collect();
    }

    fn count_particles(&mut self, view: &View, orders: &ViewOrders, means: &Means) {
        let (Particles { roster, stances, .. }, placements) =
            (&*means.particles, &orders.particles.placements);
        self.emitters.reserve(stances.len());
        for ((admitted, stance), is_seen) in
            roster.emitters.iter().zip(stances).zip(placements.are_seen())
        {
            let tenant =
                admitted.kind.filter(|_| is_seen).and_then(|kind| self.kinds[kind].as_mut());
            self.has_undrawn |= is_seen && tenant.is_none();
            self.emitters.push(admitted.kind.filter(|_| tenant.is_some()));
            let Some(tenant) = tenant else { continue };
            tenant.particles += admitted.ids.len() as u64;
            self.reaches.add_emitter(stance, view, &placements.layers);
        }
    }

    fn find_hosts(&mut self, groups: &Groups) {
        let pieces = self.loose_mixings().chain(self.seen().filter_map(|it| it.mixing));
        let largest =
            groups.all.iter().filter_map(|group| Some((group.size.members, group.mixing?)));
        let largest = largest
            .filter(|(_, it)| it.mix.material_group.is_some())
            .max_by_key(|&(members, _)| members);
        self.hosts = Hosts::new(pieces.chain(largest.map(|(_, mixing)| mixing)));
        self.loose.iter_mut().for_each(|loose| loose.mixing = self.hosts.take_in(loose.mixing));
        for tenant in self.kinds.iter_mut().flatten() {
            tenant.mixing = tenant.mixing.map(|mixing| self.hosts.take_in(mixing));
            tenant.fit = tenant.mixing.map_or(tenant.fit, |mixing| Fit::Only(mixing.mix));
        }
    }

    fn fit_into_room(&mut self, engine: &Engine, means: &mut Means) {
        for tenant in
            self.kinds.iter_mut().flatten().filter(|it| it.particles > 0 && it.fit != Fit::None)
        {
            let traits =
                tenant.mixing.map_or(Traits::IS_PARTICLE | Traits::IS_BILLBOARD, |it| it.traits);
            let owner = match tenant.own_brush.form {
                Form::Mesh(mesh) => means
                    .pool
                    .place(engine, &means.assets, mesh)
                    .map(|mesh| Owner::whole(mesh, traits)),
                _ => Some(Owner::quads(traits)),
            };
            let triangles = |owner: &Owner| tenant.particles * u64::from(owner.triangles);
            match owner.filter(|owner| (1..=self.room).contains(&triangles(owner))) {
                Some(owner) => (tenant.triangles, tenant.owner) = (triangles(&owner), owner),
                None => tenant.fit = Fit::None,
            }
            self.room -= tenant.triangles;
        }
    }

    fn seen(&self) -> impl Iterator<Item = &Tenant> {
        self.kinds.iter().flatten().filter(|tenant| tenant.particles > 0)
    }

    /// One for each run of meshes with the same mix.
    fn loose_mixings(&self) -> impl Iterator<Item = Mixing> {
        self.loose.chunk_by(|a, b| a.mixing.mix == b.mixing.mix).map(|run| run[0].mixing)
    }

    /// Of all kinds of emitters, seen or not.
    pub fn mixings(&self) -> impl Iterator<Item = Mixing> {
        self.kinds.iter().flatten().filter_map(|tenant| tenant.mixing)
    }

    /// Counts from 0.
    fn mixed_lane(&self, fit: Fit) -> Option<usize> {
        self.mixed.iter().position(|&(mix, (brush, _))| {
            fit == Fit::Only(mix) || fit == Fit::Any && brush.takes_billboards
        })
    }

    pub fn has_lanes(&self) -> bool {
        !self.mixed.is_empty() || self.seen().next().is_some()
    }

    /// The mixed lane that all of them could be in, and how many more triangles it would then have.
    pub fn common_fit(&self) -> (Fit, u64) {
        let fits =
            self.loose_mixings().map(|it| Fit::Only(it.mix)).chain(self.seen().map(|it| it.fit));
        let unmixed = self.seen().filter(|it| self.mixed_lane(it.fit).is_none());
        (fits.fold(Fit::Any, Fit::and), unmixed.map(|it| it.triangles).sum())
    }

    /// Compiles the lane that would hold them all and these meshes too, or fails if there is none.
    pub fn lane_to_join(
        &self,
        engine: &mut Engine,
        means: &mut Means,
        mixing: Mixing,
    ) -> Status<Brush> {
        let brush = mixed_brush(engine, means, mixing)?;
        let has_billboards = self.seen().any(|it| it.fit == Fit::Any);
        if has_billboards && !brush.takes_billboards { Err(Unready::Loading) } else { Ok(brush) }
    }

    pub fn join(&mut self, meshes: Joined) {
        let Joined { mixing, brush, .. } = meshes;
        self.mixed = vec![(mixing.mix, (brush, mixing.material))];
        (self.joined, self.reaches) = (Some(meshes), Reaches::everywhere());
    }

    /// How many of the view's records are the emitters'. Those of the loose meshes follow.
    pub fn reserved_records(&self) -> u32 {
        if self.mixed.is_empty() || self.emitters.is_empty() {
            0
        } else {
            self.emitters.len() as u32 + 1
        }
    }

    /// `first_record` is that of the first mesh that has joined.
    pub(super) fn assign(&self, first_record: u32, means: &Means) -> Assignment {
        let mut brushes = Vec::from_iter(
            self.mixed.iter().map(|&(_, (brush, material))| (brush, Some(material))),
        );
        let mut own_lanes = HashMap::new();
        let lane_and_owner = |tenant: &Option<Tenant>| {
            let Some(tenant) = tenant.as_ref().filter(|it| it.particles > 0) else {
                return default();
            };
            let (lane, owner) =
                self.mixed_lane(tenant.fit).map(|lane| (lane, tenant.owner)).unwrap_or_else(|| {
                    let lane = own_lanes.entry(tenant.own_brush).or_insert_with(|| {
                        brushes.push((tenant.own_brush, tenant.material));
                        brushes.len() - 1
                    });
                    (*lane, default())
                });
            (lane as u32 + 1, owner)
        };
        let by_kind: Vec<(u32, Owner)> = self.kinds.iter().map(lane_and_owner).collect();
        let emitters = [&None]
            .into_iter()
            .chain(&self.emitters)
            .map(|kind| kind.map_or(default(), |kind| by_kind[kind]));
        let is_single = brushes.len() == 1;
        if self.mixed.is_empty() && !self.drops_undrawn {
            let owner_lanes = emitters.map(|(lane, _)| lane).collect();
            return Assignment {
                brushes,
                owner_lanes,
                is_whole: is_single && !self.has_undrawn,
                mixed: None,
            };
        }

        let (mut owner_lanes, mut owners): (Vec<_>, Vec<_>) = emitters.unzip();
        let mut census = Census::default();
        census.loose.reserve(self.loose.len());
        census.particles = self.seen().next().map_or(0, |_| means.particles.roster.lengths.all);
        for (record, loose) in (self.reserved_records()..).zip(&self.loose) {
            census.add_triangles(loose.mesh, owners.len() as u32);
            owners.push(Owner::loose(loose.mesh.pooled, loose.mixing.traits, record));
            owner_lanes.push(
                self.mixed_lane(Fit::Only(loose.mixing.mix)).map_or(0, |lane| lane as u32 + 1),
            );
        }
        let in_mixed = self.seen().filter(|it| self.mixed_lane(it.fit).is_some());
        let mut triangles =
            u64::from(census.triangles) + in_mixed.map(|it| it.triangles).sum::<u64>();
        if let Some(joined) = &self.joined {
            (census.entities, census.first_kind, census.first_record) =
                (means.table.length, owners.len() as u32, first_record);
            owners.extend(&joined.owners);
            owner_lanes.extend(joined.owners.iter().map(|owner| u32::from(owner.triangles > 0)));
            triangles += joined.triangles;
        }
        Assignment {
            brushes,
            owner_lanes,
            is_whole: is_single,
            mixed: Some((census, owners, triangles as u32)),
        }
    }
}
